import numpy as np
import pytest

from gaspath.models.patterns import group_patterns


def anomalies(directions, rows=300, seed=0):
    """Each direction in turn, growing from 6 to 40 standard deviations."""
    rng = np.random.default_rng(seed)
    sizes = np.linspace(6, 40, rows)[:, None]
    return np.vstack([sizes * np.eye(8)[d] + rng.normal(size=(rows, 8)) for d in directions])


@pytest.mark.parametrize("seed", range(3))
def test_a_pattern_that_returns_keeps_its_number(seed):
    labels = group_patterns(anomalies([5, 1, 5, 2], seed=seed))
    assert (labels == np.repeat([0, 1, 0, 2], 300)).mean() > 0.98


def test_one_growing_fault_is_one_pattern():
    assert not group_patterns(anomalies([3], rows=5000)).any()


@pytest.mark.parametrize("features", [np.empty((0, 4)), np.ones((3, 4)), np.ones((50, 4)), np.ones((50, 1))])
def test_few_or_identical_rows_are_one_pattern(features):
    assert group_patterns(features).tolist() == [0] * len(features)
