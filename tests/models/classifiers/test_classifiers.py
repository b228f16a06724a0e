import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from sklearn.base import clone
from sklearn.linear_model import LassoLars
from sklearn.model_selection import cross_val_score

from gaspath.models import model_file
from gaspath.models.classifiers import MLP, RELM, RELMSRC, SRC, InverseSquare
from gaspath.models.classifiers.lasso import Workspace, lasso
from gaspath.models.classifiers.mlp import gradients, resilient_step
from gaspath.models.classifiers.relm import PENALTIES

ALL = [RELM(60), SRC(atoms_per_class=40), RELMSRC(60, margin=1.0), MLP(10, epochs=60), InverseSquare()]
every = pytest.mark.parametrize("classifier", ALL, ids=lambda classifier: type(classifier).__name__)


def rays(n, seed=0, noise=0.5):
    """Each of four faults is a direction, at any size."""
    rng = np.random.default_rng(seed)
    labels = np.arange(n) % 4
    return np.eye(6)[labels] * rng.uniform(2, 6, (n, 1)) + rng.normal(0, noise, (n, 6)), labels


def naive_residuals(src, x, classes):
    owner = np.repeat(np.arange(len(src.classes_)), np.diff(src.starts_))
    atoms, owner = src.atoms_[:, np.isin(owner, classes)], owner[np.isin(owner, classes)]
    x = x / np.linalg.norm(x)
    code = LassoLars(src.sparsity / 2 / len(x), fit_intercept=False).fit(atoms, x).coef_
    return np.array([np.sum((x - atoms @ (code * (owner == c))) ** 2) for c in classes])


@every
def test_it_learns_inside_scikit_learn(classifier):
    assert cross_val_score(classifier, *rays(400), cv=2).mean() > 0.93


@every
def test_a_row_gets_the_same_bits_in_any_batch_and_after_saving(classifier, tmp_path):
    X, labels = rays(200, noise=1.5)
    untouched = X.copy()
    fitted = clone(classifier).fit(X, np.array(["fan", "hpc", "hpt", "lpt"], object)[labels])
    model_file.save(fitted, tmp_path / "model")
    loaded = model_file.load(tmp_path / "model")
    pieces = [loaded.decision_function(piece) for piece in np.split(X, [0, 1, 2, 9, 100])]
    assert np.array_equal(np.vstack(pieces), fitted.decision_function(X))
    assert np.array_equal(loaded.predict(X), fitted.predict(X))
    assert np.array_equal(X, untouched)


@every
@pytest.mark.parametrize("labels", [[0, 0, 0], [0, 1, 1]])
def test_degenerate_data_gives_finite_outputs(classifier, labels):
    for X in np.zeros((3, 2)), np.ones((3, 2)), np.eye(3, 2):
        assert np.isfinite(clone(classifier).fit(X, labels).decision_function(X)).all()


@every
def test_rows_of_another_width_or_with_gaps_are_refused(classifier):
    fitted = clone(classifier).fit(*rays(40))
    for X in np.zeros((1, 5)), np.full((1, 6), np.nan):
        with pytest.raises(ValueError):
            fitted.predict(X)


def test_relm_is_ridge_regression_with_the_best_leave_one_out_penalty():
    X, labels = rays(50, noise=1.0)
    relm = RELM(30).fit(X, labels)
    inputs = np.c_[X, np.ones(50)] @ relm.hidden_layer_
    H, T = np.c_[inputs / (1 + abs(inputs)), np.ones(50)], 2 * np.eye(4)[labels] - 1

    def ridge(rows, penalty):
        return np.linalg.solve(H[rows].T @ H[rows] + penalty * np.eye(31), H[rows].T @ T[rows])

    errors = [
        np.mean([np.sum((T[i] - H[i] @ ridge(np.arange(50) != i, penalty)) ** 2) for i in range(50)])
        for penalty in PENALTIES
    ]
    np.testing.assert_allclose(relm.errors_, errors, rtol=1e-6)
    np.testing.assert_allclose(relm.decision_function(X), H @ ridge(slice(None), PENALTIES[np.argmin(errors)]))


def test_relm_never_holds_all_hidden_outputs():
    X, labels = rays(100_000)
    tracemalloc.start()
    relm = RELM(200).fit(X, labels)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100_000 * 200 * 8 / 5
    assert relm.score(*rays(400, seed=1)) > 0.98


@given(st.integers(0, 10_000), st.integers(1, 20), st.integers(1, 60), st.sampled_from([1e-3, 0.1, 1.0]), st.booleans())
def test_the_lasso_meets_its_conditions_for_a_minimum(seed, features, count, penalty, repeated):
    rng = np.random.default_rng(seed)
    atoms = rng.normal(size=(features, count)) + 3 * rng.normal(size=(features, 1))
    atoms = np.hstack([atoms, -atoms, atoms]) if repeated else atoms
    atoms /= np.linalg.norm(atoms, axis=0)
    signal, work = rng.normal(size=features), Workspace.of(*atoms.shape)
    used = lasso(atoms, atoms.shape[1], signal, penalty, work)
    active, code = work.active[:used], work.code[:used]
    pull = 2 * atoms.T @ (signal - atoms[:, active] @ code)
    assert np.abs(pull).max() <= penalty + 1e-7
    np.testing.assert_allclose(pull[active], penalty * np.sign(code), atol=1e-7)


def test_src_gives_the_residuals_of_scikit_learns_lasso():
    src = SRC(atoms_per_class=15).fit(*rays(200, noise=1.5))
    X = rays(20, seed=1, noise=1.5)[0]
    assert src.atoms_.shape == (6, 60)
    np.testing.assert_allclose(-src.decision_function(X), [naive_residuals(src, x, range(4)) for x in X], atol=1e-8)


@pytest.mark.parametrize("top", [2, 3])
def test_relm_src_settles_only_close_calls_among_the_top_classes(top):
    hybrid = RELMSRC(40, margin=0.4, top=top).fit(*rays(200, noise=2))
    X = rays(150, seed=1, noise=2)[0]
    expected = []
    for x, outputs in zip(X, hybrid.relm_.decision_function(X), strict=True):
        ranked = np.argsort(-outputs)[:top]
        clear = outputs[ranked[0]] - outputs[ranked[1]] > 0.4
        expected.append(ranked[0 if clear else naive_residuals(hybrid.src_, x, ranked).argmin()])
    assert hybrid.predict(X).tolist() == expected != hybrid.relm_.predict(X).tolist()


def naive_network(X, hidden_layer, output_layer):
    return np.tanh(X @ hidden_layer[:-1] + hidden_layer[-1]) @ output_layer[:-1] + output_layer[-1]


def test_mlp_outputs_and_gradients_follow_the_equations():
    X, labels = rays(30)
    mlp = MLP(3, epochs=3).fit(X, labels)
    layers, targets = [mlp.hidden_layer_, mlp.output_layer_], np.eye(4)[labels]
    np.testing.assert_allclose(mlp.decision_function(X), naive_network(X, *layers))

    def error():
        return -np.log(1 - np.abs(expit(naive_network(X, *layers)) - targets)).sum()

    for layer, slope in zip(layers, gradients(X, targets, *layers), strict=True):
        for weight in np.ndindex(layer.shape):
            before = error()
            layer[weight] += 1e-8
            assert (error() - before) / 1e-8 == pytest.approx(slope[weight], abs=1e-4)


def test_a_resilient_step_heeds_only_signs():
    weights, step, last = np.zeros(3), np.full(3, 0.05), np.array([1.0, 1.0, 0.0])
    resilient_step(weights, step, last, np.array([1e-9, -1e9, -7.0]))
    np.testing.assert_allclose([weights, step, last], [[-0.06, 0, 0.05], [0.06, 0.025, 0.05], [1, 0, -1]])


def test_inverse_square_follows_its_equation():
    (X, labels), queries = rays(41), rays(9, seed=1)[0]
    means = [[np.mean(1 / np.sum((X[labels == c] - x) ** 2, axis=1)) for c in range(4)] for x in queries]
    np.testing.assert_allclose(InverseSquare().fit(X, labels).decision_function(queries), np.log(means))
