import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of public data sets."""
    if not os.environ.get("GASPATH_DATA"):
        pytest.skip("GASPATH_DATA is not set; docs/data.md says where each set is published")
    return Path(os.environ["GASPATH_DATA"])


@pytest.fixture(scope="session")
def turbofan_model():
    """The default diagnoser, trained on the simulator. Shared, so leave it unchanged."""
    from gaspath.models.profile import load_profile
    from gaspath.models.simulator.turbofan import as_records, simulate_fleet
    from gaspath.models.training import fit_monitor

    return fit_monitor(as_records(simulate_fleet(healthy=500, per_fault=25, seed=1)), load_profile("turbofan"))
