"""The report, as Chromium shows it."""

import copy
import re
from dataclasses import replace

import numpy as np
import pytest

from gaspath.models.errors import InputError
from gaspath.models.profile import Profile, load_profile
from gaspath.models.records import ABSENT, Event, Records
from gaspath.models.simulator.industrial import simulate_turbine
from gaspath.models.simulator.turbofan import as_records, simulate_fleet
from gaspath.models.stages import Status
from gaspath.models.training import fit_monitor
from gaspath.models.wear import recoveries
from gaspath.streaming.pipeline import Pipeline
from gaspath.streaming.report import Report, document, maintenance, trends
from gaspath.streaming.report import report as report_module
from gaspath.streaming.report.packing import Packer

T48, T30, TAKEOFF = 5, 4, 1
WASHED_AT = 50


@pytest.fixture(scope="module")
def fleet():
    """Eight engines. One has a large HPT fault from cycle 80; on another aircraft, one is washed and loses T30."""
    columns = simulate_fleet(healthy=7, per_fault=1, faults=["hpt"], flights=120, onset=(80, 80), severity=(1, 1))
    records, cycle = as_records(columns), columns["cycle"]
    faulty = int(records.engine[records.fault >= 0][0])
    washed = (faulty + 2) % 8
    row = np.argmax((records.engine == washed) & (cycle == WASHED_AT))
    records.event[row], records.comments[int(row)] = Event.WASH, "core wash"
    records.values[(records.engine == washed) & (cycle >= WASHED_AT), T48] -= 40
    records.values[(records.engine == washed) & (cycle > 100), T30] = np.nan
    return records, faulty, washed


@pytest.fixture(scope="module")
def written(write, turbofan_model, fleet):
    return write(turbofan_model, fleet[0], rejected=[("export.csv", 17, "T48 is 'hot', which is no number")])


def cells(page, table):
    return page.eval_on_selector_all(f"{table} tbody tr", "rows => rows.map(r => [...r.cells].map(c => c.textContent))")


def listed(page):
    return page.locator("#list tbody a").all_text_contents()


def detail(page, path=""):
    return page.evaluate(f"page.detail{path}")


def number(text):
    return float(text.replace("−", "-"))


def traced(results, name):
    return np.concatenate([getattr(result.readings, name) for result in results])


def test_the_faulty_engine_leads_the_watch_list_and_is_shown(visit, written, fleet):
    (path, results), (records, faulty, _) = written, fleet
    page, name = visit(path), records.engines[faulty]
    alerts = [alert for result in results for alert in result.alerts if alert.engine_id == name]
    assert listed(page)[0] == name == page.text_content("#engine h2")
    assert sorted(listed(page)) == records.engines
    assert alerts[-1].message in cells(page, "#list")[0][4] and "hpt" in alerts[-1].message
    assert cells(page, "#alerts")[0][4:6] == [f"cycle {alerts[-1].onset.cycle}", f"cycle {alerts[0].cycle}"]
    assert page.locator("#trends figure").count() == 14
    for drawn in ("path.band", "path.reading", "path.smoothed", ".episode .onset"):
        assert page.locator(f"#trends {drawn}[d^=M]").count() == 14
    assert page.locator("#outlook .tag").all_text_contents()[-2:] == ["warning 2700", "critical 2750"]
    assert page.get_attribute("#outlook path.smoothed", "d").count("M") == 1, "the score is one unbroken line"
    assert "T48 margin" in page.text_content("#outlook .facts")


def test_trends_are_the_pipelines_corrected_readings(visit, written, fleet, turbofan_model):
    (path, results), (records, faulty, _) = written, fleet
    rows = (records.engine == faulty) & (traced(results, "block") == TAKEOFF) & traced(results, "usable")
    corrected = np.where(traced(results, "masked"), np.nan, traced(results, "corrected"))[rows]
    expected = np.concatenate([result.verdicts.expected for result in results])[rows]
    lines = detail(visit(path), f".trends[{TAKEOFF}]")
    assert lines["x"][0] == records.stamp[rows, 0].tolist()
    for s, noise in enumerate(turbofan_model.detector.noise_[TAKEOFF, :7]):
        np.testing.assert_allclose(lines["mean"][s], corrected[:, s], atol=noise / 15, rtol=0)
        np.testing.assert_allclose(lines["expected"][s], expected[:, s], atol=noise / 15, rtol=0)


def test_the_report_speaks_the_users_units(visit, write, written, fleet, turbofan_model):
    records = copy.deepcopy(fleet[0])
    records.values[:, T48] = records.values[:, T48] / 1.8 - 273.15
    celsius = Profile(sensors=["T48"], units={"T48": "°C"}).over(turbofan_model.profile)
    metric, imperial = visit(write(turbofan_model, records, celsius)[0]), visit(written[0])
    ours, theirs = (np.array(detail(page, f".trends[{TAKEOFF}].mean[{T48}]")) for page in (metric, imperial))
    np.testing.assert_allclose(ours, theirs / 1.8 - 273.15, atol=1.5)
    ours, theirs = (detail(page, ".margins[0]") for page in (metric, imperial))
    assert (ours["unit"], ours["value"]) == ("°C", pytest.approx(theirs["value"] / 1.8, rel=1e-3))
    assert "takeoff, °C" in metric.text_content("#trends") and "warning 1226.85" in metric.text_content("#outlook")
    assert np.nanmax(detail(metric, ".overall.mean[0]")) < 1300


def test_search_filters_and_sorting_narrow_the_list(visit, written, fleet):
    records, faulty, washed = fleet
    page = visit(written[0])
    page.fill("#search", "HPT inspect")
    assert listed(page) == [records.engines[faulty]]
    page.fill("#search", "no such engine")
    assert page.text_content("#list").strip() == "No engine matches."
    page.fill("#search", "")
    page.click("#list th:has-text('Engine') button")
    assert listed(page) == records.engines
    page.click("#filters button:has-text('normal')")
    assert listed(page) and not {records.engines[faulty], records.engines[washed]} & set(listed(page))
    chosen = listed(page)[0]
    page.click("#list tbody tr")
    page.wait_for_selector(f"#engine h2:text-is('{chosen}')")


def test_dragging_zooms_every_chart_and_pointing_reads_it(visit, written):
    page = visit(written[0])
    box = page.locator("#trends .area").first.bounding_box()
    ticks = page.locator("#trends .area").last.locator("text[text-anchor=middle]")
    before = ticks.all_text_contents()
    page.mouse.move(box["x"] + 0.6 * box["width"], box["y"] + 50)
    assert re.match(r"cycle \d+: \d+", page.locator("#trends .readout").first.text_content())
    page.mouse.down()
    page.mouse.move(box["x"] + 0.8 * box["width"], box["y"] + 50)
    page.mouse.up()
    assert all(55 < int(tick) < 100 for tick in ticks.all_text_contents()) and ticks.count() >= 2
    page.click("#reset")
    assert ticks.all_text_contents() == before


def test_a_wash_is_marked_with_what_it_recovered(visit, written, fleet):
    (path, results), (records, _, washed) = written, fleet
    columns = (traced(results, name) for name in ("slot", "block", "event", "corrected", "usable"))
    shift = recoveries(*columns).shift[0, :, T48]
    page = visit(path, records.engines[washed])
    rows = cells(page, "#maintenance")
    assert rows[0][:2] == [f"cycle {WASHED_AT}", "wash"] and "core wash" in rows[0][-1]
    assert [number(row[3 + T48]) for row in rows] == pytest.approx(shift, abs=1.1)
    assert shift == pytest.approx([-40, -40], abs=15)
    assert page.locator("#trends svg .event").count() == 14


def test_recoveries_are_whole_however_the_history_is_cut(visit, write, turbofan_model, monkeypatch):
    monkeypatch.setattr(maintenance, "LEAST_BATCH", 20)
    records = as_records(simulate_fleet(healthy=1, per_fault=0, flights=400, wash_every=45))
    path, results = write(turbofan_model, records, chunk=7)
    columns = (traced(results, name) for name in ("slot", "block", "event", "corrected", "usable"))
    shown = [number(row[3 + T48]) for row in cells(visit(path), "#maintenance") if row[3 + T48]]
    whole = recoveries(*columns).shift[:, :, T48]
    assert len(shown) >= 14 and shown == pytest.approx(whole[~np.isnan(whole)], abs=1.1)


def test_a_fault_shows_as_divergence_from_the_sister_alone(visit, written, fleet):
    records, faulty, _ = fleet
    page = visit(written[0])
    assert page.locator("#sisters a").all_text_contents() == [records.engines[faulty ^ 1]]
    gap = np.array(detail(page, f".trends[{TAKEOFF}].divergence[{T48}]"))
    assert abs(np.nanmean(gap[:75])) < 20 and np.nanmean(gap[95:]) > 70
    sigmas = {engine["id"]: engine["divergence"]["sigmas"] for engine in page.evaluate("FLEET.engines")}
    assert sigmas[records.engines[faulty]] == pytest.approx(-sigmas[records.engines[faulty ^ 1]])
    assert abs(sigmas[records.engines[faulty]]) > 3 > abs(sigmas[records.engines[(faulty + 4) % 8]])


def test_the_fingerprint_puts_a_fault_outside_its_envelope_and_health_inside(visit, written, fleet):
    records, faulty, _ = fleet

    def share_outside(engine):
        page = visit(written[0], records.engines[engine])
        assert page.locator("#fingerprint .envelope").count() == 2
        view = detail(page, ".fingerprint.views[0]")
        (ellipse,) = view["ellipses"]
        return (np.hypot(*(np.array(view["points"]).T - ellipse["centre"]).T) > ellipse["radii"][0]).mean()

    assert share_outside(faulty) > 0 and share_outside((faulty + 4) % 8) == 0


def test_data_quality_counts_statuses_masked_cells_and_rejected_rows(visit, written, fleet):
    (path, results), (records, _, washed) = written, fleet
    page = visit(path)
    page.click("#show-quality")
    statuses, counts = np.unique(np.concatenate([result.status for result in results]), return_counts=True)
    shown = {row[0]: int(row[1].replace(",", "")) for row in cells(page, "#statuses")}
    assert shown == {Status(status).name.lower(): count for status, count in zip(statuses, counts, strict=True)}
    assert cells(page, "#masked")[0][:2] == ["T30", str(traced(results, "masked")[:, T30].sum())]
    assert cells(page, "#rejected") == [["export.csv", "17", "T48 is 'hot', which is no number"]]
    page.locator("#masked a").first.click()
    page.wait_for_selector(f"#engine h2:text-is('{records.engines[washed]}')")


def test_markup_in_any_name_stays_text(visit, write, turbofan_model, fleet):
    markup = "</script></title><!--<b id=x>{{ 7*7 }}&amp;\"'\u2028\x1b[31m=1+1 #%"
    records, faulty, _ = copy.deepcopy(fleet)
    records.engines = [markup + name for name in records.engines]
    records.aircraft = [markup + name for name in records.aircraft]
    row = int(np.argmax((records.engine == faulty) & (records.stamp[:, 0] == 118)))
    records.event[row], records.comments[row] = Event.ACKNOWLEDGE, markup
    history = as_records(simulate_fleet(healthy=40, per_fault=10, faults=["hpt"]))
    monitor = fit_monitor(replace(history, faults=[markup + "hpt"]), turbofan_model.profile)
    page = visit(write(monitor, records, rejected=[(markup, 1, markup)], title=markup)[0])
    assert page.text_content("h1") == markup
    assert page.text_content("#engine h2") == records.engines[faulty]
    assert f"Acknowledged: {markup}" in page.text_content("#alerts") and f"{markup}hpt" in page.text_content("#alerts")
    page.click("#sisters a")
    page.wait_for_function(
        "id => document.querySelector('#engine h2').textContent === id", arg=records.engines[faulty ^ 1]
    )
    page.click("#show-quality")
    assert cells(page, "#rejected") == [[markup, "1", markup]]
    assert page.locator("#x").count() == 0 and page.locator("script").count() == 3


def test_the_policy_admits_no_other_script_and_the_page_names_no_address(browser, written):
    assert not re.search(r"https?://", written[0].read_text(encoding="utf-8"))
    with browser.new_context(offline=True) as context:
        page = context.new_page()
        page.goto(written[0].as_uri())
        page.evaluate("document.body.append(html('script', {}, 'document.title = `ran`'))")
        assert page.title() != "ran"


def test_a_page_past_its_size_limit_loses_points_but_not_extremes(
    visit, write, turbofan_model, written, fleet, monkeypatch
):
    monkeypatch.setattr(report_module, "MAX_BYTES", limit := written[0].stat().st_size - 8000)
    path, _ = write(turbofan_model, fleet[0])
    assert path.stat().st_size <= limit
    extremes = f"extent(...Object.values(extremes(page.detail.trends[{TAKEOFF}], {T48})))"
    coarse, full = (visit(each, fleet[0].engines[fleet[1] ^ 1]) for each in (path, written[0]))
    assert len(detail(coarse, ".trends[0].x[0]")) < len(detail(full, ".trends[0].x[0]"))
    assert coarse.evaluate(extremes) == pytest.approx(full.evaluate(extremes), abs=3)


def test_alerted_engines_get_more_points(visit, write, turbofan_model, fleet, monkeypatch):
    monkeypatch.setattr(trends, "CELLS", 4000)
    records, faulty, _ = fleet
    path, _ = write(turbofan_model, records, chunk=5000)
    worst, healthy = (len(detail(visit(path, records.engines[e]), ".trends[0].x[0]")) for e in (faulty, faulty ^ 1))
    assert worst > 2 * healthy


def test_engines_that_were_never_judged_are_not_called_normal(visit, write, turbofan_model, fleet):
    records = copy.deepcopy(fleet[0].take((fleet[0].stamp[:, 0] <= 30) & (fleet[0].engine < 5)))
    records.values[records.engine == 0] *= 1e200
    records.values[records.engine == 1] = np.nan
    records.stamp[records.engine == 1], records.event[records.engine == 1] = ABSENT, Event.SENSOR_CHANGE
    records = records.take((records.engine != 2) | (np.arange(len(records)) < 5))
    records = replace(records, engines=records.engines[:5])
    path, _ = write(turbofan_model, records, max_engines=4)
    states = {row[1]: row[3] for row in cells(visit(path), "#list")}
    assert states[records.engines[3]] == "normal" and len(states) == 4
    for name in records.engines[:3]:
        assert states[name] != "normal" and visit(path, name).text_content("#engine h2") == name


def test_a_new_engine_whose_cycles_start_again_is_drawn_against_time(visit, write, turbofan_model, fleet):
    records = copy.deepcopy(fleet[0].take(fleet[0].engine == fleet[1] ^ 1))
    records.event[120] = Event.ENGINE_CHANGE
    records.stamp[120:, 0] -= 60
    page = visit(write(turbofan_model, records)[0])
    assert detail(page, ".axis") == "time" and len(detail(page, ".trends[0].x[0]")) >= 118
    when, what, *_ = cells(page, "#maintenance")[0]
    assert when.startswith("2025-01-21 06:") and what == "engine change"


def test_a_report_of_nothing_opens(visit, write, turbofan_model, fleet):
    page = visit(write(turbofan_model, fleet[0].take(slice(0)), rejected=[("a.csv", 2, "cut off")])[0], charts=False)
    page.click("#show-quality")
    assert "0 engines" in page.text_content("#scope") and cells(page, "#rejected") == [["a.csv", "2", "cut off"]]


def test_a_worn_bearing_shows_its_patterns_against_time(visit, write):
    profile = load_profile("industrial")

    def records(columns):
        return Records.of(np.column_stack([columns[name] for name in profile.channels]), time=columns["time"])

    worn = simulate_turbine(6, failure_day=6, wear_days=4, start="2026-03-11", seed=1)
    page = visit(write(fit_monitor(records(simulate_turbine(10)), profile), records(worn), chunk=2000)[0])
    assert page.locator("#trends figcaption b").first.text_content() == "inlet_vibration"
    assert "inlet_vibration scatter" in page.locator("#fingerprint figure").first.text_content()
    commonest = max(cells(page, "#patterns"), key=lambda row: float(row[-1].strip("<%")))
    assert "inlet_vibration" in commonest[1] and commonest[3] >= "2026-03-14"
    assert "power MW, as recorded" in page.text_content("#outlook") and "2026-03-1" in page.text_content("#trends svg")


def test_remaining_life_ranks_the_list_and_is_drawn(visit, write):
    rng = np.random.default_rng(0)

    def histories(lives, seen):
        ages = [np.arange(1, flown + 1) for flown in seen]
        wear = np.concatenate([np.exp(-(life - age) / 35) for life, age in zip(lives, ages, strict=True)])
        values = 500 + np.outer(wear, [12, -8, 5]) + rng.normal(size=(len(wear), 3))
        return Records.of(values, np.repeat([f"U{i:02}" for i in range(len(seen))], seen), np.concatenate(ages))

    lives = rng.integers(150, 250, 30)
    monitor = fit_monitor(histories(lives, lives), Profile(sensors=["a", "b", "c"]), run_to_failure=True)
    path, results = write(monitor, histories([200] * 3, [60, 195, 150]))
    page = visit(path)
    assert listed(page) == ["U01", "U02", "U00"]
    assert int(cells(page, "#list")[0][-1].split()[0]) == pytest.approx(results[0].remaining[254, 0], abs=1)
    assert page.locator("#outlook path.interval[d^=M]").count() == 1


def test_an_image_namers_grad_cam_is_shown(visit, write, turbofan_model, fleet):
    pytest.importorskip("torch")
    from gaspath.models.transfer.image import ImageNamer
    from gaspath.models.transfer.resnet import ResNet

    monitor = copy.deepcopy(turbofan_model)
    label = np.repeat(np.arange(len(monitor.classes)), 4)
    symptoms = 10 * monitor.detector.signatures_[label]
    monitor.namer = ImageNamer(ResNet.trained_on(symptoms, label, None), len(monitor.classes)).fit(symptoms, label)
    records = fleet[0].take(fleet[0].engine == fleet[1])
    page = visit(write(monitor, records)[0])
    assert page.locator("#pictures img").evaluate("image => image.decode().then(() => image.naturalWidth)") > 100


def test_the_page_unpacks_what_python_packs(visit, written):
    rng = np.random.default_rng(0)
    values = rng.standard_cauchy((4, 500)) * [[1], [100], [1e6], [1e-3]]
    values[rng.random(values.shape) < 0.2] = np.nan
    steps, packer = np.array([0.01, 1, 0.5, 1e-6]), Packer()
    text = packer.pack({"a": [packer.lines(values, steps)], "none": packer.lines(np.empty((2, 0)), 1), "text": "é\n"})
    tree = visit(written[0]).evaluate("unpack", text)
    np.testing.assert_array_equal(tree["a"][0], np.rint(values / steps[:, None]) * steps[:, None])
    assert (tree["none"], tree["text"]) == ([[], []], "é\n")


def test_untraced_results_and_unwritable_places_get_a_remedy(turbofan_model, fleet, tmp_path):
    pipeline = Pipeline(turbofan_model)
    with pytest.raises(InputError, match="trace=True"):
        Report(pipeline).add(pipeline.process(fleet[0]))
    (tmp_path / "folder").mkdir()
    for path in (tmp_path / "missing" / "report.html", tmp_path / "folder"):
        with pytest.raises(InputError, match="Choose another place"):
            document.save(b"", path)
    assert [path.name for path in tmp_path.iterdir()] == ["folder"]
