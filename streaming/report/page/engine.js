// One engine: its alerts, outlook, trends, sisters, maintenance and fingerprint.
const SMOOTHING = 0.2;
const BAND = 3;
const ALERTS_SHOWN = 3;
const LETTERS = { wash: "W", shop_visit: "S", sensor_change: "P", engine_change: "E", acknowledge: "A" };

// An exponential average over buckets of `size` records each. It starts afresh at each of `restarts`,
// and gives no value until it rests on three records.
function smooth(x, y, size, restarts) {
  let [sum, weight, last] = [0, 0, -Infinity];
  return y.map((value, i) => {
    if (!known(value)) return NaN;
    const kept = restarts.some((at) => last < at && at <= x[i]) ? 0 : (1 - SMOOTHING) ** size[i];
    const added = 1 - (1 - SMOOTHING) ** size[i];
    [sum, weight, last] = [kept * sum + added * value, kept * weight + added, x[i]];
    return weight > 2 * SMOOTHING ? sum / weight : NaN;
  });
}

const moved = (values, by) => values.map((v, i) => v + by(i));
const extremes = (lines, i) => ({
  low: moved(lines.mean[i], (j) => -lines.below[i][j]),
  high: moved(lines.mean[i], (j) => lines.above[i][j]),
});

class EnginePage {
  constructor(engine, detail) {
    Object.assign(this, { engine, detail });
    this.reset = html("button", { id: "reset", hidden: "", click: () => this.timeline.zoom(null) }, "Reset zoom");
    const places = [detail.overall, ...detail.trends].map((lines) => lines.x[0]);
    const range = extent(...places, detail.alerts.map((alert) => alert.raised), detail.events.map((event) => event.x));
    this.timeline = new Timeline(detail.axis, range, (zoomed) => (this.reset.hidden = !zoomed));
    this.end = range[1];
    this.restarts = detail.events.filter((event) => event.kind !== "acknowledge").map((event) => event.x);
  }

  content() {
    const { engine, detail } = this;
    const about = [engine.aircraft && `on ${engine.aircraft}`, counted(detail.records, "record"), known(this.end) && `to ${this.at(this.end)}`];
    const hint = html("span", {}, aside("Drag across a chart to zoom "), this.reset);
    return [
      html("div", { class: "bar" }, html("h2", {}, engine.id), badge(engine.state), aside(about.filter(Boolean).join(" · ")), hint),
      this.alerts(),
      this.overall(),
      this.trends(),
      this.sisters(),
      fingerprintSection(detail),
      this.pictures(),
      this.maintenance(),
      this.quality(),
    ];
  }

  at(x) {
    return moment(x, this.detail.axis);
  }

  // An alert about one sensor is marked on that sensor's charts alone.
  marks(sensor) {
    const concerns = (alert) => !["limit", "data_quality"].includes(alert.kind) || !alert.sensors.length || alert.sensors[0] === sensor;
    const episodes = this.detail.alerts.filter((alert) => concerns(alert) && known(alert.raised));
    // The most urgent are drawn last, on top. The onsets of all but the first few would only clutter.
    const mark = (a, i) => ({ severity: a.severity, onset: a.onset, from: a.raised, to: a.cleared ?? this.timeline.whole[1], traced: a.open || i < ALERTS_SHOWN });
    return [
      ...episodes.map(mark).reverse(),
      ...this.detail.events.filter((event) => known(event.x)).map((event) => ({ x: event.x, letter: LETTERS[event.kind] })),
    ];
  }

  alerts() {
    const { alerts, omitted } = this.detail;
    if (!alerts.length) return note(this.engine.why || "No alerts.");
    const when = (x) => html("span", { class: "whole" }, this.at(x));
    const causes = (alert) => (alert.kind === "fault" || alert.causes.length > 1 ? alert.causes : []).map(([name, share]) => html("div", { class: "whole" }, name, aside(percent(Math.min(share, 0.99)))));
    const rows = alerts.map((alert) => [
      badge(alert.open ? alert.severity : "cleared"),
      html("span", { class: "whole" }, words(alert.kind)),
      [alert.message, alert.acknowledged && html("div", {}, aside("Acknowledged", alert.comment && `: ${alert.comment}`))],
      causes(alert),
      when(alert.onset),
      when(alert.raised),
      when(alert.cleared),
    ]);
    const list = (some) => table(["Alert", "Kind", "Finding", "Causes", "Onset", "Raised", "Cleared"], some);
    const open = alerts.filter((alert) => alert.open).length;
    const shown = Math.max(ALERTS_SHOWN, Math.min(open, 2 * ALERTS_SHOWN));
    const rest = rows.slice(shown);
    const summary = `${counted(rest.length, "more alert")}, ${open > shown ? `${open - shown} still open` : "cleared"}`;
    return html(
      "section",
      { id: "alerts" },
      list(rows.slice(0, shown)),
      rest.length > 0 && html("details", {}, html("summary", {}, summary), list(rest)),
      omitted > 0 && note(`${counted(omitted, "earlier alert")}, all cleared, left out.`),
    );
  }

  // Each sensor has its regimes side by side. `groups` are the sensors shown at once, and those folded away.
  grid(chart, [shown, folded], summary) {
    const { sensors, blocks } = FLEET;
    const title = (s, b) => [html("b", {}, sensors[s].name), aside([blocks[b], sensors[s].unit].filter(Boolean).join(", "))];
    const add = (s, b) => this.timeline.add({ title: title(s, b), marks: this.marks(sensors[s].name), ...chart(s, b) });
    const card = (s) => html("div", { class: "pair" }, blocks.map((_, b) => add(s, b)));
    const cards = (group) => html("div", { class: `charts ${blocks.length > 1 ? "paired" : ""}` }, group.map(card));
    return [cards(shown), folded.length > 0 && html("details", {}, html("summary", {}, summary), cards(folded))];
  }

  // The sensors that alerts name come first, and those that never moved are set apart.
  get sensorGroups() {
    const named = this.detail.alerts.flatMap((alert) => alert.sensors);
    const places = FLEET.sensors.map(({ name }) => (named.includes(name) ? named.indexOf(name) : named.length));
    const order = places.map((_, s) => s).sort((a, b) => places[a] - places[b]);
    const still = (s) =>
      places[s] === named.length &&
      this.detail.trends.every((lines) => {
        const [low, high] = extent(...Object.values(extremes(lines, s)));
        return low === high && lines.x[0].length > 3;
      });
    return [order.filter((s) => !still(s)), order.filter(still)];
  }

  trends() {
    const chart = (s, b) => {
      const lines = this.detail.trends[b];
      const [[x], [size], mean, expected] = [lines.x, lines.size, lines.mean[s], lines.expected[s]];
      const reach = BAND * FLEET.noise[b][s];
      const show = (value) => fixed(value, decimals(FLEET.steps[b][s]));
      const layers = [
        { shape: "area", style: "band", x, low: moved(expected, () => -reach), high: moved(expected, () => reach) },
        { shape: "line", style: "expected", x, y: expected },
        { shape: "strokes", style: "reading", x, ...extremes(lines, s) },
        { shape: "line", style: "smoothed", x, y: smooth(x, mean, size, this.restarts) },
      ];
      const departure = (i) => (known(expected[i]) ? ` (${signed(mean[i] - expected[i], show)})` : "");
      return { layers, read: (i) => (known(mean[i]) ? show(mean[i]) + departure(i) : "masked") };
    };
    const widest = extent(...this.detail.trends.map((lines) => lines.size[0]))[1];
    const kinds = [...new Set(this.detail.events.map((event) => event.kind))];
    const tone = this.detail.alerts[0]?.severity;
    const key = legend(
      ["dot", widest > 1 ? `readings (a stroke spans the extremes of up to ${whole(widest)})` : "readings"],
      ["smoothed", "smoothed"],
      ["band", `expected, ±${BAND}σ`],
      tone && [`onset ${tone}`, "onset"],
      tone && [`open ${tone}`, "alert open"],
      ...kinds.map((kind) => ["event", `${LETTERS[kind]} ${words(kind)}`]),
    );
    const groups = this.sensorGroups;
    const charts = this.grid(chart, groups, `${counted(groups[1].length, "sensor")} that never moved`);
    return section("trends", ["Trends", aside("corrected to reference conditions")], key, charts);
  }

  overall() {
    const lines = this.detail.overall;
    const [x] = lines.x;
    const peak = lines.score[0].map((v) => 10 ** v);
    const charts = [
      {
        title: [html("b", {}, "Score"), aside("flagged above 1")],
        layers: [{ shape: "line", style: "smoothed", x, y: peak }],
        levels: [{ y: 1, style: "warning" }],
        log: true,
        read: (i) => (known(peak[i]) ? rounded(peak[i]) : "not judged"),
      },
      ...FLEET.recorded.map(({ name, unit, regime, bounds }, c) => {
        const { low, high } = extremes(lines, c);
        const level = ([key, y]) => ({ y, style: key.split("_")[0], label: `${words(key)} ${+y.toPrecision(6)}` });
        return {
          title: [html("b", {}, name), aside([regime, unit, "as recorded"].filter(Boolean).join(", "))],
          layers: [{ shape: "strokes", style: "reading", x, low, high }],
          levels: Object.entries(bounds).map(level),
          marks: this.marks(name),
          read: (i) => (known(low[i]) ? [...new Set([low[i], high[i]].map((v) => +v.toPrecision(5)))].join(" to ") : ""),
        };
      }),
    ];
    if (lines.remaining.length) {
      const [y, low, high] = lines.remaining;
      charts.push({
        title: [html("b", {}, "Remaining life"), aside(`cycles, counted up to ${whole(FLEET.horizon)}, with the 90% interval`)],
        layers: [{ shape: "area", style: "interval", x, low, high }, { shape: "line", style: "smoothed", x, y }],
        levels: [{ y: 0, style: "critical" }],
        read: (i) => (known(y[i]) ? `${whole(y[i])} (${whole(low[i])}–${whole(high[i])})` : ""),
      });
    }
    const figures = charts.map((chart) => this.timeline.add({ marks: this.marks(null), ...chart }));
    const { facts } = this;
    const list = html("dl", { class: "facts" }, facts.map(([term, value]) => html("div", {}, html("dt", {}, term), html("dd", {}, value))));
    return section("outlook", "Score and outlook", facts.length > 0 && list, html("div", { class: "charts stretch" }, figures));
  }

  get facts() {
    const { wear_rate: rate, margins } = this.detail;
    const facts = margins.flatMap(({ sensor, value, unit, cycles }) => [
      [`${sensor} margin to its limit`, amount(value, unit)],
      [`${FLEET.counted_in} to the ${sensor} limit (90% interval)`, known(cycles[0]) ? span(cycles) : "no steady loss"],
    ]);
    if (this.engine.life) facts.push(["Remaining life, cycles (90% interval)", span(this.engine.life)]);
    if (known(rate)) facts.push(["Rate of wear", `${fixed(rate, 1)} × the training fleet's`]);
    return facts;
  }

  sisters() {
    const { sisters, trends } = this.detail;
    if (!sisters.length) return null;
    const chart = (s, b) => {
      const [[x], [size], gap] = [trends[b].x, trends[b].size, trends[b].divergence[s]];
      const y = smooth(x, gap, size, []);
      const layers = [{ shape: "strokes", style: "reading", x, low: gap, high: gap }, { shape: "line", style: "smoothed", x, y }];
      return { layers, levels: [{ y: 0, style: "" }], read: (i) => (known(gap[i]) ? signed(gap[i]) : "") };
    };
    const first = FLEET.sensors.findIndex(({ name }) => name === this.engine.divergence.sensor);
    const order = [...new Set([first, ...this.sensorGroups.flat()])];
    const shown = FLEET.blocks.length > 1 ? 2 : 3;
    const links = sisters.map((id, i) => [i > 0 && ", ", engineLink({ id })]);
    return section(
      "sisters",
      "Divergence from sister engines",
      note("This engine less ", sisters.length > 1 && "the mean of ", links, ", counted from their first flights together. What the aircraft does to all its engines cancels."),
      this.grid(chart, [order.slice(0, shown), order.slice(shown)], "The other sensors"),
    );
  }

  pictures() {
    const figure = (alert) => {
      const caption = `${alert.causes[0]?.[0] ?? alert.kind}, raised at ${this.at(alert.raised)}`;
      return html("figure", {}, html("figcaption", {}, caption), html("img", { src: `data:image/png;base64,${alert.picture}`, alt: `Grad-CAM: ${caption}` }));
    };
    const figures = this.detail.alerts.filter((alert) => alert.picture).map(figure);
    const regimes = FLEET.blocks.length > 1 ? `, for ${FLEET.blocks.join(" and then ")}` : "";
    const order = !this.detail.fingerprint?.windowed && ` From the left, it runs through ${FLEET.channels.join(", ")}${regimes}.`;
    const about = note("Grad-CAM: red marks the parts of the symptom plot that the network relied on.", order);
    return figures.length > 0 && section("pictures", "What the network looked at", about, html("div", { class: "charts" }, figures));
  }

  maintenance() {
    const { sensors, blocks, steps } = FLEET;
    const { events, omitted_events: omitted } = this.detail;
    if (!events.length) return null;
    const measured = events.some((event) => event.recovery);
    const change = ([shift, error], b) => (_, s) => {
      const [i, step] = [b * sensors.length + s, steps[b][s]];
      if (!known(shift[i])) return "";
      const text = signed(shift[i] * step, (value) => fixed(value, decimals(step)));
      return Math.abs(shift[i]) > 2 * error[i] ? html("b", {}, text) : aside(text);
    };
    const rows = events.flatMap((event) => {
      const head = [html("span", { class: "whole" }, this.at(event.x)), html("span", { class: "whole" }, words(event.kind), event.sensor && ` (${event.sensor})`)];
      const remark = [event.comment, event.clouded && aside("Readings were newly flagged nearby, so a fault may be part of this.")];
      if (!event.recovery) return [[...head, ...(measured ? ["", ...sensors.map(() => "")] : []), remark]];
      return blocks.map((block, b) => [...(b ? ["", ""] : head), block, ...sensors.map(change(event.recovery, b)), !b && remark]);
    });
    const columns = measured ? ["", ...sensors.map(({ name, unit }) => `>${name}${unit && `, ${unit}`}`)] : [];
    const about = note("What each wash or shop visit recovered: the corrected readings after it less those before. Bold changes exceed twice their standard error.");
    return section("maintenance", "Maintenance and events", measured && about, table(["When", "Event", ...columns, "Comment"], rows), omitted > 0 && note(`${counted(omitted, "earlier event")} left out.`));
  }

  quality() {
    const list = (counts) => counts.map(([name, count]) => `${name} (${whole(count)})`).join(", ");
    const { statuses, masked } = this.detail;
    return section("engine-quality", "Data quality", note(`Records: ${list(statuses)}. Masked readings: ${list(masked) || "none"}.`));
  }
}
