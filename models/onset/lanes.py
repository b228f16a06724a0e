"""The life of a fault: suspected, alerted, settled into the engine's level, and cleared when the readings return."""

import math
from typing import NamedTuple

import numpy as np

from gaspath.models.compiled import inlined, routine
from gaspath.models.onset.level import absorb, distrust, fault_reversed, wear_undone
from gaspath.models.onset.memory import Memory, Phase, forget_window, noisiness, settled_shift
from gaspath.models.onset.search import ONE_SIDED, RAMP, WINDOW, Directions, Workings, along, grown, product
from gaspath.models.stages import LANES, Level

SURE, GONE = 8.0, 11.0
"""Doubt, as a log-likelihood ratio, at which a fault's flights stop being flagged, and at which it is cleared."""
CRITICAL_SIZE = 8.0
"""Standard deviations of one flight."""
_NEGLIGIBLE_SIZE = 1.2
"""Standard deviations of one flight that may be left of a fault which is cleared."""
_UNWATCHED_WEAR = 0.004
"""Standard deviations a flight by which wear along a fault's direction may be misjudged while it is open."""
_REFERENCE_VARIANCE, _ESTIMATE_VARIANCE = 0.1, 0.4
"""Of the healthy level as it was known when a fault began, and of a fault's shift when it settled."""
_WAIT = 5
_PLAIN = 400.0
"""A shift of this squared length in standard errors is known well enough to settle early."""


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


class Fit(NamedTuple):
    """What the search found."""

    direction: int
    hypothesis: int
    length: float
    flagged: bool
    whole: bool
    """All of the flight's records are in."""


@inlined
def young_lane(memory: Memory, s: int) -> int:
    """The lane whose fault is still in the window, or -1."""
    for lane in range(LANES):
        if memory.phase[s, lane] == Phase.SUSPECT or memory.phase[s, lane] == Phase.GROWING:
            return lane
    return -1


@routine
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
        share = 1.0 if lane == young else min(1.0, 2 * _negligible_share(directions, memory, s, lane))
        for c in range(len(x)):
            # A young fault's size is still rough, and was chosen for looking large.
            own = memory.shift[s, lane, b, c] * (1.0 if lane != young else 0.15)
            shift[c] = share * memory.shift[s, lane, b, c]
            excess[c] = x[c] - memory.healthy[s, b, c] - settled_shift(memory, s, b, c) + own - shift[c] / 2
        memory.doubt[s, lane] = max(
            0.0, memory.doubt[s, lane] - product(directions.whitener[b], shift, excess) / noisiness(memory, s)
        )
        if memory.doubt[s, lane] > GONE:
            close(memory, s, lane, out, i)
            _take_out(directions, memory, s, lane, excess)
        elif memory.phase[s, lane] == Phase.GROWING and memory.age[s, lane] >= 3:
            _settle_if_overtaken(directions.whitener[b], memory, s, lane, excess, shift)


@routine
def _negligible_share(directions: Directions, memory: Memory, s: int, lane: int) -> float:
    """The share of a settled fault that may remain in readings which count as having returned."""
    least = _NEGLIGIBLE_SIZE + _UNWATCHED_WEAR * memory.age[s, lane]
    return min(0.5, least / math.sqrt(_squared_size(directions, memory.shift[s, lane]) + 1e-12))


@routine
def hold_trend(directions: Directions, memory: Memory, s: int) -> None:
    """A trend that undoes an open fault faster than wear could is the fault fading, and must not pass for wear."""
    for lane in range(LANES):
        if memory.phase[s, lane] == Phase.SETTLED:
            shift, overlap = memory.shift[s, lane], 0.0
            for b in range(len(shift)):
                overlap += product(directions.whitener[b], memory.trend[s, b], shift[b])
            size = math.sqrt(_squared_size(directions, shift)) + 1e-6
            fading = -overlap / size
            # Wear shows in other directions too.
            aside = math.sqrt(max(_squared_size(directions, memory.trend[s]) - fading**2, 0.0))
            _add(shift, max(fading - max(_UNWATCHED_WEAR, aside), 0.0) / size, memory.trend[s])


@routine
def _settle_if_overtaken(
    whitener: np.ndarray, memory: Memory, s: int, lane: int, excess: np.ndarray, shift: np.ndarray
) -> None:
    """A record far off a young fault's line is a second fault, which needs the search to itself."""
    size = product(whitener, shift, shift) + 1e-9
    reach = product(whitener, excess, shift) ** 2 / size
    if product(whitener, excess, excess) - reach > noisiness(memory, s) * (30 + 1.5 * len(shift)) + 0.1 * reach:
        memory.phase[s, lane] = Phase.SETTLED.value
        for b in range(memory.level.shape[1]):
            for c in range(len(shift)):
                memory.level[s, b, c] = memory.healthy[s, b, c] + settled_shift(memory, s, b, c)
            distrust(memory, s, b, 1 / 3)
        forget_window(memory, s)


@routine
def close(memory: Memory, s: int, lane: int, out: Entries, i: int) -> None:
    memory.phase[s, lane] = Phase.FREE.value
    j = _enter(memory, s, lane, Level.CLEAR.value, False, out, i)
    for b in range(out.shift.shape[1]):
        out.weight[j, b] = 0.0
    for d in range(out.evidence.shape[1]):
        out.evidence[j, d] = 0.0


@routine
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
    noise = 1.5 * work.shift.size
    strength = max(explained, fit.length - noise)
    age = fit.hypothesis % WINDOW
    grown_up = age >= (3 if fit.hypothesis < WINDOW else RAMP + 1)
    ripe = fit.whole and (age >= WINDOW - 1 or (grown_up and fit.length > _PLAIN))

    older, likeness, free = _nearest_settled(directions, memory, s, work.shift, weight, line)
    rival = _best_class(directions, named, work.shift, weight)
    rival *= fit.length - rival < 2 * noise
    if older >= 0:
        # The open fault's own estimate is noisy, so a shift of its class is of a piece with it.
        _copy(memory.shift[s, older], line)
        on_line = along(directions.whitener, line, weight, directions.shifts[fit.direction])[1]
        if on_line > 0.7 * along(directions.whitener, line, weight, line)[1]:
            likeness = max(likeness, explained)
    worsens = older >= 0 and (likeness >= max(0.5 * strength, 0.8 * rival - 4) or max(young, free) < 0)
    undone = wear_undone(directions, drift, memory, s, work, fit.hypothesis, line)
    improved = fault_reversed(directions, named, drift, work.shift, weight)
    if improved > rival + 6:
        undone = max(undone, improved)
    if worsens or undone >= max(0.5 * strength, 0.8 * rival - 4):
        if young >= 0:
            close(memory, s, young, out, i)
        if young >= 0 or (fit.whole and (ripe or age >= RAMP - 1)):
            if worsens:
                _resize(directions, memory, s, older, work, fit.hypothesis, line, out, i)
            else:
                _add(work.shift, grown(fit.hypothesis), memory.healthy[s])
                absorb(memory, s, work, fit.hypothesis)
        return False

    # The part of the shift off the best direction is kept only as far as it is more than noise.
    kept = max(0.0, 1 - noise / max(fit.length - explained, 1e-9))
    for b in range(line.shape[0]):
        for c in range(line.shape[1]):
            on_line = size * directions.shifts[fit.direction, b, c]
            line[b, c] = on_line + kept * (work.shift[b, c] - on_line)

    lane = young if young >= 0 else free
    if young < 0:
        memory.phase[s, lane], memory.age[s, lane], memory.doubt[s, lane] = Phase.SUSPECT.value, 0, 0.0
    # A shift that may yet prove to be wear undone, or an open fault growing, gets a few flights to show it.
    wait = _WAIT if max(undone, likeness) > 0.3 * strength else 0 if fit.whole or strength > _PLAIN / 3 else 1
    if fit.flagged and memory.age[s, lane] >= wait:
        memory.phase[s, lane] = Phase.GROWING.value
    ripe |= memory.age[s, lane] >= WINDOW
    if ripe and fit.flagged:
        memory.phase[s, lane] = Phase.GROWING.value
    if ripe and memory.phase[s, lane] == Phase.SUSPECT:
        close(memory, s, lane, out, i)
        return False
    _measure(memory, s, lane, work, fit.hypothesis, line, older < 0)
    _report(directions, memory, s, lane, work, fit.hypothesis, line, ripe, out, i)
    if ripe:
        memory.phase[s, lane] = Phase.SETTLED.value
        # Evidence that only just passed the threshold is given no more credit for having settled.
        memory.doubt[s, lane] = max(memory.doubt[s, lane], SURE + 10 - strength / 2)
        absorb(memory, s, work, fit.hypothesis)
    return True


@routine
def _best_class(directions: Directions, named: int, shift: np.ndarray, weight: np.ndarray) -> float:
    """The most of the shift's squared length that a named fault explains, going the way that such faults go."""
    most = 0.0
    for d in range(named):
        size, explained = along(directions.whitener, shift, weight, directions.shifts[d])
        if size > 0 or directions.prior[d, 3] < ONE_SIDED:
            most = max(most, explained)
    return most


@routine
def _nearest_settled(
    directions: Directions, memory: Memory, s: int, shift: np.ndarray, weight: np.ndarray, line: np.ndarray
) -> tuple[int, float, int]:
    """The settled fault that explains most of the shift, how much, and the first free lane. A lane may be -1."""
    nearest, most, free = -1, -1.0, -1
    for lane in range(LANES - 1, -1, -1):
        if memory.phase[s, lane] == Phase.SETTLED:
            _copy(memory.shift[s, lane], line)
            share = along(directions.whitener, shift, weight, line)[1]
            if share > most:
                nearest, most = lane, share
        elif memory.phase[s, lane] == Phase.FREE:
            free = lane
    return nearest, most, free


@routine
def _measure(memory: Memory, s: int, lane: int, work: Workings, hypothesis: int, line: np.ndarray, alone: bool) -> None:
    """Keep the young fault's onset and present size, which replaces its final size in `line`."""
    place = (memory.head[s] - hypothesis % WINDOW) % WINDOW
    memory.onset[s, lane, 0], memory.onset[s, lane, 1] = memory.stamps[s, place, 0], memory.stamps[s, place, 1]
    for b in range(line.shape[0]):
        for c in range(line.shape[1]):
            line[b, c] *= grown(hypothesis)
            memory.shift[s, lane, b, c] = line[b, c]
            if alone:
                memory.healthy[s, b, c] = memory.level[s, b, c] - work.taken[hypothesis, b, 0] * work.shift[b, c]


@routine
def _report(
    directions: Directions,
    memory: Memory,
    s: int,
    lane: int,
    work: Workings,
    hypothesis: int,
    line: np.ndarray,
    revised: bool,
    out: Entries,
    i: int,
) -> None:
    level = _severity(directions, line) if memory.phase[s, lane] == Phase.GROWING else Level.SUSPECT.value
    j = _enter(memory, s, lane, level, revised, out, i)
    for b in range(line.shape[0]):
        out.weight[j, b] = work.weight[hypothesis, b] / grown(hypothesis) ** 2
        for c in range(line.shape[1]):
            out.measured[j, b, c] = grown(hypothesis) * work.shift[b, c]
    for d in range(len(work.evidence)):
        out.evidence[j, d] = work.evidence[d]


@routine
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


@routine
def _resize(
    directions: Directions,
    memory: Memory,
    s: int,
    lane: int,
    work: Workings,
    hypothesis: int,
    line: np.ndarray,
    out: Entries,
    i: int,
) -> None:
    """Put the shift down to an open fault, and report that if it has changed by much. One that has faded is cleared."""
    own, weight = memory.shift[s, lane], work.weight[hypothesis]
    before = _squared_size(directions, own)
    if along(directions.whitener, work.shift, weight, own)[0] >= 0:
        _add(work.shift, grown(hypothesis), own)
        absorb(memory, s, work, hypothesis)
    else:
        for b in range(line.shape[0]):
            for c in range(line.shape[1]):
                now = memory.level[s, b, c] + (grown(hypothesis) - work.taken[hypothesis, b, 0]) * work.shift[b, c]
                line[b, c] = now - memory.healthy[s, b, c] - settled_shift(memory, s, b, c) + own[b, c]
        left = along(directions.whitener, line, weight, own)[0]
        if left < _negligible_share(directions, memory, s, lane) or left**2 * before < 1:
            close(memory, s, lane, out, i)
        else:
            _add(own, left - 1, own)
        _take_out(directions, memory, s, lane, line[0])
    if memory.phase[s, lane] == Phase.SETTLED and not 0.5 < _squared_size(directions, own) / before < 2:
        _copy(own, line)
        enter_measured(directions, memory, s, lane, line, weight, out, i)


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
    j = _enter(memory, s, lane, _severity(directions, shift), True, out, i)
    for b in range(len(weight)):
        out.weight[j, b] = min(weight[b], 2.0)
    for d in range(out.evidence.shape[1]):
        out.evidence[j, d] = along(directions.whitener, shift, out.weight[j], directions.shifts[d])[1] / 2


@routine
def _take_out(directions: Directions, memory: Memory, s: int, lane: int, held: np.ndarray) -> None:
    """Take from the level what it holds of a fault beyond its present size. The search then finds any other fault
    that shared its lane."""
    for b in range(memory.level.shape[1]):
        whitener, shift = directions.whitener[b], memory.shift[s, lane, b]
        for c in range(len(shift)):
            held[c] = memory.level[s, b, c] - memory.healthy[s, b, c] - settled_shift(memory, s, b, c)
        overlap = product(whitener, held, shift)
        share = overlap / (product(whitener, shift, shift) + 1e-12)
        # What lies off the fault's line stays, as far as it is more than the error of the fault's estimate.
        kept = max(
            0.0, 1 - _ESTIMATE_VARIANCE * len(shift) / max(product(whitener, held, held) - share * overlap, 1e-9)
        )
        for c in range(len(shift)):
            memory.level[s, b, c] -= held[c] - kept * (held[c] - share * shift[c])
        distrust(memory, s, b, _REFERENCE_VARIANCE + (_UNWATCHED_WEAR * memory.age[s, lane]) ** 2)
    forget_window(memory, s)


@routine
def _enter(memory: Memory, s: int, lane: int, level: int, revised: bool, out: Entries, i: int) -> int:
    j = out.used[0]
    out.used[0] += 1
    out.row[j], out.lane[j], out.level[j], out.revised[j] = i, lane, level, revised
    out.onset[j, 0], out.onset[j, 1] = memory.onset[s, lane, 0], memory.onset[s, lane, 1]
    _copy(memory.shift[s, lane], out.shift[j])
    _copy(memory.shift[s, lane], out.measured[j])
    return j


@routine
def _severity(directions: Directions, shift: np.ndarray) -> int:
    return Level.CRITICAL.value if _squared_size(directions, shift) > CRITICAL_SIZE**2 else Level.WARNING.value


@routine
def _squared_size(directions: Directions, shift: np.ndarray) -> float:
    total = 0.0
    for b in range(len(shift)):
        total += product(directions.whitener[b], shift[b], shift[b])
    return total


@routine
def _copy(source: np.ndarray, target: np.ndarray) -> None:
    for b in range(source.shape[0]):
        for c in range(source.shape[1]):
            target[b, c] = source[b, c]


@routine
def _add(source: np.ndarray, times: float, target: np.ndarray) -> None:
    for b in range(source.shape[0]):
        for c in range(source.shape[1]):
            target[b, c] += times * source[b, c]
