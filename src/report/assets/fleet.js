/** The live page's header and its list of devices. */
globalThis.fleet = (() => {
  const { button, clock, element, fill, find, length, seconds, signature } = words;
  /** Words and class. @type {Record<DeviceState, [string, string]>} */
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
  const NOT_EXPECTED_TO_SCORE = ["learning", "maintenance", "settling", "stopped"];
  const hasReturned = (/** @type {DeviceStatus} */ device) =>
    device.alarms.some((it) => it.state === "returned");
  /** What the header counts. @type {[string, string, (device: DeviceStatus) => boolean][]} */
  const GROUPS = Object.entries(STANDINGS).map(([standing, look]) => [
    ...look,
    (it) => it.standing === standing,
  ]);
  GROUPS.splice(
    4,
    0,
    ["Over, not acknowledged", "returned", hasReturned],
    ["Unwatched", "returned", (it) => it.health === null && !NOT_EXPECTED_TO_SCORE.includes(it.standing)],
  );

  const search = /** @type {HTMLInputElement} */ (find("#search"));
  /** @type {Map<string, HTMLElement>} */
  const rows = new Map();
  /** @type {Snapshot | undefined} */
  let snapshot;
  /** The only group that is listed, if the user has picked one. @type {string | undefined} */
  let group;

  const chosen = () => new URLSearchParams(location.hash.slice(1)).get("device");

  /** @type {Fleet["ago"]} */
  const ago = (time) => `${length(seconds(snapshot?.now ?? time) - seconds(time))} ago`;

  /** @type {Fleet["badge"]} */
  const badge = ({ standing, learning = 0 }) => {
    const [label, look] = STANDINGS[standing];
    return element(
      "span",
      `badge ${look}`,
      standing === "learning" ? `${label} ${Math.floor(100 * learning)}%` : label,
    );
  };

  /** @param {AlarmEvent} event */
  const stateOf = (event) =>
    ({ returned: "over, not acknowledged", unacknowledged: event.state })[event.state] ??
    event.state + signature(event);

  /** @param {string} word */
  const quoted = (word) => (/^[\w@./:-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);

  /** @type {Fleet["card"]} */
  const card = (event, title) => {
    const isAcceptable =
      event.alarm === "condition" || ["unknown_mode", "outside_context"].includes(event.cause ?? "");
    const commands = [
      ...(["unacknowledged", "returned"].includes(event.state)
        ? [["To acknowledge: ", "ack", ` ${event.alarm}`]]
        : []),
      ...(event.active && isAcceptable ? [["If this is the new normal: ", "accept"]] : []),
    ];
    const rest = `--config ${quoted(snapshot?.config ?? "")} ${event.device.startsWith("-") ? "-- " : ""}${quoted(event.device)}`;
    return element(
      "div",
      `event ${!event.active ? "" : event.alarm === "data" ? "data" : event.severity}`,
      element("b", "", `${title}${event.diagnosis ? `, ${event.diagnosis}` : ""}: `),
      element("span", "hint", "when it last called, "),
      event.message,
      element("p", "hint", `Since ${clock(event.since)}; ${stateOf(event)}`),
      ...commands.map(([why = "", verb, which = ""]) =>
        element("p", "hint", why, element("code", "", `offkilter ${verb} ${rest}${which}`)),
      ),
    );
  };

  /** @param {DeviceStatus} device */
  const row = (device) => {
    const link = rows.get(device.name) ?? element("a", "device");
    rows.set(device.name, link);
    const ages = device.alarms.map((event) => ago(event.since));
    const quiet = device.time && !device.heard ? `last heard ${ago(device.time)}` : "";
    fill(
      link,
      [device.standing, device.learning?.toFixed(2), device.health, device.alarms, ages, quiet],
      () => {
        link.setAttribute("href", `#${new URLSearchParams({ device: device.name })}`);
        const meter = () =>
          Object.assign(document.createElement("meter"), { max: 100, value: device.health });
        return [
          badge(device),
          element("b", "", device.name),
          element(
            "span",
            "hint",
            ...(device.health === null ? [quiet] : [meter(), `health ${device.health}`]),
          ),
          ...device.alarms.map((event, index) =>
            element(
              "p",
              "",
              element("span", "hint", `Began ${ages[index]}, ${stateOf(event)}: `),
              event.message,
            ),
          ),
        ];
      },
    );
    link.toggleAttribute("aria-current", device.name === chosen());
    return link;
  };

  const chips = GROUPS.map(([label, look]) => {
    const chip = button(() => {
      group = group === label ? undefined : label;
      show();
    });
    chip.className = `badge ${look}`;
    return chip;
  });
  find("#totals").append(...chips);

  /** @param {Snapshot} snapshot */
  const showHeader = ({ instance, connected, system, devices }) => {
    const totals = GROUPS.map(([, , holds]) => devices.filter(holds).length);
    const abnormal = totals.slice(0, 4).reduce((sum, total) => sum + total);
    document.title = `${abnormal > 0 ? `(${abnormal}) ` : ""}offkilter ${instance}`;
    find("#instance").textContent = instance;
    chips.forEach((chip, index) => {
      const isPicked = GROUPS[index]?.[0] === group;
      chip.textContent = `${GROUPS[index]?.[0]} ${totals[index]}`;
      Object.assign(chip, { hidden: !totals[index] && !isPicked, ariaPressed: isPicked });
    });
    Object.assign(find("#broker"), {
      className: connected ? "hint" : "badge data",
      textContent: connected ? "Broker connected" : "◆ Broker not connected",
    });
    fill(find("#system"), system, () => system.map((event) => card(event, event.device)));
  };

  /** @type {Fleet["show"]} */
  const show = (latest = snapshot) => {
    snapshot = latest;
    if (!snapshot) return;
    showHeader(snapshot);
    const [wanted, inGroup] = [
      search.value.trim().toLowerCase(),
      GROUPS.find(([label]) => label === group)?.[2],
    ];
    const matches = (/** @type {DeviceStatus} */ device) =>
      (inGroup?.(device) ?? true) &&
      [device.name, STANDINGS[device.standing][0], ...device.alarms.map((event) => event.message)].some(
        (text) => text.toLowerCase().includes(wanted),
      );
    const [list, listed, focused] = [
      find("#devices"),
      snapshot.devices.filter(matches).map(row),
      document.activeElement,
    ];
    if (
      listed.length !== list.children.length ||
      listed.some((link, index) => list.children[index] !== link)
    ) {
      list.replaceChildren(...listed);
      if (focused instanceof HTMLElement) focused.focus({ preventScroll: true });
    }
    for (const [name, link] of rows) if (!link.isConnected) rows.delete(name);
    Object.assign(find("#nothing"), {
      hidden: listed.length > 0,
      textContent: snapshot.devices.length > 0 ? "No device matches." : "No device has spoken yet.",
    });
  };

  search.addEventListener("input", () => show());
  return { ago, badge, card, chosen, show, rowOf: (name) => rows.get(name) };
})();
