// Small SVG charts. Each is drawn when it nears the screen, and again when its width or the zoom changes.
const MARGIN = { left: 52, right: 10, top: 12, bottom: 20 };

function extent(...lists) {
  let [low, high] = [Infinity, -Infinity];
  for (const list of lists) for (const v of list) if (known(v)) [low, high] = [Math.min(low, v), Math.max(high, v)];
  return [low, high];
}

function padded([low, high], share) {
  if (low > high) return [0, 1];
  const pad = (high - low) * share || Math.abs(high) / 1000 || 1;
  return [low - pad, high + pad];
}

function multiples([low, high], step) {
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.min(50, Math.floor(high / step) - first + 1) }, (_, i) => (first + i) * step);
}

function linearTicks(range, most, least = 0) {
  const rough = Math.max(least, (range[1] - range[0]) / most);
  const decade = 10 ** Math.floor(Math.log10(rough));
  const step = decade * [1, 2, 5, 10].find((factor) => factor * decade >= rough);
  const label = (v) => (Math.abs(v) >= 1e7 ? v.toExponential(1) : fixed(v, decimals(step)));
  return multiples(range, step).map((v) => [v, label(v)]);
}

function timeTicks(range, most) {
  const [minute, hour, day] = [6e4, 36e5, 864e5];
  const rough = (range[1] - range[0]) / most;
  const steps = [1e3, 1e4, minute, 5 * minute, 15 * minute, hour, 3 * hour, 6 * hour, 12 * hour];
  const step = [...steps, day, 2 * day, 4 * day, 7 * day, 14 * day].find((step) => step >= rough);
  if (step) {
    const label = (t) => (t % day ? iso(t).slice(11, step < minute ? 19 : 16) : iso(t).slice(0, 10));
    return multiples(range, step).map((t) => [t, label(t)]);
  }
  const months = [1, 2, 3, 6].find((n) => n * 31 * day >= rough) ?? 12 * Math.ceil(rough / (366 * day));
  return multiples(range.map((t) => t / (30.436875 * day)), months)
    .map((month) => Date.UTC(1970, month))
    .filter((t) => t >= range[0] && t <= range[1])
    .map((t) => [t, iso(t).slice(0, months < 12 ? 7 : 4)]);
}

// The frame of a chart: its grid, its tick labels, and `plot`, which clips what is drawn inside.
function axes(width, height, xRange, yRange, xTicks, yTicks) {
  const [w, h] = [width - MARGIN.left - MARGIN.right, height - MARGIN.top - MARGIN.bottom];
  const pixel = (v) => Math.round(Math.max(-1e5, Math.min(1e5, v)) * 10) / 10;
  const X = (v) => pixel(MARGIN.left + ((v - xRange[0]) / (xRange[1] - xRange[0])) * w);
  const Y = (v) => pixel(MARGIN.top + h - ((v - yRange[0]) / (yRange[1] - yRange[0])) * h);
  const box = { x: MARGIN.left, y: 0, width: w, height: h + MARGIN.top };
  const plot = svg("svg", { ...box, viewBox: Object.values(box).join(" ") });
  const floor = MARGIN.top + h;
  const anchor = (v, label) => (X(v) + 3.3 * label.length > width ? "end" : "middle");
  const root = svg(
    "svg",
    { width, height, role: "img" },
    svg("path", { class: "axis", d: `M${MARGIN.left} ${floor}h${w}` + xTicks.map(([v]) => `M${X(v)} ${floor}v4`).join("") }),
    yTicks.map(([v, label]) => svg("text", { x: MARGIN.left - 6, y: Y(v) + 3.5, "text-anchor": "end" }, label)),
    xTicks.map(([v, label]) => svg("text", { x: X(v), y: height - 4, "text-anchor": anchor(v, label) }, label)),
    plot,
  );
  const grid = svg("path", { class: "grid", d: yTicks.map(([v]) => `M${MARGIN.left} ${Y(v)}h${w}`).join("") });
  return { root, plot, grid, X, Y, floor, right: MARGIN.left + w };
}

// Runs of points to join by a line. A gap far longer than those on either side of it ends a run.
function runs(x, y) {
  const points = x.flatMap((v, i) => (known(v + y[i]) ? [i] : []));
  const gaps = points.map((i, k) => x[i] - x[points[k - 1]]);
  // A flight's records lie close together, so the usual gap is taken from among the longer ones.
  const usual = (from) => gaps.slice(Math.max(from, 0), from + 12).filter(known).sort((a, b) => b - a)[2] ?? 0;
  const found = [];
  points.forEach((i, k) => {
    const longest = Math.max(6 * usual(k - 12), 6 * usual(k + 1), (x.at(-1) - x[0]) / 200);
    if (k === 0 || (points.length > 7 && gaps[k] > longest)) found.push([]);
    found.at(-1).push(i);
  });
  return found;
}

const PATHS = {
  line: ({ x, y }, X, Y) => runs(x, y).map((run) => `M${run.map((i) => `${X(x[i])} ${Y(y[i])}`).join("L")}h0`),
  area: ({ x, low, high }, X, Y) =>
    runs(x, low).map((run) => {
      const edge = (y) => run.map((i) => `${X(x[i])} ${Y(y[i])}`);
      return `M${[...edge(high), ...edge(low).reverse()].join("L")}Z`;
    }),
  // One reading is a dot; merged readings are a stroke from the lowest to the highest.
  strokes: ({ x, low, high }, X, Y) => x.map((v, i) => (known(v + low[i]) ? `M${X(v)} ${Y(low[i])}V${Y(high[i])}` : "")),
};

// The charts of one engine, which share a time axis, its zoom and the cursor.
class Timeline {
  constructor(axis, range, onZoom) {
    Object.assign(this, { axis, whole: padded(range, 0.01), onZoom, charts: new Map() });
    this.range = this.whole;
    const each = (action) => (entries) => entries.forEach((entry) => action(this.charts.get(entry.target), entry));
    const approach = each((chart, entry) => (chart.near = entry.isIntersecting) && chart.draw());
    this.nearing = new IntersectionObserver(approach, { rootMargin: "1200px" });
    this.resizing = new ResizeObserver(each((chart) => chart.near && chart.draw()));
  }

  close() {
    this.nearing.disconnect();
    this.resizing.disconnect();
  }

  zoom(range) {
    this.range = range ?? this.whole;
    this.onZoom(range != null);
    for (const chart of this.charts.values()) if (chart.near) chart.draw();
  }

  point(x) {
    for (const chart of this.charts.values()) if (chart.near) chart.point(x);
  }

  // `spec`: title, layers ({shape, style, x, and y or low and high}), levels, marks, read(i), log.
  add(spec) {
    const chart = new TimeChart(this, spec);
    this.charts.set(chart.area, chart);
    this.nearing.observe(chart.area);
    this.resizing.observe(chart.area);
    return chart.figure;
  }
}

class TimeChart {
  constructor(timeline, spec) {
    Object.assign(this, { timeline, spec: { levels: [], marks: [], ...spec } });
    this.readout = html("span", { class: "readout" });
    const place = (event) => {
      const [low, high] = timeline.range;
      const box = this.area.getBoundingClientRect();
      const share = (event.clientX - box.left - MARGIN.left) / (box.width - MARGIN.left - MARGIN.right);
      return low + Math.max(0, Math.min(1, share)) * (high - low);
    };
    this.area = html("div", {
      class: "area",
      pointerdown: (event) => {
        if (event.button !== 0) return;
        this.from = place(event);
        this.area.setPointerCapture(event.pointerId);
      },
      pointermove: (event) => timeline.point(place(event)),
      pointerup: (event) => {
        const range = extent([this.from, place(event)]);
        this.from = undefined;
        if (range[1] - range[0] > Math.max(1, (timeline.range[1] - timeline.range[0]) / 100)) timeline.zoom(range);
      },
      pointerleave: () => {
        this.from = undefined;
        timeline.point(NaN);
      },
      dblclick: () => timeline.zoom(null),
    });
    this.figure = html("figure", {}, html("figcaption", {}, html("span", {}, spec.title), this.readout), this.area);
  }

  draw() {
    const { clientWidth: width, clientHeight: height } = this.area;
    const { range, axis } = this.timeline;
    if (!width || (width === this.width && range === this.range)) return;
    Object.assign(this, { width, range });
    const { layers, levels, marks, log } = this.spec;
    const scale = log ? (v) => Math.log10(Math.max(v, 0.01)) : (v) => v;
    const seen = (layer, y) => (y ?? []).filter((_, i) => layer.x[i] >= range[0] && layer.x[i] <= range[1]);
    const values = layers.flatMap((layer) => [layer.y, layer.low, layer.high].flatMap((y) => seen(layer, y)));
    const yRange = padded(extent(values.map(scale), levels.map((level) => scale(level.y))), 0.06);
    const yTicks = log
      ? linearTicks(yRange, 5, 1).map(([v]) => [v, v > 5 ? `1e${v}` : fixed(10 ** v, decimals(10 ** v))])
      : linearTicks(yRange, height / 22);
    const xTicks = axis === "time" ? timeTicks(range, (width - 60) / 85) : linearTicks(range, width / 70, 1);
    const frame = (this.frame = axes(width, height, range, yRange, xTicks, yTicks));
    const Y = (v) => frame.Y(scale(v));
    const dense = (layer) => (seen(layer, layer.x).length > 1.5 * width ? " dense" : "");
    const path = (layer) => ({ class: layer.style + dense(layer), d: PATHS[layer.shape](layer, frame.X, Y).join("") });
    const episodes = marks.filter((mark) => mark.severity);
    this.cursor = svg("rect", { class: "cursor", y: 0, height: frame.floor, width: 0 });
    fill(frame.plot, {}, [
      episodes.map((mark) => svg("rect", { class: `shade ${mark.severity}`, ...stretch(mark, frame), height: frame.floor })),
      frame.grid,
      layers.map((layer) => svg("path", path(layer))),
      levels.map(({ y, style }) => svg("path", { class: `level ${style}`, d: `M0 ${Y(y)}H${width}` })),
      marks.map((mark) => drawMark(mark, frame)),
      levels.map(({ y, style, label }, i) => svg("text", { class: `tag ${style}`, x: MARGIN.left + 4 + 100 * (i % 2), y: Y(y) + 3.5 }, label)),
      !values.some(known) && svg("text", { x: width / 2, y: height / 2, "text-anchor": "middle" }, "No usable readings"),
      this.cursor,
    ]);
    frame.root.setAttribute("aria-label", this.figure.firstChild.firstChild.textContent);
    this.area.replaceChildren(frame.root);
  }

  point(x) {
    if (!this.frame) return;
    const xs = this.spec.layers[0].x;
    const i = xs.reduce((best, v, j) => (Math.abs(v - x) < Math.abs(xs[best] - x) ? j : best), 0);
    const shown = known(x) && known(xs[i]);
    const [left, right] = (known(this.from) ? extent([this.from, x]) : [xs[i], xs[i]]).map(this.frame.X);
    fill(this.cursor, shown ? { x: left - 0.5, width: right - left + 1 } : { width: 0 }, []);
    this.readout.textContent = shown ? `${moment(xs[i], this.timeline.axis)}: ${this.spec.read(i)}` : "";
  }
}

// An event is a lettered line. An alert is a dotted line at its onset and a bar along the top while it is open.
function drawMark(mark, { X, floor, right }) {
  if (mark.letter) {
    const x = X(mark.x);
    const anchor = x > right - 16 ? { x: x - 3, "text-anchor": "end" } : { x: x + 3 };
    const letter = svg("text", { class: "tag", ...anchor, y: floor - 4 }, mark.letter);
    return svg("g", { class: "event" }, svg("path", { d: `M${x} 0V${floor}` }), letter);
  }
  const onset = svg("path", { class: "onset", d: `M${X(mark.onset ?? mark.from)} 0V${floor}` });
  return svg("g", { class: `episode ${mark.severity}` }, svg("rect", { ...stretch(mark, { X }), height: 3 }), mark.traced && onset);
}

const stretch = ({ from, to }, { X }) => ({ x: X(from), width: Math.max(X(to) - X(from), 2) });
