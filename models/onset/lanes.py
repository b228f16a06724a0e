"""The life of a fault: suspected, alerted, settled into the engine's level, and cleared when the readings return."""

import math
from typing import NamedTuple

import numpy as np

from gaspath.models.compiled import kernel
from gaspath.models.onset.memory import Memory, Phase, forget_window, settled_shift
from gaspath.models.onset.search import RAMP, WINDOW, Directions, Workings, along, grown, product
from gaspath.models.stages import LANES, Level

SURE, GONE = 8.0, 11.0
"""Doubt, as a log-likelihood ratio, at which a fault's flights stop being flagged, and at which it is cleared."""
CRITICAL_SIZE = 8.0
"""Standard deviations of one flight."""
_PLAIN = 400.0
"""A shift of this squared length in standard errors is known well enough to settle early."""
_FOLLOWING = 1 / 600
"""Per record, how fast the healthy reference takes up wear that the fleet's rate did not foresee."""


class Entries(NamedTuple):
    """The makings of `Suspects`, filled up to `count[0]`."""

    count: np.ndarray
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
        return Entries(self.count, *(column[: self.count[0]] for column in self[1:]))


class Fit(NamedTuple):
    """What the search found."""

    direction: int
    hypothesis: int
    length: float
    flagged: bool
    whole: bool
    """All of the flight's records are in."""


@kernel
def young_lane(memory: Memory, s: int) -> int:
    """The lane whose fault is still in the window, or -1."""
    for lane in range(LANES):
        if memory.phase[s, lane] == Phase.SUSPECT or memory.phase[s, lane] == Phase.GROWING:
            return lane
    return -1


@kernel
def review(
    directions: Directions, memory: Memory, s: int, b: int, x: np.ndarray, rows: np.ndarray, out: Entries, i: int
) -> None:
    """Weigh, for each open fault, whether this record still shows it, and clear those that are gone."""
    young = young_lane(memory, s)
    excess, shift = rows[0], rows[1]
    for lane in range(LANES):
        # A new fault on top says nothing about the older ones until it has been measured.
        if memory.phase[s, lane] == Phase.FREE or (young >= 0 and lane != young):
            continue
        for c in range(len(x)):
            shift[c] = memory.shift[s, lane, b, c]
            own = shift[c] if lane != young else 0.0
            excess[c] = x[c] - memory.healthy[s, b, c] - settled_shift(memory, s, b, c) + own - shift[c] / 2
        memory.doubt[s, lane] = max(0.0, memory.doubt[s, lane] - product(directions.whitener[b], shift, excess))
        if memory.doubt[s, lane] > GONE:
            close(memory, s, lane, out, i)
            _return_to_healthy(memory, s)
    if young < 0 and memory.count[s, b] > 0:
        for c in range(len(x)):
            surprise = memory.level[s, b, c] - memory.healthy[s, b, c] - settled_shift(memory, s, b, c)
            memory.healthy[s, b, c] += _FOLLOWING * surprise


@kernel
def close(memory: Memory, s: int, lane: int, out: Entries, i: int) -> None:
    memory.phase[s, lane] = Phase.FREE.value
    j = _enter(memory, s, lane, Level.CLEAR.value, False, out, i)
    for b in range(out.shift.shape[1]):
        out.weight[j, b] = 0.0
    for d in range(out.evidence.shape[1]):
        out.evidence[j, d] = 0.0


@kernel
def account(
    directions: Directions,
    named: int,
    drift: np.ndarray,
    memory: Memory,
    s: int,
    work: Workings,
    fit: Fit,
    line: np.ndarray,
    out: Entries,
    i: int,
) -> bool:
    """Put the shift that the search found down to wear undone, an open fault or a new one. True for a new one."""
    weight, young = work.weight[fit.hypothesis], young_lane(memory, s)
    size, explained = along(directions.whitener, work.shift, weight, directions.shifts[fit.direction])
    noise = work.shift.size
    age = fit.hypothesis % WINDOW
    grown_up = age >= (3 if fit.hypothesis < WINDOW else RAMP + 1)
    ripe = fit.whole and (age >= WINDOW - 1 or (grown_up and fit.length > _PLAIN))

    older, free, most = -1, -1, -1.0
    for lane in range(LANES - 1, -1, -1):
        if memory.phase[s, lane] == Phase.SETTLED:
            _copy(memory.shift[s, lane], line)
            share = along(directions.whitener, work.shift, weight, line)[1]
            if share > most:
                older, most = lane, share
        elif memory.phase[s, lane] == Phase.FREE:
            free = lane
    worsens = older >= 0 and (most >= 0.8 * max(explained, fit.length - 1.5 * noise) - 4 or max(young, free) < 0)
    wear, undone = along(directions.whitener, work.shift, weight, drift)
    rival = explained if fit.direction < named and fit.length - explained < 3 * noise else 0.0
    recovers = wear < 0 and undone >= max(0.5 * (fit.length - 1.5 * noise), 0.5 * explained, rival - 4)

    if worsens or recovers:
        if young >= 0:
            close(memory, s, young, out, i)
        if fit.whole and (ripe or age >= RAMP - 1):
            if worsens:
                _worsen(directions, memory, s, older, work, fit, line, out, i)
            else:
                _add(work.shift, grown(fit.hypothesis), memory.healthy[s])
            _absorb(memory, s, work, fit.hypothesis)
        return False

    lane = young
    if young < 0:
        lane = free
        memory.phase[s, lane], memory.age[s, lane], memory.doubt[s, lane] = Phase.SUSPECT.value, 0, 0.0
    if fit.flagged and (fit.whole or memory.age[s, lane] > 0):
        memory.phase[s, lane] = Phase.GROWING.value
    place = (memory.head[s] - age) % WINDOW
    memory.onset[s, lane, 0], memory.onset[s, lane, 1] = memory.stamps[s, place, 0], memory.stamps[s, place, 1]
    # The part of the shift off the best direction is kept only as far as it is more than noise.
    kept = max(0.0, 1 - 1.5 * noise / max(fit.length - explained, 1e-9))
    for b in range(line.shape[0]):
        for c in range(line.shape[1]):
            on_line = size * directions.shifts[fit.direction, b, c]
            line[b, c] = grown(fit.hypothesis) * (on_line + kept * (work.shift[b, c] - on_line))
            if older < 0:
                absorbed = work.mass[fit.hypothesis, b] / max(memory.count[s, b], 1.0)
                memory.healthy[s, b, c] = memory.level[s, b, c] - absorbed * work.shift[b, c]
            memory.shift[s, lane, b, c] = line[b, c]

    ripe |= memory.age[s, lane] >= WINDOW
    if ripe and memory.phase[s, lane] == Phase.SUSPECT:
        close(memory, s, lane, out, i)
        return False
    alerted = memory.phase[s, lane] == Phase.GROWING
    j = _enter(memory, s, lane, _severity(directions, line) if alerted else Level.SUSPECT.value, ripe, out, i)
    for b in range(line.shape[0]):
        out.weight[j, b] = weight[b] / grown(fit.hypothesis) ** 2
        for c in range(line.shape[1]):
            out.measured[j, b, c] = grown(fit.hypothesis) * work.shift[b, c]
    for d in range(len(work.evidence)):
        out.evidence[j, d] = work.evidence[d]
    if ripe:
        memory.phase[s, lane] = Phase.SETTLED.value
        # Evidence that only just passed the threshold is given no more credit for having settled.
        memory.doubt[s, lane] = max(memory.doubt[s, lane], SURE + 10 - max(explained, fit.length - 2 * noise) / 2)
        _absorb(memory, s, work, fit.hypothesis)
    return True


@kernel
def standing(directions: Directions, memory: Memory, s: int, line: np.ndarray) -> tuple[int, float]:
    """The newest settled fault that the readings still show, and a score above 1 for the largest; or -1."""
    newest, score = -1, 0.0
    for lane in range(LANES):
        if memory.phase[s, lane] == Phase.SETTLED and memory.doubt[s, lane] < SURE:
            _copy(memory.shift[s, lane], line)
            score = max(score, 1 + math.log1p(_squared_size(directions, line) * (1 - memory.doubt[s, lane] / SURE)))
            if newest < 0 or memory.age[s, lane] < memory.age[s, newest]:
                newest = lane
    return newest, score


@kernel
def is_sensor_fault(directions: Directions, memory: Memory, s: int, lane: int, channel: int, line: np.ndarray) -> bool:
    """Whether the lane's shift is mostly an error of the channel, or of any one channel if that is -1."""
    _copy(memory.shift[s, lane], line)
    whole = _squared_size(directions, line)
    for c in range(line.shape[1]):
        _copy(memory.shift[s, lane], line)
        for b in range(line.shape[0]):
            line[b, c] = 0.0
        if (channel < 0 or channel == c) and _squared_size(directions, line) < 0.3 * whole:
            return True
    return False


@kernel
def _worsen(
    directions: Directions,
    memory: Memory,
    s: int,
    lane: int,
    work: Workings,
    fit: Fit,
    line: np.ndarray,
    out: Entries,
    i: int,
) -> None:
    """Add the shift to an open fault, and name the sum if it has changed by much."""
    _copy(memory.shift[s, lane], line)
    before = _squared_size(directions, line)
    _add(work.shift, grown(fit.hypothesis), line)
    for b in range(line.shape[0]):
        for c in range(line.shape[1]):
            memory.shift[s, lane, b, c] = line[b, c]
    if not 0.5 < _squared_size(directions, line) / before < 2:
        j = _enter(memory, s, lane, _severity(directions, line), True, out, i)
        for b in range(line.shape[0]):
            out.weight[j, b] = min(work.weight[fit.hypothesis, b], 2.0)
        for d in range(len(work.evidence)):
            out.evidence[j, d] = along(directions.whitener, line, out.weight[j], directions.shifts[d])[1] / 2


@kernel
def _absorb(memory: Memory, s: int, work: Workings, hypothesis: int) -> None:
    """Start the level again from the flights since the onset."""
    for b in range(work.shift.shape[0]):
        missing = grown(hypothesis) - work.mass[hypothesis, b] / max(memory.count[s, b], 1.0)
        for c in range(work.shift.shape[1]):
            memory.level[s, b, c] += missing * work.shift[b, c]
        memory.count[s, b] = min(memory.count[s, b], work.weight[hypothesis, b] / grown(hypothesis) ** 2)
    forget_window(memory, s)


@kernel
def _return_to_healthy(memory: Memory, s: int) -> None:
    for b in range(memory.level.shape[1]):
        for c in range(memory.level.shape[2]):
            memory.level[s, b, c] = memory.healthy[s, b, c] + settled_shift(memory, s, b, c)
        # The reference has aged unwatched, so it is trusted little.
        memory.count[s, b] = min(memory.count[s, b], 3.0)
    forget_window(memory, s)


@kernel
def _enter(memory: Memory, s: int, lane: int, level: int, revised: bool, out: Entries, i: int) -> int:
    j = out.count[0]
    out.count[0] += 1
    out.row[j], out.lane[j], out.level[j], out.revised[j] = i, lane, level, revised
    out.onset[j, 0], out.onset[j, 1] = memory.onset[s, lane, 0], memory.onset[s, lane, 1]
    _copy(memory.shift[s, lane], out.shift[j])
    _copy(memory.shift[s, lane], out.measured[j])
    return j


@kernel
def _severity(directions: Directions, shift: np.ndarray) -> int:
    return Level.CRITICAL.value if _squared_size(directions, shift) > CRITICAL_SIZE**2 else Level.WARNING.value


@kernel
def _squared_size(directions: Directions, shift: np.ndarray) -> float:
    total = 0.0
    for b in range(len(shift)):
        total += product(directions.whitener[b], shift[b], shift[b])
    return total


@kernel
def _copy(source: np.ndarray, target: np.ndarray) -> None:
    for b in range(source.shape[0]):
        for c in range(source.shape[1]):
            target[b, c] = source[b, c]


@kernel
def _add(source: np.ndarray, times: float, target: np.ndarray) -> None:
    for b in range(source.shape[0]):
        for c in range(source.shape[1]):
            target[b, c] += times * source[b, c]
