"""A small simulated fleet whose model has a limit and remaining life, so that every metric has a series."""

from functools import cache

from gaspath.models.profile import Limit, load_profile
from gaspath.models.simulator.turbofan import as_records, simulate_fleet
from gaspath.models.training import fit_monitor


@cache
def model():
    profile = load_profile("turbofan").model_copy(update={"limits": {"T48": Limit(warning=2600)}})
    history = as_records(simulate_fleet(healthy=12, per_fault=0, flights=1000))
    return fit_monitor(history, profile, false_alarm_rate=1e-6, run_to_failure=True)


def flights(healthy=18):
    """Records in order of time, and the two engines that get a large fault once wear rates are known."""
    columns = simulate_fleet(
        healthy=healthy, per_fault=2, faults=["hpt"], flights=600, onset=(590, 590), severity=(1, 1), seed=1
    )
    return as_records(columns), set(columns["engine_id"][columns["fault"] == "hpt"].tolist())
