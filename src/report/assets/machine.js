/** One machine over time, live or in a backtest: its channels against what was expected, and its episodes. */
globalThis.machineView = (() => {
  const { button, clock, element, fill, growth, seconds } = words;
  const { compared, shapeChart, timeChart } = charts;
  const HOUR = 3600;
  const SPANS = { Hour: HOUR, Day: 24 * HOUR, Week: 168 * HOUR, Month: 744 * HOUR, All: 1e9 };
  const BLAMED_SHOWN = 3;
  /** The points that are shown before an episode's start. */
  const BEFORE_ONSET = 100;

  /** @param {string} title @param {string} hint */
  const heading = (title, hint) => element("h3", "", `${title} `, element("span", "hint", hint));

  /** @param {Episode | undefined} episode */
  const callsOf = (episode) =>
    episode?.stages.filter((it) => it.id === it.occurrence && it.contributors.length > 0) ?? [];

  /** @type {MachineView} */
  const machineView = (box, source) => {
    /** @type {Story} */
    let story = { episodes: [], models: [] };
    /** What the user has picked, if anything. @type {{ id?: string, channel?: string, view?: View }} */
    let picked = {};
    let asked = 0;
    /** @type {Map<string, uPlot>} */
    const channelCharts = new Map();
    const [channels, shapes] = [element("div", "channels"), element("div", "shapes")];
    const [statistics, episodes] = [element("div", "statistics"), element("div", "episodes")];
    const [menu, shown] = [document.createElement("select"), element("p", "hint window")];

    const conditions = () => story.episodes.filter((it) => it.kind === "condition");
    const episode = () => conditions().find((it) => it.stages[0]?.id === picked.id) ?? conditions().at(-1);

    /** @returns {Shade[]} */
    const shaded = () => [
      ...story.episodes.flatMap(({ kind, start, alarm, end }) => {
        const to = end ? seconds(end) : Number.MAX_SAFE_INTEGER / 1e6;
        /** @type {Shade} */
        const first = [seconds(start), alarm ? seconds(alarm) : to, kind === "data" ? "data" : "warning"];
        return /** @type {Shade[]} */ (alarm ? [first, [seconds(alarm), to, "alarm"]] : [first]);
      }),
      ...(source.faults ?? []).map(
        ([from, to]) => /** @type {Shade} */ ([seconds(from), seconds(to), "fault"]),
      ),
    ];

    /** @param {typeof picked} choice */
    const pick = (choice) => {
      picked = { ...picked, ...choice };
      draw();
    };

    /** @param {HTMLElement} within @param {HTMLElement} title @param {Omit<TimeChart, "height">} chart */
    const addChart = (within, title, chart) => {
      const area = element("div", "chart");
      within.append(element("figure", "", title, area));
      const height = chart.isComparison ? 200 : 140;
      return timeChart(area, {
        ...chart,
        height,
        shaded,
        onZoom: (from, to) => pick({ view: { from, to } }),
      });
    };

    /** @param {Episode} chosen */
    const showOnset = ({ start, alarm, stages }) => {
      const margin = Math.max(seconds(alarm ?? start) - seconds(start), BEFORE_ONSET * source.period());
      const view = { from: seconds(start) - margin, to: seconds(start) + 1.5 * margin };
      pick({ id: stages[0]?.id, channel: undefined, view });
      box.scrollIntoView();
    };

    const spans = Object.entries(SPANS).map(([name, span]) => button(() => pick({ view: { span } }), name));
    menu.ariaLabel = "Another channel";
    menu.onchange = () => pick({ channel: menu.value || undefined });
    const key = element(
      "p",
      "hint",
      "Shaded: ",
      ...["warning", "alarm", "data"].map((it) => element("span", `key ${it}`, it)),
    );
    if (source.faults?.length) key.append(element("span", "key fault", "labelled fault, along the top"));
    key.append(" Drag across a chart to zoom; its arrow keys read it.");
    const tools = element("div", "tools", ...spans, menu);
    box.replaceChildren(
      tools,
      shown,
      channels,
      shapes,
      statistics,
      key,
      heading("Episodes", "the latest first"),
      episodes,
    );
    const health = addChart(statistics, heading("Health", "under 50, some chart is past its limit"), {
      labels: ["Health"],
      limits: [50],
      range: [-3, 103],
    });
    const distances = addChart(statistics, heading("T² and SPE", "as multiples of their limits"), {
      labels: ["T²", "SPE"],
      limits: [1],
      logarithmic: true,
    });
    const averages = addChart(
      statistics,
      heading("Moving averages", "of the first components' scores, in deviations"),
      {
        labels: ["PC1", "PC2", "PC3"],
        limits: [-3, 3],
      },
    );

    /** @param {Trend} trend @param {Contributor[]} blamed */
    const drawChannels = (trend, blamed) => {
      const hints = trend.channels.map(({ name }) => {
        const part = blamed.find((it) => it.channel === name);
        return [
          name,
          part?.growth_per_hour
            ? `${growth(part)} at its last call`
            : "against what was expected, with the band of normal samples",
        ];
      });
      fill(channels, hints, () => {
        for (const chart of channelCharts.values()) chart.destroy();
        channelCharts.clear();
        return [];
      });
      for (const [name = "", hint = ""] of hints.filter(([name = ""]) => !channelCharts.has(name))) {
        const chart = { labels: ["Actual", "Expected"], isComparison: true };
        channelCharts.set(name, addChart(channels, heading(name, hint), chart));
      }
      fill(menu, trend.names, () => [
        new Option("Another channel…", ""),
        ...trend.names.map((it) => new Option(it)),
      ]);
      menu.value = picked.channel ?? "";
    };

    /** @param {AlarmEvent | undefined} call */
    const drawShapes = async (call) => {
      if (shapes.dataset.call === (call?.id ?? "")) return;
      const found = call ? await source.shapes(call) : [];
      shapes.dataset.call = call?.id ?? "";
      shapes.replaceChildren();
      for (const shape of found) {
        const area = element("div", "chart");
        const hint = `at ${clock(call?.time ?? 0)}, against the healthy one`;
        shapes.append(element("figure", "", heading(shape.title, hint), area));
        shapeChart(area, shape);
      }
    };

    const draw = async () => {
      const [turn, chosen] = [++asked, episode()];
      const calls = callsOf(chosen).toReversed();
      // Each call's own news leads, the latest first.
      const blamed = [0, 1, 2].flatMap((rank) =>
        calls.flatMap((it) => it.contributors.slice(rank, rank + 1)),
      );
      const names = [
        picked.channel ?? [],
        blamed.filter((it) => it.share > 0.1).map((it) => it.channel),
      ].flat();
      const view = picked.view ?? { span: source.span(chosen?.end ? undefined : chosen) };
      const trend = await source.trend(view, [...new Set(names)].slice(0, BLAMED_SHOWN));
      if (turn !== asked) return;
      drawChannels(trend, blamed);
      const [first, last] = [trend.times[0] ?? 0, source.end(trend.times.at(-1))];
      const [min, max] =
        "span" in view ? [Math.min(Math.max(first, last - view.span), last - 1), last] : [view.from, view.to];
      shown.textContent =
        trend.times.length > 0 ? `${clock(min)} to ${clock(max)}` : "No scored sample is kept for this time.";
      const { statistics: all } = trend;
      /** @type {[uPlot | undefined, Values[]][]} */
      const drawings = [
        [health, all.slice(0, 1)],
        [distances, all.slice(1, 3)],
        [averages, all.slice(3)],
        ...trend.channels.map(
          (it) => /** @type {[uPlot, Values[]]} */ ([channelCharts.get(it.name), compared(it)]),
        ),
      ];
      for (const [chart, series] of drawings)
        chart?.batch(() => {
          chart.setData([trend.times, ...series]);
          chart.setScale("x", { min, max });
        });
      await drawShapes(calls[0]);
    };

    return {
      tell: (latest) => {
        story = latest;
        const opened = [...episodes.querySelectorAll("[open]")].map(
          (it) => it.getAttribute("data-key") ?? "",
        );
        const first = episodes.hasChildNodes() ? [] : [episode()?.stages[0]?.id ?? "-"];
        fill(episodes, story, () => episodeList(story, showOnset, [...opened, ...first]));
        return draw();
      },
    };
  };
  return machineView;
})();
