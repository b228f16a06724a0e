"""Fills a record's masked cells with the values that its other cells imply."""

from typing import NamedTuple

import numpy as np

from gaspath.models.baseline import Surface, correct
from gaspath.models.compiled import inlined, routine


class Scratch(NamedTuple):
    nudged: np.ndarray
    slopes: np.ndarray
    system: np.ndarray
    unknown: np.ndarray
    suspects: np.ndarray

    @classmethod
    def of(cls, channels: int) -> "Scratch":
        floats = np.empty(channels), np.empty((channels, channels)), np.empty((channels, channels + 1))
        return cls(*floats, np.empty(channels, np.int64), np.empty(channels, np.bool_))


@inlined
def whiten(whitener: np.ndarray, x: np.ndarray, centre: np.ndarray, out: np.ndarray) -> float:
    """out = whitener·(x - centre), for a lower-triangular whitener. Returns its squared length."""
    length = 0.0
    for a in range(len(out)):
        total = 0.0
        for b in range(a + 1):
            total += whitener[a, b] * (x[b] - centre[b])
        out[a] = total
        length += total * total
    return length


@routine
def fill(
    surface: Surface,
    r: int,
    whitener: np.ndarray,
    centre: np.ndarray,
    masked: np.ndarray,
    values: np.ndarray,
    corrected: np.ndarray,
    residual: np.ndarray,
    scratch: Scratch,
) -> float:
    """Set the masked `values` so that the corrected record is as near to `centre` as it can be, by Gauss-Newton.

    For a sensor that is its conditional mean, which adds no evidence for or against a fault. A condition is
    solved for from the sensors. Writes the `corrected` record and its whitened `residual`, and returns the
    squared length of that.
    """
    sensors, count, steps = surface.coefficients.shape[2], 0, 0
    for c in range(len(values)):
        if masked[c]:
            scratch.unknown[count] = c
            count += 1
            steps = 1 if c < sensors else 4
            values[c] = surface.coefficients[r, 0, c] if c < sensors else surface.centre[r, c - sensors]
    for step in range(steps + 1):
        correct(surface, r, values, corrected)
        length = whiten(whitener, corrected, centre, residual)
        if step == steps:
            break
        for j in range(count):
            c = scratch.unknown[j]
            start = values[c]
            values[c] += 0.01 / whitener[c, c]
            correct(surface, r, values, scratch.nudged)
            values[c] = start
            whiten(whitener, scratch.nudged, corrected, scratch.slopes[j])
        _least_squares(scratch.slopes, residual, count, scratch.system)
        for j in range(count):
            c = scratch.unknown[j]
            values[c] -= scratch.system[j, count] * 0.01 / whitener[c, c]
    return length


@routine
def _least_squares(rows: np.ndarray, target: np.ndarray, count: int, system: np.ndarray) -> None:
    """Leaves in system[:count, count] the weights of rows[:count] whose sum is nearest to the target."""
    for j in range(count):
        for k in range(count + 1):
            total = 0.0
            for c in range(len(target)):
                total += rows[j, c] * (rows[k, c] if k < count else target[c])
            system[j, k] = total
        system[j, j] += 1e-12
    for j in range(count):
        pivot = system[j, j]
        for k in range(j, count + 1):
            system[j, k] /= pivot
        for other in range(count):
            factor = system[other, j]
            if other != j:
                for k in range(j, count + 1):
                    system[other, k] -= factor * system[j, k]
