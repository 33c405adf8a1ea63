/** What the pages share: building elements, and spelling numbers and times. */
globalThis.words = (() => {
  /** A report names its own; the live page uses the browser's. */
  const zone = document.body.dataset.zone;
  const CLOCK = new Intl.DateTimeFormat("sv", { timeZone: zone, dateStyle: "short", timeStyle: "medium" });
  const ZONE = new Intl.DateTimeFormat("en-GB", { timeZone: zone, timeZoneName: "short" });
  /** The shortest length that is given in each unit, and that unit. @type {[number, number, string][]} */
  const UNITS = [
    [172800, 86400, "days"],
    [7200, 3600, "h"],
    [120, 60, "min"],
  ];
  /** What each element was last built from. @type {WeakMap<HTMLElement, string>} */
  const built = new WeakMap();

  /** Text is only ever added as text. @type {Words["element"]} */
  const element = (tag, className, ...children) => {
    const made = document.createElement(tag);
    made.className = className;
    made.append(...children);
    return made;
  };

  /** @type {Words["button"]} */
  const button = (onclick, ...children) => Object.assign(element("button", "", ...children), { onclick });

  /** @type {Words["find"]} */
  const find = (selector, within = document) => {
    const found = within.querySelector(selector);
    if (!(found instanceof HTMLElement)) throw new Error(`no ${selector} on the page`);
    return found;
  };

  /** Builds only if `source` has changed, so that text stays selected. @type {Words["fill"]} */
  const fill = (target, source, build) => {
    const key = JSON.stringify(source);
    if (built.get(target) !== key) target.replaceChildren(...build());
    built.set(target, key);
  };

  /** @type {Words["figure"]} */
  const figure = (value, digits = 4) => {
    if (value == null) return "–";
    const whole = Math.floor(Math.log10(Math.abs(value) || 1)) + 1;
    return String(Number(value.toPrecision(Math.min(Math.max(digits, whole > 12 ? 0 : whole), 15))));
  };

  /** With the digits that show how the two differ. @param {Contributor} part */
  const pair = ({ value, expected }) => {
    const closeness = value && expected ? Math.abs(value / (value - expected)) : 1;
    const digits = Math.min(Math.max(Math.ceil(Math.log10(closeness)) + 2, 4), 9);
    return [figure(value, digits), figure(expected, digits)];
  };

  /** @type {Words["seconds"]} */
  const seconds = (time) => Date.parse(time) / 1000;

  /** @type {Words["clock"]} */
  const clock = (time) => {
    const date = new Date(typeof time === "number" ? time * 1000 : time);
    return `${CLOCK.format(date)} ${ZONE.formatToParts(date).at(-1)?.value}`;
  };

  /** @type {Words["length"]} */
  const length = (span) => {
    const [, size, unit] = UNITS.find(([least]) => span >= least) ?? [0, 1, "s"];
    return `${Math.max(Math.round(span / size), 0)} ${unit}`;
  };

  /** @type {Words["growth"]} */
  const growth = ({ growth_per_hour: rate }) =>
    rate ? `${rate > 0 ? "rising" : "falling"} by ${figure(Math.abs(rate), 2)} an hour` : "";

  /** @type {Words["blame"]} */
  const blame = (contributors) => {
    /** @param {string} tag @param {string[]} cells */
    const line = (tag, cells) =>
      element("tr", "", ...cells.map((text, at) => element(tag, at > 0 && at < 4 ? "number" : "", text)));
    const lines = contributors.map((part) =>
      line("td", [part.channel, `${Math.round(100 * part.share)}%`, ...pair(part), growth(part)]),
    );
    return element("table", "blame", line("th", ["Channel", "Share", "Actual", "Expected", ""]), ...lines);
  };

  /** @type {Words["signature"]} */
  const signature = (event) =>
    (event.shelved_until ? ` until ${clock(event.shelved_until)}` : "") +
    (event.by ? ` by ${event.by}` : "") +
    (event.reason ? ` (${event.reason})` : "");

  return { zone, element, button, find, fill, figure, seconds, clock, length, growth, blame, signature };
})();
