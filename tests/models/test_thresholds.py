import numpy as np
import pytest
from scipy.stats import chi2

from gaspath.models.thresholds import threshold


@pytest.mark.parametrize("rate", [0.05, 1e-3, 1e-4])
def test_the_rate_holds_within_and_beyond_the_reach_of_the_data(rate):
    random = np.random.default_rng(0)
    achieved = [chi2.sf(threshold(random.chisquare(3, 5000), rate), 3) for _ in range(40)]
    assert np.median(achieved) == pytest.approx(rate, rel=0.4)
