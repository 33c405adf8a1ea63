/** The backtest report's machines. Each is drawn when it is first opened. */
(() => {
  const { find } = words;
  /** With nothing to blame, so many of the first channels are drawn. */
  const UNBLAMED = 2;

  /** @param {HTMLElement} section @param {TrackData} track */
  const draw = (section, { trend, shapes, faults, period, story }) =>
    machineView(find(".machine", section), {
      faults,
      period: () => period,
      span: () => Number.POSITIVE_INFINITY,
      end: (last) => last ?? 0,
      shapes: async (call) => shapes[call.id] ?? [],
      trend: async (_, names) => {
        if (!trend) return { times: [], statistics: Array(6).fill([]), channels: [], names: [] };
        const wanted = names.length > 0 ? names : trend.names.slice(0, UNBLAMED);
        return {
          ...trend,
          channels: wanted.flatMap((name) => trend.channels.filter((it) => it.name === name)),
        };
      },
    }).tell(story);

  /** @type {TrackData[]} */
  const tracks = JSON.parse(find("#data").textContent ?? "");
  tracks.forEach((track, index) => {
    const section = find(`[data-track="${index}"]`);
    if (section.hasAttribute("open")) draw(section, track);
    else section.addEventListener("toggle", () => draw(section, track), { once: true });
  });
  addEventListener("beforeprint", () => {
    for (const episode of document.querySelectorAll(".episodes details")) episode.setAttribute("open", "");
  });
})();
