"""The margin to a sensor's limit at the hardest conditions that the fleet meets, and the cycles until it is gone."""

from collections.abc import Sequence

import numpy as np

from gaspath.models.baseline import Baseline
from gaspath.models.model_file import Stored
from gaspath.models.profile import Limit
from gaspath.models.stages import History
from gaspath.models.state import State
from gaspath.models.wear.fleet import FleetWear
from gaspath.models.wear.trend import LONG, RECENT, trends

_HARDEST = 0.99
"""The share of training flights whose conditions are milder. For EGT the rest are hot days at full thrust."""
_Z = 1.645
_RATE_DOUBT = 0.1
"""The relative error of taking the past rate of wear for the future one."""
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

    def outlook(self, state: State, slots: np.ndarray, s: int, limit: Limit, regimes: Sequence[str]) -> np.ndarray:
        """(4, engines): the margin of sensor s, then the cycles until it is used up: estimate, low and high.

        The margin is to the warning bound if there is one. Of an upper and a lower bound, the nearer counts.
        """
        allowed = [r for r in range(len(self.block_of_)) if limit.regime is None or limit.regime in regimes[r : r + 1]]
        nearest = np.full((4, len(slots)), np.nan)
        for side, sign, bounds in [
            (0, -1, (limit.warning_low, limit.critical_low)),
            (1, 1, (limit.warning, limit.critical)),
        ]:
            bound = bounds[1] if bounds[0] is None else bounds[0]
            if bound is None or not allowed:
                continue
            r = allowed[np.argmax(sign * self.extremes_[side, allowed, s])]
            level, level_error, rate, rate_error = self._course(state, slots, self.block_of_[r], s)
            gain = self.gains_[side, r, s]
            margin = sign * (bound - self.extremes_[side, r, s] - gain * level)
            found = np.array([margin, *cycles_left(margin / gain, level_error, sign * rate, rate_error)])
            nearest = np.where(np.isnan(nearest[0]) | (margin < nearest[0]), found, nearest)
        return nearest

    def _course(self, state: State, slots: np.ndarray, b: int, s: int) -> tuple[np.ndarray, ...]:
        """Each engine's present deviation and its rate, each with its standard error."""
        fleet = self.fleet
        mean, slope, lag, mean_variance, variance = (a[..., 0] for a in trends(state, slots, b, slice(s, s + 1)))
        noise, drift = fleet.noise_[b, s], fleet.drift_[b, s]
        mean_variance, variance = (v * noise**2 * fleet.persistence_[b, s] for v in (mean_variance, variance))
        # The fleet's rate stands in until the engine has shown its own, or has shown that it is unlike the fleet.
        prior = (drift / 2) ** 2 + (noise * fleet.spread_[LONG]) ** 2
        prior = np.maximum(prior, (slope - drift) ** 2 - 9 * variance)
        trust = prior / (prior + variance)
        rate, rate_variance = drift + trust * (slope - drift), (1 - trust) * prior
        changed = (slope[:, RECENT] - slope[:, LONG]) ** 2 > 9 * variance[:, RECENT]
        changed |= (mean[:, RECENT] - mean[:, LONG] - rate[:, LONG] * (lag[:, LONG] - lag[:, RECENT])) ** 2 > (
            9 * mean_variance[:, RECENT]
        )
        chosen = np.arange(len(slots)), np.where(changed, RECENT, LONG)
        level = mean + rate * lag - self.reference_[b, s]
        level_error = np.sqrt(mean_variance + rate_variance * lag**2)
        rate_error = np.sqrt(rate_variance + (_RATE_DOUBT * rate) ** 2)
        return level[chosen], level_error[chosen], rate[chosen], rate_error[chosen]


def cycles_left(
    margin: np.ndarray, margin_error: np.ndarray, rate: np.ndarray, rate_error: np.ndarray
) -> tuple[np.ndarray, ...]:
    """When a margin that shrinks at `rate` reaches zero, and when the two edges of its 90% band do.

    The band's half-width after t cycles is Z·sqrt(margin_error² + (t·rate_error)²), as in Fieller's theorem.
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        a, c = rate**2 - (_Z * rate_error) ** 2, margin**2 - (_Z * margin_error) ** 2
        root = np.sqrt(np.maximum((margin * rate) ** 2 - a * c, 0))
        estimate = np.where(margin <= 0, 0, np.where(rate > 0, margin / rate, np.inf))
        low = np.where((margin <= 0) | (c <= 0), 0, c / np.maximum(margin * rate + root, 0))
        high = np.where((rate > 0) & (a > 0), (margin * rate + root) / a, np.inf)
        high = np.where((margin <= 0) & (c >= 0), 0, high)
    return tuple(np.where(np.isnan(margin), np.nan, cycles) for cycles in (estimate, low, high))
