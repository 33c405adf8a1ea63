/** The charts of every page, drawn with uPlot. */
globalThis.charts = (() => {
  const { clock, figure, zone } = words;
  const STROKES = ["ink", "expected", "third"];
  const TICKS = [
    [86400 * 28, "{MMM} {YYYY}", null, null, null, null, null, null, 1],
    [86400, "{D} {MMM}", "\n{YYYY}", null, null, null, null, null, 1],
    [60, "{HH}:{mm}", "\n{D} {MMM}", null, "\n{D} {MMM}", null, null, null, 1],
    [1, "{HH}:{mm}:{ss}", "\n{D} {MMM}", null, "\n{D} {MMM}", null, null, null, 1],
    [0.001, "{mm}:{ss}.{fff}", null, null, null, null, null, null, 1],
  ];
  /** A drag of fewer pixels is a tap. */
  const SHORTEST_DRAG = 16;

  /** As the theme has it at the time of drawing. @type {Charts["colour"]} */
  const colour = (name) => () => getComputedStyle(document.body).getPropertyValue(`--${name}`);

  /** Draws on a chart, within its axes. @type {Charts["overlay"]} */
  const overlay = (paint) => (plot) => {
    const { ctx, bbox } = plot;
    ctx.save();
    ctx.beginPath();
    ctx.rect(bbox.left, bbox.top, bbox.width, bbox.height);
    ctx.clip();
    ctx.strokeStyle = colour("ink")();
    ctx.lineWidth = devicePixelRatio;
    ctx.setLineDash([6 * devicePixelRatio, 4 * devicePixelRatio]);
    ctx.beginPath();
    paint(plot);
    ctx.stroke();
    ctx.restore();
  };

  /** The arrow keys step through the values, which the legend gives. @param {uPlot} plot */
  const readByKeys = (plot) => {
    plot.over.tabIndex = 0;
    plot.root.querySelector(".u-legend")?.setAttribute("aria-live", "polite");
    plot.over.onkeydown = (event) => {
      const [first, last] = plot.series[0]?.idxs ?? [0, 0];
      const [from, stride] = [plot.cursor.idx ?? last + 1, event.shiftKey ? 20 : 1];
      const to = { ArrowLeft: from - stride, ArrowRight: from + stride, Home: first, End: last }[event.key];
      if (to === undefined) return;
      event.preventDefault();
      const x = plot.data[0][Math.max(first, Math.min(to, last))] ?? 0;
      plot.setCursor({ left: Math.max(plot.valToPos(x, "x"), 0), top: 1 });
    };
  };

  /** With a mouse or a finger. @param {uPlot} plot @param {(from: number, to: number) => void} onZoom */
  const zoomByDragging = (plot, onZoom) => {
    const { over } = plot;
    over.onpointerdown = (down) => {
      over.setPointerCapture(down.pointerId);
      const selection = (/** @type {PointerEvent} */ event) => ({
        left: Math.min(down.clientX, event.clientX) - over.getBoundingClientRect().left,
        width: Math.abs(event.clientX - down.clientX),
        top: 0,
        height: over.clientHeight,
      });
      over.onpointermove = (move) => plot.setSelect(selection(move));
      over.onpointerup = over.onpointercancel = (up) => {
        over.onpointermove = over.onpointerup = null;
        const { left, width } = selection(up);
        plot.setSelect(selection(down));
        if (up.type === "pointerup" && width >= SHORTEST_DRAG)
          onZoom(plot.posToVal(left, "x"), plot.posToVal(left + width, "x"));
      };
    };
  };

  /** @type {Charts["plot"]} */
  const plot = (box, height, options, data) => {
    const size = () => ({ width: Math.max(box.clientWidth, 200), height });
    const axes = (options.axes ?? []).map((axis) => ({
      stroke: colour("ink"),
      grid: { stroke: colour("ground"), width: 1 },
      ticks: { stroke: colour("line") },
      ...axis,
    }));
    const made = new uPlot({ ...options, ...size(), axes }, data, box);
    new ResizeObserver(() => box.clientWidth > 0 && made.setSize(size())).observe(box);
    readByKeys(made);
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

  /** @type {uPlot.Axis} */
  const VALUE_AXIS = {
    space: 24,
    size: (_, labels) => Math.max(56, ...(labels ?? []).map((label) => 7 * label.length + 18)),
    values: (_, ticks) => ticks.map((tick) => (tick == null ? "" : figure(tick, 8))),
  };

  /** The lines of a chart. A comparison has the ends of its band after them.
   * @param {string[]} labels @param {boolean} isComparison @returns {uPlot.Series[]} */
  const lines = (labels, isComparison) => [
    ...labels.map((label, index) => ({
      label,
      stroke: colour(STROKES[index] ?? "faint"),
      points: { show: false },
      /** @type {uPlot.Series.Value} */
      value: (_, value) => figure(value, isComparison ? 7 : 4),
    })),
    ...(isComparison ? ["high", "low"] : []).map((label) => ({
      label,
      class: "band",
      width: 0,
      points: { show: false },
    })),
  ];
  const band = () => [{ series: /** @type {[number, number]} */ ([3, 4]), fill: colour("band") }];

  /** @type {Charts["compared"]} */
  const compared = ({ actual, expected, band }) => [
    actual,
    expected,
    ...[1, -1].map((way) =>
      expected.map((level, at) => (level == null ? null : level + way * (band[at] ?? 0))),
    ),
  ];

  /** @type {Charts["timeChart"]} */
  const timeChart = (box, chart) => {
    const limits = chart.limits ?? [];
    /** @type {uPlot.Range.Function} */
    const range = (_, low, high) => {
      const [least, most] = [Math.min(low ?? 1, ...limits), Math.max(high ?? 1, ...limits)];
      if (chart.logarithmic) return [Math.max(Math.min(least, 0.12) / 1.5, 0.001), most * 2];
      const margin = (most - least) / 10 || 1;
      return chart.range ?? [least - margin, most + margin];
    };
    const shade = overlay(({ ctx, bbox, valToPos }) => {
      for (const [from, to, kind] of chart.shaded?.() ?? []) {
        const [left, right] = [valToPos(from, "x", true), valToPos(to, "x", true)];
        ctx.fillStyle = colour(`${kind}-shade`)();
        ctx.fillRect(left, bbox.top, Math.max(right - left, 2), bbox.height / (kind === "fault" ? 14 : 1));
      }
    });
    const dashes = overlay(({ ctx, bbox, valToPos }) => {
      for (const limit of limits) {
        ctx.moveTo(bbox.left, valToPos(limit, "y", true));
        ctx.lineTo(bbox.left + bbox.width, valToPos(limit, "y", true));
      }
    });
    /** @type {uPlot.Series[]} */
    const series = [
      { label: "Time", value: (_, time) => (time == null ? "–" : clock(time)) },
      ...lines(chart.labels, chart.isComparison ?? false),
    ];
    const made = plot(
      box,
      chart.height,
      {
        series,
        bands: chart.isComparison ? band() : [],
        scales: { y: { distr: chart.logarithmic ? 3 : 1, range } },
        axes: [
          { values: TICKS, space: 80, size: 42 },
          { ...VALUE_AXIS, ...(chart.logarithmic && { splits: decades, filter: (_, ticks) => ticks }) },
        ],
        hooks: { drawClear: [shade], draw: [dashes] },
        ...(chart.onZoom && {
          cursor: { drag: { x: false }, bind: { mousedown: () => null, dblclick: () => null } },
        }),
        ...(zone && { tzDate: (/** @type {number} */ time) => uPlot.tzDate(new Date(time * 1000), zone) }),
      },
      chart.data ?? /** @type {uPlot.AlignedData} */ (series.map(() => /** @type {number[]} */ ([]))),
    );
    if (chart.onZoom) zoomByDragging(made, chart.onZoom);
    return made;
  };

  /** @type {Charts["shapeChart"]} */
  const shapeChart = (box, shape) => {
    const name = (/** @type {number} */ index) => shape.names[index] ?? "";
    const series = lines(["Actual", "Healthy"], true);
    const isFew = shape.names.length <= 8;
    // A few named lines are points, and no curve runs between them.
    if (isFew)
      for (const line of series.slice(0, 2))
        Object.assign(line, { paths: () => null, points: { show: true, size: 9, fill: line.stroke } });
    return plot(
      box,
      210,
      {
        scales: { x: { time: false, range: [-0.5, shape.names.length - 0.5] } },
        bands: band(),
        axes: [
          {
            space: isFew ? 1 : 100,
            incrs: [1, 2, 5, 10, 15, 30, 60, 120, 240, 480, 960],
            values: (_, ticks) => ticks.map((tick) => (isFew ? name(tick).replace(" ", "\n") : name(tick))),
          },
          VALUE_AXIS,
        ],
        series: [{ label: "At", value: (_, index) => (index == null ? "–" : name(index)) }, ...series],
      },
      [shape.names.map((_, index) => index), ...compared(shape)],
    );
  };

  return { colour, overlay, plot, compared, timeChart, shapeChart };
})();
