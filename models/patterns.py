"""Groups a machine's anomalies into recurring patterns, with a variational Bayesian Gaussian mixture (VBGMM)."""

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import BayesianGaussianMixture

MAX_PATTERNS = 6
MAX_ROWS = 1000
MAX_AXES = 4
LEAST_SHARE = 0.05
LEAST_ROWS = 10


def group_patterns(features: np.ndarray, seed: int = 0) -> np.ndarray:
    """(n,) pattern numbers for flagged rows' features, (n, d). They count from 0 in order of first appearance.

    Features are in healthy standard deviations about zero. The mixture settles how many patterns there are.
    """
    features = np.asarray(features, np.float64)
    if len(features) < 2 * LEAST_ROWS:
        return np.zeros(len(features), np.int64)
    # A fault that grows stays one pattern: beyond the first few standard deviations, direction counts for most.
    points = features / (3 + np.linalg.norm(features, axis=1, keepdims=True))
    step = -(-len(points) // MAX_ROWS)
    points -= points.mean(axis=0)
    points = points @ np.linalg.svd(points[::step], full_matrices=False)[2][:MAX_AXES].T
    axes = points.shape[1]
    mixture = BayesianGaussianMixture(
        n_components=min(MAX_PATTERNS, len(points) // LEAST_ROWS),
        weight_concentration_prior=1e-3,
        covariance_prior=np.eye(axes),
        # Directions less than about 20° apart are one pattern.
        reg_covar=0.03,
        max_iter=200,
        random_state=seed,
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        mixture.fit(points[::step])
    shares = mixture.predict_proba(points)
    labels = np.where(mixture.weights_ >= LEAST_SHARE, shares, -1).argmax(axis=1)
    _, first, labels = np.unique(labels, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[labels]
