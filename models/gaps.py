"""Spans between stamps, measured in the step that training saw."""

import numpy as np

from gaspath.models.compiled import inlined, routine
from gaspath.models.records import ABSENT, Event


def usual_step(slot: np.ndarray, stamp: np.ndarray, quantile: float = 0.5) -> np.ndarray:
    """(2,): the usual step between one machine's rows, in cycles and in microseconds. NaN where rows give none."""
    order = np.argsort(slot, kind="stable")
    same = np.diff(slot[order]) == 0
    step = np.full(2, np.nan)
    for k, column in enumerate(stamp[order].T):
        steps = np.diff(column)[same & (column[1:] != ABSENT) & (column[:-1] != ABSENT)]
        if (steps > 0).any():
            step[k] = np.quantile(steps[steps > 0], quantile)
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


@routine
def predates(event: int, stamp: np.ndarray, onset: np.ndarray, step: np.ndarray, slack: float) -> bool:
    """Whether maintenance was done more than `slack` steps before a fault began, as when its log arrives late."""
    k = 1 if min(stamp[1], onset[1]) != ABSENT else 0
    # A count of cycles that starts again says nothing about the old one.
    if min(stamp[k], onset[k]) == ABSENT or (k == 0 and (event == Event.ENGINE_CHANGE or stamp[0] <= 1)):
        return False
    return float(onset[k]) - float(stamp[k]) > (slack * step[k] if step[k] > 0 else 0.0)
