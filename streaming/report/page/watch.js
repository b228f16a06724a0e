// The ranked list. It holds a few hundred rows at a time, and adds more as it is scrolled.
const STATES = ["critical", "warning", "flagged", "not judged", "cleared", "normal"];
const ROWS_AT_A_TIME = 200;

const span = ([value, low, high]) => {
  const bound = (v) => (known(v) ? whole(v < 1000 ? v : +v.toPrecision(2)) : "∞");
  return high === 0 ? "0" : [bound(value), aside(`(${bound(low)}–${bound(high)})`)];
};
const amount = (value, unit, format = rounded) => `${format(value)} ${unit}`.trim();
const address = (engine) => `#engine=${encodeURIComponent(engine.id)}`;
const engineLink = (engine) => html("a", { href: address(engine) }, engine.id);

// A column that no engine has a value for is left out. `sign` is the direction of the first sort: worst first.
const COLUMNS = [
  { heading: "#", style: "number", value: (e) => e.rank, show: (e) => aside(e.rank) },
  { heading: "Engine", value: (e) => e.id, show: engineLink },
  { heading: "Aircraft", value: (e) => e.aircraft },
  { heading: "State", value: (e) => STATES.indexOf(e.state), show: (e) => badge(e.state) },
  { heading: "Why", style: "why", value: (e) => e.why, show: (e) => html("span", { title: e.why }, e.why) },
  { heading: "Since", style: "number", sign: -1, value: (e) => e.since, show: (e) => moment(e.since, e.axis) },
  { heading: "Score", style: "number", sign: -1, value: (e) => e.score, show: (e) => fixed(e.score, e.score < 10 ? 2 : 0) },
  {
    heading: "From sisters",
    style: "number",
    sign: -1,
    value: (e) => e.divergence && Math.abs(e.divergence.sigmas),
    show: ({ divergence: d }) => [aside(`${d.sensor} `), signed(d.sigmas, (v) => `${fixed(v, 1)}σ`)],
  },
  {
    heading: "Margin",
    style: "number",
    value: (e) => e.margin?.value,
    show: ({ margin: m }) => [aside(`${m.sensor} `), amount(m.value, m.unit)],
  },
  { heading: `${FLEET.counted_in} to limit`, style: "number", value: (e) => e.margin?.cycles[0], show: (e) => span(e.margin.cycles) },
  { heading: "Remaining life", style: "number", value: (e) => e.life?.[0], show: (e) => span(e.life) },
];

class WatchList {
  constructor(engines) {
    this.engines = engines;
    this.columns = COLUMNS.filter((column) => engines.some((engine) => column.value(engine) != null));
    this.order = { column: COLUMNS[0], sign: 1 };
    this.box = byId("list");
    this.box.addEventListener("scroll", () => {
      if (this.box.scrollTop + 3 * this.box.clientHeight > this.box.scrollHeight) this.extend();
    });
    byId("search").addEventListener("input", () => this.render());
    byId("search").addEventListener("keydown", (event) => {
      if (event.key === "Enter" && this.found.length) location.hash = address(this.found[0]);
    });
    this.render();
  }

  render() {
    const terms = byId("search").value.toLowerCase().split(/\s+/);
    const matches = (engine) => {
      const text = `${engine.id} ${engine.aircraft ?? ""} ${engine.state} ${engine.why}`.toLowerCase();
      return terms.every((term) => text.includes(term)) && (!this.state || engine.state === this.state);
    };
    const { column, sign } = this.order;
    const text = new Intl.Collator("en", { numeric: true }).compare;
    this.found = this.engines.filter(matches).sort((first, second) => {
      const [a, b] = [column.value(first), column.value(second)];
      if (a == null || b == null) return (a == null) - (b == null);
      return sign * (typeof a === "string" ? text(a, b) : a - b);
    });
    this.body = html("tbody");
    const head = html("thead", {}, html("tr", {}, this.columns.map((column) => this.heading(column))));
    this.box.replaceChildren(this.found.length ? html("table", {}, head, this.body) : note("No engine matches."));
    this.box.scrollTop = 0;
    byId("filters").replaceChildren(...STATES.flatMap((state) => this.filter(state)));
    this.extend();
  }

  heading(column) {
    const sorted = column === this.order.column;
    const click = () => {
      this.order = { column, sign: sorted ? -this.order.sign : (column.sign ?? 1) };
      this.render();
    };
    const direction = sorted && (this.order.sign > 0 ? "ascending" : "descending");
    return html("th", { class: column.style, "aria-sort": direction }, html("button", { click }, column.heading));
  }

  filter(state) {
    const count = this.engines.filter((engine) => engine.state === state).length;
    const click = () => {
      this.state = this.state === state ? null : state;
      this.render();
    };
    return count ? [html("button", { click, "aria-pressed": `${this.state === state}` }, badge(state), ` ${whole(count)}`)] : [];
  }

  extend() {
    const from = this.body.rows.length;
    for (const engine of this.found.slice(from, from + ROWS_AT_A_TIME)) {
      const cell = ({ style, value, show }) => html("td", { class: style }, value(engine) != null && (show ?? value)(engine));
      const click = () => (location.hash = address(engine));
      this.body.append(html("tr", { click, "aria-selected": `${engine === this.chosen}` }, this.columns.map(cell)));
    }
  }

  choose(engine) {
    this.chosen = engine;
    [...this.body.rows].forEach((row, i) => row.setAttribute("aria-selected", this.found[i] === engine));
  }
}
