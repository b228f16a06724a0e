"""The margin to a sensor's limit at the hardest conditions that the fleet meets, and the cycles until it is gone."""

from collections.abc import Sequence

import numpy as np

from gaspath.models.baseline import Baseline
from gaspath.models.limits import regime_of
from gaspath.models.model_file import Stored
from gaspath.models.profile import Limit
from gaspath.models.stages import History
from gaspath.models.wear.fleet import FleetWear
from gaspath.models.wear.trend import LONG, RECENT, Trends

_HARDEST = 0.99
"""The share of training flights whose conditions are milder. For EGT the rest are hot days at full thrust."""
_Z = 1.645
_RATE_DOUBT = 0.1
"""The relative error of taking the past rate of wear for the future one."""
_UNLIKE = 0.2
"""The relative spread assumed between engines' paces, and between the sensors of one engine."""
_MOST_ROWS = 20_000


class Margins(Stored):
    """Learnt for every sensor and side, so that limits can be changed without training again."""

    def __init__(self, fleet: FleetWear) -> None:
        self.fleet = fleet

    def fit(self, history: History, baseline: Baseline) -> "Margins":
        readings, sensors = history.readings, history.sensors
        self.block_of_, self.reference_ = baseline.block_of_, baseline.reference_[:, :sensors]
        rows = np.flatnonzero(readings.usable & (history.fault < 0))
        rows = np.random.default_rng(0).permutation(rows)[:_MOST_ROWS]
        conditions = readings.values[rows, sensors:]
        distance = (((conditions[:, None] - baseline.centre_) / baseline.scale_) ** 2).sum(axis=2)
        regime = np.where(readings.block[rows, None] == self.block_of_, distance, np.inf).argmin(axis=1)
        middle = baseline.coefficients_[:, 0]
        self.extremes_ = np.array([middle, middle])
        """(2, regimes, sensors): what the fleet reads at the conditions that drive each sensor lowest and highest."""
        for r in np.unique(regime):
            expected = baseline.predict(conditions[regime == r], r)
            self.extremes_[:, r] = np.quantile(expected, [1 - _HARDEST, _HARDEST], axis=0)
        relative = np.divide(self.extremes_, middle, out=np.ones_like(self.extremes_), where=baseline.relative_ != 0)
        self.gains_ = relative / baseline.gain_[:, :sensors]
        """What one unit of corrected deviation amounts to there."""
        return self

    def outlook(
        self, trends: list[Trends], pace: tuple[np.ndarray, np.ndarray], s: int, limit: Limit, regimes: Sequence[str]
    ) -> np.ndarray:
        """(4, engines): the margin of sensor s, then the cycles until it is used up: estimate, low and high.

        The margin is to the warning bound if there is one. Of an upper and a lower bound, the nearer counts.
        """
        only = regime_of(limit, regimes)
        allowed = list(range(len(self.block_of_))) if only < 0 else [only]
        nearest = np.full((4, len(pace[0])), np.nan)
        for side, sign, bounds in [
            (0, -1, (limit.warning_low, limit.critical_low)),
            (1, 1, (limit.warning, limit.critical)),
        ]:
            bound = bounds[1] if bounds[0] is None else bounds[0]
            if bound is None or not allowed:
                continue
            r = allowed[np.argmax(sign * self.extremes_[side, allowed, s])]
            level, rate, *errors = self._course(trends[self.block_of_[r]], pace, self.block_of_[r], s)
            gain = self.gains_[side, r, s]
            margin = sign * (bound - self.extremes_[side, r, s] - gain * level)
            found = np.array([margin, *cycles_left(margin / gain, sign * rate, *errors)])
            nearest = np.where(np.isnan(nearest[0]) | (margin < nearest[0]), found, nearest)
        return nearest

    def pace(self, trends: list[Trends]) -> tuple[np.ndarray, np.ndarray]:
        """(engines, memories): wear as a multiple of the fleet's, by all sensors together, and its variance."""
        fleet = self.fleet
        information, weighted = np.full((2, *trends[0].lag.shape[:2]), 1e-12)
        for b, trend in enumerate(trends):
            along = fleet.whiteners_[b].T @ fleet.whiteners_[b] @ fleet.drift_[b]
            precision = 1 / (trend.slope_variance[..., 0] * fleet.persistence_[b].max())
            information += precision * (along @ fleet.drift_[b])
            weighted += precision * (trend.slope @ along)
        return _blend(weighted / information, 1 / information, 1.0, _UNLIKE**2)

    def _course(self, trend: Trends, pace: tuple[np.ndarray, np.ndarray], b: int, s: int) -> tuple[np.ndarray, ...]:
        """Each engine's present deviation and its rate, their two variances and their covariance."""
        fleet, (multiple, multiple_variance) = self.fleet, pace
        mean, slope, lag = trend.mean[..., s], trend.slope[..., s], trend.lag[..., 0]
        noise, drift = fleet.noise_[b, s] ** 2, fleet.drift_[b, s]
        mean_variance = noise * fleet.persistence_[b, s] * trend.mean_variance[..., 0]
        variance = noise * fleet.persistence_[b, s] * trend.slope_variance[..., 0]
        # One sensor's own slope is noisy, so the fleet's drift at this engine's pace stands in for it at first.
        doubt = drift**2 * (multiple_variance + (_UNLIKE * multiple) ** 2) + noise * fleet.spread_[LONG] ** 2
        rate, rate_variance = _blend(slope, variance, drift * multiple, doubt)
        level = mean + rate * lag - self.reference_[b, s]
        changed = (rate[:, RECENT] - rate[:, LONG]) ** 2 > 9 * (rate_variance[:, RECENT] + rate_variance[:, LONG])
        changed |= (mean[:, RECENT] - mean[:, LONG] - rate[:, LONG] * (lag[:, LONG] - lag[:, RECENT])) ** 2 > (
            9 * mean_variance[:, RECENT]
        )
        chosen = np.arange(len(mean)), np.where(changed, RECENT, LONG)
        lever = trend.lever[..., 0]
        level_variance = mean_variance + rate_variance * lag * (lag + 2 * lever)
        course = level, rate, level_variance, rate_variance + (_RATE_DOUBT * rate) ** 2, rate_variance * (lag + lever)
        return tuple(part[chosen] for part in course)


def _blend(
    measured: np.ndarray, variance: np.ndarray, expected: np.ndarray | float, doubt: np.ndarray | float
) -> tuple[np.ndarray, np.ndarray]:
    """The posterior mean and variance, under a prior that gives way to a measurement far outside it."""
    doubt = np.maximum(doubt, (measured - expected) ** 2 - 6 * variance)
    trust = doubt / (doubt + variance)
    return expected + trust * (measured - expected), (1 - trust) * doubt


def cycles_left(
    margin: np.ndarray, rate: np.ndarray, variance: np.ndarray, rate_variance: np.ndarray, covariance: np.ndarray
) -> tuple[np.ndarray, ...]:
    """When a margin that shrinks at `rate` reaches zero, and when the two edges of its 90% band do.

    As in Fieller's theorem, its half-width after t cycles is Z·sqrt(variance + 2t·covariance + t²·rate_variance).
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        a, c = rate**2 - _Z**2 * rate_variance, margin**2 - _Z**2 * variance
        b = margin * rate + _Z**2 * covariance
        root = np.sqrt(np.maximum(b**2 - a * c, 0))
        estimate = np.where(margin <= 0, 0, np.where(rate > 0, margin / rate, np.inf))
        low = np.where((margin <= 0) | (c <= 0), 0, c / np.maximum(b + root, 0))
        high = np.where((rate > 0) & (a > 0), (b + root) / a, np.inf)
        high = np.where((margin <= 0) & (c >= 0), 0, high)
    return tuple(np.where(np.isnan(margin), np.nan, cycles) for cycles in (estimate, low, high))
