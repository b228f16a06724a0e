import copy
import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter

from gaspath.models.errors import InputError
from gaspath.models.fingerprint import FingerprintDetector, is_continuous
from gaspath.models.fingerprint.features import window_moments
from gaspath.models.monitor import Monitor
from gaspath.models.profile import Profile
from gaspath.models.records import Event, Records
from gaspath.models.stages import Status
from gaspath.models.training import fit_monitor
from gaspath.streaming.pipeline import Pipeline
from tests.fleets import with_late_event

PROFILE = Profile(sensors=["inlet", "outlet", "pressure", "oil"])
INLET, OUTLET, PRESSURE, OIL = range(4)


def machine(n, seed):
    """Unit noise that is correlated in time: two channels about zero, one far from it, and one that walks at random."""
    rng = np.random.default_rng(seed)
    x = lfilter([0.8], [1, -0.6], rng.normal(size=(n, 4)), axis=0) + np.array([0, 0, 1000, 60])
    x[:, OIL] += np.cumsum(0.1 * rng.normal(size=n))
    return x


def run(model, values, **columns):
    return Pipeline(model).process(Records.of(values, **columns), trace=True)


def story(result):
    return [(alert.state, alert.evidence[0].sensor) for alert in result.alerts if alert.state != "updated"]


@pytest.fixture(scope="module")
def model():
    return fit_monitor(Records.of(machine(5000, 0)), PROFILE)


def slow_noise(rng, n):
    return lfilter([0.14], [1, -0.99], rng.normal(size=n))


@pytest.mark.parametrize(
    "channel",
    [
        slow_noise,
        lambda rng, n: np.cumsum(rng.normal(size=n)),
        lambda rng, n: 10 * np.sin(6 * np.arange(n) / n + rng.uniform(0, 6)) + 0.3 * rng.normal(size=n),
        lambda rng, n: rng.standard_t(3, n),
        lambda rng, n: np.round(0.7 * slow_noise(rng, n)),
        lambda rng, n: np.full(n, 3.0),
    ],
    ids=["slow", "random walk", "season", "heavy tails", "coarse", "constant"],
)
def test_false_alarm_rate_holds_on_later_data(channel):
    flagged = []
    for seed in range(4):
        x = machine(24_000, seed)
        x[:, OIL] = channel(np.random.default_rng(100 + seed), len(x))
        score = run(fit_monitor(Records.of(x[:8000]), PROFILE, false_alarm_rate=0.01), x[8000:]).score
        assert np.isfinite(score).mean() > 0.99
        flagged.append((score > 1).mean())
    assert 0.0005 < np.mean(flagged) < 0.0125


def test_a_shift_is_one_alert_that_lasts_as_long_as_the_shift(model):
    x = machine(9000, 1)
    x[1000:8000, PRESSURE] += 5
    result = run(model, x)
    assert story(result) == [("raised", "pressure"), ("cleared", "pressure")]
    raised, cleared = result.alerts[0], result.alerts[-1]
    assert 990 < raised.onset.cycle < raised.cycle < 1030
    assert (raised.evidence[0].shift, raised.evidence[0].of) == (pytest.approx(5, abs=1.5), "level")
    assert 8000 < cleared.cycle < 8200
    assert (result.status[1030:8000] == Status.ANOMALY).mean() > 0.99


@pytest.mark.parametrize("channel", [INLET, OIL])
def test_a_slowly_growing_fault_is_not_followed_away(model, channel):
    x = machine(6000, 2)
    x[1000:, channel] += np.linspace(0, 150 if channel == OIL else 15, 5000)
    assert story(run(model, x)) == [("raised", PROFILE.sensors[channel])]


def test_a_change_in_scatter_alone_is_caught_and_called_so(model):
    x = machine(3000, 3)
    x[1000:, INLET] *= 5
    result = run(model, x)
    assert story(result) == [("raised", "inlet")]
    assert result.alerts[0].cycle < 1100
    assert {alert.evidence[0].of for alert in result.alerts} == {"scatter"}


def test_the_two_envelopes_are_the_severities(model):
    x = machine(3000, 4)
    x[1000:, OUTLET] += 3.5
    x[2000:, OUTLET] += 6
    result = run(model, x)
    severities = [(alert.severity, alert.cycle > 2000) for alert in result.alerts]
    assert set(severities) - {("warning", True)} == {("warning", False), ("critical", True)}
    surprise = -model.detector.gmmoc_.score_samples(result.verdicts.features)
    warning, critical = model.detector.envelopes_
    assert np.array_equal(surprise > warning, result.status == Status.ANOMALY)
    assert np.array_equal(surprise > critical, result.score > 4)


@pytest.mark.parametrize("first_to_end", ["inlet", "pressure"])
def test_a_new_shift_on_top_of_an_open_one_is_an_alert_of_its_own(model, first_to_end):
    x = machine(5000, 5)
    x[1000 : 3000 if first_to_end == "inlet" else 4000, INLET] += 10
    x[2000 : 4000 if first_to_end == "inlet" else 3000, PRESSURE] -= 6
    last_to_end = "pressure" if first_to_end == "inlet" else "inlet"
    expected = [("raised", "inlet"), ("raised", "pressure"), ("cleared", first_to_end), ("cleared", last_to_end)]
    assert story(run(model, x)) == expected


def test_glitches_raise_nothing(model):
    x = machine(3000, 6)
    x[1000:1002] += 1e6
    x[2000, :2] = np.nan
    x[2500, 1:] -= 300
    result = run(model, x)
    assert not result.alerts
    assert not (result.score > 1).any()


def test_drift_during_a_gap_is_allowed_for_but_a_fault_is_not(model):
    x, cycle = machine(2000, 7), np.r_[1:1001, 21_001:22_001]
    x[1000:, OIL] += 15
    result = run(model, x, cycle=cycle)
    assert not result.alerts
    assert (result.status[1000:1020] == Status.WARMING).all()
    x[1000:, INLET] += 5
    assert story(run(model, x, cycle=cycle)) == [("raised", "inlet")]


def test_a_sister_machine_gets_its_own_level_but_one_that_starts_faulty_is_flagged(model):
    x = machine(2000, 8) + np.array([3, -3, 4, 10])
    assert not run(model, x).alerts
    x[:, OUTLET] += 15
    assert story(run(model, x)) == [("raised", "outlet")]


@pytest.mark.parametrize("event", [Event.WASH, Event.SHOP_VISIT, Event.SENSOR_CHANGE, Event.ENGINE_CHANGE])
def test_maintenance_rebases_and_only_a_wash_leaves_a_fault_open(model, event):
    records = Records.of(machine(3000, 9))
    records.values[500:, INLET] += 8
    records.values[1500:, PRESSURE] += 20
    records.event[1500] = event
    after = [] if event == Event.WASH else [("cleared", "inlet")]
    assert story(Pipeline(model).process(records)) == [("raised", "inlet"), *after]


@pytest.mark.parametrize(("dated", "after"), [(200, []), (500, [("cleared", "inlet")])])
def test_a_shop_visit_logged_late_ends_its_own_step_but_no_later_fault(model, dated, after):
    records = Records.of(machine(2000, 9))
    records.values[500:, INLET] += 8
    result = Pipeline(model).process(with_late_event(records, Event.SHOP_VISIT, dated, 1000))
    assert story(result) == [("raised", "inlet"), *after]


def test_a_lasting_fault_in_the_training_history_is_left_out_and_then_alerted(model):
    values = machine(4000, 3)
    values[2500:, OUTLET] += 12
    trained = fit_monitor(Records.of(values), PROFILE)
    assert story(run(trained, values)) == [("raised", "outlet")]
    assert len(trained.notes) == 1 and "outlet" in trained.notes[0] and model.notes == []


def test_a_retrained_model_takes_over_an_open_fault(model):
    records = Records.of(machine(4000, 10))
    records.values[500:3000, INLET] += 6
    before, after = Pipeline(model), Pipeline(fit_monitor(Records.of(machine(3000, 11)), PROFILE))
    first = before.process(records.take(slice(1500)))
    after.fleet.restore(["engine"], before.fleet.dump([0]), {before.fleet.model_id: before.fleet.layout})
    second = after.process(records.take(slice(1500, None)))
    assert (second.status[:1500] == Status.ANOMALY).all()
    assert story(second) == [("cleared", "inlet")]
    assert second.alerts[-1].id == first.alerts[0].id


def with_fault(seed, channel, shift=0.0, gain=1.0):
    x = machine(1500, seed)
    x[500:, channel] = x[500:, channel] * gain + shift
    return x


@pytest.fixture(scope="module")
def taught(model):
    monitor = copy.deepcopy(model)
    lessons = {"unbalance": with_fault(20, INLET, 6), "rub": with_fault(21, INLET, gain=6)}
    for name, x in lessons.items():
        monitor.detector.teach(monitor.history(Records.of(x, fault=np.where(np.arange(1500) < 500, "none", name))))
    for seed in (22, 23):
        monitor.detector.teach(monitor.history(Records.of(with_fault(seed, PRESSURE, -7)[[600]], fault=["leak"])))
    return monitor


@pytest.mark.parametrize(
    ("values", "name"),
    [
        (with_fault(30, INLET, 12), "unbalance"),
        (with_fault(31, INLET, gain=8), "rub"),
        (with_fault(32, PRESSURE, -5), "leak"),
        (with_fault(33, PRESSURE, 8), "unknown"),
        (with_fault(34, OUTLET, 8), "unknown"),
    ],
)
def test_taught_faults_are_named_at_any_size_and_others_stay_unknown(model, taught, values, name):
    result = run(taught, values)
    assert taught.classes == ["unbalance", "rub", "leak"]
    assert (result.frame()["fault"][600:] == name).sum() > 0.95 * 900
    assert np.array_equal(result.score, run(model, values).score, equal_nan=True)


def test_labelled_rows_in_training_become_classes_and_do_not_widen_the_envelope(model):
    x = np.vstack([machine(5000, 0), with_fault(40, OUTLET, 9)[500:]])
    labelled = fit_monitor(Records.of(x, fault=np.repeat(["none", "loose"], [5000, 1000])), PROFILE)
    assert labelled.detector.warning_ == pytest.approx(model.detector.warning_)
    assert run(labelled, with_fault(41, OUTLET, 9)).alerts[-1].causes[0].fault == "loose"
    assert np.linalg.norm(labelled.detector.signatures_, axis=1) == pytest.approx([1])


@given(cuts=st.lists(st.integers(0, 3000), max_size=4))
def test_batches_other_machines_and_saving_change_nothing(taught, tmp_path_factory, cuts):
    x = with_fault(50, INLET, 8)
    x[900:1200, PRESSURE] -= 7
    path = tmp_path_factory.getbasetemp() / "taught.gaspath"
    taught.save(path)
    pipeline, alone = Pipeline(Monitor.load(path)), run(taught, x)
    both = np.stack([x, with_fault(51, OUTLET, 9)], axis=1).reshape(-1, 4)
    records = Records.of(both, np.tile(["engine", "other"], 1500), np.repeat(np.arange(1, 1501), 2))
    edges = [0, *sorted(cuts), 3000]
    parts = [pipeline.process(records.take(slice(*edge))) for edge in itertools.pairwise(edges)]
    assert np.array_equal(np.concatenate([part.score for part in parts])[::2], alone.score, equal_nan=True)
    assert [alert for part in parts for alert in part.alerts if alert.engine_id == "engine"] == alone.alerts


@given(st.integers(0, 1000), st.integers(4, 30))
def test_window_moments_are_those_of_the_sorted_window_without_its_ends(seed, window):
    ring, moments = np.round(np.random.default_rng(seed).standard_t(1, (3, 30)), 1), np.empty(6)
    window_moments(ring, window, moments)
    trim = min(window // 8, 2)
    kept = np.sort(ring[:, :window], axis=1)[:, trim : window - trim]
    np.testing.assert_allclose(moments, np.r_[kept.mean(axis=1), kept.var(axis=1)], rtol=1e-9, atol=1e-9)


def test_fifty_rows_are_enough_but_a_window_longer_than_the_history_is_refused():
    monitor = fit_monitor(Records.of(machine(50, 0)), PROFILE)
    assert story(run(monitor, with_fault(1, INLET, 30)))[-1] == ("raised", "inlet")
    with pytest.raises(InputError, match="shorter `window`"):
        FingerprintDetector(1e-4, window=500).fit(monitor.history(Records.of(machine(600, 0))))


@pytest.mark.parametrize(("correlated", "expected"), [(True, True), (False, False)])
def test_many_machines_are_continuous_data_only_if_their_rows_are_correlated(model, correlated, expected):
    x = machine(2000, 0) if correlated else np.random.default_rng(0).normal([0, 0, 1000, 60], size=(2000, 4))
    assert is_continuous(model.history(Records.of(x, np.repeat(np.arange(10), 200)))) == expected
