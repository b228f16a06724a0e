import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import multivariate_normal
from sklearn.mixture import GaussianMixture

from gaspath.models import model_file
from gaspath.models.gmmoc import GMMOC


def two_clusters_and_outliers(seed=0):
    rng = np.random.default_rng(seed)
    first = rng.multivariate_normal([0, 0], [[1, 0.8], [0.8, 1]], 600)
    second = rng.multivariate_normal([8, 2], [[1, 0], [0, 0.3]], 350)
    return np.vstack([first, second, rng.uniform(-20, 20, (50, 2))])


def weighted_densities(model, rows):
    parts = zip(model.weights_, model.means_, model.covariances_, strict=True)
    return np.array([weight * multivariate_normal(mean, covariance).pdf(rows) for weight, mean, covariance in parts])


@pytest.mark.parametrize("components", [1, 2])
def test_fit_is_a_fixed_point_of_the_textbook_equations(components):
    rows = two_clusters_and_outliers()
    model = GMMOC(components, tol=1e-12, max_iter=1000, reg_covar=1e-12).fit(rows)
    uniform = np.full(len(rows), model.outlier_weight_ / np.ptp(rows, axis=0).prod())
    shares = np.vstack([weighted_densities(model, rows), uniform])
    shares /= shares.sum(axis=0)

    np.testing.assert_allclose(model.predict_proba(rows), shares.T, atol=1e-9)
    np.testing.assert_allclose([*model.weights_, model.outlier_weight_], shares.mean(axis=1), atol=1e-5)
    for k in range(components):
        np.testing.assert_allclose(model.means_[k], np.average(rows, axis=0, weights=shares[k]), atol=1e-4)
        np.testing.assert_allclose(model.covariances_[k], np.cov(rows.T, aweights=shares[k], ddof=0), atol=1e-4)
    np.testing.assert_allclose(model.score_samples(rows[:950]), np.log(weighted_densities(model, rows[:950]).sum(0)))


def test_outliers_widen_a_plain_mixture_but_not_this_one():
    rng = np.random.default_rng(0)
    rows = np.vstack([rng.normal(size=(970, 3)), rng.normal(12, 3, (29, 3)), [[1e9, 0, 0]]])
    model = GMMOC().fit(rows)
    np.testing.assert_allclose(model.covariances_[0], np.eye(3), atol=0.15)
    assert (model.predict(rows) == -1).tolist() == [False] * 970 + [True] * 30
    assert GaussianMixture().fit(rows[:-1]).covariances_[0, 0, 0] > 4


def test_score_keeps_falling_far_from_the_data_and_missing_rows_stay_missing():
    model = GMMOC(2).fit(two_clusters_and_outliers())
    scores = model.score_samples(np.array([[0, 10], [0, 1e3], [0, 1e6], [np.nan, 0]]))
    assert scores[0] > scores[1] > scores[2] > -np.inf
    assert np.isnan(scores[3])


def test_constant_and_evenly_spread_columns_leave_most_rows_to_the_gaussian():
    rows = np.column_stack([np.random.default_rng(0).uniform(size=500), np.full(500, 7.0)])
    model = GMMOC().fit(rows)
    assert np.isfinite(model.score_samples(rows)).all()
    assert (model.predict(rows) == 0).mean() > 0.9


@given(st.integers(0, 100), st.floats(1e-6, 1e6), st.floats(-100, 100))
def test_units_do_not_change_which_rows_are_outliers(seed, gain, offset):
    rows = two_clusters_and_outliers(seed)[::4]
    moved = (rows + offset) * [gain, 1]
    np.testing.assert_allclose(
        GMMOC().fit(moved).predict_proba(moved), GMMOC().fit(rows).predict_proba(rows), atol=1e-6
    )


def test_saved_model_scores_each_row_alone_as_the_original_scores_the_batch(tmp_path):
    rows = two_clusters_and_outliers()
    model = GMMOC(2).fit(rows)
    model_file.save(model, tmp_path / "model")
    loaded = model_file.load(tmp_path / "model")
    assert [loaded.score_samples(row[None])[0] for row in rows[:20]] == model.score_samples(rows)[:20].tolist()
