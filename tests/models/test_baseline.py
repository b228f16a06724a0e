import numpy as np
import pytest
from sklearn.base import clone
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures

from gaspath.models.baseline import Baseline


@pytest.fixture
def sample():
    random = np.random.default_rng(0)
    X = random.normal([4400, 14], [80, 0.4], (2000, 2))
    y = np.c_[0.3 * X[:, 0] + 2 * X[:, 1] ** 2, X[:, 1] - 14] + random.normal(0, [2, 0.01], (2000, 2))
    return X, y


def test_it_is_the_least_squares_polynomial(sample):
    X, y = sample
    z = (X - X.mean(axis=0)) / X.std(axis=0)
    naive = make_pipeline(PolynomialFeatures(2), LinearRegression()).fit(z, y).predict(z)
    assert clone(Baseline()).fit(X, y).predict(X) == pytest.approx(naive, abs=1e-3)


def test_deviations_are_relative_except_on_a_channel_that_crosses_zero(sample):
    X, y = sample
    baseline = Baseline().fit(X, y)
    expected, reference = baseline.predict(X), baseline.reference_[0]
    deviation = baseline.transform(X, y) - reference
    assert deviation[:, 0] / reference[0] == pytest.approx((y[:, 0] - expected[:, 0]) / expected[:, 0])
    assert deviation[:, 1] == pytest.approx(y[:, 1] - expected[:, 1])


def test_wild_and_blank_cells_do_not_bend_it(sample):
    X, y = sample
    spoilt_X, spoilt_y = X.copy(), y.copy()
    spoilt_X[::400, 0], spoilt_X[1::20, 1], spoilt_y[2::100, 0], spoilt_y[3::20, 0] = 9e4, np.nan, 0, np.nan
    assert Baseline().fit(spoilt_X, spoilt_y).predict(X) == pytest.approx(Baseline().fit(X, y).predict(X), abs=1)


def test_without_conditions_it_is_the_mean(sample):
    _, y = sample
    assert Baseline().fit(y[:, :0], y).predict(y[:1, :0])[0] == pytest.approx(y.mean(axis=0), abs=1e-3)
