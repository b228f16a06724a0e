import time
import urllib.error
import urllib.request
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from prometheus_client import generate_latest
from prometheus_client.parser import text_string_to_metric_families

from gaspath.models.errors import InputError
from gaspath.models.records import Event
from gaspath.models.stages import Status
from gaspath.streaming import fleet_metrics
from gaspath.streaming import metrics as metrics_module
from gaspath.streaming.fleet_metrics import DAY
from gaspath.streaming.metrics import Metrics
from gaspath.streaming.metrics_server import serve
from gaspath.streaming.pipeline import Pipeline
from tests.streaming.worn_fleet import flights, model
from tests.tools import check, tool


def fresh(engines=250, profile=None):
    metrics = Metrics(Pipeline(model(), profile), engines)
    metrics.ready = True
    return metrics


def feed(metrics, records, age=0):
    result = metrics.pipeline.process(records)
    metrics.processed(result, np.full(len(records), int((time.time() - age) * 1000)))
    return result


def scrape(metrics, name, by=None, **labels):
    """The sum of a metric's matching series, as Prometheus would parse them; or a sum for each value of `by`."""
    sums = Counter()
    for family in text_string_to_metric_families(generate_latest(metrics.registry).decode()):
        for sample in family.samples:
            if sample.name == f"gaspath_{name}" and labels.items() <= sample.labels.items():
                sums[sample.labels[by] if by else None] += sample.value
    return dict(sums) if by else sums[None]


def test_work_counts_only_once_it_is_committed():
    metrics, (records, _) = fresh(), flights()
    result = feed(metrics, records, age=100)
    metrics.dead_lettered(3, undecoded=3)
    assert scrape(metrics, "records_total") == scrape(metrics, "alerts_total") == 0
    metrics.committed(0.5)

    statuses = Counter(Status(code).name.lower() for code in result.status) + Counter(invalid=3)
    assert +Counter(scrape(metrics, "records_total", by="status")) == statuses
    assert scrape(metrics, "dead_letters_total") == 3
    assert scrape(metrics, "alerts_total") == scrape(metrics, "alert_latency_seconds_count") == len(result.alerts) > 0
    assert scrape(metrics, "alert_latency_seconds_bucket", le="60.0") == 0
    assert scrape(metrics, "commit_duration_seconds_sum") == 0.5


def test_aborted_work_never_counts():
    metrics = fresh()
    feed(metrics, flights()[0])
    metrics.dead_lettered(1, undecoded=1)
    metrics.aborted()
    metrics.committed(0.1)
    for name in ("records_total", "alerts_total", "dead_letters_total", "alert_latency_seconds_count"):
        assert scrape(metrics, name) == 0
    assert scrape(metrics, "aborted_transactions_total") == 1


@pytest.mark.parametrize("cap", [0, 1, 2, 3, 7, 20, 21])
def test_the_cap_holds_and_every_open_alert_is_listed_or_counted(cap):
    metrics, (records, faulty) = fresh(cap), flights()
    feed(metrics, records)
    listed = set(scrape(metrics, "engine_status", by="engine_id"))
    assert len(listed) == min(cap, 20)
    assert len(listed & faulty) >= min(cap, 1 if cap < 7 else 2)
    assert scrape(metrics, "engines") == 20
    total = scrape(metrics, "open_alerts")
    assert scrape(metrics, "engine_open_alerts") + scrape(metrics, "unlisted_open_alerts") == total >= 2


def test_healthy_engines_are_listed_by_score_and_by_life_left(monkeypatch):
    monkeypatch.setattr(fleet_metrics, "_AT_ONCE", 7)
    metrics = fresh(10)
    records = flights(healthy=60)[0]
    feed(metrics, records.take(records.stamp[:, 0] < 590))
    standings = metrics.pipeline.standings()
    left = np.fmin(standings.outlook["remaining_cycles"], standings.outlook["margin_cycles/T48"])
    expected = {standings.ids[i] for i in [*np.argsort(-standings.score)[:6], *np.argsort(left, kind="stable")[:2]]}
    assert expected <= set(scrape(metrics, "engine_status", by="engine_id"))


def test_an_acknowledged_alert_gives_way_to_one_that_nobody_has_seen():
    metrics, (records, faulty) = fresh(1), flights()
    feed(metrics, records)
    (first,) = scrape(metrics, "engine_open_alerts", by="engine_id")
    event = records.take(np.flatnonzero(records.engine == records.engines.index(first))[-1:])
    event.values[:], event.event[:] = np.nan, Event.ACKNOWLEDGE
    feed(metrics, event)
    assert set(scrape(metrics, "engine_open_alerts", by="engine_id", acknowledged="false")) == faulty - {first}


def test_a_healthy_silent_engine_is_listed_despite_the_cap_and_a_retired_one_is_not():
    metrics = fresh(5)
    feed(metrics, flights()[0])
    silent, retired, *_ = set(metrics.pipeline.fleet.slots) - set(scrape(metrics, "engine_status", by="engine_id"))
    now = int(time.time())
    metrics.restored(1.0, {silent: (now - 4 * DAY) * 1000, retired: (now - 40 * DAY) * 1000})

    reports = scrape(metrics, "engine_last_report_timestamp_seconds", by="engine_id")
    assert reports[silent] == now - 4 * DAY and retired not in reports
    assert scrape(metrics, "silent_engines", by="longer_than") == {"1d": 2, "3d": 2, "30d": 1}
    metrics.ready = False
    assert scrape(metrics, "engine_last_report_timestamp_seconds", by="engine_id") == {}


def test_series_leave_with_their_partition():
    metrics, (records, faulty) = fresh(), flights()
    feed(metrics, records)
    metrics.lag({0: 5, 1: 7})
    fleet = metrics.pipeline.fleet
    fleet.drop([fleet.slots[engine] for engine in faulty])
    metrics.lag({1: 2})
    assert not any(engine.encode() in generate_latest(metrics.registry) for engine in faulty)
    assert scrape(metrics, "lag_records", by="partition") == {"1": 2}
    assert scrape(metrics, "engines") == 18


def test_wear_shows_with_its_intervals():
    metrics = fresh()
    feed(metrics, flights()[0])
    standings = metrics.pipeline.standings()
    for name, labels, key in [
        ("engine_wear_rate", {}, "wear_rate"),
        ("engine_margin", {"sensor": "T48", "unit": "°R"}, "margin/T48"),
        ("engine_cycles_to_limit", {"sensor": "T48", "bound": "low"}, "margin_cycles_low/T48"),
        ("engine_remaining_cycles", {"bound": "high"}, "remaining_cycles_high"),
    ]:
        known = {i: value for i, value in zip(standings.ids, standings.outlook[key], strict=True) if np.isfinite(value)}
        assert known and scrape(metrics, name, by="engine_id", **labels) == pytest.approx(known)


def test_margins_and_deviations_are_in_the_units_of_the_workers_profile():
    trained, records = model().profile, flights()[0]
    limits = {"T48": trained.limits["T48"].model_copy(update={"warning": 2600 / 1.8})}
    rankine, kelvin = (
        fresh(),
        fresh(profile=trained.model_copy(update={"units": trained.units | {"T48": "K"}, "limits": limits})),
    )
    feed(rankine, records)
    feed(kelvin, replace(records, values=records.values / np.where(np.array(trained.channels) == "T48", 1.8, 1)))
    for name in ("engine_margin", "engine_deviation", "sensor_noise"):
        assert 1.8 * scrape(kelvin, name, unit="K") == pytest.approx(scrape(rankine, name, sensor="T48"), rel=1e-3)


def test_of_a_wide_profile_the_largest_deviations_are_kept(monkeypatch):
    monkeypatch.setattr(fleet_metrics, "MAX_DEVIATIONS", 1)
    metrics = fresh()
    feed(metrics, flights()[0])
    standings = metrics.pipeline.standings()
    sensor = np.abs(standings.deviations[0] / standings.noise).max(axis=0).argmax()
    kept = scrape(metrics, "engine_deviation", by="sensor", engine_id=standings.ids[0])
    assert list(kept) == [model().profile.sensors[sensor]]


@pytest.mark.parametrize("fed", [False, True])
def test_promtool_accepts_the_page_and_odd_ids_stay_text(fed):
    metrics, records = fresh(), flights()[0]
    records.engines[0] = odd = 'a"} 1\ngaspath_ready 0 \\ ü'
    if fed:
        feed(metrics, records)
        assert odd in scrape(metrics, "engine_score", by="engine_id")
    check(tool("promtool"), "check", "metrics", input=generate_latest(metrics.registry).decode())


def status(port, path):
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
            f"http://127.0.0.1:{port}{path}"
        ) as page:
            return page.status
    except urllib.error.HTTPError as error:
        return error.code


def test_probes_follow_the_worker_and_do_not_wait_for_its_lock(monkeypatch):
    metrics = Metrics(Pipeline(model()))
    with serve(metrics, 0) as port:
        assert [status(port, path) for path in ("/metrics", "/healthz", "/readyz", "/")] == [200, 200, 503, 404]
        metrics.ready = True
        with metrics.lock:
            assert status(port, "/readyz") == status(port, "/healthz") == 200
        monkeypatch.setattr(metrics_module, "STALL_SECONDS", 0)
        assert status(port, "/readyz") == status(port, "/healthz") == 503
        assert scrape(metrics, "ready") == 0


def test_a_port_in_use_names_the_remedy():
    metrics = fresh()
    with serve(metrics, 0) as port, pytest.raises(InputError, match="--metrics-port"), serve(metrics, port):
        pass
