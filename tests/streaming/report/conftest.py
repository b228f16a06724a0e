import pytest

from gaspath.models.profile import Limit, load_profile
from gaspath.models.simulator.turbofan import as_records, simulate_fleet
from gaspath.models.training import fit_monitor
from gaspath.streaming.pipeline import Pipeline
from gaspath.streaming.report import Report
from tests.browser import chromium


@pytest.fixture(scope="session")
def turbofan_model():
    limits = {"T48": Limit(warning=2700, critical=2750, regime="takeoff")}
    history = simulate_fleet(healthy=120, per_fault=10, faults=["hpt", "fan", "Wf_sensor"])
    return fit_monitor(as_records(history), load_profile("turbofan").model_copy(update={"limits": limits}))


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture
def visit(browser):
    """Opens a report. The test fails if a script does, if the policy blocks anything, or if anything is fetched."""
    context, troubles = browser.new_context(viewport={"width": 1440, "height": 2400}, offline=True), []
    context.set_default_timeout(60_000)

    def open_report(path, engine=None, charts=True):
        page = context.new_page()
        page.on("pageerror", lambda error: troubles.append(error.stack))
        page.on("console", lambda message: troubles.append(message.text))
        page.on("request", lambda r: r.url.startswith((path.as_uri(), "data:")) or troubles.append(r.url))
        page.goto(path.as_uri() + (f"#engine={engine}" if engine else ""))
        if charts:
            page.wait_for_selector("#outlook svg")
            page.evaluate("dispatchEvent(new Event('beforeprint'))")
        return page

    yield open_report
    context.close()
    assert not troubles


@pytest.fixture(scope="session")
def write(tmp_path_factory):
    """Replays records into a report. Returns its path and the results."""

    def write_report(monitor, records, profile=None, chunk=1000, rejected=(), title="Test", **options):
        pipeline, path = Pipeline(monitor, profile, **options), tmp_path_factory.mktemp("report") / "report.html"
        report, results = Report(pipeline, title), []
        for start in range(0, len(records), chunk):
            results.append(pipeline.process(records.take(slice(start, start + chunk)), trace=True))
            report.add(results[-1])
        report.write(path, rejected)
        return path, results

    return write_report
