"""How a fleet's healthy engines scatter, drift and differ from each other."""

import numpy as np

from gaspath.models.covariance import robust_covariance, whitener
from gaspath.models.model_file import Stored
from gaspath.models.records import Event
from gaspath.models.stages import History

_RUN = 8


class Healthy(Stored):
    def fit(self, history: History, rows: np.ndarray) -> "Healthy":
        """`rows`: indices of usable healthy rows, engine by engine and in order."""
        readings = history.readings
        # Maintenance steps the level, so each spell between two events counts as an engine of its own.
        order = np.argsort(readings.slot, kind="stable")
        maintained = (readings.event[order] != Event.NONE) & (readings.event[order] != Event.ACKNOWLEDGE)
        spell = np.empty(len(order), np.int64)
        spell[order] = np.cumsum(maintained | (np.diff(readings.slot[order], prepend=-1) != 0)) - 1
        blocks = []
        for b, floor in enumerate(history.noise_floor):
            own = rows[readings.block[rows] == b]
            x, masked = readings.corrected[own], readings.masked[own]
            blocks.append(_fit_block(x, masked, spell[own], readings.flight[own], spell.max() + 1, floor))
        covariance, self.centre_, offsets, drift, drift_length = map(np.array, zip(*blocks, strict=True))
        self.noise_ = np.sqrt(np.diagonal(covariance, axis1=1, axis2=2))
        self.whitener_ = np.array([whitener(c) for c in covariance])
        # Conditions do not wear, and a drift that noise alone could give is no drift.
        drift[:, history.sensors :] = 0
        self.drift_ = drift * max(0.0, 1 - drift.size / max(drift_length.sum(), 1e-9))
        levels = self.whiten(np.nan_to_num(offsets.swapaxes(0, 1)))[np.isfinite(offsets).any(axis=(0, 2))]
        self.between_ = robust_covariance(levels, np.full(levels.shape[1], 0.01))
        """The covariance of engines' levels, whitened."""
        return self

    def whiten(self, shifts: np.ndarray) -> np.ndarray:
        """(..., blocks, channels) in the sensors' units -> (..., blocks * channels). Row by row, without BLAS."""
        return (shifts[..., None, :] * self.whitener_).sum(axis=-1).reshape(*shifts.shape[:-2], self.drift_.size)

    def colour(self, whitened: np.ndarray) -> np.ndarray:
        """The inverse of `whiten`."""
        blocks = whitened.reshape(*whitened.shape[:-1], *self.drift_.shape)
        return np.ascontiguousarray(np.einsum("bcw,...bw->...bc", np.linalg.inv(self.whitener_), blocks))


def _fit_block(
    x: np.ndarray, masked: np.ndarray, engine: np.ndarray, flight: np.ndarray, engines: int, floor: np.ndarray
) -> tuple:
    same = engine[1:] == engine[:-1]
    # Differences see neither an engine's level nor its wear, and an unlabelled fault only once.
    covariance = robust_covariance(np.diff(np.where(masked, np.nan, x), axis=0)[same] / 2**0.5, floor)
    centre = np.median(x, axis=0) if len(x) else np.zeros(len(floor))
    records = np.bincount(engine, minlength=engines)

    def engine_means(values: np.ndarray) -> np.ndarray:
        return ([np.bincount(engine, column, engines) for column in values.T] / np.where(records, records, np.nan)).T

    offsets = engine_means(x - centre)
    residual = x - centre - offsets[engine]
    time = flight - engine_means(flight[:, None].astype(float))[engine, 0]
    spread = np.bincount(engine, time**2, engines)
    flown = spread > 0
    slopes = (
        np.array([np.bincount(engine, time * column, engines) for column in residual.T]).T[flown] / spread[flown, None]
    )
    drift, length = _common_slope(slopes, spread[flown], covariance)
    return _widened(covariance, residual - time[:, None] * drift, engine), centre, offsets, drift, length


def _common_slope(slopes: np.ndarray, spread: np.ndarray, covariance: np.ndarray) -> tuple[np.ndarray, float]:
    """The fleet's slope without the engines that stand out, and its squared length in standard errors."""
    if not len(slopes):
        return np.zeros(len(covariance)), 0.0
    white = whitener(covariance)
    distance = (((slopes - np.median(slopes, axis=0)) @ white.T) ** 2).sum(axis=1) * spread
    usual = distance <= 4 * np.median(distance)
    slope = np.average(slopes[usual], axis=0, weights=spread[usual])
    return slope, float(((white @ slope) ** 2).sum() * spread[usual].sum())


def _widened(covariance: np.ndarray, residual: np.ndarray, engine: np.ndarray) -> np.ndarray:
    """Stretched along directions that wander from flight to flight, as weather does, so that wandering is no onset."""
    white = whitener(covariance)
    starts = np.arange(0, len(residual) - 2 * _RUN, 2 * _RUN)
    starts = starts[engine[starts] == engine[starts + 2 * _RUN - 1]]
    if len(starts) < 3 * len(covariance):
        return covariance
    running = np.vstack([np.zeros(len(covariance)), np.cumsum(residual @ white.T, axis=0)])
    steps = (running[starts + 2 * _RUN] - 2 * running[starts + _RUN] + running[starts]) / (2 * _RUN) ** 0.5
    variances, axes = np.linalg.eigh(robust_covariance(steps, np.full(len(covariance), 0.01)))
    chance = 1.1 * (1 + (len(covariance) / len(starts)) ** 0.5) ** 2
    stretch = np.linalg.inv(white) @ axes
    return (stretch * np.where(variances > chance, variances, 1)) @ stretch.T
