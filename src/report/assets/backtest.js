/** The backtest report's charts. Each is drawn when it is first opened. */
(() => {
  const { INK, figure, find, plot, timeChart } = kit;

  /** @param {Element} details @param {() => void} draw */
  const whenOpened = (details, draw) => {
    if (details.hasAttribute("open")) draw();
    else details.addEventListener("toggle", draw, { once: true });
  };

  /** @param {HTMLElement} box @param {Spectrum} spectrum */
  const drawSpectrum = (box, spectrum) => {
    const name = (/** @type {number} */ index) => spectrum.bands[index] ?? "";
    /** @type {uPlot.Series.Value} */
    const value = (_, level) => figure(level);
    plot(
      box,
      240,
      {
        scales: { x: { time: false } },
        axes: [
          {
            space: 110,
            incrs: [1, 2, 4, 8, 16, 32, 64, 128],
            values: (_, ticks) => ticks.map((tick) => name(tick).split(" ").slice(-2).join(" ")),
          },
          {},
        ],
        series: [
          { label: "Band", value: (_, index) => (index == null ? "–" : name(index)) },
          { label: "Healthy", stroke: "#4f7fa8", dash: [5, 3], width: 2, points: { show: false }, value },
          { label: "Actual", stroke: INK, width: 1.5, points: { show: false }, value },
        ],
      },
      [spectrum.bands.map((_, index) => index), spectrum.healthy, spectrum.actual],
    );
  };

  /** @param {HTMLElement} section @param {TrackData} track */
  const drawTrack = (section, track) => {
    /** @type {uPlot[]} */
    const plots = [];
    const zoom = (/** @type {number} */ min, /** @type {number} */ max) => {
      for (const other of plots) {
        if (other.scales.x?.min !== min || other.scales.x?.max !== max) other.setScale("x", { min, max });
      }
    };
    /** @type {NonNullable<TimeChart["shaded"]>} */
    const shaded = [];
    for (const { start, alarm, end } of track.episodes) {
      if (alarm !== start) shaded.push([start, alarm ?? end, "warning"]);
      if (alarm !== null) shaded.push([alarm, end, "alarm"]);
    }
    /** @param {string} name @param {Values[]} series @param {Pick<TimeChart, "labels" | "limits" | "range" | "logarithmic">} chart */
    const draw = (name, series, chart) => {
      /** @type {TimeChart["onZoom"]} */
      const onZoom = ({ scales: { x } }, scale) =>
        scale === "x" && x?.min != null && x.max != null && zoom(x.min, x.max);
      const box = find(`[data-chart="${name}"]`, section);
      plots.push(
        timeChart(box, {
          ...chart,
          data: [track.times, ...series],
          height: 170,
          shaded,
          shifted: true,
          onZoom,
        }),
      );
    };
    const [health, t2, spe, ...averages] = track.series;
    draw("health", [health], { labels: ["Health"], limits: () => [50], range: [-3, 103] });
    draw("t2", [t2], { labels: ["T² / limit"], limits: () => [1], logarithmic: true });
    draw("spe", [spe], { labels: ["SPE / limit"], limits: () => [1], logarithmic: true });
    draw("averages", averages, { labels: ["PC1", "PC2", "PC3"], limits: () => [-3, 3] });

    const [first, last] = [track.times[0] ?? 0, track.times.at(-1) ?? 0];
    find('[data-zoom="all"]', section).onclick = () => zoom(first, last);
    track.episodes.forEach(({ start, end, spectrum }, index) => {
      const details = section.querySelector(`[data-episode="${index}"]`);
      if (!details) return;
      if (spectrum)
        whenOpened(details, () => drawSpectrum(find('[data-chart="spectrum"]', details), spectrum));
      find("[data-zoom]", details).onclick = () => {
        const margin = Math.max(end - start, (30 * (last - first)) / track.times.length);
        zoom(Math.max(start - margin, first), Math.min(end + margin, last));
        section.scrollIntoView();
      };
    });
  };

  /** @type {TrackData[]} */
  const tracks = JSON.parse(find("#data").textContent ?? "");
  tracks.forEach((track, index) => {
    const section = find(`[data-track="${index}"]`);
    if (track.times.length > 0) whenOpened(section, () => drawTrack(section, track));
  });
})();
