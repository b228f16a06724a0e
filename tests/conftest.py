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
