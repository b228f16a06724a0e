"""Follows an engine's wear: a Kalman filter for its level and trend, in units of one record's scatter.

All channels of a block share one covariance, so the filter costs no more than a moving average.
"""

import math

import numpy as np

from gaspath.models.compiled import inlined, routine
from gaspath.models.onset.memory import Memory, forget_window, settled_shift
from gaspath.models.onset.search import ONE_SIDED, Directions, Workings, along, grown
from gaspath.models.stages import WARM_UP

UNLEARNT = 1e4
"""The variance of a level that no record has set yet."""
TREND_VARIANCE = 0.003**2
"""Of an engine's wear per flight about the fleet's."""
_TREND_WANDER = 2.5e-4**2
"""Per flight. In the long run the level then rests on about 45 flights, and trails no steady drift."""


@inlined
def let_wear(memory: Memory, s: int, drift: np.ndarray, is_open: bool, anchors: bool) -> None:
    """One flight passes. `anchors` is whether the level holds all open faults."""
    for b in range(drift.shape[0]):
        spread = memory.spread[s, b]
        spread[0] += 2 * spread[1] + spread[2]
        spread[1] += spread[2]
        spread[2] = min(spread[2] + _TREND_WANDER, TREND_VARIANCE)
        for c in range(drift.shape[1]):
            wear = drift[b, c] + memory.trend[s, b, c]
            memory.level[s, b, c] += wear
            if is_open:
                memory.healthy[s, b, c] += wear
            if memory.flown[s] == WARM_UP and anchors:
                # A fault that outlived maintenance is watched from the new level on.
                memory.healthy[s, b, c] = memory.level[s, b, c] - settled_shift(memory, s, b, c)
                memory.origin[s, b, c] = memory.healthy[s, b, c]


@inlined
def update(memory: Memory, s: int, b: int, x: np.ndarray, variance: float, surprise: np.ndarray) -> None:
    """Take one record in. `surprise` becomes its distance from the level, scaled to scatter like a record."""
    spread = memory.spread[s, b]
    rest = 1 / (variance + spread[0])
    level_gain, trend_gain, scale = spread[0] * rest, spread[1] * rest, math.sqrt(rest)
    if spread[0] >= UNLEARNT:
        level_gain, trend_gain, scale = 1.0, 0.0, 0.0
    spread[2] -= trend_gain * spread[1]
    spread[0], spread[1] = variance * level_gain, variance * trend_gain
    for c in range(len(x)):
        step = x[c] - memory.level[s, b, c]
        memory.level[s, b, c] += level_gain * step
        memory.trend[s, b, c] += trend_gain * step
        surprise[c] = scale * step


@inlined
def unabsorbed(work: Workings, hypothesis: int, b: int, c: int) -> float:
    """The part of the shift that the level has not followed yet."""
    return (grown(hypothesis) - work.taken[hypothesis, b, 0]) * work.shift[b, c]


@routine
def absorb(memory: Memory, s: int, work: Workings, hypothesis: int) -> None:
    """Step the level by the shift, as if the filter had known of it from its onset."""
    for b in range(work.shift.shape[0]):
        for c in range(work.shift.shape[1]):
            memory.level[s, b, c] += unabsorbed(work, hypothesis, b, c)
            memory.trend[s, b, c] -= work.taken[hypothesis, b, 1] * work.shift[b, c]
        distrust(memory, s, b, grown(hypothesis) ** 2 / (work.weight[hypothesis, b] + 1 / UNLEARNT))
    forget_window(memory, s)


@routine
def distrust(memory: Memory, s: int, b: int, variance: float) -> None:
    spread = memory.spread[s, b]
    spread[0], spread[1] = max(spread[0], variance), 0.0
    if variance >= UNLEARNT:
        spread[2] = TREND_VARIANCE


@routine
def wear_undone(
    directions: Directions, drift: np.ndarray, memory: Memory, s: int, work: Workings, hypothesis: int, line: np.ndarray
) -> float:
    """How much of the shift's squared length goes against the fleet's wear, or back towards where this engine began."""
    weight, sensors = work.weight[hypothesis], memory.smoothed.shape[1] // len(line)
    for b in range(line.shape[0]):
        for c in range(line.shape[1]):
            worn = memory.level[s, b, c] - work.taken[hypothesis, b, 0] * work.shift[b, c] - memory.origin[s, b, c]
            # Conditions do not wear.
            line[b, c] = worn - settled_shift(memory, s, b, c) if c < sensors else 0.0
    share, own = along(directions.whitener, work.shift, weight, line)
    flights, fleet = along(directions.whitener, work.shift, weight, drift)
    # An engine may have worn before it was watched, but to regain more than it was seen to lose is less likely.
    if along(directions.whitener, line, weight, drift)[0] < -flights / 2:
        fleet *= 0.7
    return max(own if -1.5 < share < 0 else 0.0, fleet if flights < 0 else 0.0)


@routine
def fault_reversed(
    directions: Directions, named: int, drift: np.ndarray, shift: np.ndarray, weight: np.ndarray
) -> float:
    """How much of the shift's squared length reverses a fault that goes the way of wear, as a module's does."""
    most, wear = 0.0, along(directions.whitener, drift, weight, drift)[1]
    for d in range(named):
        if directions.prior[d, 3] >= ONE_SIDED:
            size, explained = along(directions.whitener, shift, weight, directions.shifts[d])
            if size < 0 and explained > most:
                sign, shared = along(directions.whitener, drift, weight, directions.shifts[d])
                most = explained if sign > 0 and shared > 0.05 * wear else most
    return most
