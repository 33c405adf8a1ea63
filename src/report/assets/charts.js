/** What the pages share: building elements, and drawing charts with uPlot. */
globalThis.kit = (() => {
  const INK = "#2b3137";
  const GREY = "#7d868f";
  const SHADES = { warning: "rgba(242, 183, 5, 0.3)", alarm: "rgba(179, 38, 30, 0.2)" };
  const STROKES = [INK, "#4f7fa8", "#a8834f"];
  const TICKS = [
    [86400 * 28, "{MMM} {YYYY}", null, null, null, null, null, null, 1],
    [86400, "{D} {MMM}", "\n{YYYY}", null, null, null, null, null, 1],
    [60, "{HH}:{mm}", "\n{D} {MMM}", null, "\n{D} {MMM}", null, null, null, 1],
    [1, "{HH}:{mm}:{ss}", "\n{D} {MMM}", null, "\n{D} {MMM}", null, null, null, 1],
    [0.001, "{mm}:{ss}.{fff}", null, null, null, null, null, null, 1],
  ];

  /** Text is only ever added as text. @type {Kit["element"]} */
  const element = (tag, className, ...children) => {
    const made = document.createElement(tag);
    made.className = className;
    made.append(...children);
    return made;
  };

  /** @type {Kit["find"]} */
  const find = (selector, within = document) => {
    const found = within.querySelector(selector);
    if (!(found instanceof HTMLElement)) throw new Error(`no ${selector} on the page`);
    return found;
  };

  /** @type {Kit["figure"]} */
  const figure = (value) => {
    if (value == null) return "–";
    const size = Math.abs(value);
    return size >= 1e6 || (size > 0 && size < 1e-4)
      ? value.toExponential(0)
      : String(Number(value.toPrecision(4)));
  };

  /** Draws on a chart, within its axes. @type {Kit["overlay"]} */
  const overlay = (paint) => (plot) => {
    const { ctx, bbox } = plot;
    ctx.save();
    ctx.beginPath();
    ctx.rect(bbox.left, bbox.top, bbox.width, bbox.height);
    ctx.clip();
    ctx.strokeStyle = INK;
    ctx.lineWidth = devicePixelRatio;
    ctx.setLineDash([6 * devicePixelRatio, 4 * devicePixelRatio]);
    ctx.beginPath();
    paint(plot);
    ctx.stroke();
    ctx.restore();
  };

  /** @type {Kit["plot"]} */
  const plot = (box, height, options, data) => {
    const size = () => ({ width: Math.max(box.clientWidth, 200), height });
    const axes = (options.axes ?? []).map((axis) => ({
      stroke: INK,
      grid: { stroke: "#e1e4e7", width: 1 },
      ...axis,
    }));
    const made = new uPlot({ ...options, ...size(), axes }, data, box);
    new ResizeObserver(() => box.clientWidth > 0 && made.setSize(size())).observe(box);
    return made;
  };

  /** Ticks for a logarithmic axis, few enough to read. @type {uPlot.Axis.Splits} */
  const decades = (_, __, low, high) => {
    const [first, last] = [Math.ceil(Math.log10(low)), Math.floor(Math.log10(high))];
    const stride = Math.max(1, Math.ceil((last - first) / 5));
    return Array.from(
      { length: Math.floor((last - first) / stride) + 1 },
      (_, index) => 10 ** (first + index * stride),
    );
  };

  /** @type {Kit["timeChart"]} */
  const timeChart = (box, chart) => {
    /** @type {uPlot.Range.Function} */
    const range = (_, low, high) => {
      const [least, most] = [Math.min(low ?? 1, ...chart.limits()), Math.max(high ?? 1, ...chart.limits())];
      if (chart.logarithmic)
        return [Math.max(Math.min(least, 0.12) / 1.5, Math.min(...chart.limits()) / 1000), most * 2];
      return chart.range ?? [least - (most - least) / 10, most + (most - least) / 10];
    };
    const shade = overlay(({ ctx, bbox, valToPos }) => {
      for (const [from, to, severity] of chart.shaded ?? []) {
        const [left, right] = [valToPos(from, "x", true), valToPos(to, "x", true)];
        ctx.fillStyle = SHADES[severity];
        ctx.fillRect(left, bbox.top, Math.max(right - left, 2), bbox.height);
      }
    });
    const limits = overlay(({ ctx, bbox, valToPos }) => {
      for (const limit of chart.limits()) {
        ctx.moveTo(bbox.left, valToPos(limit, "y", true));
        ctx.lineTo(bbox.left + bbox.width, valToPos(limit, "y", true));
      }
    });
    /** @type {uPlot.Series[]} */
    const series = chart.labels.map((label, index) => ({
      label,
      stroke: STROKES[index] ?? GREY,
      points: { show: false },
      value: (_, value) => figure(value),
    }));
    /** @type {Omit<uPlot.Options, "width" | "height">} */
    const options = {
      series: [{ label: "Time", value: "{YYYY}-{MM}-{DD} {HH}:{mm}:{ss}" }, ...series],
      scales: { y: { distr: chart.logarithmic ? 3 : 1, range } },
      axes: [
        { values: TICKS, space: 80, size: 42 },
        {
          size: 52,
          space: 24,
          ...(chart.logarithmic && { splits: decades, filter: (_, ticks) => ticks }),
          values: (_, ticks) => ticks.map((tick) => (tick == null ? "" : figure(tick))),
        },
      ],
      hooks: { drawClear: [shade], draw: [limits], setScale: chart.onZoom ? [chart.onZoom] : [] },
      // A report's times are already shifted to its own zone.
      ...(chart.shifted && {
        tzDate: (/** @type {number} */ seconds) => uPlot.tzDate(new Date(seconds * 1000), "Etc/UTC"),
      }),
    };
    return plot(box, chart.height, options, chart.data);
  };

  return { INK, GREY, element, find, figure, overlay, plot, timeChart };
})();
