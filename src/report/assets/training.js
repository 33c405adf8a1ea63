/** The training report's charts. */
(() => {
  const { figure, find } = words;
  const { colour, overlay, plot, timeChart } = charts;
  const [INK, GREY, PALE] = [colour("ink"), colour("faint"), colour("line")];
  /** The radius that holds 99% of two independent normal scores. */
  const LIMIT = Math.sqrt(-2 * Math.log(0.01));

  /** @param {HTMLElement} box @param {TrainingData} model */
  const scree = (box, model) => {
    const shown = model.eigenvalues.slice(0, Math.max(model.kept + 6, 12));
    const share = (/** @type {number | undefined} */ value) =>
      value === undefined ? null : (100 * value) / model.total;
    const bars = uPlot.paths.bars?.({ size: [0.7, 40] });
    /** @type {uPlot.Series.Value} */
    const value = (_, percent) => (percent == null ? "–" : `${figure(percent)}%`);
    plot(
      box,
      280,
      {
        scales: {
          x: { time: false, range: [0.4, shown.length + 0.6] },
          y: { range: (_, __, high) => [0, high * 1.08] },
        },
        axes: [
          { incrs: [1, 2, 5, 10], space: 28 },
          { values: (_, ticks) => ticks.map((tick) => `${tick}%`) },
        ],
        series: [
          { label: "Component" },
          { label: "Kept", fill: INK, stroke: INK, paths: bars, points: { show: false }, value },
          { label: "Left", fill: PALE, stroke: PALE, paths: bars, points: { show: false }, value },
          {
            label: "Chance",
            stroke: colour("expected"),
            width: 2,
            dash: [6, 4],
            points: { show: false },
            value,
          },
        ],
      },
      [
        shown.map((_, index) => index + 1),
        shown.map((variance, index) => (index < model.kept ? share(variance) : null)),
        shown.map((variance, index) => (index < model.kept ? null : share(variance))),
        shown.map((_, index) => share(model.chance[index])),
      ],
    );
  };

  /** @param {HTMLElement} box @param {TrainingData} model */
  const scatter = (box, model) => {
    const points = model.scatter.toSorted((a, b) => a[0] - b[0]);
    /** @type {uPlot.Range.Function} */
    const range = (_, low, high) => [Math.min(low ?? 0, -LIMIT) - 0.5, Math.max(high ?? 0, LIMIT) + 0.5];
    const limit = overlay(({ ctx, valToPos }) => {
      const [x, y] = [valToPos(0, "x", true), valToPos(0, "y", true)];
      ctx.ellipse(x, y, valToPos(LIMIT, "x", true) - x, y - valToPos(LIMIT, "y", true), 0, 0, 2 * Math.PI);
    });
    plot(
      box,
      300,
      {
        legend: { show: false },
        cursor: { show: false },
        scales: { x: { time: false, range }, y: { range } },
        axes: [{ label: "PC1" }, { label: "PC2", size: 36 }],
        series: [{}, { stroke: GREY, paths: () => null, points: { show: true, size: 4, fill: GREY } }],
        hooks: { draw: [limit] },
      },
      [points.map((point) => point[0]), points.map((point) => point[1])],
    );
  };

  /** @type {TrainingData[]} */
  const models = JSON.parse(find("#data").textContent ?? "");
  models.forEach((model, index) => {
    const box = (/** @type {string} */ name) => find(`[data-model="${index}"] [data-chart="${name}"]`);
    scree(box("scree"), model);
    scatter(box("scatter"), model);
    if (model.times.length > 0) {
      const data = /** @type {uPlot.AlignedData} */ ([model.times, model.t2, model.spe]);
      timeChart(box("unseen"), {
        data,
        labels: ["T²", "SPE"],
        height: 240,
        limits: [1],
        logarithmic: true,
      });
    }
  });
})();
