"""How the training fleet wore: its mean drift, how far engines differed from that, and the directions of wear."""

from typing import NamedTuple

import numpy as np

from gaspath.models.covariance import ordinary_distance, robust_covariance, whitener
from gaspath.models.model_file import Stored
from gaspath.models.records import Event
from gaspath.models.stages import History
from gaspath.models.wear.age import ages_in
from gaspath.models.wear.trend import LONG, MEMORIES, RECENT

_MOST_DIRECTIONS = 5
_NOISE_DOUBT = 0.2
"""Slopes may scatter this much more than white noise would, as filled-in readings make them, with no spread in wear."""
_LEAST_ROWS = 8
"""For a window's slope to count."""


class _Windows(NamedTuple):
    """Straight lines through stretches of one block's rows."""

    engine: np.ndarray
    level: np.ndarray
    slope: np.ndarray
    information: np.ndarray
    """The inverse of the slope's variance for unit noise."""
    residuals: np.ndarray
    """(rows, sensors)."""


class FleetWear(Stored):
    """Whitened vectors have one entry per block and sensor, in standard deviations of a record's noise.

    Engines start at different states of wear, so the directions in which their levels differ are directions of wear,
    and they show far more plainly than the slight drift of a short history does.
    """

    def fit(self, history: History) -> "FleetWear":
        readings, sensors = history.readings, history.sensors
        order = np.argsort(readings.slot, kind="stable")
        slot, age, event = readings.slot[order], ages_in(history)[order], readings.event[order]
        healthy = history.fault[order] < 0
        serviced = (event != Event.NONE) & (event != Event.ACKNOWLEDGE)
        piece = np.cumsum((np.diff(slot, prepend=-1) != 0) | serviced | ~healthy)
        windows: list[list[_Windows]] = [[] for _ in MEMORIES]
        steps = []
        for b in range(history.blocks):
            rows = np.flatnonzero(healthy & readings.usable[order] & (readings.block[order] == b))
            x = readings.corrected[order[rows], :sensors]
            steps.append(np.diff(age[rows])[np.diff(piece[rows]) == 0])
            for m, memory in enumerate(MEMORIES):
                windows[m].append(_fit_windows(slot[rows], piece[rows], age[rows], x, int(2 * memory)))
        self.step_ = float(np.median(np.concatenate([*steps, [1]])))
        """Cycles between an engine's reports."""
        self.engines_ = len(np.unique(np.concatenate([w.engine for w in windows[LONG]])))
        self._fit_noise(windows[RECENT], history.noise_floor[:, :sensors])
        windows = [[_ordinary(w, self.whiteners_[b]) for b, w in enumerate(blocks)] for blocks in windows]
        self._fit_drift(windows[LONG], history.engines)
        self._fit_spread(windows)
        return self

    def whiten(self, x: np.ndarray) -> np.ndarray:
        """(..., blocks, sensors) -> (..., blocks·sensors)."""
        return np.concatenate([x[..., b, :] @ w.T for b, w in enumerate(self.whiteners_)], axis=-1)

    def projector(self, directions: np.ndarray) -> np.ndarray:
        """(blocks, k, sensors): from the sensors' units to coordinates along k whitened directions."""
        per_block = directions.reshape(len(directions), *self.noise_.shape)
        return np.ascontiguousarray(np.einsum("kbw,bws->bks", per_block, self.whiteners_))

    def _fit_noise(self, windows: list[_Windows], floors: np.ndarray) -> None:
        covariances = [robust_covariance(w.residuals, floor) for w, floor in zip(windows, floors, strict=True)]
        self.whiteners_ = np.array([whitener(c) for c in covariances])
        self.noise_ = np.sqrt([np.diag(c) for c in covariances])
        scaled = [np.clip(w.residuals / sd, -4, 4) for w, sd in zip(windows, self.noise_, strict=True)]
        self.worst_miss_ = np.array([(z**2).max(axis=1).mean() if len(z) else 0.0 for z in scaled])
        """(blocks,): the mean of a record's largest squared residual, in variances."""
        correlation = np.clip([(z[1:] * z[:-1]).sum(axis=0) / max(len(z), 1) for z in scaled], 0, 0.99)
        self.persistence_ = (1 + correlation) / (1 - correlation)
        """(blocks, sensors): how many successive readings are worth one independent reading."""

    def _fit_drift(self, windows: list[_Windows], engines: int) -> None:
        information = np.array([max(w.information.sum(), 1.0) for w in windows])
        drift = self.whiten(np.array([w.information @ w.slope for w in windows]) / information[:, None])
        self.drift_error_ = float(np.sqrt((self.persistence_.max(axis=1) / information).mean()))

        levels = np.zeros((engines, *self.noise_.shape))
        for b, w in enumerate(windows):
            if len(w.level):
                levels[w.engine, b] = w.level - w.level.mean(axis=0)
        _, size, directions = np.linalg.svd(self.whiten(levels), full_matrices=False)
        directions = directions[size**2 > 0.25 * max(self.engines_, 1)][:_MOST_DIRECTIONS]

        # Outside those directions the measured drift is mostly noise; keep what noise does not explain.
        outside = drift - directions.T @ (directions @ drift)
        chance = (len(drift) - len(directions)) * self.drift_error_**2
        kept = max(0.0, 1 - 2 * chance / (outside @ outside)) if len(directions) < len(drift) and outside.any() else 0
        drift -= (1 - kept) * outside
        if kept:
            directions = np.r_[directions, [outside / np.linalg.norm(outside)]]
        self.directions_ = directions if len(directions) else np.eye(len(drift))
        """(k, blocks·sensors), whitened and orthonormal."""
        self.drift_ = np.linalg.solve(self.whiteners_, drift.reshape(*self.noise_.shape, 1))[..., 0]
        """(blocks, sensors), in the sensors' units per cycle."""
        self.rate_ = float(np.linalg.norm(drift))
        """Standard deviations per cycle."""
        self.wears_ = bool(self.rate_ > (len(self.directions_) ** 0.5 + 1.5) * self.drift_error_)
        """Whether the drift stands out from its error."""

    def _fit_spread(self, windows: list[list[_Windows]]) -> None:
        projector = self.projector(self.directions_)
        self.spread_ = np.zeros(len(MEMORIES))
        """Per memory: the standard deviation of engines' true rates about the drift, along one direction of wear."""
        for m, blocks in enumerate(windows):
            excess = information = count = 0.0
            for b, w in enumerate(blocks):
                share = ((projector[b] @ np.linalg.inv(self.whiteners_[b])) ** 2).sum()
                distance = (((w.slope - self.drift_[b]) @ projector[b].T) ** 2).sum(axis=1)
                excess += w.information @ distance - share * len(distance) * self.persistence_[b].max()
                information += share * w.information.sum()
                count += share * len(distance)
            variance = max(excess - 2 * (2 * count) ** 0.5 - _NOISE_DOUBT * count, 0) / max(information, 1)
            self.spread_[m] = np.sqrt(variance + self.drift_error_**2)


def _fit_windows(slot: np.ndarray, piece: np.ndarray, age: np.ndarray, x: np.ndarray, length: int) -> _Windows:
    """Cut each piece into windows of at most `length` rows, and fit a line to each that is long enough."""
    position = np.arange(len(piece)) - np.searchsorted(piece, piece)
    window = np.cumsum(position % length == 0) - 1
    kept = np.bincount(window)[window] >= _LEAST_ROWS
    if not kept.any():
        return _Windows(slot[:0], x[:0], x[:0], np.zeros(0), x[:0])
    slot, age, x = slot[kept], age[kept], x[kept]
    _, starts, window, count = np.unique(window[kept], return_index=True, return_inverse=True, return_counts=True)
    t = (age - (np.add.reduceat(age, starts) / count)[window])[:, None]
    level = np.add.reduceat(x, starts) / count[:, None]
    x -= level[window]
    information = np.maximum(np.add.reduceat(t**2, starts), 1)
    slope = np.add.reduceat(t * x, starts) / information
    residuals = (x - t * slope[window]) * np.sqrt(count / (count - 2))[window, None]
    return _Windows(slot[starts], level, slope, information[:, 0], residuals)


def _ordinary(windows: _Windows, whiten: np.ndarray) -> _Windows:
    """Without the windows whose slope is far from the rest, as that of an unlabelled fault is."""
    if not len(windows.slope):
        return windows
    d = len(whiten)
    distance = (((windows.slope - np.median(windows.slope, axis=0)) @ whiten.T) ** 2).sum(axis=1) * windows.information
    kept = distance <= ordinary_distance(d) * max(1, 2 * np.median(distance) / d)
    return _Windows(*(column[kept] for column in windows[:-1]), windows.residuals)  # type: ignore[call-arg]
