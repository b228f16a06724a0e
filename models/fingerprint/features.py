"""What is fingerprinted: each sensor's mean and scatter over a window, after whitening."""

import math
from typing import NamedTuple

import numpy as np

from gaspath.models.compiled import inlined, kernel
from gaspath.models.covariance import robust_covariance

_RIDGE = 1e-3
"""Added to the correlations' eigenvalues, or near-exact ties between sensors would drown every other direction."""
_LEAST_SCATTER = -1.5
"""A machine that runs more quietly than it did is not faulty."""


class Scaling(NamedTuple):
    centre: np.ndarray
    """(sensors,), of the scatter."""
    scale: np.ndarray
    """(2 × sensors,)."""
    usual_variance: np.ndarray
    """(sensors,), within a window."""
    least_variance: np.ndarray
    """(sensors,): keeps the logarithm calm where a window happens to be flat."""


def sensor_whitener(deviations: np.ndarray, floor: np.ndarray) -> np.ndarray:
    """(sensors, sensors). Of all whitenings, the symmetric one keeps each output closest to its own sensor."""
    covariance = robust_covariance(deviations, floor)
    sd = np.sqrt(np.diag(covariance))
    values, vectors = np.linalg.eigh(covariance / np.outer(sd, sd))
    return np.ascontiguousarray((vectors / np.sqrt(values + _RIDGE)) @ vectors.T / sd)


@inlined
def whiten(matrix: np.ndarray, x: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(matrix)):
        total = 0.0
        for j in range(len(matrix)):
            total += matrix[i, j] * x[j]
        out[i] = total


@kernel
def window_moments(ring: np.ndarray, window: int, out: np.ndarray) -> None:
    """The means, then the variances, of the first `window` entries of each row of `ring`, (sensors, room).

    Up to two extremes at each end are left out, so that a glitch does not linger for a whole window.
    """
    sensors, trim = len(ring), min(window // 8, 2)
    for j in range(sensors):
        top = second_top = -np.inf
        bottom = second_bottom = np.inf
        for k in range(window):
            z = ring[j, k]
            second_top, top = max(second_top, min(top, z)), max(top, z)
            second_bottom, bottom = min(second_bottom, max(bottom, z)), min(bottom, z)
        high, low = (second_top, second_bottom) if trim == 2 else (top, bottom)
        # Clipping first keeps a wild value's rounding error out of the sums.
        total, squares = 0.0, -trim * (high - low) ** 2
        for k in range(window):
            z = min(max(ring[j, k], low), high) - low
            total += z
            squares += z * z
        mean = (total - trim * (high - low)) / (window - 2 * trim)
        out[j], out[sensors + j] = low + mean, max(squares / (window - 2 * trim) - mean * mean, 0.0)


@inlined
def standardise(scaling: Scaling, moments: np.ndarray, out: np.ndarray) -> None:
    sensors = len(scaling.least_variance)
    for j in range(sensors):
        k = sensors + j
        # The mean of a restless window is less sure, and its scatter speaks for it.
        unrest = min(max(moments[k] / (2 * scaling.usual_variance[j]), 1.0), 9.0)
        out[j] = moments[j] / (scaling.scale[j] * math.sqrt(unrest))
        scatter = (math.log(moments[k] + scaling.least_variance[j]) - scaling.centre[j]) / scaling.scale[k]
        # The logarithm makes healthy scatter Gaussian, but beyond that it would make light of a tenfold growth.
        out[k] = max(scatter, _LEAST_SCATTER) + max(scatter - 4, 0.0) ** 2 / 2


@kernel
def standardise_rows(scaling: Scaling, moments: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(moments)):
        standardise(scaling, moments[i], out[i])
