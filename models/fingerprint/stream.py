"""The fingerprint detector's loop over a batch."""

import math
from typing import NamedTuple

import numpy as np

from gaspath.models.compiled import inlined, kernel, routine
from gaspath.models.fingerprint.features import Scaling, standardise, whiten, window_moments
from gaspath.models.fingerprint.lanes import (
    CLEAR,
    SUSPECT,
    Envelope,
    Lanes,
    advance,
    answers_for,
    close,
    newest,
    score_of,
)
from gaspath.models.fingerprint.level import Following, Levels, follow, park, rebase
from gaspath.models.fingerprint.leverage import Leverage, excess_leverage, jumped
from gaspath.models.fingerprint.signatures import Classes, accumulate, name
from gaspath.models.gaps import gap_before, predates
from gaspath.models.records import ABSENT, Event
from gaspath.models.stages import LANES
from gaspath.models.state import Field, Meaning

_GROWTH = 1.5
"""An alert is revised when its most telling shift is this many times what it has said of that sensor."""
_LEAST_TRUST = 0.02
"""A row on which no sensor is trusted this much is not judged."""
_MOST_PAST = 30.0
"""Rows far outside the training conditions hardly move the level, so they add only this much doubt to it."""
_TELLING = 4.0
"""Healthy standard deviations. A sensor whose features have moved less is evidence only if none has moved more."""


class Rule(NamedTuple):
    following: Following
    leverage: Leverage
    doubt: np.ndarray
    """(2 + conditions, sensors): the baseline's squared error, against a window mean's variance, per unit of each
    excess leverage and then while each condition is masked."""
    jump: np.ndarray
    whitener: np.ndarray
    scaling: Scaling
    envelope: Envelope
    classes: Classes
    step: np.ndarray


class Memory(NamedTuple):
    ring: np.ndarray
    seen: np.ndarray
    """Rows since the window was last emptied."""
    unflagged: np.ndarray
    last: np.ndarray
    conditions: np.ndarray
    past_excess: np.ndarray
    """The excess leverage of the rows that the level was learnt from."""
    tally: np.ndarray
    told_severity: np.ndarray
    told_cause: np.ndarray
    told_size: np.ndarray


class Rows(NamedTuple):
    """The columns of `Readings` that are used."""

    slot: np.ndarray
    stamp: np.ndarray
    usable: np.ndarray
    values: np.ndarray
    corrected: np.ndarray
    masked: np.ndarray
    event: np.ndarray
    event_channel: np.ndarray


class Results(NamedTuple):
    """`expected`, `moments` and `features` have a single row unless they are traced."""

    score: np.ndarray
    lane: np.ndarray
    expected: np.ndarray
    moments: np.ndarray
    features: np.ndarray


class Entries(NamedTuple):
    """Room for `Suspects`, and how much of it is used."""

    marks: np.ndarray
    """(room, 6): row, lane, level, revised, onset."""
    shift: np.ndarray
    scattered: np.ndarray
    symptom: np.ndarray
    causes: np.ndarray
    used: np.ndarray


def fields(sensors: int, conditions: int, room: int, classes: int) -> dict[str, Field]:
    return {
        # Whitened rows are in healthy standard deviations under any model, so a retrained one carries on with them.
        "ring": Field(np.float64, (sensors, room)),
        "seen": Field(np.int64),
        "unflagged": Field(np.int64),
        "last": Field(np.int64, (4,), ABSENT),
        "conditions": Field(np.float64, (conditions,), np.nan),
        "past_excess": Field(np.float64, (), 0, Meaning.DERIVED),
        "tally": Field(np.float64, (LANES, classes + 1, 3), 0, Meaning.DERIVED),
        "told_severity": Field(np.int8, (LANES,)),
        "told_cause": Field(np.int32, (LANES,), -1, Meaning.DERIVED),
        "told_size": Field(np.float32, (LANES, sensors)),
    }


@kernel
def run(
    rule: Rule,
    levels: Levels,
    lanes: Lanes,
    memory: Memory,
    rows: Rows,
    results: Results,
    entries: Entries,
    scratch: np.ndarray,
) -> None:
    following, window, sensors = rule.following, rule.following.window, len(rule.whitener)
    deviation, trust, z = scratch[0, :sensors], scratch[1, :sensors], scratch[2, :sensors]
    work, terms, excess = scratch[3, : 2 * sensors], scratch[4], scratch[5]
    for i in range(len(rows.slot)):
        s, event = rows.slot[i], rows.event[i]
        if Event.WASH <= event <= Event.ENGINE_CHANGE and (event != Event.SENSOR_CHANGE or rows.event_channel[i] < 0):
            top = newest(lanes, s)
            backdated = top >= 0 and not rows.usable[i]
            if backdated and predates(event, rows.stamp[i], lanes.onset[s, top], rule.step, window):
                event = np.int8(Event.WASH.value)  # Like a wash, it cannot have mended the fault.
            rebase(following, levels, s, event, top >= 0)
            _restart(lanes, memory, s, i, event != Event.WASH, entries)
        if not rows.usable[i]:
            continue
        gap = gap_before(memory.last[s], rows.stamp[i], rule.step, window)
        top, conditions = newest(lanes, s), rows.values[i, sensors:]
        # Readings lag behind a new set point, and the last rows before a change of load may already belong to it.
        unsettled = jumped(rule.jump, conditions, memory.conditions[s]) and memory.seen[s] > 2 * window
        unsettled |= gap > 0 and top >= 0 and lanes.severity[s, top] == SUSPECT
        if unsettled or gap > min(8 * window, following.memory / 2):
            park(following, levels, s, gap)
            _restart(lanes, memory, s, i, False, entries)

        held = top >= 0 and memory.unflagged[s] < window
        excess_leverage(rule.leverage, conditions, terms, excess)
        if _trust(rule, excess, memory.past_excess[s], rows.masked[i], trust) < _LEAST_TRUST:
            continue
        if not held:
            memory.past_excess[s] += (min(excess[0], _MOST_PAST) - memory.past_excess[s]) / (levels.learnt[s, 0] + 1)
        follow(following, levels, s, rows.corrected[i], trust, min(memory.seen[s], window), held, deviation)
        whiten(rule.whitener, deviation, z)
        for j in range(sensors):
            memory.ring[s, j, memory.seen[s] % window] = z[j] * trust[j]
        memory.seen[s] += 1
        if memory.seen[s] < window:
            continue

        traced = i if len(results.features) > 1 else 0
        features = results.features[traced]
        window_moments(memory.ring[s], window, results.moments[traced])
        standardise(rule.scaling, results.moments[traced], features)
        for j in range(sensors):
            results.expected[traced, j] = levels.level[s, 0, j]
        score = results.score[i] = score_of(rule.envelope, features)
        memory.unflagged[s] = 0 if score > 1 else memory.unflagged[s] + 1
        strongest = advance(rule.envelope, lanes, s, rows.stamp[i], features, score, work)
        if score > 1:
            results.lane[i] = strongest
        for k in range(LANES):
            if lanes.severity[s, k] != CLEAR:
                _describe(rule, levels, lanes, memory, s, k, i, score > 1, deviation, features, entries, z, work)
            elif memory.told_severity[s, k] != CLEAR:
                _enter(lanes, memory, s, k, i, False, entries)


@inlined
def _trust(rule: Rule, excess: np.ndarray, past_excess: float, masked: np.ndarray, trust: np.ndarray) -> float:
    """Fill `trust` with the factor that shrinks each deviation for the baseline's error, and return the largest."""
    sensors, most = len(trust), 0.0
    for j in range(sensors):
        doubt = (excess[0] + past_excess) * rule.doubt[0, j] + excess[1] * rule.doubt[1, j]
        for a in range(len(rule.jump)):
            doubt += rule.doubt[2 + a, j] if masked[sensors + a] else 0.0
        trust[j] = 1 / math.sqrt(1 + doubt)
        most = max(most, trust[j])
    return most


@routine
def _restart(lanes: Lanes, memory: Memory, s: int, i: int, repaired: bool, entries: Entries) -> None:
    """Empty the window, and end the episodes that have raised no alert or, if `repaired`, all of them."""
    memory.seen[s] = 0
    lanes.rising[s, 0] = lanes.rising[s, 1] = ABSENT
    for k in range(LANES):
        if lanes.severity[s, k] == SUSPECT or (repaired and lanes.severity[s, k] != CLEAR):
            close(lanes, s, k)
            _enter(lanes, memory, s, k, i, False, entries)


@routine
def _describe(
    rule: Rule,
    levels: Levels,
    lanes: Lanes,
    memory: Memory,
    s: int,
    k: int,
    i: int,
    flagged: bool,
    deviation: np.ndarray,
    features: np.ndarray,
    entries: Entries,
    z: np.ndarray,
    work: np.ndarray,
) -> None:
    """Name lane k's episode, and make an entry if there is news or one is due."""
    sensors, window, top, age = len(z), rule.following.window, newest(lanes, s), lanes.age[s, k]
    m, tally = entries.used[0], memory.tally[s, k]
    # An episode keeps its name while a newer one lies on top of it.
    if len(rule.classes.axes) and ((flagged and k == top) or tally[-1, 1] == 0):
        for j in range(sensors):
            work[j] = deviation[j] if answers_for(lanes, s, k, top, j) else 0.0
        whiten(rule.whitener, work, z)
        accumulate(rule.classes, z, 1 - 0.125 / window if age else 0.0, tally)
    best = name(rule.classes, tally, entries.causes[m])
    cause = 2 * best + (entries.causes[m, best] >= 0.9)
    risen = lanes.severity[s, k] != memory.told_severity[s, k]
    if not (risen or cause != memory.told_cause[s, k] or age % window == 0):
        return

    first = _weigh(rule, levels, lanes, s, k, features, entries.shift[m, 0], entries.scattered[m], z)
    grown = flagged and not risen and age % window == 0 and z[first] > _GROWTH * memory.told_size[s, k, first]
    grown &= math.hypot(features[first], features[sensors + first]) > _TELLING
    for j in range(sensors):
        grown &= z[first] > memory.told_size[s, k, j] / 3
    # Entries thin out with age, since a network that names faults may be run on each.
    if risen or grown or cause != memory.told_cause[s, k] or age <= 4 * window or age % (16 * window) == 0:
        for j in range(sensors if risen or grown else 0):
            memory.told_size[s, k, j] = max(z[j], memory.told_size[s, k, j] if age else 0.0)
        memory.told_cause[s, k] = cause
        for j in range(sensors):
            work[j] = levels.recent[s, j] if answers_for(lanes, s, k, top, j) else 0.0
        whiten(rule.whitener, work, entries.symptom[m])
        _enter(lanes, memory, s, k, i, grown, entries)


@routine
def _weigh(
    rule: Rule,
    levels: Levels,
    lanes: Lanes,
    s: int,
    k: int,
    features: np.ndarray,
    shift: np.ndarray,
    scattered: np.ndarray,
    sizes: np.ndarray,
) -> int:
    """Lane k's evidence, in the sensors' units and as `sizes` against their noise. Returns the most telling sensor.

    A sensor that adds little to the score is left out, however much it happens to be swinging.
    """
    sensors, top, first, lately = len(sizes), newest(lanes, s), 0, lanes.usual[s]
    for j in range(sensors):
        size = max(math.hypot(features[j], features[sensors + j]), math.hypot(lately[j], lately[sensors + j]))
        sizes[j] = size if answers_for(lanes, s, k, top, j) else -1.0
        if sizes[j] > sizes[first]:
            first = j
    least = max(sizes[first] / 3, min(sizes[first], _TELLING))
    for j in range(sensors):
        noise, move = rule.following.noise[j], levels.recent[s, j]
        growth = math.sqrt(levels.unrest[s, j]) - noise
        # A step widens the window's scatter too, but only while it passes through.
        lasting = lanes.settled[s] > rule.following.window and lately[sensors + j] > 2 * abs(lately[j]) + 3
        wider = features[sensors + j] > abs(features[j])
        scattered[j] = (lasting and growth > abs(move) / 4) or (wider and growth > abs(move) / 2)
        shift[j] = 0.0 if sizes[j] < least else growth if scattered[j] else move
        sizes[j] = abs(shift[j]) / noise
    return first


@routine
def _enter(lanes: Lanes, memory: Memory, s: int, k: int, i: int, revised: bool, entries: Entries) -> None:
    m, severity = entries.used[0], lanes.severity[s, k]
    mark = entries.marks[m]
    mark[0], mark[1], mark[2], mark[3] = i, k, severity, revised
    mark[4], mark[5] = lanes.onset[s, k, 0], lanes.onset[s, k, 1]
    memory.told_severity[s, k] = severity
    entries.used[0] += 1
