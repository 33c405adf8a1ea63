/** The live page. It asks the daemon once a second, and only reads. */
(() => {
  const { element, figure, find, timeChart } = kit;
  const EVERY = 1000;
  const STALE_AFTER = 4000;
  /** Words and class. @type {Record<Standing, [string, string]>} */
  const STANDINGS = {
    alarm: ["■ Alarm", "alarm"],
    warning: ["▲ Warning", "warning"],
    no_data: ["◆ No data", "data"],
    bad_data: ["◆ Bad data", "data"],
    waiting: ["Waiting", ""],
    learning: ["Learning", ""],
    maintenance: ["Maintenance", ""],
    normal: ["Normal", ""],
    settling: ["Settling", ""],
    stopped: ["Stopped", ""],
  };

  const search = /** @type {HTMLInputElement} */ (find("#search"));
  /** @type {Map<string, HTMLElement>} */
  const rows = new Map();
  /** What each element was last built from. @type {WeakMap<HTMLElement, string>} */
  const built = new WeakMap();
  /** @type {Snapshot | undefined} */
  let snapshot;
  let heard = Date.now();

  const chosen = () => new URLSearchParams(location.hash.slice(1)).get("device");
  const clock = (/** @type {string | number} */ time) => new Date(time).toLocaleString("sv");

  /** Builds an element's content only if `source` has changed, so that text stays selected.
   * @param {HTMLElement} target @param {unknown} source @param {() => (Node | string)[]} build */
  const fill = (target, source, build) => {
    const key = JSON.stringify(source);
    if (built.get(target) !== key) target.replaceChildren(...build());
    built.set(target, key);
  };

  /** @param {Standing} standing @param {string} [after] */
  const badge = (standing, after = "") =>
    element("span", `badge ${STANDINGS[standing][1]}`, STANDINGS[standing][0] + after);

  /** @param {AlarmEvent} event */
  const stateOf = (event) => {
    const state = event.state === "returned" ? "over, not acknowledged" : event.state;
    const until = event.shelved_until ? ` until ${clock(event.shelved_until)}` : "";
    return `${state}${until}${event.by ? ` by ${event.by}` : ""}${event.reason ? ` (${event.reason})` : ""}`;
  };

  /** @param {AlarmEvent} event @param {string} title */
  const card = (event, title) =>
    element(
      "div",
      `event ${!event.active ? "" : event.alarm === "data" ? "data" : event.severity}`,
      element("b", "", `${title}: `),
      event.message,
      element("p", "hint", `Raised ${clock(event.since)}; ${stateOf(event)}`),
    );

  /** @param {DeviceStatus} device */
  const progress = (device) => (device.standing === "learning" ? ` ${Math.floor(100 * (device.learning ?? 0))}%` : "");

  /** @param {DeviceStatus} device */
  const row = (device) => {
    const link = rows.get(device.name) ?? element("a", "device");
    rows.set(device.name, link);
    fill(link, [device.standing, progress(device), device.health, device.alarms], () => {
      link.setAttribute("href", `#${new URLSearchParams({ device: device.name })}`);
      const meter = Object.assign(document.createElement("meter"), { max: 100, value: device.health ?? 0 });
      return [
        badge(device.standing, progress(device)),
        element("b", "", device.name),
        element("span", "hint", ...(device.health === null ? [] : [meter, `health ${device.health}`])),
        ...device.alarms.map((event) =>
          element("p", "", `${event.message} `, element("span", "hint", `· ${stateOf(event)}`)),
        ),
      ];
    });
    link.toggleAttribute("aria-current", device.name === chosen());
    return link;
  };

  const showList = () => {
    if (!snapshot) return;
    const { instance, connected, system, devices } = snapshot;
    const standings = /** @type {Standing[]} */ (Object.keys(STANDINGS));
    const totals = standings.map(
      (standing) => devices.filter((device) => device.standing === standing).length,
    );
    const abnormal = totals.slice(0, 4).reduce((sum, total) => sum + total);
    document.title = `${abnormal > 0 ? `(${abnormal}) ` : ""}offkilter ${instance}`;
    find("#instance").textContent = instance;
    fill(find("#totals"), totals, () =>
      standings.flatMap((standing, index) => (totals[index] ? [badge(standing, ` ${totals[index]}`)] : [])),
    );
    fill(find("#broker"), connected, () => [
      element(
        "span",
        connected ? "hint" : "badge data",
        connected ? "Broker connected" : "◆ Broker not connected",
      ),
    ]);
    fill(find("#system"), system, () =>
      system.map((event) => card(event, event.device.slice(instance.length + 2))),
    );

    const wanted = search.value.trim().toLowerCase();
    const matches = (/** @type {DeviceStatus} */ device) =>
      [device.name, STANDINGS[device.standing][0], ...device.alarms.map((event) => event.message)].some(
        (text) => text.toLowerCase().includes(wanted),
      );
    const [list, shown] = [find("#devices"), devices.filter(matches).map(row)];
    if (shown.length !== list.children.length || shown.some((link, index) => list.children[index] !== link))
      list.replaceChildren(...shown);
    for (const [name, link] of rows) if (!link.isConnected) rows.delete(name);
    Object.assign(find("#nothing"), {
      hidden: shown.length > 0,
      textContent: wanted ? "No device matches." : "No device has spoken yet.",
    });
  };

  const health = timeChart(find("#health"), {
    data: [[], []],
    labels: ["Health"],
    height: 150,
    limits: () => [50],
    range: [-3, 103],
  });
  const statistics = timeChart(find("#statistics"), {
    data: [[], [], []],
    labels: ["T²", "SPE"],
    height: 150,
    limits: () => [1],
    logarithmic: true,
  });

  /** @param {Contributor[]} contributors */
  const table = (contributors) => {
    /** @param {string} tag @param {string[]} cells */
    const line = (tag, cells) =>
      element("tr", "", ...cells.map((text, index) => element(tag, index > 0 ? "number" : "", text)));
    const lines = contributors.map((part) =>
      line("td", [
        part.channel,
        `${Math.round(100 * part.share)}%`,
        figure(part.value),
        figure(part.expected),
      ]),
    );
    return element("table", "", line("th", ["Channel", "Share", "Actual", "Expected"]), ...lines);
  };

  /** @param {Detail | undefined} detail */
  const showDetail = (detail) => {
    document.body.classList.toggle("chosen", detail !== undefined);
    find("#detail").hidden = !detail;
    if (!detail) return;
    const dataIsGood =
      !detail.alarms.some((event) => event.alarm === "data" && event.active) && detail.standing !== "no_data";
    const facts = [
      detail.time ? `Last sample ${clock(detail.time)}` : "No sample yet",
      ...(detail.mode ? [`mode ${detail.mode}`] : []),
      ...(detail.time ? [dataIsGood ? "data good" : "data not good"] : []),
    ];
    fill(find("#about"), [detail.name, detail.standing, detail.alarms, facts], () => [
      element("h2", "", `${detail.name} `, badge(detail.standing)),
      element("p", "hint", facts.join("; ")),
      ...detail.alarms.map((event) => card(event, event.alarm === "data" ? "Sensors" : "Machine")),
    ]);
    const { recent, limits, contributors } = detail;
    const times = recent.map((point) => point.time);
    health.setData([times, recent.map((point) => point.health)]);
    statistics.setData([
      times,
      recent.map((point) => limits && point.t2 / limits[0]),
      recent.map((point) => limits && point.spe / limits[1]),
    ]);
    fill(find("#channels"), contributors, () =>
      contributors.length > 0 ? [element("h3", "", "Furthest from expected now"), table(contributors)] : [],
    );
  };

  /** @param {string} path */
  const ask = async (path) => {
    const response = await fetch(path, { signal: AbortSignal.timeout(STALE_AFTER) });
    if (!response.ok) throw new Error(response.statusText);
    return response.json();
  };

  const refresh = async () => {
    try {
      snapshot = /** @type {Snapshot} */ (await ask("api/status"));
      heard = Date.now();
      showList();
      const name = chosen();
      const isKnown = name !== null && snapshot.devices.some((device) => device.name === name);
      const detail = isKnown ? await ask(`api/device?name=${encodeURIComponent(name)}`) : undefined;
      if (name === chosen()) showDetail(detail);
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
      textContent: `◆ Out of date: offkilter has not answered since ${clock(heard)}.`,
    });
  }, EVERY);
  search.addEventListener("input", showList);
  addEventListener("hashchange", refresh);
  poll();
})();
