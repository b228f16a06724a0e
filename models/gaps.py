"""Gaps in continuous data, measured in the sampling step that training saw."""

import numpy as np

from gaspath.models.compiled import inlined
from gaspath.models.records import ABSENT


def usual_step(slot: np.ndarray, stamp: np.ndarray) -> np.ndarray:
    """(2,): the median step between one machine's rows, in cycles and in microseconds. NaN where rows give none."""
    order = np.argsort(slot, kind="stable")
    same = np.diff(slot[order]) == 0
    step = np.full(2, np.nan)
    for k, column in enumerate(stamp[order].T):
        steps = np.diff(column)[same & (column[1:] != ABSENT) & (column[:-1] != ABSENT)]
        if (steps > 0).any():
            step[k] = np.median(steps[steps > 0])
    return step


@inlined
def gap_before(last: np.ndarray, stamp: np.ndarray, step: np.ndarray, least: float) -> float:
    """The steps between a machine's last row and this one if they are more than `least`, or else 0.

    `last`, (4,), holds the last stamp and the intervals before it, and is brought up to date. For a machine that now
    reports more slowly than in training those intervals are the step, or every one of its rows would follow a gap.
    """
    gap = 0.0
    for k in range(2):
        if stamp[k] != ABSENT and last[k] != ABSENT:
            interval, before = stamp[k] - last[k], float(last[2 + k])
            usual = step[k] if step[k] > 0 else before
            if usual > 0 and interval > least * usual and not before / 2 <= interval <= 2 * before:
                gap = max(gap, interval / usual)
            last[2 + k] = interval
        last[k] = stamp[k]
    return gap
