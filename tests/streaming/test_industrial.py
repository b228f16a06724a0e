"""Continuous data through the whole pipeline. The protocols are those of benchmarks/industrial.py."""

import numpy as np
import polars as pl
import pytest

from benchmarks import industrial
from gaspath.models.fingerprint import FingerprintDetector
from gaspath.models.simulator.industrial import simulate_turbine
from gaspath.streaming.api import replay, train


@pytest.fixture(scope="module")
def model():
    return train(pl.DataFrame(simulate_turbine(30)), "industrial")


def test_starts_stops_new_loads_and_another_season_do_not_cry_wolf(model):
    """Three months with some 200 changes of load. A rate of 0.0001 allows about one false alert in them."""
    rows = pl.DataFrame(simulate_turbine(90, levels=(1.0, 0.6, 0.25), start="2026-07-10", seed=3))
    result = replay(rows, model)
    status = result.assessments["status"]
    assert len(industrial.raised(result)) <= 2
    assert (status == "anomaly").mean() < 5e-4
    assert set(status.filter(rows["running"] == "off")) == {"off"}
    assert set(status.filter(rows["running"] == "transient")) <= {"transient", "off"}
    assert (status.filter(rows["running"] == "steady") == "normal").mean() > 0.8


def test_a_wearing_bearing_shows_in_its_scatter_before_its_level_moves(model):
    rows = pl.DataFrame(simulate_turbine(20, failure_day=20, start="2026-03-31", seed=1))
    result = replay(rows, model)
    first = result.alerts[0]
    assert 10 < (first.time.replace(tzinfo=None) - rows["time"][0]).total_seconds() / 86400 < 15
    assert (first.evidence[0].sensor, first.evidence[0].of, first.severity) == ("inlet_vibration", "scatter", "warning")
    assert [alert.severity for alert in result.alerts if alert.id == first.id][-1] == "critical"
    assert len(industrial.raised(result)) <= 2


def test_transients_teach_the_baseline_nothing(model):
    rows = pl.DataFrame(simulate_turbine(30))
    spoilt = pl.when(pl.col("running") == "steady").then("inlet_vibration").otherwise(pl.col("inlet_vibration") + 3)
    other = train(rows.with_columns(inlet_vibration=spoilt), "industrial")
    np.testing.assert_allclose(other.baseline.coefficients_, model.baseline.coefficients_)


def test_micro_turbine_ramps_are_transient_and_plateaus_are_not(data):
    figures = industrial.steady(data)
    assert figures["ramp rows transient"] >= 0.95
    assert figures["plateau rows not"] >= 0.90
    assert figures["alerts"] == 0


def test_bearing_is_alerted_early_and_the_stopped_rig_is_not(data):
    alerts = industrial.bearing(data)["alerts"]
    assert 500 < alerts[0][0] <= 580
    assert alerts[0][1] == "Bearing 1"
    assert len(alerts) <= 3
    assert alerts[-1][0] <= 982


def test_tennessee_eastman_faults_are_flagged(data):
    figures = industrial.process(data)
    assert figures["faulty rows flagged"] > max(0.92, figures["plain GMM: faulty rows flagged"])
    assert figures["judged rows before onset flagged"] <= 0.015


def test_plant_turbine_is_quiet_until_a_sensor_shifts(data):
    figures = industrial.plant(data, trials=200)
    assert max(figures["2012: alerts"], figures["2013: alerts"]) <= 6
    assert max(figures["2012: hours open"], figures["2013: hours open"]) <= 0.05
    assert "GTEP" in dict(figures["2014-15: alerts"]).values()
    assert min(figures["CDP +3%: alerted in 48 h"], figures["GTEP +5%: alerted in 48 h"]) >= 0.9


def test_a_fleet_run_to_failure_is_not_taken_for_continuous_data(data):
    assert not isinstance(train(data / "cmapss/train_FD001.txt.gz", "cmapss").detector, FingerprintDetector)


def test_two_load_levels_in_training_raise_nothing_at_a_third_and_one_level_leaves_it_unjudged():
    later = pl.DataFrame(simulate_turbine(5, levels=(0.8, 0.4), seed=7))
    seen_levels = (1.0, 0.6), (1.0,)
    two, one = (
        replay(later, train(pl.DataFrame(simulate_turbine(10, levels=seen)), "industrial")) for seen in seen_levels
    )
    assert not two.alerts
    assert "anomaly" not in {alert.kind for alert in one.alerts}
    assert (two.assessments["status"] == "normal").mean() > 0.6
    assert "normal" not in one.assessments["status"]


def test_a_lost_ambient_sensor_is_no_fault_and_the_bearing_is_still_watched(model):
    rows = pl.DataFrame(simulate_turbine(10, failure_day=15, start="2026-03-31", seed=5))
    rows = rows.with_columns(ambient_temperature=pl.when(pl.int_range(pl.len()) < 1000).then("ambient_temperature"))
    found = [(alert.kind, alert.evidence[0].sensor) for alert in industrial.raised(replay(rows, model))]
    assert found == [("data_quality", "ambient_temperature"), ("anomaly", "inlet_vibration")]
