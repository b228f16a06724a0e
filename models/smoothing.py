"""The published feature vector: deviations from each engine's first ten flights, exponentially smoothed."""

import math

import numpy as np

from gaspath.models.compiled import kernel
from gaspath.models.stages import WARM_UP, Readings
from gaspath.models.state import Field, Meaning, State

SMOOTHING = 0.3
_STALE = 3
"""Flights for which a silent block's average stands in for it."""


def fields(blocks: int, sensors: int) -> dict[str, Field]:
    return {
        "smoothing.level": Field(np.float64, (blocks, sensors), meaning=Meaning.READING),
        "smoothing.average": Field(np.float64, (blocks, sensors)),
        "smoothing.learnt_from": Field(np.int64, (blocks,)),
        "smoothing.first_flight": Field(np.int64),
        "smoothing.last_flight": Field(np.int64, (blocks,)),
    }


def restart(state: State, slot: int) -> None:
    """Have an engine learn its level afresh."""
    for name in fields(0, 0):
        state[name][slot] = 0


def smooth(state: State, readings: Readings, rows: slice, noise: np.ndarray) -> tuple[np.ndarray, ...]:
    """Take in some rows. Returns those past their warm-up, and each one's features and level.

    Features are (m, blocks, sensors), in units of `noise` (blocks, sensors). Levels are (m, sensors).
    """
    usable = rows.start + np.flatnonzero(readings.usable[rows])
    features, levels = np.empty((len(usable), *noise.shape)), np.empty((len(usable), noise.shape[1]))
    memory = [state[name] for name in fields(0, 0)]
    columns = readings.slot, readings.flight, readings.block, readings.corrected
    count = _smooth(*memory, *columns, np.ascontiguousarray(noise), usable, features, levels)  # type: ignore[call-arg]
    return usable[:count], features[:count], levels[:count]


@kernel
def _smooth(
    level: np.ndarray,
    average: np.ndarray,
    learnt_from: np.ndarray,
    first_flight: np.ndarray,
    last_flight: np.ndarray,
    slot: np.ndarray,
    flight: np.ndarray,
    block: np.ndarray,
    corrected: np.ndarray,
    noise: np.ndarray,
    rows: np.ndarray,
    features: np.ndarray,
    levels: np.ndarray,
) -> int:
    """Moves the rows that got features to the front of `rows`, and returns how many they are."""
    blocks, sensors = noise.shape
    count = 0
    for i in rows:
        s, b = slot[i], block[i]
        if first_flight[s] == 0:
            first_flight[s] = flight[i]
        last_flight[s, b] = flight[i]
        if learnt_from[s, b] < (WARM_UP if flight[i] < first_flight[s] + WARM_UP else WARM_UP // 2):
            learnt_from[s, b] += 1
            for c in range(sensors):
                level[s, b, c] += (corrected[i, c] - level[s, b, c]) / learnt_from[s, b]
            continue
        for c in range(sensors):
            average[s, b, c] += SMOOTHING * (corrected[i, c] - level[s, b, c] - average[s, b, c])
            levels[count, c] = level[s, b, c]

        # A block that has gone silent borrows this one's deviations, shrunk so that the copy adds no confidence.
        heard = 0
        for k in range(blocks):
            fresh = learnt_from[s, k] >= WARM_UP // 2 and flight[i] - last_flight[s, k] <= _STALE
            heard += fresh
            source = k if fresh else b
            for c in range(sensors):
                features[count, k, c] = average[s, source, c] / noise[source, c]
        if heard < blocks:
            for k in range(blocks):
                for c in range(sensors):
                    features[count, k, c] *= math.sqrt(heard / blocks)
        rows[count] = i
        count += 1
    return count
