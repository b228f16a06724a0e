"""What each wash or shop visit recovered."""

from typing import NamedTuple

import numpy as np

from gaspath.models.records import Event

READINGS = 30
"""Compared on each side of an event, per block."""
_LEAST_READINGS = 3


class Recoveries(NamedTuple):
    row: np.ndarray
    """(events,): the row of each wash or shop visit."""
    shift: np.ndarray
    """(events, blocks, channels): the mean corrected reading after, less that before. NaN where a side is too short."""
    error: np.ndarray
    """The standard error of `shift`."""


def recoveries(
    slot: np.ndarray, block: np.ndarray, event: np.ndarray, corrected: np.ndarray, usable: np.ndarray
) -> Recoveries:
    """From columns of `Readings`, in arrival order. Neither side reaches past other maintenance."""
    events = np.flatnonzero((event == Event.WASH) | (event == Event.SHOP_VISIT))
    blocks = int(block[usable].max(initial=0)) + 1
    shift, error = np.full((2, len(events), blocks, corrected.shape[1]), np.nan)
    order = np.argsort(slot, kind="stable")
    serviced = (event != Event.NONE) & (event != Event.ACKNOWLEDGE)
    for b in range(blocks):
        kept = (usable & (block == b))[order]
        rows, before = order[kept], np.r_[0, np.cumsum(kept)]
        edges = np.r_[before[:-1][serviced[order] | (np.diff(slot[order], prepend=-1) != 0)], len(rows)]
        position = np.empty(len(slot), np.int64)
        position[order] = before[:-1]
        for k, at in enumerate(position[events]):
            # Events with no reading between them are one piece of work, and share what it recovered.
            start, end = edges[edges < at].max(initial=0), edges[edges > at].min(initial=len(rows))
            sides = rows[max(start, at - READINGS) : at], rows[at : min(end, at + READINGS)]
            if all(len(side) >= _LEAST_READINGS and slot[side[0]] == slot[events[k]] for side in sides):
                shift[k, b] = corrected[sides[1]].mean(axis=0) - corrected[sides[0]].mean(axis=0)
                error[k, b] = np.sqrt(sum(corrected[side].var(axis=0, ddof=1) / len(side) for side in sides))
    return Recoveries(events, shift, error)
