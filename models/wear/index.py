"""How worn an engine is and how fast it wears, as two numbers to rank a fleet by."""

import numpy as np

from gaspath.models.covariance import ordinary_distance
from gaspath.models.wear.fleet import FleetWear
from gaspath.models.wear.trend import LONG, RECENT, Trends


def wear_index(fleet: FleetWear, trends: list[Trends], reference: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Per engine, from each block's trends. NaN until the engine's readings can tell.

    The level is along the fleet's drift, in standard deviations from the training fleet's mean. The rate is a multiple
    of the fleet's, in whichever direction of wear the engine moves; it is negative if the engine is recovering.
    """
    n, memories, sensors = trends[0].slope.shape
    projector, k = fleet.projector(fleet.directions_), len(fleet.directions_)
    heading = fleet.directions_ @ fleet.whiten(fleet.drift_) / fleet.rate_
    level, slope, variance = np.zeros((n, k)), np.zeros((n, memories, k)), np.full((n, memories), np.nan)
    drift = np.zeros((n, k))
    for b, (axes, trend) in enumerate(zip(projector, trends, strict=True)):
        level += np.nan_to_num(trend.mean[:, RECENT] - reference[b]) @ axes.T
        slope += (trend.slope.reshape(-1, sensors) @ axes.T).reshape(slope.shape)
        known = np.where(np.isfinite(trend.slope_variance), trend.slope_variance, np.nan)
        drift += np.isfinite(known[:, LONG]) * (axes @ fleet.drift_[b])
        variance = np.fmax(variance, fleet.persistence_[b].max() * known[..., 0])
    rate = np.sqrt(np.maximum((slope**2).sum(axis=2) - k * variance, 0))
    rate[~(np.sqrt(variance) < np.maximum(fleet.rate_ / 3, rate / 6))] = np.nan
    rate[slope @ heading < -rate / 2] *= -1
    changed = ((slope[:, RECENT] - slope[:, LONG]) ** 2).sum(axis=1) > ordinary_distance(k) / 2 * variance[:, RECENT]
    rate = np.where(changed & ~np.isnan(rate[:, RECENT]), rate[:, RECENT], rate[:, LONG])
    seen = np.any([np.isfinite(trend.mean[:, RECENT, 0]) for trend in trends], axis=0)
    return np.where(seen, level @ heading, np.nan), rate / np.maximum(np.linalg.norm(drift, axis=1), 1e-300)
