FLEET.engines.forEach((engine, i) => (engine.rank = i + 1));

const period = FLEET.period && `${FLEET.period.map((t) => iso(t).slice(0, 10)).join(" to ")}, times in UTC`;
const scope = [counted(FLEET.engines.length, "engine"), counted(FLEET.records, "record"), period, `model ${FLEET.model}`];
byId("scope").append(scope.filter(Boolean).join(" · "));
if (FLEET.quality.rejected.count) byId("show-quality").append(aside(`· ${whole(FLEET.quality.rejected.count)} rejected`));

function showTab(name) {
  for (const tab of ["engines", "quality"]) {
    byId(tab).hidden = tab !== name;
    byId(`show-${tab}`).setAttribute("aria-pressed", tab === name);
  }
}
byId("show-engines").addEventListener("click", () => showTab("engines"));
byId("show-quality").addEventListener("click", () => {
  if (!byId("quality").firstChild) fill(byId("quality"), {}, qualityPage(FLEET));
  showTab("quality");
});
// A link to the engine that is already shown changes no address.
byId("quality").addEventListener("click", (event) => event.target.closest("a") && showTab("engines"));

const watchList = new WatchList(FLEET.engines);
const details = byId("details").textContent.split("\n");
let page;

async function showEngine() {
  const id = new URLSearchParams(location.hash.slice(1)).get("engine");
  const engine = FLEET.engines.find((engine) => engine.id === id) ?? FLEET.engines[0];
  if (!engine) return;
  watchList.choose(engine);
  const detail = await unpack(details[engine.rank - 1]);
  if (engine !== watchList.chosen) return;
  page?.timeline.close();
  page = new EnginePage(engine, detail);
  byId("engine").replaceChildren(...page.content().filter(Boolean));
  byId("engine").hidden = false;
}
addEventListener("hashchange", showEngine);
addEventListener("beforeprint", () => page?.timeline.charts.forEach((chart) => chart.draw()));
showEngine();
