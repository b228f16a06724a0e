import json

import numpy as np
import polars as pl
import pytest

from gaspath.models.errors import InputError
from gaspath.models.profile import load_profile
from gaspath.models.records import Event
from gaspath.models.simulator import turbofan_engine as engine
from gaspath.models.simulator.turbofan import CHANNELS, FAULTS, SENSOR_NOISE, as_records, simulate_fleet


def deviations(columns, regime):
    """(flights, engines, sensors), in percent from a new engine."""
    frame = pl.DataFrame(columns).filter(regime=regime).sort("cycle", "engine_id")
    new = engine.sensor_readings(frame[engine.CONDITIONS].to_numpy(), np.zeros(11), engine.REGIMES.index(regime))
    return 100 * np.log(frame[engine.SENSORS].to_numpy() / new).reshape(frame["cycle"].n_unique(), -1, 7)


def test_the_engine_reproduces_pycycles_points(data):
    for point in json.loads((data / "turbofan/turbofan_points.json").read_text())["points"]:
        flown = [np.array(point[key]) for key in ("altitude_ft", "mach", "delta_isa_R", "corrected_fan_speed")]
        np.testing.assert_allclose(engine.inlet_conditions(*flown), point["conditions"], rtol=0.007)
        readings = engine.sensor_readings(np.array(point["conditions"]), np.zeros(11), 0)
        np.testing.assert_allclose(readings, point["sensors"], rtol=0.009)


def test_noise_and_classes_are_those_of_the_reference_fleet(data):
    reference = pl.read_csv(data / "turbofan/train.csv.gz", infer_schema_length=None)
    assert set(reference["fault"]) == {"none", *FAULTS}
    healthy = reference.filter((pl.col("fault") == "none").all().over("engine_id"))
    simulated = simulate_fleet(healthy=300, per_fault=0)
    for regime in engine.REGIMES:
        ours, theirs = (deviations(fleet, regime).std(axis=0).mean(axis=0) for fleet in (simulated, healthy))
        np.testing.assert_allclose(ours, theirs, rtol=0.1)


def test_a_seed_fixes_the_fleet():
    first, again, other = (simulate_fleet(healthy=3, per_fault=1, seed=seed) for seed in (1, 1, 2))
    assert all(np.array_equal(first[name], again[name]) for name in first)
    assert not np.array_equal(first["T48"], other["T48"])
    assert (np.diff(first["time"]) >= np.timedelta64(0, "us")).all()


def test_noise_scales_the_scatter_and_leaves_the_faults():
    quiet, loud = (simulate_fleet(healthy=20, per_fault=1, noise=noise) for noise in (0.5, 2))
    assert np.array_equal(quiet["fault"], loud["fault"])
    ratio = deviations(loud, "cruise")[:10].std(axis=0) / deviations(quiet, "cruise")[:10].std(axis=0)
    assert np.median(ratio) == pytest.approx(4, rel=0.05)


def test_a_fault_comes_at_once_or_over_nine_flights():
    fleet = simulate_fleet(healthy=0, per_fault=2, faults=["T48_sensor"], onset=(12, 12), severity=(1, 1), noise=0)
    t48 = deviations(fleet, "cruise")[..., CHANNELS.index("T48")]
    growth = np.abs(t48[11:20] - t48[10]) / (10 * SENSOR_NOISE[CHANNELS.index("T48")])
    truth = pl.DataFrame(fleet).filter(cycle=12, regime="cruise")["evolution"].to_list()
    np.testing.assert_allclose(growth[:, truth.index("abrupt")], 1, atol=0.04)
    np.testing.assert_allclose(growth[:, truth.index("rapid")], np.arange(1, 10) / 9, atol=0.04)
    assert np.array_equal(fleet["fault"] != "none", fleet["cycle"] >= 12)


def test_engines_run_hotter_with_wear_and_cooler_after_a_wash():
    options = {"healthy": 1, "per_fault": 0, "flights": 900, "noise": 0, "wash_every": 400}
    fleet, silent = simulate_fleet(**options), simulate_fleet(**options, report_washes=False)
    steps = np.diff(deviations(fleet, "takeoff")[:, 0, CHANNELS.index("T48")])
    washes = fleet["cycle"][as_records(fleet).event == Event.WASH]
    assert len(washes) >= 2
    assert np.array_equal(np.flatnonzero(steps < -0.1) + 2, washes)
    assert steps[steps > -0.1].sum() > 0.5
    assert "event" not in silent and np.array_equal(silent["T48"], fleet["T48"])


def test_records_follow_the_turbofan_profile():
    assert load_profile("turbofan").channels == CHANNELS


@pytest.mark.parametrize(
    "options",
    [
        {"faults": ["gremlin"]},
        {"healthy": 0, "per_fault": 0},
        {"healthy": 10**9},
        {"flights": 5},
        {"noise": float("nan")},
        {"seed": -1},
        {"wash_every": 0},
        {"severity": (1, 0)},
    ],
)
def test_impossible_fleets_are_refused(options):
    with pytest.raises(InputError):
        simulate_fleet(**options)
