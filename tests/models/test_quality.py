import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gaspath.models.profile import load_profile
from gaspath.models.simulator.industrial import simulate_turbine
from gaspath.models.stages import Status
from gaspath.streaming import api
from tests.fleets import TURBOFAN, during, fleet, run, scaled, story

channels = st.sampled_from(TURBOFAN.channels)
ONE_OUTAGE = [("raised", "data_quality"), ("cleared", "data_quality")]


@given(channels, st.integers(0, 100), st.sampled_from([0, -1, 0.1, 0.8, 1.2, 10, 1e25, np.inf]))
def test_one_wild_value_raises_nothing_and_leaves_no_trace(turbofan_model, channel, row, factor):
    records = fleet()
    clean = run(turbofan_model, records).score[-20:]
    records.values[row, TURBOFAN.channels.index(channel)] *= factor
    result = run(turbofan_model, records)
    assert result.alerts == []
    assert result.score[-20:] == pytest.approx(clean, abs=0.15)


@pytest.mark.parametrize("channel", ["Nc", "Wf", "T2"])
def test_a_filled_cell_is_near_the_truth(turbofan_model, channel):
    records, column = fleet(), TURBOFAN.channels.index(channel)
    truth = records.values[40::3, column].copy()
    records.values[40::3, column] = np.nan
    assert run(turbofan_model, records).readings.values[40::3, column] == pytest.approx(truth, rel=0.04)


@pytest.mark.parametrize("channel", ["P24", "T2"])
@pytest.mark.parametrize("reads", [np.nan, 0.0, "last"])
def test_a_dead_or_stuck_sensor_is_one_alert_and_the_others_stay_diagnosed(turbofan_model, channel, reads):
    records, column = scaled(fleet(flights=160), "T48", 1.04, 70), TURBOFAN.channels.index(channel)
    rows = during(records, 30, 100)
    records.values[rows, column] = np.resize(records.values[56:58, column], rows.sum()) if reads == "last" else reads
    alerts = run(turbofan_model, records).alerts
    assert story(alerts) == [ONE_OUTAGE[0], ("raised", "T48_sensor"), ONE_OUTAGE[1]]
    assert alerts[0].evidence[0].sensor == channel and alerts[0].onset.cycle in (30, 31)


def test_a_sensor_that_is_absent_at_first_may_appear_later(turbofan_model):
    assert story(run(turbofan_model, scaled(fleet(flights=140), "T48", np.nan, 1, 50)).alerts) == ONE_OUTAGE


def test_a_frozen_feed_is_one_alert_and_is_not_judged(turbofan_model):
    records = fleet()
    records.values[60:] = np.resize(records.values[58:60], records.values[60:].shape)
    result = run(turbofan_model, records)
    assert story(result.alerts) == ONE_OUTAGE[:1]
    assert (result.status[60:] == Status.INVALID).all()


def test_many_channels_that_fail_together_are_one_alert(turbofan_model):
    records = fleet()
    records.values[60:, :4] = np.nan
    assert story(run(turbofan_model, records).alerts) == ONE_OUTAGE[:1]


@pytest.mark.parametrize("first", [1, 30])
def test_data_in_other_units_is_named_and_not_diagnosed(turbofan_model, first):
    records = fleet()
    for channel in ("T2", "T24", "T30", "T48"):
        records = scaled(records, channel, 1 / 1.8, first)
    result = run(turbofan_model, records)
    assert story(result.alerts) == ONE_OUTAGE[:1]
    assert "looks like K" in result.alerts[0].message
    assert (result.status[during(records, first + 5)] == Status.INVALID).all()


@pytest.mark.parametrize("first", [1, 30])
@pytest.mark.parametrize(("channel", "factor"), [("T48", 1 / 1.8), ("Wf", 3600)])
def test_one_sensor_in_another_unit_is_one_alert_for_good(turbofan_model, channel, factor, first):
    assert story(run(turbofan_model, scaled(fleet(flights=150), channel, factor, first)).alerts) == ONE_OUTAGE[:1]


def test_a_sensor_that_drops_out_half_the_time_is_one_alert(turbofan_model):
    records = fleet(flights=150)
    records.values[60:, TURBOFAN.channels.index("T48")] *= np.random.default_rng(0).integers(2, size=240)
    assert story(run(turbofan_model, records).alerts) == ONE_OUTAGE[:1]


def test_another_engine_type_is_named_and_not_diagnosed(turbofan_model):
    records = scaled(scaled(scaled(fleet(), "Nc", 0.92, 1), "T30", 1.07, 1), "T24", 0.95, 1)
    result = run(turbofan_model, records)
    assert story(result.alerts) == ONE_OUTAGE[:1]
    assert "engine type" in result.alerts[0].message
    assert (result.status == Status.INVALID).all()


@pytest.fixture(scope="module")
def turbines():
    return [pl.DataFrame(simulate_turbine(days, seed=seed)).drop("fault") for days, seed in [(20, 0), (6, 5)]]


def test_a_load_that_stays_missing_is_one_alert(turbines):
    history, later = turbines
    load = load_profile("industrial").load
    later = later.with_columns(pl.when(~pl.int_range(pl.len()).is_between(3000, 5000)).then(load))
    assert story(api.replay(later, api.train(history, "industrial")).alerts) == ONE_OUTAGE


def test_a_machine_may_start_at_a_load_that_training_never_saw(turbines):
    history, later = turbines
    load = pl.col(load_profile("industrial").load)
    model = api.train(history.filter(load > 0.95 * load.quantile(0.99)), "industrial")
    replay = api.replay(later.filter(load.is_between(0.3 * load.max(), 0.8 * load.max())), model)
    assert [alert for alert in replay.alerts if alert.kind == "data_quality"] == []


def test_two_wild_values_that_agree_are_forgotten_at_the_next_flight(turbofan_model):
    records = fleet()
    records.values[[58, 60], TURBOFAN.channels.index("Wf")] *= 1.2
    assert (run(turbofan_model, records).status[62:] == Status.NORMAL).all()


def test_a_large_fault_in_one_regime_is_believed_on_an_engine_that_has_spiked(turbofan_model):
    records, column = fleet(), TURBOFAN.channels.index("T48")
    records.values[[41, 50, 57], 0] *= 1.1
    records.values[70::2, column] *= 1.12
    (raised, *_) = run(turbofan_model, records).alerts
    assert raised.kind != "data_quality" and raised.evidence[0].sensor == "T48" and raised.cycle <= 41
