import numpy as np
import pytest

from gaspath.models.errors import InputError
from gaspath.models.profile import load_profile
from gaspath.models.simulator.industrial import simulate_turbine


def test_a_month_has_the_profiles_channels_part_loads_stops_and_a_daily_cycle():
    columns = simulate_turbine()
    assert all(np.isfinite(columns[name]).all() for name in load_profile("industrial").channels)
    assert not columns["power"][columns["running"] == "off"].any()
    assert set(columns["running"]) == {"steady", "transient", "off"}
    assert np.ptp(columns["power"][columns["running"] == "steady"]) > 6
    assert np.ptp(columns["ambient_temperature"].reshape(30, -1).mean(axis=0)) > 6


def test_the_bearing_first_scatters_and_then_rises_and_is_labelled_from_the_start_of_its_wear():
    healthy, worn = simulate_turbine(20), simulate_turbine(20, failure_day=20)
    change, day = worn["inlet_vibration"] - healthy["inlet_vibration"], np.arange(20 * 1440) / 1440
    assert np.array_equal(worn["fault"] == "bearing_wear", day > 10)
    assert not change[day <= 10].any()
    early = change[(day > 13) & (day < 15)]
    assert abs(early.mean()) < 0.2 < 1 < early.std()
    assert change[(day > 19) & (worn["running"] == "steady")].mean() > 25


@pytest.mark.parametrize("days", [0, -1, 1e6])
def test_a_span_out_of_range_is_refused(days):
    with pytest.raises(InputError, match="Simulate between"):
        simulate_turbine(days)
