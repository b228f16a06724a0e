import numpy as np
import pytest

from gaspath.models.profile import load_profile
from gaspath.models.regimes import RegimeFilter
from gaspath.streaming.files import read


def test_clusters_become_regimes_and_far_snapshots_are_set_aside():
    random = np.random.default_rng(0)
    centres, truth = np.array([[0, 0.0], [10, 0.3], [35, 0.8]]), random.integers(3, size=3000)
    X = centres[truth] + random.normal(0, [0.3, 0.01], (3000, 2))
    X[::500] = 9999
    found = RegimeFilter().fit(X)
    assert (found.predict(X) == np.where(X[:, 0] == 9999, -1, truth)).all()
    assert found.predict(np.array([[20, 0.5], [np.nan, 0.8]])).tolist() == [-1, 2]


@pytest.mark.parametrize("draw", ["normal", "uniform", "lognormal"])
def test_one_cloud_is_one_regime_even_if_coarsely_rounded(draw):
    X = getattr(np.random.default_rng(1), draw)(size=(3000, 2)).round(1)
    assert len(RegimeFilter().fit(X).centres_) == 1


@pytest.mark.parametrize(("name", "regimes"), [("FD001", 1), ("FD002", 6), ("FD003", 1), ("FD004", 6)])
def test_cmapss_has_its_published_regimes(data, name, regimes):
    conditions = read(data / "cmapss" / f"train_{name}.txt.gz", load_profile("cmapss")).records.values[:, -3:]
    assert set(RegimeFilter().fit(conditions).predict(conditions)) == set(range(regimes))
