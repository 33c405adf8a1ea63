/** A machine's episodes and changes of model, as a list. */
globalThis.episodeList = (() => {
  const { blame, button, clock, element, length, seconds, signature } = words;
  const AT_ONCE = 50;
  /** @type {Record<string, string>} */
  const CHANGES = { escalated: "became an alarm", updated: "called again" };

  /** @param {AlarmEvent} event */
  const stage = (event) => {
    const isCall = event.id === event.occurrence && ["raised", "escalated", "updated"].includes(event.change);
    const what = event.change === "raised" ? event.severity : (CHANGES[event.change] ?? event.change);
    const told = isCall
      ? `${event.diagnosis ? `, ${event.diagnosis}` : ""}: ${event.message}`
      : signature(event);
    return element(
      "li",
      "",
      element("b", "", clock(event.time)),
      ` ${what}${told}`,
      ...(isCall && event.contributors.length > 0 ? [blame(event.contributors)] : []),
    );
  };

  /** @param {Episode} episode @param {(episode: Episode) => void} show */
  const card = (episode, show) => {
    const { start, end, alarm, kind, stages } = episode;
    const severity = kind === "data" ? "data" : alarm ? "alarm" : "warning";
    const lasted = end ? `for ${length(seconds(end) - seconds(start))}, until ${clock(end)}` : "not over";
    const title = ` ${kind === "data" ? "data fault" : severity}, ${lasted}: ${stages[0]?.message}`;
    const made = element(
      "details",
      `event ${severity}`,
      element("summary", "", element("b", "", clock(start)), title),
    );
    const list = element("ol", "", ...stages.map(stage));
    made.append(
      list,
      button(() => show(episode), "Show on the charts"),
    );
    made.dataset.key = stages[0]?.id;
    return made;
  };

  /** @param {AlarmEvent} event */
  const model = (event) =>
    element(
      "p",
      "event",
      element("b", "", clock(event.time)),
      ` model version ${event.model_version}${signature(event)}: ${event.message}`,
    );

  /** @type {EpisodeList} */
  const list = ({ episodes, models }, show, opened) => {
    const entries = [
      ...episodes.map((it) => ({ time: seconds(it.start), build: () => card(it, show) })),
      ...models.map((it) => ({ time: seconds(it.time), build: () => model(it) })),
    ].sort((a, b) => b.time - a.time);
    /** @param {number} from @returns {HTMLElement[]} */
    const page = (from) => {
      const cards = entries.slice(from, from + AT_ONCE).map((entry) => entry.build());
      for (const made of cards) made.toggleAttribute("open", opened.includes(made.dataset.key ?? ""));
      const rest = entries.length - from - AT_ONCE;
      const more = button(
        () => more.replaceWith(...page(from + AT_ONCE)),
        `Show earlier ones (${rest} more)`,
      );
      return rest > 0 ? [...cards, more] : cards;
    };
    return entries.length > 0 ? page(0) : [element("p", "hint", "None.")];
  };
  return list;
})();
