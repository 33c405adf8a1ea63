#!/bin/sh
# Installs, upgrades, removes and purges the Debian package: package.sh BINARY
# It needs root, and works on a throwaway overlay of this system.
set -eu
if [ "${1:-}" != --inside ]; then
  work=$(mktemp -d)
  trap 'rm -rf "$work"' EXIT
  for revision in 1 2; do REVISION=$revision "$(dirname "$0")/../../deploy/debian/build" "$1" "$work"; done
  cp "$0" "$work/package.sh"
  # shellcheck disable=SC2016 # the inner shell expands it
  unshare --mount sh -ec '
    mkdir "$0/layers" && mount -t tmpfs tmpfs "$0/layers"
    for folder in etc usr var; do
      mkdir "$0/layers/$folder" "$0/layers/$folder-work"
      mount -t overlay overlay -o "lowerdir=/$folder,upperdir=$0/layers/$folder,workdir=$0/layers/$folder-work" "/$folder"
    done
    mount -t tmpfs tmpfs /run
    cd "$0" && sh package.sh --inside' "$work"
  exit
fi

dpkg -i offkilter_*-1_*.deb
systemd-analyze verify --man=no offkilter.service offkilter@line2.service
offkilter demo --once | grep 'press-2 ALARM'
awk 'BEGIN { print "a,b,c"; for (i = 0; i < 2000; i++) { x = rand(); print x + rand() "," x + rand() "," rand() } }' >healthy.csv
offkilter train healthy.csv --output /etc/offkilter/models/pump.json >/dev/null
# No broker listens on this port. The daemon runs all the same, and makes its store.
sed -i 's/:1883/:1/' /etc/offkilter/offkilter.toml
setpriv --reuid offkilter --regid offkilter --clear-groups timeout --preserve-status 3 offkilter run
cksum /var/lib/offkilter/state.db /etc/offkilter/offkilter.toml >before

dpkg -i offkilter_*-2_*.deb
offkilter check
dpkg -r offkilter
test ! -e /usr/bin/offkilter
cksum /var/lib/offkilter/state.db /etc/offkilter/offkilter.toml | cmp - before
dpkg -P offkilter
test ! -e /var/lib/offkilter
test -e /etc/offkilter/models/pump.json
echo "The package installs, upgrades and removes cleanly."
