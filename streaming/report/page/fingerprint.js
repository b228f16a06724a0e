// One view of the fingerprint: a sample of an engine's records on two features, inside the envelopes of health.
function fingerprintChart(view, { flagged, pattern }) {
  const [width, height] = [300, 230];
  const [x, y] = view.points;
  const outline = ({ centre, root, radii }, level) =>
    Array.from({ length: 64 }, (_, i) => {
      const [u, v] = [Math.cos, Math.sin].map((f) => radii[level] * f((i * Math.PI) / 32));
      return [centre[0] + root[0] * u, centre[1] + root[1] * u + root[2] * v];
    });
  const rims = ["warning", "critical"].map((_, level) => view.ellipses.map((ellipse) => outline(ellipse, level)));
  const [xRange, yRange] = [x, y].map((values, k) => padded(extent(values, rims.flat(2).map((p) => p[k])), 0.06));
  const { root, plot, grid, X, Y } = axes(width, height, xRange, yRange, linearTicks(xRange, 5), linearTicks(yRange, 6));
  const envelope = (style, outlines) => {
    const d = outlines.map((points) => `M${points.map(([a, b]) => `${X(a)} ${Y(b)}`).join("L")}Z`).join("");
    return svg("path", { class: `envelope ${style}`, d });
  };
  const group = (i) => (flagged[i] ? `pattern-${pattern?.[i] ?? 0}` : "healthy");
  const styles = [...new Set(x.map((_, i) => group(i)))].sort();
  const dots = (style) => x.map((v, i) => (group(i) === style ? `M${X(v)} ${Y(y[i])}h0` : "")).join("");
  fill(plot, {}, [
    grid,
    envelope("warning", rims[0]),
    envelope("critical", rims[1]),
    styles.map((style) => svg("path", { class: `dots ${style}`, d: dots(style) })),
    svg("circle", { class: "latest", cx: X(x.at(-1)), cy: Y(y.at(-1)), r: 5 }),
  ]);
  root.setAttribute("aria-label", `${view.labels[1]} against ${view.labels[0]}`);
  return html("figure", {}, html("figcaption", {}, aside(`↑ ${view.labels[1]}`)), root, html("figcaption", { class: "number" }, aside(`${view.labels[0]} →`)));
}

function fingerprintSection({ fingerprint, axis }) {
  if (!fingerprint) return null;
  const { views, patterns } = fingerprint;
  const [flagged, pattern] = fingerprint.classes;
  const dot = (i) => [html("i", { class: `dot pattern-${i}` }), `Pattern ${i + 1}`];
  const rows = patterns.map(({ share, first, last, spells, signs }, i) => [
    dot(i),
    signs.map(([label, sigmas]) => `${label} ${signed(sigmas, (v) => fixed(v, 1))}σ`).join(", "),
    moment(first, axis),
    moment(last, axis),
    whole(spells),
    percent(share),
  ]);
  return section(
    "fingerprint",
    ["Fingerprint", aside("GMMOC, in healthy standard deviations")],
    legend(
      ["dot", "not flagged"],
      ...(rows.length ? rows.map((_, i) => [`dot pattern-${i}`, `pattern ${i + 1}`]) : [["dot pattern-0", "flagged"]]),
      ["ring", "latest"],
      ["dashed warning", "warning envelope"],
      ["dashed critical", "critical envelope"],
    ),
    html("div", { class: "charts square" }, views.map((view) => fingerprintChart(view, { flagged, pattern }))),
    note(
      fingerprint.windowed
        ? "A sample of windows, for the sensors that moved most. A flagged one inside the envelopes stands out on another sensor."
        : "A sample of records, smoothed over all sensors. Once a fault is established they are measured from its new level, so flagged ones return to the centre.",
    ),
    rows.length > 0 &&
      section("patterns", "Recurring patterns", table(["", "Marked by", "First seen", "Last seen", ">Spells", ">Of flagged records"], rows)),
  );
}
