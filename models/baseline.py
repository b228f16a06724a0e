"""The fleet baseline: what a healthy engine reads, as a second-order polynomial in the conditions, per regime."""

from typing import NamedTuple

import numpy as np

from gaspath.models.compiled import inlined, kernel
from gaspath.models.covariance import robust_sd
from gaspath.models.estimator import Estimator

_ROWS_PER_TERM = 8
_MOST_ROWS = 40_000
_LEAST_RATIO = 0.3
"""A sensor's deviations count as relative where the conditions never take it below this share of its middle."""


class Surface(NamedTuple):
    """The fitted baseline as kernels take it. The first axis is the regime."""

    centre: np.ndarray
    inverse_scale: np.ndarray
    coefficients: np.ndarray
    """(regimes, terms, sensors)."""
    relative: np.ndarray
    gain: np.ndarray
    reference: np.ndarray
    """(regimes, channels): the reference of the regime's block."""


class Baseline(Estimator):
    """`predict` gives the healthy readings; `transform` corrects readings to their block's reference conditions.

    A corrected reading is `reference + deviation`. The deviation is relative, (Y - Y0) / Y0 of the reference, for
    sensors that keep well away from zero, and the plain difference for the rest. Regimes that `block_of` pools
    share the reference of the first of them, and their deviations are scaled to its scatter.
    """

    def __init__(self, block_of: np.ndarray | None = None) -> None:
        self.block_of = block_of

    def fit(self, X: np.ndarray, y: np.ndarray, regime: np.ndarray | None = None) -> "Baseline":
        """X: conditions (n, d). y: sensors (n, sensors). Either may hold NaN and wild values."""
        regime = np.zeros(len(X), np.int64) if regime is None else regime
        self.noise_floor_ = np.array([_noise_floor(column) for column in np.c_[y, X].T])
        fits = [_fit_regime(X[regime == r], y[regime == r], self.noise_floor_) for r in range(regime.max() + 1)]
        self.centre_, self.scale_, self.coefficients_, self.relative_, self.scatter_ = map(
            np.array, zip(*fits, strict=True)
        )
        self.block_of_ = np.arange(len(fits)) if self.block_of is None else self.block_of
        leaders = np.unique(self.block_of_, return_index=True)[1]
        self.reference_ = np.c_[self.coefficients_[leaders, 0], self.centre_[leaders]]
        self.gain_ = self.scatter_[leaders][self.block_of_] / self.scatter_
        return self

    def predict(self, X: np.ndarray, regime: np.ndarray | int = 0) -> np.ndarray:
        terms = polynomial_terms((X - self.centre_[regime]) / self.scale_[regime])
        return np.einsum("...t,...ts->...s", terms, self.coefficients_[regime])

    def transform(self, X: np.ndarray, y: np.ndarray, regime: np.ndarray | int = 0) -> np.ndarray:
        """(n, channels): the corrected sensors, then the conditions."""
        values = np.ascontiguousarray(np.c_[y, X], np.float64)
        corrected = np.empty_like(values)
        _correct_all(self.surface(), np.full(len(X), regime, np.int64), values, corrected)
        return corrected

    def error_directions(self) -> np.ndarray:
        """(blocks, channel, channels): how the corrected record moves when one channel reads high."""
        sensors, directions = self.coefficients_.shape[2], []
        for r in np.unique(self.block_of_, return_index=True)[1]:
            middle = np.r_[self.coefficients_[r, 0], self.centre_[r]]
            nudged = np.vstack([middle, middle + np.diag(0.1 * self.scatter_[r])])
            corrected = self.transform(nudged[:, sensors:], nudged[:, :sensors], r)
            directions.append(corrected[1:] - corrected[0])
        return np.array(directions)

    def surface(self) -> Surface:
        reference = self.reference_[self.block_of_]
        return Surface(self.centre_, 1 / self.scale_, self.coefficients_, self.relative_, self.gain_, reference)


def polynomial_terms(z: np.ndarray) -> np.ndarray:
    """(n, d) -> (n, terms): 1, each z, and each product of two."""
    first, second = np.triu_indices(z.shape[1])
    return np.c_[np.ones(len(z)), z, z[:, first] * z[:, second]]


@inlined
def correct(surface: Surface, r: int, values: np.ndarray, out: np.ndarray) -> None:
    """Correct one record (channels,) of regime r into `out`."""
    sensors, conditions = surface.coefficients.shape[2], surface.centre.shape[1]
    coefficients = surface.coefficients[r]
    for a in range(conditions):
        out[sensors + a] = (values[sensors + a] - surface.centre[r, a]) * surface.inverse_scale[r, a]
    for s in range(sensors):
        expected, term = coefficients[0, s], 1 + conditions
        for a in range(conditions):
            slope = coefficients[1 + a, s]
            for b in range(a, conditions):
                slope += coefficients[term, s] * out[sensors + b]
                term += 1
            expected += slope * out[sensors + a]
        deviation = values[s] - expected
        if surface.relative[r, s]:
            deviation *= coefficients[0, s] / max(expected, _LEAST_RATIO * coefficients[0, s])
        out[s] = surface.reference[r, s] + surface.gain[r, s] * deviation
    for a in range(conditions):
        c = sensors + a
        out[c] = surface.reference[r, c] + surface.gain[r, c] * (values[c] - surface.centre[r, a])


@kernel
def _correct_all(surface: Surface, regime: np.ndarray, values: np.ndarray, corrected: np.ndarray) -> None:
    for i in range(len(values)):
        correct(surface, regime[i], values[i], corrected[i])


def _noise_floor(column: np.ndarray) -> float:
    """What rounding alone gives. A channel that never moved in training may move by 1% unremarked."""
    levels = np.unique(column[np.isfinite(column)][:_MOST_ROWS])
    if len(levels) < 2:
        return 0.01 * abs(levels[0]) if len(levels) and levels[0] else 1.0
    return max(0.4 * np.diff(levels).min(), 1e-6 * np.median(np.abs(levels)))


def _fit_regime(X: np.ndarray, y: np.ndarray, floor: np.ndarray) -> tuple[np.ndarray, ...]:
    rows = np.flatnonzero(np.isfinite(X).all(axis=1))
    rows = np.random.default_rng(0).permutation(rows)[:_MOST_ROWS]
    X, y, sensors = X[rows], y[rows], y.shape[1]
    low, centre, high = np.quantile(X, [0.005, 0.5, 0.995], axis=0).reshape(3, -1)
    scale = np.maximum((high - low) / 5, floor[sensors:])
    z = (X - centre) / scale
    sound = (np.abs(z) < 10).all(axis=1)
    terms, y = polynomial_terms(z[sound]), y[sound]
    # Too few rows for the polynomial get a plane, or the mean.
    used = next(n for n in (terms.shape[1], 1 + X.shape[1], 1) if n == 1 or len(y) >= _ROWS_PER_TERM * n)
    coefficients = np.zeros((terms.shape[1], sensors))
    for s in range(sensors):
        coefficients[:used, s] = _trimmed_least_squares(terms[:, :used], y[:, s], floor[s])
    fitted = terms @ coefficients
    relative = fitted.min(axis=0) > _LEAST_RATIO * np.abs(coefficients[0])
    scatter = np.r_[robust_sd(y - fitted), robust_sd(X - centre)]
    return centre, scale, coefficients, relative, np.hypot(scatter, floor)


def _trimmed_least_squares(terms: np.ndarray, y: np.ndarray, floor: float) -> np.ndarray:
    known = np.isfinite(y)
    if not known.any():
        return np.zeros(terms.shape[1])
    terms, y = terms[known], y[known]
    middle = np.median(y)
    residual = y - middle
    for _ in range(4):
        kept = np.abs(residual) <= 6 * (robust_sd(residual[:, None])[0] + floor)
        rows = terms[kept]
        # The slight ridge settles terms that constant or tied conditions leave open.
        gram = rows.T @ rows + 1e-8 * len(rows) * np.eye(terms.shape[1])
        coefficients = np.linalg.solve(gram, rows.T @ (y[kept] - middle))
        residual = y - middle - terms @ coefficients
    coefficients[0] += middle
    return coefficients
