from dataclasses import replace
from types import SimpleNamespace

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gaspath.models import model_file
from gaspath.models.baseline import Baseline
from gaspath.models.errors import InputError
from gaspath.models.profile import Limit, Profile
from gaspath.models.records import ABSENT, Event
from gaspath.models.stages import History, Level, Readings
from gaspath.models.state import new_state
from gaspath.models.wear import Wear, lead_scores, life_scores, recoveries, trend, true_remaining, warning_leads
from gaspath.models.wear.margin import cycles_left
from gaspath.models.wear.network import Committee

PROFILE = Profile(sensors=["egt", "fuel", "speed", "oil"], conditions=["oat"], limits={"egt": Limit(warning=880)})
HEADING = np.array([0.8, 0.6, 0, 0])
RATE = 0.005
NOMINAL, PER_DEGREE = np.array([800.0, 500, 1000, 90]), np.array([0.0025, 0, 0, 0])


def fleet(paths, seed=0, step=1):
    """Engines whose sensors, with noise of 1, leave their nominal values by the given (flights, sensors) paths."""
    random = np.random.default_rng(seed)
    slot = np.concatenate([np.full(len(path), e) for e, path in enumerate(paths)])
    flight = np.concatenate([np.arange(1, len(path) + 1) for path in paths])
    n = len(slot)
    oat = random.uniform(-10, 10, (n, 1))
    corrected = NOMINAL + np.concatenate(paths) + random.normal(size=(n, 4))
    readings = Readings(
        slot=slot,
        stamp=np.c_[flight * step, np.full(n, ABSENT)],
        flight=flight,
        block=np.zeros(n, np.int64),
        usable=np.ones(n, bool),
        values=np.c_[corrected * (1 + oat * PER_DEGREE), oat],
        corrected=np.c_[corrected, oat],
        masked=np.zeros((n, 5), bool),
        event=np.zeros(n, np.int8),
        event_channel=np.full(n, -1, np.int16),
        doubted=np.zeros(n, bool),
        lost=np.zeros((n, 5), bool),
    )
    return History(readings, len(paths), 4, 1, [], np.full(n, -1), np.full((1, 5), 1e-3))


def ageing(flights, factor=1.0, start=0.0):
    return (start + factor * RATE * np.arange(flights))[:, None] * HEADING


def young(engines=300, flights=50, step=1):
    return fleet([ageing(flights, start=start) for start in np.linspace(-3, 3, engines)], seed=99, step=step)


def fit(history, to_failure=None, profile=PROFILE):
    values = history.readings.values
    return Wear(profile).fit(history, Baseline().fit(values[:, 4:], values[:, :4]), to_failure)


def take(readings, rows):
    return Readings(*(column[rows] for column in readings))


def run(wear, history, flagged=None):
    state = new_state(wear.fields(), history.engines)
    flagged = np.zeros(len(history.fault), bool) if flagged is None else flagged
    findings, remaining = wear.track(state, history.readings, flagged)
    outlook = wear.outlook(state, np.arange(history.engines))
    return SimpleNamespace(findings=findings, remaining=remaining, state=state, outlook=outlook)


def lives(engines, seed, scale=1):
    lengths = np.random.default_rng(seed).integers(140, 280, engines) * scale
    return [20 * np.exp((np.arange(n) - n) / (0.2 * n))[:, None] * HEADING for n in lengths]


@pytest.fixture(scope="module")
def wear():
    return fit(young())


@pytest.fixture(scope="module")
def mortal():
    paths = lives(60, seed=1)
    return fit(fleet([path[:50] for path in paths]), fleet(paths))


cut, extend = numba.njit(trend.cut.py_func), numba.njit(trend.extend.py_func)


@given(st.integers(0, 1000), st.integers(3, 90))
def test_the_running_line_is_weighted_least_squares_with_a_level_per_piece(seed, n):
    random = np.random.default_rng(seed)
    age, y = np.cumsum(random.integers(1, 4, n)), random.normal(500, 3, (n, 1))
    piece = np.cumsum((random.random(n) < 0.05) & (np.arange(n) > 1))
    state = new_state(trend.fields(1, 1, 1), 1)
    for i in range(n):
        if i and piece[i] != piece[i - 1]:
            cut(trend.Lines.of(state), 0, False)
        extend(trend.Lines.of(state), 0, 0, age[i], y, i)
    found = trend.trends(state, np.array([0]), 0)
    design = np.c_[np.eye(piece[-1] + 1)[piece], age - age[-1]]
    for m, memory in enumerate(trend.MEMORIES):
        weighted = design.T * (1 - 1 / memory) ** np.arange(n)[::-1]
        now, slope = np.linalg.solve(weighted @ design, weighted)[-2:]
        mean, rate, lag, mean_variance, variance, lever = (part[0, m, 0] for part in found)
        assert rate == pytest.approx(slope @ y[:, 0], abs=1e-4)
        assert variance == pytest.approx(slope @ slope, rel=1e-3)
        assert mean + rate * lag == pytest.approx(now @ y[:, 0], abs=1e-3)
        assert mean_variance + variance * lag * (lag + 2 * lever) == pytest.approx(now @ now, rel=1e-3)


def test_engines_that_age_like_the_fleet_raise_nothing(wear):
    result = run(wear, fleet([ageing(2000, factor) for factor in np.linspace(0.5, 1.4, 40)]))
    assert result.findings == []
    assert result.outlook["wear_rate"] == pytest.approx(np.linspace(0.5, 1.4, 40), abs=0.35)
    assert result.outlook["wear"] == pytest.approx(10 * np.linspace(0.5, 1.4, 40), abs=1)
    assert result.remaining is None
    assert not any(name.startswith("life") for name in result.state)


@pytest.mark.parametrize("step", [1, 10])
def test_fast_wear_raises_one_alert_that_names_its_sensors(step):
    (finding,) = run(fit(young(step=step)), fleet([ageing(2000, 4)], step=step)).findings
    assert (finding.kind, finding.level) == ("deterioration", Level.WARNING)
    assert finding.row < 300
    assert 0 < finding.onset[0] < finding.row * step
    assert {channel for channel, shift in finding.evidence[:2] if shift > 0} == {0, 1}
    assert "egt rising" in finding.detail


def test_a_slow_drift_in_one_sensor_is_found_though_the_fleet_wears_otherwise(wear):
    path = ageing(1000)
    path[600:, 3] -= np.arange(400) * 5 / 300
    (finding,) = run(wear, fleet([path])).findings
    assert 600 < finding.row < 900
    assert finding.evidence[0][0] == 3
    assert "oil falling" in finding.detail


@pytest.mark.parametrize("lasts", [5, 30, 2000])
def test_a_flagged_fault_is_not_wear_even_after_a_second_one_and_the_repair(wear, lasts):
    cycle = np.arange(1200)
    fault = (cycle >= 300) & (cycle < 300 + lasts)
    size = fault * (np.clip((cycle - 299) / 9, 0, 1) + (cycle >= 320))
    paths = [ageing(1200) + height * size[:, None] * HEADING for height in (-8, -4, 4, 8)]
    assert run(wear, fleet(paths), np.tile(fault & (cycle >= 303), 4)).findings == []


def test_wear_that_the_detector_flags_first_is_still_reported(wear):
    history = fleet([ageing(600, 5)])
    (unflagged,) = run(wear, history).findings
    assert len(run(wear, history, np.arange(600) >= unflagged.row - 5).findings) == 1


@pytest.mark.parametrize("event", [Event.WASH, Event.SHOP_VISIT, Event.SENSOR_CHANGE, Event.ENGINE_CHANGE])
def test_a_step_at_maintenance_is_not_wear(wear, event):
    path = ageing(800)
    path[400:] += 6 * HEADING
    history = fleet([path])
    assert run(wear, history).findings
    history.readings.event[400] = event
    assert run(wear, history).findings == []


def test_an_unreported_wash_is_not_wear(wear):
    assert run(wear, fleet([ageing(800) - 8 * (np.arange(800) > 400)[:, None] * HEADING])).findings == []


def test_a_shop_visit_clears_the_alert_and_a_wash_does_not(wear):
    history = fleet([np.r_[ageing(400, 5), ageing(600)]])
    history.readings.event[[350, 400]] = Event.WASH, Event.SHOP_VISIT
    history.readings.usable[400] = False
    raised, cleared = run(wear, history).findings
    assert (raised.level, cleared.level, cleared.row) == (Level.WARNING, Level.CLEAR, 400)


def test_engines_with_a_noisy_sensor_raise_nothing(wear):
    noise = np.random.default_rng(1).normal(size=(30, 300, 4)) * [6, 0, 0, 0]
    assert run(wear, fleet(list(ageing(300) + noise))).findings == []


def test_unlabelled_faults_in_training_leave_the_fleets_rate():
    paths = [ageing(50, start=start) for start in np.linspace(-3, 3, 1000)]
    for path in paths[::20]:
        path[25:] += 8 * HEADING
    assert fit(fleet(paths)).deterioration_.fleet.rate_ == pytest.approx(RATE, rel=0.2)


@pytest.mark.parametrize("shape", [(1, 2000), (2, 30), (60, 1), (20, 3)])
def test_without_a_fleet_there_are_margins_and_no_alerts(shape):
    result = run(fit(young(*shape)), fleet([ageing(500, 20)]))
    assert result.findings == []
    assert np.isnan(result.outlook["wear_rate"]).all()
    assert result.outlook["margin/egt"] == pytest.approx(880 - 819.6 - 40, abs=6)


def test_the_margin_is_for_a_hot_day_and_its_forecast_covers_the_truth(wear):
    factors = np.random.default_rng(0).lognormal(0, 0.2, 200)
    outlook = run(wear, fleet([ageing(600, factor, start=65) for factor in factors])).outlook
    hot = 1 + 9.8 * PER_DEGREE[0]
    margin = 880 - hot * (800 + 0.8 * (65 + 599 * RATE * factors))
    left = margin / (hot * 0.8 * RATE * factors)
    assert outlook["margin/egt"] == pytest.approx(margin, abs=0.6)
    assert np.median(outlook["margin_cycles/egt"] / left) == pytest.approx(1, abs=0.1)
    covered = (outlook["margin_cycles_low/egt"] <= left) & (left <= outlook["margin_cycles_high/egt"])
    assert 0.85 <= covered.mean() < 1


def test_the_margin_follows_a_fault_and_a_wash(wear):
    history = fleet([ageing(400) + sign * (np.arange(400) >= 360)[:, None] * [10, 0, 0, 0] for sign in (0, 1, -1)])
    history.readings.event[800 + 360] = Event.WASH
    margin = run(wear, history, (history.readings.slot == 1) & (history.readings.flight > 360)).outlook["margin/egt"]
    assert margin[1:] - margin[0] == pytest.approx([-10, 10], abs=1)


def test_limits_can_be_changed_without_training(wear):
    state, slots = run(wear, fleet([ageing(900)])).state, np.array([0])
    limits = {"egt": Limit(critical=810), "fuel": Limit(warning_low=490, warning=600), "oat": Limit(warning=40)}
    outlook = {name: column[0] for name, column in wear.outlook(state, slots, limits).items()}
    assert outlook["margin/egt"] < 0
    assert outlook["margin_cycles/egt"] == outlook["margin_cycles_high/egt"] == 0
    assert outlook["margin/fuel"] == pytest.approx(10 + 0.6 * 4.5, abs=0.5)
    assert outlook["margin_cycles/fuel"] == outlook["margin_cycles_low/fuel"] == np.inf
    assert "margin/oat" not in outlook


def test_nothing_is_known_of_an_engine_that_has_not_reported(mortal):
    outlook = mortal.outlook(new_state(mortal.fields(), 2), np.arange(2))
    assert len(outlook) == 9
    assert np.isnan(list(outlook.values())).all()
    assert all(len(column) == 0 for column in mortal.outlook(new_state(mortal.fields(), 2), np.arange(0)).values())


@given(st.floats(-5, 20), st.floats(-0.1, 0.1), st.floats(0.01, 3), st.floats(0.001, 0.05), st.floats(0, 0.9))
def test_the_forecasts_edges_are_where_the_band_meets_zero(margin, rate, error, rate_error, correlation):
    errors = error**2, rate_error**2, correlation * error * rate_error
    estimate, low, high = (cycles[0] for cycles in cycles_left(*np.array([margin, rate, *errors])[:, None]))
    assert 0 <= low <= estimate <= high
    for t, sign in ((low, -1), (high, 1)):
        if 0 < t < 1e9:
            band = 1.645 * np.sqrt(errors[0] + 2 * t * errors[2] + t**2 * errors[1])
            assert margin - rate * t == pytest.approx(-sign * band, rel=1e-4)


def test_recoveries_compare_the_readings_on_each_side_of_maintenance():
    path = np.zeros((200, 4))
    path[100:, 0], path[110:, 0] = -10, -30
    r = fleet([path, path, path]).readings
    r.event[[100, 110, 200, 299, 300]] = Event.WASH, Event.SHOP_VISIT, Event.WASH, Event.WASH, Event.WASH
    r.usable[299] = False
    order = np.argsort(r.flight, kind="stable")
    found = recoveries(*(column[order] for column in (r.slot, r.block, r.event, r.corrected, r.usable)))
    shifts = dict(zip(order[found.row], found.shift[:, 0, 0], strict=True))
    assert [shifts[100], shifts[110]] == pytest.approx([-10, -20], abs=1.2)
    assert np.isnan(shifts[200])
    assert shifts[299] == shifts[300]
    assert found.error[order[found.row] == 100, 0, 1] == pytest.approx((1 / 30 + 1 / 10) ** 0.5, rel=0.4)


@pytest.mark.parametrize(("first", "most_rmse"), [(1, 11), (90, 15)])
def test_remaining_life_holds_for_engines_seen_from_new_or_from_mid_life(mortal, first, most_rmse):
    history = fleet(lives(60, seed=2), seed=2)
    r = take(history.readings, history.readings.flight >= first)
    history = replace(history, readings=r._replace(flight=r.flight - first + 1), fault=history.fault[: len(r.slot)])
    remaining = run(mortal, history, r.flight > 120).remaining
    scores = life_scores(remaining, true_remaining(r.slot, r.stamp[:, 0]), r.slot, 125)
    assert scores["rmse"] < most_rmse
    assert 0.83 < scores["coverage"] < 0.97
    assert (np.diff(remaining[:, [1, 0, 2]]) >= 0).all()


def test_a_shop_visit_starts_a_new_life(mortal):
    first, second = lives(2, seed=3)
    history = fleet([np.r_[first, second]])
    history.readings.event[len(first)] = Event.SHOP_VISIT
    history.readings.usable[-1] = False
    result = run(mortal, history)
    assert result.remaining[len(first) - 1, 0] < 10
    assert result.remaining[len(first), 0] > 115
    assert result.remaining[-1, 0] == result.remaining[-2, 0] == result.outlook["remaining_cycles"][0] < 10


def test_the_horizon_grows_with_the_lives():
    paths = lives(3, seed=1, scale=8)
    assert fit(fleet([path[:300] for path in paths]), fleet(paths)).life_.horizon_ == 1000


def test_too_few_failures_are_refused():
    with pytest.raises(InputError, match="at least 3 histories"):
        fit(young(), fleet(lives(2, seed=0)))


@given(st.integers(0, 1000))
def test_results_depend_on_neither_batches_nor_other_engines(mortal, seed):
    random = np.random.default_rng(seed)
    history = fleet(lives(3, seed), seed)
    n = len(history.fault)
    history.readings.event[random.integers(n, size=3)] = random.integers(1, 6, 3)
    history.readings.usable[random.integers(n, size=9)] = False
    flagged = random.random(n) < 0.01
    whole = run(mortal, history, flagged)
    state, remaining, findings = new_state(mortal.fields(), 3), np.empty((n, 3)), []
    for rows in np.split(np.argsort(history.readings.flight, kind="stable"), np.sort(random.integers(n, size=12))):
        found, remaining[rows] = mortal.track(state, take(history.readings, rows), flagged[rows])
        findings += [replace(finding, row=rows[finding.row]) for finding in found]
    assert sorted(findings, key=lambda finding: finding.row) == whole.findings
    np.testing.assert_equal((remaining, state), (whole.remaining, whole.state))


def test_a_saved_model_gives_the_same_results(mortal, tmp_path):
    model_file.save(mortal, tmp_path / "wear")
    history = fleet(lives(3, seed=4))
    np.testing.assert_equal(vars(run(model_file.load(tmp_path / "wear"), history)), vars(run(mortal, history)))


def test_the_committees_kernel_is_the_mean_of_its_networks():
    X = np.random.default_rng(0).normal(size=(500, 3))
    committee, y = Committee(), np.abs(X[:, 0]) + X[:, 1]
    assert np.std(committee.fit_predict(X, y, np.arange(500) % 2) - y) < 0.15
    signal = (X - X.mean(axis=0)) / X.std(axis=0)
    for depth, layer in enumerate(committee.layers_):
        signal = (np.maximum(signal, 0) if depth else signal) @ layer[:, :-1] + layer[:, -1:]
    assert committee.predict(X) == pytest.approx(signal.mean(axis=0)[:, 0], abs=1e-4)


def test_scores_match_a_worked_example():
    engine, cycle = np.array([0, 0, 2, 2, 3]), np.array([1, 41, 5, 10, 7])
    assert true_remaining(engine, cycle, np.array([1, 0, 2, 3])).tolist() == [41, 1, 7, 2, 3]
    leads = warning_leads(engine, cycle, np.array([1, 0, 2]))
    assert leads.tolist() == [40, 5, 0]
    assert lead_scores(leads) == {"median": 5, "warned_30": 1 / 3, "engines": 3}
    remaining = np.array([[112, 100, 125], [30, 25, 40], [np.nan] * 3])
    scores = life_scores(remaining, np.array([152, 20, 9]), np.arange(3), 125)
    assert scores["rmse"] == pytest.approx(((13**2 + 10**2) / 2) ** 0.5)
    assert scores["rmse_uncapped"] == pytest.approx(((40**2 + 10**2) / 2) ** 0.5)
    assert scores["nasa_score"] == pytest.approx(2 * (np.e - 1))
    assert (scores["coverage"], scores["width"], scores["engines"]) == (0.5, 20, 2)
