import numpy as np
import pytest

from benchmarks import changing_faults, robustness
from gaspath.models.episodes import GRACE
from gaspath.models.records import Event
from gaspath.models.stages import Status
from gaspath.models.training import fit_monitor
from gaspath.streaming.evaluation import evaluate
from tests.fleets import TURBOFAN, during, fleet, run, scaled, story, with_event, with_late_event


def test_a_fault_is_one_alert_with_its_onset_and_size_and_clears_when_the_readings_return(turbofan_model):
    result = run(turbofan_model, scaled(fleet(flights=400), "T48", 1, 40, 340, offset=60))
    assert story(result.alerts) == [("raised", "T48_sensor"), ("cleared", "T48_sensor")]
    raised, *_, settled, cleared = result.alerts
    assert {a.id for a in result.alerts} == {raised.id}
    assert [a.revision for a in result.alerts] == list(range(1, len(result.alerts) + 1))
    assert raised.cycle <= 41 and settled.onset.cycle == 40 and 341 <= cleared.cycle - GRACE <= 343
    assert (settled.evidence[0].sensor, settled.evidence[0].unit) == ("T48", "°R")
    assert settled.evidence[0].shift == pytest.approx(60, rel=0.2)
    assert (result.status[during(result.records, 42, 340)] == Status.FAULT).all()
    assert (result.status[during(result.records, 345)] == Status.NORMAL).all()


@pytest.mark.parametrize("second", [52, 120])
def test_a_second_fault_on_top_of_an_open_one_has_its_own_alert(turbofan_model, second):
    records = scaled(scaled(fleet(flights=220), "T48", 1.04, 40, 160), "Nc", 1.012, second, 190)
    assert story(run(turbofan_model, records).alerts) == [
        ("raised", "T48_sensor"),
        ("raised", "Nc_sensor"),
        ("cleared", "T48_sensor"),
        ("cleared", "Nc_sensor"),
    ]


def test_a_fault_that_grows_updates_its_alert(turbofan_model):
    alerts = run(turbofan_model, scaled(scaled(fleet(flights=140), "T48", 1.02, 30), "T48", 1.05, 90)).alerts
    assert story(alerts) == [("raised", "T48_sensor")]
    assert (alerts[0].severity, alerts[-1].severity) == ("warning", "critical")


def test_a_short_fault_clears(turbofan_model):
    alerts = run(turbofan_model, scaled(fleet(), "T48", 1.035, 40, 42)).alerts
    assert story(alerts) == [("raised", "T48_sensor"), ("cleared", "T48_sensor")]
    assert alerts[-1].cycle - GRACE <= 45


def test_a_pattern_of_no_class_is_unknown(turbofan_model):
    result = run(turbofan_model, scaled(scaled(fleet(), "Nc", 0.988, 40), "T24", 1.015, 40))
    assert result.alerts[-1].kind == "anomaly"
    assert (result.status[during(result.records, 43)] == Status.ANOMALY).all()


def test_an_engine_with_one_regime_is_still_diagnosed(turbofan_model):
    records = scaled(fleet(), "T48", 1.04, 40)
    cruise = records.take(records.regime == records.regimes.index("cruise"))
    assert story(run(turbofan_model, cruise).alerts) == [("raised", "T48_sensor")]


def test_without_labels_a_fault_is_found_and_called_unknown():
    model = fit_monitor(fleet(healthy=60, flights=50), TURBOFAN)
    result = run(model, fleet(healthy=0, per_fault=1, faults=["hpt"], severity=(0.7, 1), onset=(30, 30), seed=2))
    assert story(result.alerts) == [("raised", "unknown")]


@pytest.mark.parametrize(
    ("event", "channel", "ends"),
    [
        (Event.WASH, None, False),
        (Event.SENSOR_CHANGE, "Nc", False),
        (Event.SENSOR_CHANGE, "T48", True),
        (Event.SENSOR_CHANGE, None, True),
        (Event.SHOP_VISIT, None, True),
        (Event.ENGINE_CHANGE, None, True),
    ],
)
def test_maintenance_ends_only_the_faults_that_it_touches(turbofan_model, event, channel, ends):
    records = with_event(scaled(fleet(flights=160), "T48", 1.04, 30, 69 if ends else np.inf), 70, event, channel)
    result = run(turbofan_model, records)
    assert story(result.alerts) == [("raised", "T48_sensor"), ("cleared", "T48_sensor")][: 1 + ends]
    assert result.status[-1] == (Status.NORMAL if ends else Status.FAULT)


@pytest.mark.parametrize("event", [Event.SHOP_VISIT, Event.ENGINE_CHANGE, Event.SENSOR_CHANGE])
@pytest.mark.parametrize(("dated", "ends"), [(20, False), (50, True)])
def test_maintenance_logged_late_ends_its_own_step_but_no_later_fault(turbofan_model, event, dated, ends):
    result = run(
        turbofan_model, with_late_event(scaled(fleet(flights=120), "T48", 1.04, 50), event, 2 * dated - 2, 150)
    )
    assert story(result.alerts) == [("raised", "T48_sensor"), ("cleared", "T48_sensor")][: 1 + ends]
    assert result.status[-1] == (Status.NORMAL if ends else Status.FAULT)
    assert ("was ended by the" in result.alerts[-1].message) == ends


def test_a_sensor_that_is_not_read_is_no_evidence(turbofan_model):
    records = fleet(healthy=0, per_fault=1, faults=["hpt"], severity=(1, 1), onset=(40, 40))
    assert "T48" in {item.sensor for item in run(turbofan_model, records).alerts[-1].evidence}
    alerts = [a for a in run(turbofan_model, scaled(records, "T48", np.nan, 1)).alerts if a.kind != "data_quality"]
    assert alerts and "T48" not in {item.sensor for alert in alerts for item in alert.evidence}


def test_a_named_new_sensor_may_read_differently_while_the_others_stay_watched(turbofan_model):
    records = with_event(
        scaled(scaled(fleet(flights=140), "T48", 1.03, 50), "Nc", 1.012, 53), 50, Event.SENSOR_CHANGE, "T48"
    )
    assert story(run(turbofan_model, records).alerts) == [("raised", "Nc_sensor")]


@pytest.mark.parametrize(("reported", "most"), [(True, 3), (False, 8)])
def test_fouling_and_a_hundred_washes_are_seldom_taken_for_faults(turbofan_model, reported, most):
    result = run(turbofan_model, fleet(healthy=25, flights=800, wash_every=200, report_washes=reported))
    assert sum(a.state == "raised" and a.kind != "deterioration" for a in result.alerts) <= most


def test_a_fault_that_comes_and_goes_soon_stays_one_alert(turbofan_model):
    records = fleet(flights=300)
    for first in range(40, 200, 20):
        records = scaled(records, "T48", 1.04, first, first + 9)
    assert [state for state, _ in story(run(turbofan_model, records).alerts)] == ["raised", "cleared"]


@pytest.mark.parametrize("name", ["lpc", "T48_sensor"])
def test_a_fault_that_fades_is_one_alert_and_clears(turbofan_model, name):
    records = changing_faults.fleet(40, 350, 5, (name, 0.8, changing_faults.fading(150)))
    assert max(changing_faults.outcome(turbofan_model, records)) <= 0.1


@pytest.mark.parametrize(
    ("small", "large", "later"), [(("vbv", 0.6), "lpc", 40), (("Nc_sensor", 0.3), "T48_sensor", 0)]
)
def test_a_small_fault_is_kept_when_a_large_one_that_shared_its_alert_is_mended(turbofan_model, small, large, later):
    faults = (*small, changing_faults.lasting(60)), (large, 1, changing_faults.lasting(60 + later, 140))
    assert changing_faults.outcome(turbofan_model, changing_faults.fleet(40, 220, 5, *faults))[1] >= 0.9


def test_a_sudden_worsening_of_an_open_fault_is_no_deterioration(turbofan_model):
    faults = ("vbv", 0.3, changing_faults.lasting(60)), ("lpc", 1, changing_faults.lasting(100))
    alerts = run(turbofan_model, changing_faults.fleet(40, 140, 5, *faults)).alerts
    assert sum(alert.kind == "deterioration" for alert in alerts) <= 2


def test_a_second_fault_soon_after_the_first_has_its_own_alert(turbofan_model):
    records = scaled(scaled(fleet(), "T48", 1.025, 40), "Nc", 1.025, 46)
    assert story(run(turbofan_model, records).alerts) == [("raised", "T48_sensor"), ("raised", "Nc_sensor")]


@pytest.mark.parametrize("onset", [60, 62, 66])
def test_frequent_washes_hide_no_fault(turbofan_model, onset):
    records = fleet(healthy=0, per_fault=1, faults=["hpt"], flights=100, severity=(0.7, 0.7), onset=(onset, onset))
    for cycle in range(10, 100, 10):
        records = with_event(records, cycle, Event.WASH)
    assert story(run(turbofan_model, records).alerts) == [("raised", "hpt")]


def test_a_new_sensor_for_a_condition_ends_its_fault(turbofan_model):
    records = with_event(scaled(fleet(flights=140), "Nf", 1.02, 30, 69), 70, Event.SENSOR_CHANGE, "Nf")
    assert story(run(turbofan_model, records).alerts) == [("raised", "Nf_sensor"), ("cleared", "Nf_sensor")]


def test_a_fault_is_named_although_a_condition_is_not_read(turbofan_model):
    records = fleet(healthy=0, per_fault=1, faults=["hpc"], flights=100, severity=(0.7, 0.7), onset=(70, 70))
    assert run(turbofan_model, scaled(records, "T2", np.nan, 30)).alerts[-1].causes[0].fault == "hpc"


def test_wear_during_a_long_gap_in_reporting_is_no_fault(turbofan_model):
    records = fleet(healthy=10, flights=1300)
    alerts = run(turbofan_model, records.take(~during(records, 100, 1250))).alerts
    assert [alert for alert in alerts if alert.kind != "deterioration"] == []


def test_the_false_alarm_rate_is_kept():
    model = fit_monitor(fleet(healthy=300, per_fault=5, flights=50), TURBOFAN, false_alarm_rate=0.01)
    assert 0.005 < evaluate(fleet(healthy=600, flights=50, seed=9), model).scores.overall.fpr < 0.014


@pytest.fixture(scope="module")
def turbofan(data):
    train, test, lives = (robustness.load(data, name) for name in ("train", "test", "lifetime"))
    return train, test, lives, fit_monitor(train, TURBOFAN)


@pytest.mark.parametrize(
    ("rate", "fpr", "tpr", "ccr", "latency", "kappa"),
    [(1e-3, 0.0015, 0.675, 0.66, 3.2, 0.78), (1e-4, 0.0003, 0.635, 0.625, 3.5, 0.75)],
)
def test_the_turbofan_fleet_is_diagnosed_better_than_by_the_paper(turbofan, rate, fpr, tpr, ccr, latency, kappa):
    train, test, *_ = turbofan
    got = evaluate(test, fit_monitor(train, TURBOFAN, false_alarm_rate=rate)).scores.overall
    assert got.fpr <= fpr and got.tpr >= tpr and got.ccr >= ccr
    assert got.detection_latency <= latency and got.kappa >= kappa


def test_whole_lives_raise_few_false_alerts_and_keep_faults_open(turbofan):
    got = robustness.lifetime(turbofan[3], turbofan[2])
    assert got["fpr"] <= 0.0005 and got["tpr"] >= 0.63 and got["alerts per 5,000 healthy flights"] <= 1
    assert got["open after 200 flights"] >= 0.9 and got["alerts per detected fault"] <= 1.5


def test_known_classes_are_named_with_honest_probabilities_and_an_unseen_one_is_not(turbofan):
    train, test, _, model = turbofan
    assert robustness.unknown_share(model, test) <= 0.01
    assert robustness.unseen(train, test, "hpc") >= 0.7
    for stated, right, _ in robustness.calibration(model, test).values():
        assert stated - 0.03 <= right <= stated + 0.15


def test_blank_and_wild_cells_cost_little(turbofan):
    train, test, _, model = turbofan
    clean = evaluate(test, model)
    spoilt = evaluate(robustness.damaged(test, 2), fit_monitor(robustness.damaged(train, 1), TURBOFAN))
    assert spoilt.scores.overall.tpr >= clean.scores.overall.tpr - 0.05
    assert spoilt.scores.overall.fpr <= 2 * clean.scores.overall.fpr


def test_unlabelled_faults_in_training_cost_little(turbofan):
    train, test, _, model = turbofan
    got = evaluate(test, fit_monitor(robustness.unlabelled_faults(train), TURBOFAN)).scores.overall
    assert got.tpr >= evaluate(test, model).scores.overall.tpr - 0.03 and got.fpr <= 0.0003
