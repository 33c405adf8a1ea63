#!/bin/sh
# Trains and replays with an aarch64 binary under qemu-user, and compares its scores with this
# machine's: aarch64.sh NATIVE_BINARY AARCH64_BINARY SYSROOT [HEALTHY HISTORY]
set -eu
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
simulate() {
  awk -v seed="$1" -v drift="$2" 'BEGIN { srand(seed); for (i = 0; i < 5000; i++) {
    load = rand() + rand(); for (c = 0; c < 40; c++) printf "%s%.4f", c ? "," : "", load + rand() + (c == 3) * drift * i / 5000; print "" } }'
}
simulate 1 0 >"$work/healthy.csv"
simulate 2 4 >"$work/history.csv"
healthy=${4:-$work/healthy.csv}
history=${5:-$work/history.csv}
"$1" train "$healthy" --output "$work/native.json" >/dev/null
"$1" replay "$history" --model "$work/native.json" --scores "$work/native.csv" >/dev/null
qemu-aarch64 -L "$3" "$2" train "$healthy" --output "$work/arm.json" >/dev/null
qemu-aarch64 -L "$3" "$2" replay "$history" --model "$work/arm.json" --scores "$work/arm.csv" >/dev/null
paste -d , "$work/native.csv" "$work/arm.csv" | awk -F , 'NR > 1 && $3 != "" {
  half = NF / 2; rows++; flagged += $7 + $8; differing += $7 != $(half + 7) || $8 != $(half + 8)
  for (c = 3; c <= 6; c++) { error = $c / $(half + c) - 1; if (error < 0) error = -error; if (error > worst) worst = error }
} END {
  printf "%d rows, %d flagged, %d flagged differently; T2, SPE and limits differ by at most %.1e\n", rows, flagged, differing, worst
  exit !(flagged > 0 && differing == 0 && worst < 1e-3)
}'
