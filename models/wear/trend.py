"""Each engine's trend: a straight line through its corrected readings, with older readings counting less.

Maintenance and faults move the readings in a step. The line is broken there: the level starts afresh and the slope
is pooled over the pieces, so a step never passes for wear.
"""

from typing import NamedTuple

import numpy as np

from gaspath.models.compiled import inlined, routine
from gaspath.models.state import Field, Meaning, State

MEMORIES = (40.0, 200.0)
"""Readings over which the weight falls to 1/e: one for wear that is running away, one for steady wear."""
RECENT, LONG = range(2)

# Sums over past readings, with w their weight and t their age about the weighted mean of their piece. The last three
# give the exact variance of the slope.
_W, _LAG, _WTT, _WW, _WWT, _WWTT = range(6)


class Lines(NamedTuple):
    """The state. The first axis is the engine."""

    anchor: np.ndarray
    """(blocks, channels): the first reading. Means are kept about it, so that single precision is enough."""
    mean: np.ndarray
    """(blocks, memories, sensors)."""
    moment: np.ndarray
    """(blocks, memories, sensors): the sum of w·t·reading."""
    sums: np.ndarray
    """(blocks, memories, 6)."""
    last: np.ndarray
    """(blocks,): the age at the latest reading."""

    @classmethod
    def of(cls, state: State) -> "Lines":
        return cls(*(state[f"wear_{name}"] for name in cls._fields))


class Trends(NamedTuple):
    """The lines of some engines in one block. Variances are for unit noise, and infinite where nothing is known."""

    mean: np.ndarray
    """(engines, memories, sensors): the corrected reading `lag` cycles ago."""
    slope: np.ndarray
    """(engines, memories, sensors), per cycle."""
    lag: np.ndarray
    """(engines, memories, 1), as are the rest."""
    mean_variance: np.ndarray
    slope_variance: np.ndarray
    lever: np.ndarray
    """The covariance of mean and slope, over the slope's variance."""


def fields(blocks: int, channels: int, sensors: int) -> dict[str, Field]:
    return {
        "wear_anchor": Field(np.float32, (blocks, channels), np.nan, Meaning.READING),
        "wear_mean": Field(np.float32, (blocks, len(MEMORIES), sensors)),
        "wear_moment": Field(np.float32, (blocks, len(MEMORIES), sensors)),
        "wear_sums": Field(np.float32, (blocks, len(MEMORIES), 6)),
        "wear_last": Field(np.int32, (blocks,)),
    }


def trends(state: State, slots: np.ndarray, block: int) -> Trends:
    lines = Lines.of(state)
    sums = lines.sums[slots, block, :, :, None].astype(np.float64)
    w, wtt = sums[:, :, _W], sums[:, :, _WTT]
    anchor = lines.anchor[slots, block, None, : lines.mean.shape[3]].astype(np.float64)
    with np.errstate(divide="ignore", invalid="ignore"):
        return Trends(
            mean=np.where(w > 0, anchor + lines.mean[slots, block], np.nan),
            slope=np.where(wtt > 0, lines.moment[slots, block] / wtt, 0),
            lag=sums[:, :, _LAG],
            mean_variance=np.where(w > 0, sums[:, :, _WW] / w**2, np.inf),
            slope_variance=np.where(wtt > 0, sums[:, :, _WWTT] / wtt**2, np.inf),
            lever=np.where(w * wtt > 0, sums[:, :, _WWT] * wtt / (w * sums[:, :, _WWTT]), 0),
        )


@inlined
def extend(lines: Lines, e: int, b: int, age: int, corrected: np.ndarray, i: int) -> None:
    """Add row i to the lines of engine e in block b."""
    anchor, mean, moment, sums = lines.anchor, lines.mean, lines.moment, lines.sums
    if np.isnan(anchor[e, b, 0]):
        for c in range(anchor.shape[2]):
            anchor[e, b, c] = corrected[i, c]
    step = age - lines.last[e, b]
    lines.last[e, b] = age
    for m in range(len(MEMORIES)):
        keep = 1 - 1 / MEMORIES[m]
        w = keep * sums[e, b, m, _W] + 1
        share = 1 / w
        ahead = sums[e, b, m, _LAG] + step
        moved = ahead * share
        lag = ahead - moved
        ww, wwt = sums[e, b, m, _WW], sums[e, b, m, _WWT]
        sums[e, b, m, _W], sums[e, b, m, _LAG] = w, lag
        sums[e, b, m, _WTT] = keep * sums[e, b, m, _WTT] + lag * ahead
        sums[e, b, m, _WW] = keep * keep * ww + 1
        sums[e, b, m, _WWT] = keep * keep * (wwt - moved * ww) + lag
        sums[e, b, m, _WWTT] = keep * keep * (sums[e, b, m, _WWTT] - moved * (2 * wwt - moved * ww)) + lag * lag
        for s in range(mean.shape[3]):
            surprise = corrected[i, s] - anchor[e, b, s] - mean[e, b, m, s]
            mean[e, b, m, s] += share * surprise
            moment[e, b, m, s] = keep * moment[e, b, m, s] + lag * surprise


@inlined
def worst_miss(lines: Lines, e: int, b: int, age: int, corrected: np.ndarray, i: int, precision: np.ndarray) -> float:
    """The largest squared distance of a sensor in row i from the recent line, in variances. NaN without a line."""
    w, ahead = lines.sums[e, b, RECENT, _W], lines.sums[e, b, RECENT, _LAG] + age - lines.last[e, b]
    gain, variance = slope_weights(lines, e, b, RECENT)
    if w == 0:
        return np.nan
    worst = 0.0
    for s in range(lines.mean.shape[3]):
        line = lines.mean[e, b, RECENT, s] + lines.moment[e, b, RECENT, s] * gain * ahead
        worst = max(worst, (corrected[i, s] - lines.anchor[e, b, s] - line) ** 2 * precision[b, s])
    return worst * w / (w + 1 + w * variance * ahead**2)


@routine
def cut_block(lines: Lines, e: int, b: int) -> None:
    """Break the lines of engine e in block b before their next reading."""
    for m in range(len(MEMORIES)):
        lines.sums[e, b, m, _W] = lines.sums[e, b, m, _WW] = lines.sums[e, b, m, _WWT] = 0


@routine
def cut(lines: Lines, e: int, forget: bool) -> None:
    """Break all lines of engine e. With `forget`, drop their slopes too."""
    for b in range(lines.sums.shape[1]):
        cut_block(lines, e, b)
        for m in range(len(MEMORIES) if forget else 0):
            lines.sums[e, b, m, _WTT] = lines.sums[e, b, m, _WWTT] = 0
            for s in range(lines.moment.shape[3]):
                lines.moment[e, b, m, s] = 0


@inlined
def slope_weights(lines: Lines, e: int, b: int, m: int) -> tuple[float, float]:
    """What turns `moment` into a slope, and that slope's variance for unit noise. Both are 0 without a slope."""
    wtt = np.float64(lines.sums[e, b, m, _WTT])
    gain = 1 / wtt if wtt > 0 else 0.0
    return gain, lines.sums[e, b, m, _WWTT] * gain * gain
