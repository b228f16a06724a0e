"""Gives a shift that the search found its lane: suspected, alerted, and then settled into the engine's level."""

from typing import NamedTuple

import numpy as np

from gaspath.models.compiled import routine
from gaspath.models.onset.entries import Entries, close, enter, severity
from gaspath.models.onset.level import absorb, fault_reversed, wear_undone
from gaspath.models.onset.memory import Memory, Phase, young_lane
from gaspath.models.onset.open_faults import SURE, resize
from gaspath.models.onset.search import ONE_SIDED, RAMP, WINDOW, Directions, Workings, along, grown
from gaspath.models.onset.shifts import add_to, copy_to
from gaspath.models.stages import LANES, Level

_WAIT = 5
_PLAIN = 400.0
"""A shift of this squared length in standard errors is known well enough to settle early."""


class Fit(NamedTuple):
    """What the search found."""

    direction: int
    hypothesis: int
    length: float
    flagged: bool
    whole: bool
    """All of the flight's records are in."""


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
        copy_to(memory.shift[s, older], line)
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
                resize(directions, memory, s, older, work, fit.hypothesis, line, out, i)
            else:
                add_to(work.shift, grown(fit.hypothesis), memory.healthy[s])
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
            copy_to(memory.shift[s, lane], line)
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
    level = severity(directions, line) if memory.phase[s, lane] == Phase.GROWING else Level.SUSPECT.value
    j = enter(memory, s, lane, level, revised, out, i)
    for b in range(line.shape[0]):
        out.weight[j, b] = work.weight[hypothesis, b] / grown(hypothesis) ** 2
        for c in range(line.shape[1]):
            out.measured[j, b, c] = grown(hypothesis) * work.shift[b, c]
    for d in range(len(work.evidence)):
        out.evidence[j, d] = work.evidence[d]
