"""The steady-state filter for snapshots: which operating regime each is in, and whether it is far from all."""

import warnings

import numpy as np

from gaspath.models.compiled import kernel
from gaspath.models.estimator import Estimator
from gaspath.models.profile import fold
from gaspath.models.records import Records

MAX_REGIMES = 32
_LEAST_ROWS = 20


def named_regimes(records: Records, names: list[str]) -> np.ndarray:
    """Each row's index into `names`, however it spells the name; -1 if it gives none, or another."""
    known = {fold(name): r for r, name in enumerate(names)}
    return np.array([*(known.get(fold(name), -1) for name in records.regimes), -1])[records.regime]


class RegimeFilter(Estimator):
    """Regimes are those that the data names, or else the separate clusters that a variational Bayesian mixture finds.

    Each is then a box around its training conditions, twice their width, so that a biased condition sensor stays
    inside it and is diagnosed.
    """

    def __init__(self, max_regimes: int = 12, seed: int = 0) -> None:
        self.max_regimes = max_regimes
        self.seed = seed

    def fit(self, X: np.ndarray, y: np.ndarray | None = None) -> "RegimeFilter":
        """X: conditions (n, d), NaN where missing. y: each row's regime, from 0, or -1."""
        if y is None:
            y = self._discover(X)
        edges = np.array([_edges(X[y == regime]) for regime in range(y.max() + 1)])
        self.centres_ = edges.mean(axis=1)
        self.reach_ = np.maximum(edges[:, 1] - edges[:, 0], 1e-3 * np.abs(self.centres_) + 1e-9)
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        """Each row's regime, or -1 where it is far from all."""
        regime = np.full(len(X), -1)
        far = self.locate(np.ascontiguousarray(X, np.float64), regime)
        return np.where(far.any(axis=1), -1, regime)

    def locate(self, values: np.ndarray, regime: np.ndarray) -> np.ndarray:
        """Replace each -1 in `regime` by the nearest, and mark the conditions outside each row's regime.

        The conditions are the last columns of `values`. Returns a mask of the same shape.
        """
        far = np.zeros(values.shape, np.bool_)
        _locate(values, self.centres_, self.reach_, regime, far)
        return far

    def _discover(self, X: np.ndarray) -> np.ndarray:
        from scipy.sparse.csgraph import connected_components
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.mixture import BayesianGaussianMixture

        low, high = _edges(X)
        varying = high > low
        rows = np.flatnonzero((np.abs(X - (low + high) / 2) <= high - low)[:, varying].all(axis=1))
        if not varying.any() or self.max_regimes == 1 or len(rows) < self.max_regimes * _LEAST_ROWS:
            return np.zeros(len(X), np.int64)
        random = np.random.default_rng(self.seed)
        rows = random.permutation(rows)[:3000]
        points = X[rows][:, varying]
        for column in points.T:
            # Rounding must not pass for a row of tight clusters.
            levels = np.unique(column)
            if len(levels) > 6:
                column += np.diff(levels).min() * random.uniform(-0.5, 0.5, len(column))
        points = (points - low[varying]) / (high - low)[varying]
        mixture = BayesianGaussianMixture(
            n_components=self.max_regimes,
            covariance_prior=1e-3 * np.eye(points.shape[1]),
            mean_precision_prior=1e-3,
            max_iter=40,
            random_state=self.seed,
        )
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            component = mixture.fit_predict(points)
        members = [rows_ for k in np.unique(component) if (rows_ := component == k).sum() >= _LEAST_ROWS / 2]
        touching = [[_touch(points[a], points[b]) for b in members] for a in members]
        count, group = connected_components(np.array(touching))
        clusters = [rows[np.any([members[k] for k in np.flatnonzero(group == g)], axis=0)] for g in range(count)]
        clusters = [cluster for cluster in clusters if len(cluster) >= _LEAST_ROWS]
        labels = np.full(len(X), -1)
        for regime, cluster in enumerate(sorted(clusters, key=lambda c: tuple(np.nanmedian(X[c], axis=0)))):
            labels[cluster] = regime
        return labels


def _edges(X: np.ndarray) -> np.ndarray:
    """(2, d): each column's range, wild values apart."""
    known = np.where(np.isnan(X).all(axis=0), 0, X)
    return np.nanquantile(known, [0.005, 0.995], axis=0).reshape(2, -1)


def _touch(a: np.ndarray, b: np.ndarray) -> bool:
    """Whether two clusters overlap, seen along the line that best parts them."""
    gap = a.mean(axis=0) - b.mean(axis=0)
    line = np.linalg.solve(np.atleast_2d(np.cov(a.T) + np.cov(b.T)) + 1e-9 * np.eye(len(gap)), gap)
    return bool(gap @ line <= 3.5 * ((a @ line).std() + (b @ line).std()))


@kernel
def _locate(values: np.ndarray, centres: np.ndarray, reach: np.ndarray, regime: np.ndarray, far: np.ndarray) -> None:
    first = values.shape[1] - centres.shape[1]
    for i in range(len(values)):
        if regime[i] < 0:
            least = np.inf
            for r in range(len(centres)):
                distance = 0.0
                for c in range(centres.shape[1]):
                    z = abs(values[i, first + c] - centres[r, c]) / reach[r, c]
                    if z == z:
                        # Capped, so that one wild condition does not outvote the others.
                        distance += min(z, 2.0)
                if distance < least:
                    least, regime[i] = distance, r
        for c in range(centres.shape[1]):
            far[i, first + c] = abs(values[i, first + c] - centres[regime[i], c]) > reach[regime[i], c]
