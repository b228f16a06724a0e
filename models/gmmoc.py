"""A Gaussian mixture with an outlier component (GMMOC).

A uniform density over the data's bounding box takes the rows that no Gaussian explains, so a few bad rows in the
training data do not widen the envelope.
"""

import math
from typing import NamedTuple

import numpy as np

from gaspath.models.compiled import inlined, kernel
from gaspath.models.estimator import Estimator

FIRST_OUTLIER_WEIGHT = 0.01


class Mixture(NamedTuple):
    """The Gaussian part, as kernels take it."""

    peaks: np.ndarray
    """(k,): each weighted component's log density at its mean."""
    means: np.ndarray
    """(k, d)."""
    whiteners: np.ndarray
    """(k, d, d): inverses of the covariances' lower Cholesky factors."""


@inlined
def log_density(x: np.ndarray, mixture: Mixture) -> float:
    """The log density of the Gaussian part at one row, (d,)."""
    peaks, means, whiteners = mixture
    top, total = -np.inf, 0.0
    for k in range(len(peaks)):
        distance = 0.0
        for i in range(len(x)):
            z = 0.0
            for j in range(i + 1):
                z += whiteners[k, i, j] * (x[j] - means[k, j])
            distance += z * z
        term = peaks[k] - 0.5 * distance
        if len(peaks) == 1:
            return term
        if term > top:
            top, total = term, total * math.exp(top - term) + 1.0
        elif term != -np.inf:
            total += math.exp(term - top)
    return top + math.log(total)


@kernel
def _log_densities(rows: np.ndarray, mixture: Mixture, out: np.ndarray) -> None:
    for i in range(len(rows)):
        out[i] = log_density(rows[i], mixture)


def _mixture(weights: np.ndarray, means: np.ndarray, covariances: np.ndarray) -> Mixture:
    whiteners = np.ascontiguousarray(np.tril(np.linalg.inv(np.linalg.cholesky(covariances))))
    log_determinants = np.log(np.diagonal(whiteners, axis1=1, axis2=2)).sum(axis=1)
    peaks = np.log(weights) + log_determinants - 0.5 * means.shape[1] * math.log(2 * math.pi)
    return Mixture(peaks, np.ascontiguousarray(means), whiteners)


class GMMOC(Estimator):
    """Fitted by expectation-maximisation.

    `reg_covar` times each column's squared spread is added to the variances, so that constant columns do no harm.
    The outliers' weight stays below `max_outliers`, or evenly spread data would all count as outliers.
    `weights_` and `outlier_weight_` sum to 1.
    """

    def __init__(
        self,
        n_components: int = 1,
        max_outliers: float = 0.2,
        reg_covar: float = 1e-6,
        tol: float = 1e-4,
        max_iter: int = 100,
        random_state: int = 0,
    ) -> None:
        self.n_components = n_components
        self.max_outliers = max_outliers
        self.reg_covar = reg_covar
        self.tol = tol
        self.max_iter = max_iter
        self.random_state = random_state

    def fit(self, X: np.ndarray, y: None = None) -> "GMMOC":
        X = np.ascontiguousarray(X, np.float64)
        if X.ndim != 2 or len(X) < max(2, self.n_components) or not np.isfinite(X).all():
            raise ValueError(f"X has shape {X.shape}. Give two or more finite rows, and at least one per component.")
        self.n_features_in_ = X.shape[1]
        # Quantiles, because one wild row would set a standard deviation.
        low, centre, high = np.quantile(X[:: len(X) // 20_000 + 1], [0.16, 0.5, 0.84], axis=0)
        extent = np.ptp(X, axis=0)
        spread = np.where(high > low, (high - low) / 2, np.where(extent > 0, X.std(axis=0), 1.0))
        floor = self.reg_covar * spread**2
        self.log_volume_ = float(np.log(np.maximum(extent, 6 * np.sqrt(floor))).sum())

        shares = self._first_shares((X - centre) / spread)
        previous = -np.inf
        for self.n_iter_ in range(1, self.max_iter + 1):  # noqa: B020
            self._maximise(X, shares, floor)
            joint = self._log_joint(X)
            evidence = np.logaddexp.reduce(joint, axis=0)
            shares = np.exp(joint - evidence)
            self.converged_ = bool(abs(evidence.mean() - previous) < self.tol)
            if self.converged_:
                break
            previous = evidence.mean()
        return self

    def arrays(self) -> Mixture:
        """What `log_density` takes."""
        return Mixture(self.peaks_, self.means_, self.whiteners_)

    def score_samples(self, X: np.ndarray) -> np.ndarray:
        """The log density of the Gaussian part, which keeps falling with distance. NaN rows give NaN."""
        X = self._checked(X)
        scores = np.empty(len(X))
        _log_densities(X, self.arrays(), scores)
        return scores

    def score(self, X: np.ndarray, y: None = None) -> float:
        return float(self.score_samples(X).mean())

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        """(n, components + 1): each component's share in each row. The last is the outlier component's."""
        joint = self._log_joint(self._checked(X))
        return np.exp(joint - np.logaddexp.reduce(joint, axis=0)).T

    def predict(self, X: np.ndarray) -> np.ndarray:
        """Each row's component, or -1 for an outlier."""
        best = self.predict_proba(X).argmax(axis=1)
        return np.where(best == self.n_components, -1, best)

    def _checked(self, X: np.ndarray) -> np.ndarray:
        X = np.ascontiguousarray(X, np.float64)
        if X.shape[1:] != self.means_.shape[1:]:
            raise ValueError(f"X has shape {X.shape}, and the mixture was fitted to {self.means_.shape[1]} columns.")
        return X

    def _first_shares(self, standard: np.ndarray) -> np.ndarray:
        """(k + 1, n). Far rows start as outliers: EM cannot shed one that has already stretched a Gaussian over it."""
        labels = np.zeros(len(standard), int)
        if self.n_components > 1:
            from sklearn.cluster import KMeans

            labels = KMeans(self.n_components, n_init=3, random_state=self.random_state).fit_predict(
                standard.clip(-5, 5)
            )
        distance = np.abs(standard).max(axis=1)
        far = distance > max(10.0, np.quantile(distance, 1 - self.max_outliers))
        outlier = np.where(far, 1.0, FIRST_OUTLIER_WEIGHT)
        return np.vstack([(labels == np.arange(self.n_components)[:, None]) * (1 - outlier), outlier])

    def _maximise(self, X: np.ndarray, shares: np.ndarray, floor: np.ndarray) -> None:
        counts = shares[:-1].sum(axis=1) + 1e-12
        self.outlier_weight_ = float(min(shares[-1].mean(), self.max_outliers))
        self.weights_ = (1 - self.outlier_weight_) * counts / counts.sum()
        self.means_ = shares[:-1] @ X / counts[:, None]
        self.covariances_ = np.empty((len(counts), X.shape[1], X.shape[1]))
        for k, mean in enumerate(self.means_):
            weighted = (X - mean) * np.sqrt(shares[k] / counts[k])[:, None]
            self.covariances_[k] = weighted.T @ weighted + np.diag(floor)
        self.peaks_, _, self.whiteners_ = _mixture(self.weights_, self.means_, self.covariances_)

    def _log_joint(self, X: np.ndarray) -> np.ndarray:
        """(k + 1, n): log of weight times density."""
        joint = np.empty((len(self.weights_) + 1, len(X)))
        for k, (peak, mean, whitener) in enumerate(zip(*self.arrays(), strict=True)):
            z = (X - mean) @ whitener.T
            joint[k] = peak - 0.5 * np.einsum("ij,ij->i", z, z)
        joint[-1] = math.log(max(self.outlier_weight_, 1e-300)) - self.log_volume_
        return joint
