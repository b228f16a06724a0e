"""Fits the fingerprint, and sizes its envelope on blocks of the history that the fit did not see."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import chdtri

from gaspath.models.covariance import robust_sd
from gaspath.models.fingerprint.features import Scaling, standardise_rows
from gaspath.models.fingerprint.level import block_means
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
    usual = np.median(moments[:, sensors:], axis=0)
    least_variance = 0.1 * usual + floor**2
    scatter = np.log(moments[:, sensors:] + least_variance)
    centre = np.median(scatter, axis=0)
    least_spread = np.r_[floor, np.full(sensors, _LEAST_SCATTER_SPREAD)]
    scale = np.hypot(robust_sd(np.c_[moments[:, :sensors], scatter - centre]), least_spread)
    # Overlapping windows say little each: with few of them per feature, their correlations are mostly chance.
    gmmoc = GMMOC(max_outliers=0.02, reg_covar=1e-3 + 0.3 * 2 * sensors / windows)
    fingerprint = Fingerprint(Scaling(centre, scale, usual + floor**2, least_variance), gmmoc, least_spread / scale)
    features = fingerprint.features(moments, rng)
    # A level that drifted one way in training may as well drift the other.
    features[::2, :sensors] *= -1
    gmmoc.fit(features)
    return fingerprint


def margin(means: np.ndarray, window: int) -> float:
    """A factor for how roughly a few independent looks at the window means, (n, sensors) in order, show their spread.

    The slowest third of the sensors sets the number of looks.
    """
    blocks = block_means(means)
    per_block = np.quantile(means.var(axis=0) / (blocks.var(axis=0) + 1e-300), 1 / 3)
    looks = np.clip(len(blocks) * per_block, 10, max(len(means) / window, 10))
    return float(1 + 2 / np.sqrt(looks))


def warning_distance(distances: np.ndarray, rate: float, window: int, features: int, margin: float) -> float:
    """The squared distance that a share `rate` of healthy rows passes, from held-out `distances` in order.

    Where the data cannot show so rare a distance, it is at least `margin` times what Gaussian features would need.
    """
    windows = len(distances) / window
    if rate * windows >= 5:
        return margin * threshold(distances, rate)
    gaussian = margin * float(np.median(distances) * chdtri(features, rate) / chdtri(features, 0.5))
    usual = np.ones(len(distances), bool)
    events = min(REAL_EVENTS, int(windows / 50))
    for _ in range(events):
        peak = np.where(usual, distances, 0).argmax()
        calm = np.r_[-1, np.flatnonzero(distances <= np.quantile(distances, 0.9)), len(distances)]
        after = np.searchsorted(calm, peak)
        usual[calm[after - 1] + 1 : calm[after]] = False
    observed = threshold(distances[usual], rate)
    if events == REAL_EVENTS:
        # A tail fitted to a few long excursions says little past the largest of them.
        observed = min(observed, float(distances[usual].max()))
    return max(_chi_square_tail(distances[usual], rate), observed, gaussian)


def _chi_square_tail(distances: np.ndarray, rate: float) -> float:
    """The quantile of the scaled χ² distribution that has the same median and 90th percentile."""
    median, upper = np.quantile(distances, [0.5, 0.9])
    ratio = np.clip(upper / median, 1.1, 30)
    freedom = brentq(lambda k: chdtri(k, 0.1) / chdtri(k, 0.5) - ratio, 0.2, 1e4)
    return float(upper * chdtri(freedom, rate) / chdtri(freedom, 0.1))
