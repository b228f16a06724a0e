// Everything on the page is built by these two functions. Strings become text nodes, never markup.
const SVG = document.getElementById("mark").namespaceURI;

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else if (value != null && value !== false) node.setAttribute(name, value);
  }
  node.append(...children.flat(Infinity).filter((child) => child != null && child !== false));
  return node;
}
const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) => fill(document.createElementNS(SVG, tag), attributes, children);

const byId = (id) => document.getElementById(id);
const FLEET = JSON.parse(byId("fleet").textContent);
const known = Number.isFinite;
const fixed = (value, digits) => value.toFixed(digits).replace(/^-(?=[0.]*$)/, "").replace("-", "−");
const whole = (value) => (Math.round(value) + 0).toLocaleString("en-US").replace("-", "−");
const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;
const words = (name) => name.replaceAll("_", " ");
const decimals = (step) => Math.max(0, Math.min(12, Math.ceil(-Math.log10(step) - 1e-9)));
const rounded = (value) => fixed(value, value ? decimals(Math.abs(value) / 100) : 0);
const signed = (value, format = rounded) => (value > 0 ? "+" : "") + format(value);
const percent = (share) => (share > 0 && share < 0.001 ? "<0.1%" : `${fixed(100 * share, share < 0.1 ? 1 : 0)}%`);
const iso = (ms) => (Math.abs(ms) < 8e15 ? new Date(ms).toISOString().replace("T", " ") : "");
const moment = (x, axis) => (!known(x) ? "" : axis === "time" ? iso(x).slice(0, 16) : `cycle ${whole(x)}`);
const note = (...text) => html("p", { class: "note" }, text);
const aside = (...text) => html("span", { class: "aside" }, " ", text);
const badge = (state) => html("span", { class: `badge ${state.replaceAll(" ", "-")}` }, state);

// A heading that starts with ">" is that of a column of numbers.
function table(headings, rows) {
  const align = headings.map((heading) => ({ class: heading.startsWith(">") && "number" }));
  const head = html("tr", {}, headings.map((heading, i) => html("th", align[i], heading.replace(/^>/, ""))));
  const body = rows.map((row) => html("tr", {}, row.map((cell, i) => html("td", align[i], cell))));
  return html("div", { class: "sheet" }, html("table", {}, html("thead", {}, head), html("tbody", {}, body)));
}

function section(id, title, ...content) {
  return html("section", { id }, html("h3", {}, title), content);
}

function legend(...entries) {
  const keys = entries.filter(Boolean).map(([style, text]) => html("span", {}, html("i", { class: style }), text));
  return html("p", { class: "legend" }, keys);
}
