"""What the tracker reports of its faults."""

from typing import NamedTuple

import numpy as np

from gaspath.models.compiled import routine
from gaspath.models.onset.memory import Memory, Phase
from gaspath.models.onset.search import Directions, along
from gaspath.models.onset.shifts import copy_to, squared_size
from gaspath.models.stages import Level

CRITICAL_SIZE = 8.0
"""Standard deviations of one flight."""


class Entries(NamedTuple):
    """The makings of `Suspects`, filled up to `used[0]`."""

    used: np.ndarray
    row: np.ndarray
    lane: np.ndarray
    level: np.ndarray
    revised: np.ndarray
    onset: np.ndarray
    shift: np.ndarray
    """The best estimate, drawn towards the fault's direction."""
    measured: np.ndarray
    """As the readings give it."""
    weight: np.ndarray
    evidence: np.ndarray

    @classmethod
    def room_for(cls, most: int, blocks: int, channels: int, directions: int) -> "Entries":
        kinds = [((), np.int64), ((), np.int64), ((), np.int8), ((), np.bool_), ((2,), np.int64)]
        kinds += [(shape, np.float64) for shape in (*2 * [(blocks, channels)], (blocks,), (directions,))]
        return cls(np.zeros(1, np.int64), *(np.empty((most, *shape), kind) for shape, kind in kinds))

    def filled(self) -> "Entries":
        return Entries(self.used, *(column[: self.used[0]] for column in self[1:]))


@routine
def enter(memory: Memory, s: int, lane: int, level: int, revised: bool, out: Entries, i: int) -> int:
    j = out.used[0]
    out.used[0] += 1
    out.row[j], out.lane[j], out.level[j], out.revised[j] = i, lane, level, revised
    out.onset[j, 0], out.onset[j, 1] = memory.onset[s, lane, 0], memory.onset[s, lane, 1]
    copy_to(memory.shift[s, lane], out.shift[j])
    copy_to(memory.shift[s, lane], out.measured[j])
    return j


@routine
def enter_measured(
    directions: Directions,
    memory: Memory,
    s: int,
    lane: int,
    shift: np.ndarray,
    weight: np.ndarray,
    out: Entries,
    i: int,
) -> None:
    """Report a settled fault whose shift was measured outside the search."""
    j = enter(memory, s, lane, severity(directions, shift), True, out, i)
    for b in range(len(weight)):
        out.weight[j, b] = min(weight[b], 2.0)
    for d in range(out.evidence.shape[1]):
        out.evidence[j, d] = along(directions.whitener, shift, out.weight[j], directions.shifts[d])[1] / 2


@routine
def close(memory: Memory, s: int, lane: int, out: Entries, i: int) -> None:
    memory.phase[s, lane] = Phase.FREE.value
    j = enter(memory, s, lane, Level.CLEAR.value, False, out, i)
    for b in range(out.shift.shape[1]):
        out.weight[j, b] = 0.0
    for d in range(out.evidence.shape[1]):
        out.evidence[j, d] = 0.0


@routine
def severity(directions: Directions, shift: np.ndarray) -> int:
    return Level.CRITICAL.value if squared_size(directions, shift) > CRITICAL_SIZE**2 else Level.WARNING.value
