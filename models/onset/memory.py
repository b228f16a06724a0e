"""What the onset detector remembers of an engine: its level, its last flights and its open faults."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from gaspath.models.compiled import inlined, routine
from gaspath.models.onset.search import WINDOW, Workings
from gaspath.models.records import ABSENT
from gaspath.models.stages import LANES
from gaspath.models.state import Field, Meaning

GATE_RATES = (1.0, 0.4, 0.15)
"""Of the moving averages that decide whether a search is worth making."""


class Phase(IntEnum):
    FREE = 0
    SUSPECT = 1
    """Flagged on part of a flight; no alert yet."""
    GROWING = 2
    """Alerted, and still in the window, so its onset and size are still being estimated."""
    SETTLED = 3
    """Taken into the level, so that the search is free for the next fault."""


class Memory(NamedTuple):
    level: np.ndarray
    """The mean corrected reading, settled faults included."""
    spread: np.ndarray
    """Per block: the level's variance, its covariance with the trend, and the trend's variance."""
    trend: np.ndarray
    """This engine's wear per flight, beyond the fleet's."""
    healthy: np.ndarray
    """While a fault is open: where the level would be without any."""
    origin: np.ndarray
    """The level when it was first learnt."""
    flight: np.ndarray
    flown: np.ndarray
    """Flights since the level was last started afresh, until it is warm."""
    washed: np.ndarray
    """Whether that was for a wash. Until warm, `origin` is then the level before it."""
    since: np.ndarray
    """The stamp of the first flight since."""
    cycle: np.ndarray
    seen: np.ndarray
    window: np.ndarray
    present: np.ndarray
    stamps: np.ndarray
    head: np.ndarray
    filled: np.ndarray
    gate: np.ndarray
    smoothed: np.ndarray
    latest: np.ndarray
    """The last whitened surprise."""
    jitter: np.ndarray
    """The variance of each whitened sensor from one flight to the next."""
    phase: np.ndarray
    age: np.ndarray
    onset: np.ndarray
    shift: np.ndarray
    doubt: np.ndarray
    """The evidence, summed since it was last nil, that a lane's fault has gone."""


def fields(blocks: int, channels: int, sensors: int, directions: int) -> dict[str, Field]:
    record = (blocks, channels)
    layout = dict(
        level=Field(np.float64, record, 0, Meaning.READING),
        spread=Field(np.float64, (blocks, 3)),
        trend=Field(np.float32, record),
        healthy=Field(np.float64, record, 0, Meaning.READING),
        origin=Field(np.float32, record, 0, Meaning.READING),
        flight=Field(np.int64),
        flown=Field(np.int8),
        washed=Field(np.bool_),
        since=Field(np.int64, (2,)),
        cycle=Field(np.int64, (), ABSENT),
        seen=Field(np.int8),
        window=Field(np.float32, (WINDOW, *record), 0, Meaning.READING),
        present=Field(np.bool_, (WINDOW, blocks)),
        stamps=Field(np.int64, (WINDOW, 2)),
        head=Field(np.int8),
        filled=Field(np.int8),
        gate=Field(np.float32, (blocks, len(GATE_RATES), directions), 0, Meaning.DERIVED),
        smoothed=Field(np.float32, (blocks * sensors,), 0, Meaning.DERIVED),
        latest=Field(np.float32, (blocks * sensors,), 0, Meaning.DERIVED),
        jitter=Field(np.float32, (blocks * sensors,), 1),
        phase=Field(np.int8, (LANES,)),
        age=Field(np.int32, (LANES,)),
        onset=Field(np.int64, (LANES, 2)),
        shift=Field(np.float32, (LANES, *record)),
        doubt=Field(np.float32, (LANES,)),
    )
    return {f"onset.{name}": field for name, field in layout.items()}


@inlined
def widen_window(memory: Memory, s: int, stamp: np.ndarray) -> None:
    head = (memory.head[s] + 1) % WINDOW
    memory.head[s], memory.filled[s] = head, min(memory.filled[s] + 1, WINDOW)
    memory.stamps[s, head, 0], memory.stamps[s, head, 1] = stamp[0], stamp[1]
    for b in range(memory.present.shape[2]):
        memory.present[s, head, b] = False


@routine
def forget_window(memory: Memory, s: int) -> None:
    """The level has moved, so what was measured against it no longer counts."""
    memory.filled[s] = 0
    for b in range(memory.gate.shape[1]):
        for j in range(memory.gate.shape[2]):
            for d in range(memory.gate.shape[3]):
                memory.gate[s, b, j, d] = 0
    for k in range(memory.smoothed.shape[1]):
        memory.smoothed[s, k] = 0


@routine
def recall_window(memory: Memory, s: int, drift: np.ndarray, work: Workings) -> None:
    for age in range(memory.filled[s]):
        place = (memory.head[s] - age) % WINDOW
        for b in range(drift.shape[0]):
            present = memory.present[s, place, b]
            work.present[age, b] = present
            for c in range(drift.shape[1]):
                then = memory.level[s, b, c] - age * (drift[b, c] + memory.trend[s, b, c])
                work.residual[age, b, c] = memory.window[s, place, b, c] - then if present else 0.0


@inlined
def noisiness(memory: Memory, s: int) -> float:
    """The factor on the fleet's variance for an engine with a clearly erratic sensor, or 1."""
    worst = np.float32(0.0)
    for k in range(memory.jitter.shape[1]):
        worst = max(worst, memory.jitter[s, k])
    return max(1.0, 2 * (float(worst) - 4.5))


@inlined
def settled_shift(memory: Memory, s: int, b: int, c: int) -> float:
    total = 0.0
    for lane in range(LANES):
        if memory.phase[s, lane] == Phase.SETTLED:
            total += memory.shift[s, lane, b, c]
    return total


@inlined
def young_lane(memory: Memory, s: int) -> int:
    """The lane whose fault is still in the window, or -1."""
    for lane in range(LANES):
        if memory.phase[s, lane] == Phase.SUSPECT or memory.phase[s, lane] == Phase.GROWING:
            return lane
    return -1
