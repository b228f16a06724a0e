"""A machine's own healthy level, which follows natural drift and does not follow a fault."""

import math
from typing import NamedTuple

import numpy as np

from gaspath.models.compiled import inlined, routine
from gaspath.models.records import Event
from gaspath.models.state import Field, Meaning

STEADY_BOUND, DRIFTING_BOUND = 4.0, 25.0
"""How far a level may go from where training found it, in standard deviations of the training readings."""
IMPLICATED = 5.0
"""A recent deviation this many times its healthy size is part of the fault."""
_LONGEST_STEP = 6.0
_BLOCKS = 30


class Following(NamedTuple):
    """Arrays are (sensors,), in the sensors' own units."""

    anchor: np.ndarray
    bound: np.ndarray
    drifts: np.ndarray
    noise: np.ndarray
    wander: np.ndarray
    """The healthy size of `Levels.recent`."""
    memory: int
    """Rows over which the level is averaged."""
    window: int


class Levels(NamedTuple):
    level: np.ndarray
    learnt: np.ndarray
    """Rows behind each level."""
    origin: np.ndarray
    """The level that maintenance left; NaN before any, and infinite while it is being learnt."""
    parked: np.ndarray
    """The level before a gap."""
    slack: np.ndarray
    """How many times its `wander` a drifting level may have moved during that gap."""
    recent: np.ndarray
    """A short average of the deviations."""
    unrest: np.ndarray
    """Their variance about that average."""


def fields(sensors: int) -> dict[str, Field]:
    return {
        "level": Field(np.float64, (1, sensors), np.nan, Meaning.READING),
        "learnt": Field(np.int32, (sensors,)),
        "origin": Field(np.float64, (1, sensors), np.nan, Meaning.READING),
        "parked": Field(np.float64, (1, sensors), np.nan, Meaning.READING),
        "slack": Field(np.float64),
        "recent": Field(np.float64, (sensors,)),
        "unrest": Field(np.float64, (sensors,)),
    }


def block_means(rows: np.ndarray) -> np.ndarray:
    """(blocks, sensors) from rows in order, about their mean."""
    means = np.array([block.mean(axis=0) for block in np.array_split(rows, min(_BLOCKS, len(rows)))])
    return means - means.mean(axis=0)


def drifts_by_nature(rows: np.ndarray, sd: np.ndarray) -> np.ndarray:
    """(sensors,): whether the rows wander so slowly that training cannot have seen how far they go."""
    means = block_means(rows)
    variance = (means**2).mean(axis=0)
    return ((np.diff(means, axis=0) ** 2).mean(axis=0) < variance) & (variance > (0.3 * sd) ** 2)


@inlined
def follow(
    rule: Following, levels: Levels, s: int, x: np.ndarray, trust: np.ndarray, filled: int, held: bool, out: np.ndarray
) -> None:
    """Move machine s's level towards the reading x, and put the deviation from it in `out`.

    `filled` counts the window's rows before this one. While `held`, only channels that drift and take no part in
    the fault are followed.
    """
    for j in range(len(out)):
        level, origin = levels.level[s, 0, j], levels.origin[s, 0, j]
        if level != level:
            level = rule.anchor[j]
        learning = levels.learnt[s, j] < rule.window
        free = rule.drifts[j] and abs(levels.recent[s, j]) < IMPLICATED * rule.wander[j]
        if learning or free or not held:
            low, high = rule.anchor[j] - rule.bound[j], rule.anchor[j] + rule.bound[j]
            if origin == np.inf:
                low, high = -np.inf, np.inf
            elif origin == origin:
                low, high = min(low, origin - rule.bound[j]), max(high, origin + rule.bound[j])
            rows = levels.learnt[s, j] = min(levels.learnt[s, j] + 1, rule.memory)
            step = x[j] - level
            if free and not learning and filled < rule.window and levels.slack[s] > 0:
                rows, reach = filled + 1, levels.slack[s] * rule.wander[j]
                low, high = max(low, levels.parked[s, 0, j] - reach), min(high, levels.parked[s, 0, j] + reach)
            if rows > 3:
                step = trust[j] * min(max(step, -_LONGEST_STEP * rule.noise[j]), _LONGEST_STEP * rule.noise[j])
            # A level that an earlier model left out of bounds stays there, or retraining would look like a fault.
            level = min(max(level + step / rows, min(low, level)), max(high, level))
            levels.level[s, 0, j] = level
            if origin == np.inf and rows >= rule.window:
                levels.origin[s, 0, j] = level
        out[j] = x[j] - level
        rate = min(1.0, 4 / rule.window)
        swing = out[j] - levels.recent[s, j]
        levels.recent[s, j] += rate * swing
        levels.unrest[s, j] += rate / 4 * (swing**2 - levels.unrest[s, j])


@routine
def park(rule: Following, levels: Levels, s: int, steps: float) -> None:
    """Allow for the drift of a gap `steps` long, which grows as a random walk's does."""
    levels.slack[s] = 4 * math.sqrt(steps / rule.memory)
    for j in range(len(rule.anchor)):
        levels.parked[s, 0, j] = levels.level[s, 0, j]


@routine
def rebase(rule: Following, levels: Levels, s: int, event: int, faulty: bool) -> None:
    """Learn the level afresh after maintenance. A wash mends no bearing, so an open fault's channels keep theirs."""
    levels.slack[s] = 0.0
    for j in range(len(rule.anchor)):
        implicated = abs(levels.recent[s, j]) > IMPLICATED / 2 * rule.wander[j]
        if not (event == Event.WASH and faulty and implicated):
            levels.learnt[s, j], levels.origin[s, 0, j] = 0, np.inf
            levels.recent[s, j] = levels.unrest[s, j] = 0.0
