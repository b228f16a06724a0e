"""Fits the fingerprint, and sizes its envelope on blocks of the history that the fit did not see."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import chdtri

from gaspath.models.covariance import robust_sd
from gaspath.models.fingerprint.features import Scaling, standardise_rows
from gaspath.models.gmmoc import GMMOC
from gaspath.models.thresholds import threshold

FOLDS = 5
REAL_EVENTS = 3
"""A history without labels is taken to hold up to this many excursions that were not healthy."""
_LEAST_SCATTER_SPREAD = 0.1
_MOST_ROWS = 20_000


class Fingerprint(NamedTuple):
    scaling: Scaling
    gmmoc: GMMOC
    jitter: np.ndarray
    """(features,): noise that stands in for what rounding hides, so that a flat channel's first step is no fault."""

    def features(self, moments: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        features = np.empty_like(moments)
        standardise_rows(self.scaling, moments, features)
        return features + self.jitter * rng.normal(size=features.shape)

    def distances(self, moments: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Squared Mahalanobis distances from the Gaussian component."""
        return 2 * (self.gmmoc.peaks_[0] - self.gmmoc.score_samples(self.features(moments, rng)))


def fit_fingerprint(moments: np.ndarray, floor: np.ndarray, window: int, rng: np.random.Generator) -> Fingerprint:
    """`moments`: (n, 2 × sensors) from `window_moments`. `floor`: (sensors,), the whitened noise floor."""
    sensors, windows = len(floor), len(moments) / window
    moments = np.ascontiguousarray(moments[:: len(moments) // _MOST_ROWS + 1])
    least_variance = 0.1 * np.median(moments[:, sensors:], axis=0) + floor**2
    scatter = np.log(moments[:, sensors:] + least_variance)
    centre = np.r_[np.zeros(sensors), np.median(scatter, axis=0)]
    least_spread = np.r_[floor, np.full(sensors, _LEAST_SCATTER_SPREAD)]
    scale = np.hypot(robust_sd(np.c_[moments[:, :sensors], scatter] - centre), least_spread)
    # Overlapping windows say little each: with few of them per feature, their correlations are mostly chance.
    gmmoc = GMMOC(reg_covar=1e-3 + 0.3 * 2 * sensors / windows)
    fingerprint = Fingerprint(Scaling(centre, scale, least_variance), gmmoc, least_spread / scale)
    features = fingerprint.features(moments, rng)
    # A level that drifted one way in training may as well drift the other.
    features[::2, :sensors] *= -1
    gmmoc.fit(features)
    return fingerprint


def warning_distance(distances: np.ndarray, rate: float, window: int) -> float:
    """The squared distance that a share `rate` of healthy rows passes, from held-out `distances` in order."""
    windows = len(distances) / window
    if rate * windows >= 10:
        return threshold(distances, rate)
    usual = np.ones(len(distances), bool)
    for _ in range(min(REAL_EVENTS, int(windows / 50))):
        peak = np.where(usual, distances, 0).argmax()
        calm = np.r_[-1, np.flatnonzero(distances <= np.quantile(distances, 0.9)), len(distances)]
        after = np.searchsorted(calm, peak)
        usual[calm[after - 1] + 1 : calm[after]] = False
    # The fewer the windows, the less surely they show the healthy spread.
    return max(_chi_square_tail(distances[usual], rate) * (1 + 3 / windows), threshold(distances[usual], rate))


def _chi_square_tail(distances: np.ndarray, rate: float) -> float:
    """The quantile of the scaled χ² distribution that has the same median and 90th percentile."""
    median, upper = np.quantile(distances, [0.5, 0.9])
    ratio = np.clip(upper / median, 1.1, 30)
    freedom = brentq(lambda k: chdtri(k, 0.1) / chdtri(k, 0.5) - ratio, 0.2, 1e4)
    return float(upper * chdtri(freedom, rate) / chdtri(freedom, 0.1))
