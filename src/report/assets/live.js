/** The live page. It asks the daemon once a second, and only reads. */
(() => {
  const { blame, clock, element, fill, find, seconds } = words;
  const EVERY = 1000;
  const CHARTS_EVERY = 5000;
  const STALE_AFTER = 4000;
  /** The seconds between the archive's points. */
  const POINT = 15;

  let heard = Date.now();
  /** The daemon's clock, in seconds. */
  let now = 0;
  let listScroll = 0;
  /** @type {{ device: Detail, view: ReturnType<MachineView>, told: string, drawn: number } | undefined} */
  let open;

  /** @param {string} path @param {[string, string | number][]} [query] */
  const ask = async (path, query = []) => {
    const pairs = query.map(([key, value]) => `${key}=${encodeURIComponent(value)}`).join("&");
    const response = await fetch(`api/${path}?${pairs}`, { signal: AbortSignal.timeout(2 * STALE_AFTER) });
    if (!response.ok) throw new Error(response.statusText);
    return response.json();
  };

  /** @param {string} name @returns {Source} */
  const sourceOf = (name) => ({
    period: () => POINT,
    span: (standing) =>
      Math.max(
        3600,
        standing ? 1.5 * (seconds(open?.device.time ?? standing.start) - seconds(standing.start)) : 0,
      ),
    // A silence shows as a gap up to the present, unless that would leave nothing else.
    end: (last = now) => (!open?.device.heard && now - last < 3000 ? Math.max(now, last) : last),
    shapes: (call) =>
      ask("shapes", [
        ["name", name],
        ["to", seconds(call.time)],
      ]),
    trend: (view, names) =>
      ask("trend", [
        ["name", name],
        ...Object.entries(view),
        ...names.map((channel) => /** @type {[string, string]} */ (["channel", channel])),
      ]),
  });

  /** @param {Detail} device */
  const showAbout = (device) => {
    const isGood = device.heard && !device.alarms.some((event) => event.alarm === "data" && event.active);
    const quality = isGood ? "data good" : device.heard ? "data not good" : "no data is coming";
    fill(find("#name"), [device.name, device.standing, device.learning], () => [
      `${device.name} `,
      fleet.badge(device),
    ]);
    find("#facts").textContent = [
      device.time
        ? `Last sample ${clock(device.time)}, ${fleet.ago(device.time)}; ${quality}`
        : "No sample yet",
      ...(device.mode ? [`mode ${device.mode}`] : []),
    ].join("; ");
    fill(find("#alarms"), device.alarms, () =>
      device.alarms.map((event) => fleet.card(event, event.alarm === "data" ? "Sensors" : "Machine")),
    );
    const { contributors } = device;
    fill(find("#channels"), contributors, () =>
      contributors.length > 0
        ? [element("h3", "", "Furthest from expected now"), blame(contributors.slice(0, 3))]
        : [],
    );
  };

  /** @param {Detail | undefined} device */
  const showDetail = async (device) => {
    const before = open?.device.name;
    if (!before) listScroll = scrollY;
    document.body.classList.toggle("chosen", device !== undefined);
    find("#detail").hidden = !device;
    if (!device) {
      open = undefined;
      if (before === undefined) return;
      scrollTo(0, listScroll);
      return fleet.rowOf(before)?.focus({ preventScroll: true });
    }
    showAbout(device);
    if (!open || before !== device.name) {
      open = { device, view: machineView(find(".machine"), sourceOf(device.name)), told: "", drawn: 0 };
      if (!find("#list").offsetParent) scrollTo(0, 0);
      find("#detail").scrollTop = 0;
      find("#name").focus({ preventScroll: true });
    }
    const [{ view, told, drawn }, alarms] = [open, JSON.stringify(device.alarms)];
    Object.assign(open, { device, told: alarms });
    if (told === alarms && Date.now() - drawn < CHARTS_EVERY) return;
    open.drawn = Date.now();
    await view.tell(await ask("story", [["name", device.name]]));
  };

  const refresh = async () => {
    try {
      /** @type {Snapshot} */
      const snapshot = await ask("status");
      [heard, now] = [Date.now(), seconds(snapshot.now)];
      fleet.show(snapshot);
      const name = fleet.chosen();
      const isKnown = name !== null && snapshot.devices.some((device) => device.name === name);
      const detail = isKnown ? await ask("device", [["name", name]]) : undefined;
      if (name === fleet.chosen()) await showDetail(detail);
    } catch {
      // The banner tells of it once the page is stale.
    }
  };

  const poll = () => refresh().then(() => setTimeout(poll, EVERY));
  setInterval(() => {
    const isStale = Date.now() - heard > STALE_AFTER;
    document.body.classList.toggle("stale", isStale);
    Object.assign(find("#stale"), {
      hidden: !isStale,
      textContent: `◆ Out of date: offkilter has not answered since ${clock(heard / 1000)}.`,
    });
  }, EVERY);
  history.scrollRestoration = "manual";
  addEventListener("hashchange", refresh);
  poll();
})();
