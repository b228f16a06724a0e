"""Makes one episode of a detector's running view, and picks out the changes that are worth an alert."""

from typing import NamedTuple

import numpy as np

from gaspath.models.compiled import inlined, kernel
from gaspath.models.records import Event
from gaspath.models.stages import LANES, Changes, Finding, Level, Readings, Suspects, Verdicts, note_change
from gaspath.models.state import Field, Meaning, State

UNKNOWN = "unknown"
GRACE = 3
"""Flights for which an alert on snapshots outlasts its fault, so that one which comes back is the same alert."""
_BACK_OFF, _MOST_RETURNS = 5, 2
"""Each quick return makes the grace so many times longer."""
_RENAME_AT = 0.9
"""The probability that another cause must reach before an open alert takes its name."""
_MOST_CAUSES, _MOST_EVIDENCE = 3, 5

FIELDS = {
    "episodes.level": Field(np.int8, (LANES,)),
    "episodes.announced": Field(np.int16, (LANES,), -1, Meaning.CAUSE),
    "episodes.lane": Field(np.int8, (LANES,), -1),
    "episodes.gone": Field(np.int16, (LANES,)),
    "episodes.cause": Field(np.int16, (LANES,), -1, Meaning.CAUSE),
    "episodes.returns": Field(np.int8),
    "episodes.watch": Field(np.int16),
    "episodes.flight": Field(np.int64),
}


class _Memory(NamedTuple):
    """The first four are per episode."""

    level: np.ndarray
    announced: np.ndarray
    lane: np.ndarray
    """The detector's lane, or -1 once that has cleared."""
    gone: np.ndarray
    """Flights since then."""
    cause: np.ndarray
    """Per lane: the latest name."""
    returns: np.ndarray
    watch: np.ndarray
    """Flights left in which a new episode counts as a return."""
    flight: np.ndarray


def follow(
    state: State, readings: Readings, verdicts: Verdicts, classes: list[str], noise: np.ndarray, grace: int
) -> tuple[np.ndarray, list[Finding]]:
    """Each row's cause (-1 for none or unknown), and the findings. `noise` is (blocks, sensors)."""
    suspects, n = verdicts.suspects, len(readings.slot)
    cause, changes = np.empty(n, np.int16), Changes.room_for(LANES * n + 2 * len(suspects.row))
    entries = suspects.row, suspects.lane, suspects.level, suspects.revised, suspects.causes
    row, lane, level, revised, causes = map(np.ascontiguousarray, entries)
    memory = _Memory(*(state[name] for name in FIELDS))
    _follow(memory, grace, readings, verdicts.lane, row, lane, level, revised, causes, cause, changes)
    names = [*classes, UNKNOWN]
    return cause, [_finding(suspects, readings, change, names, noise) for change in changes.noted()]


def _finding(suspects: Suspects, readings: Readings, change: list[int], names: list[str], noise: np.ndarray) -> Finding:
    row, episode, level, j = change
    topic = f"lane/{episode}"
    if level == Level.CLEAR:
        return Finding(row, topic, "anomaly", Level.CLEAR, (0, 0))
    probability = suspects.causes[j]
    likeliest = np.argsort(-probability, kind="stable")[:_MOST_CAUSES]
    causes = [(names[k], float(probability[k])) for k in likeliest if k == likeliest[0] or probability[k] >= 0.01]
    sizes = np.abs(suspects.shift[j, :, : noise.shape[1]]) / noise * ~readings.lost[row, : noise.shape[1]]
    block, size = sizes.argmax(axis=0), sizes.max(axis=0)
    largest = np.argsort(-size, kind="stable")[:_MOST_EVIDENCE]
    evidence = [(int(c), float(suspects.shift[j, block[c], c])) for c in largest if size[c] >= size.max() / 3]
    scattered = frozenset([] if suspects.scattered is None else np.flatnonzero(suspects.scattered[j]).tolist())
    kind = "anomaly" if causes[0][0] == UNKNOWN else "fault"
    return Finding(row, topic, kind, Level(level), tuple(suspects.onset[j].tolist()), evidence, causes, scattered)


@kernel
def _follow(
    memory: _Memory,
    grace: int,
    readings: Readings,
    flagged_lane: np.ndarray,
    row: np.ndarray,
    lane: np.ndarray,
    level: np.ndarray,
    revised: np.ndarray,
    causes: np.ndarray,
    cause: np.ndarray,
    changes: Changes,
) -> None:
    j = 0
    for i in range(len(cause)):
        s, first = readings.slot[i], j
        while j < len(row) and row[j] == i:
            best = 0
            for c in range(causes.shape[1]):
                if causes[j, c] > causes[j, best]:
                    best = c
            name = best if best < causes.shape[1] - 1 and level[j] != Level.CLEAR else -1
            sure, memory.cause[s, lane[j]] = causes[j, best] >= _RENAME_AT, name
            e = _episode(memory, s, lane[j], name if sure else -1, level[j] >= Level.WARNING)
            if e >= 0 and level[j] == Level.CLEAR:
                memory.lane[s, e], memory.gone[s, e] = -1, 0
                memory.watch[s] = max(grace, 1) * _BACK_OFF ** (memory.returns[s] + 1)
                if not grace or (readings.event[i] != Event.NONE and readings.event[i] != Event.ACKNOWLEDGE):
                    memory.level[s, e] = 0
                    note_change(changes, i, e, memory.level[s, e], j)
            elif e >= 0 and (level[j] > memory.level[s, e] or revised[j] or (sure and name != memory.announced[s, e])):
                memory.level[s, e], memory.announced[s, e] = max(memory.level[s, e], level[j]), name
                note_change(changes, i, e, memory.level[s, e], j)
            j += 1
        if memory.watch[s] and readings.usable[i] and readings.flight[i] != memory.flight[s]:
            memory.flight[s] = readings.flight[i]
            if j == first:
                memory.watch[s] -= 1
            for e in range(LANES):
                if memory.level[s, e] and memory.lane[s, e] < 0:
                    memory.gone[s, e] += 1
                    if memory.gone[s, e] > grace * _BACK_OFF ** memory.returns[s] or not memory.watch[s]:
                        memory.level[s, e] = 0
                        note_change(changes, i, e, memory.level[s, e], j)
            if not memory.watch[s]:
                memory.returns[s] = 0
        cause[i] = memory.cause[s, flagged_lane[i]] if flagged_lane[i] >= 0 else -1


@inlined
def _episode(memory: _Memory, s: int, lane: int, name: int, opens: bool) -> int:
    """The lane's episode. A lane that `opens` takes up one in its grace, unless that is surely another fault."""
    free, waiting, alike = -1, -1, -1
    for e in range(LANES - 1, -1, -1):
        if memory.lane[s, e] == lane:
            return e
        if not memory.level[s, e]:
            free = e
        elif memory.lane[s, e] < 0:
            waiting = e
            if min(name, memory.announced[s, e]) < 0 or name == memory.announced[s, e]:
                alike = e
    if not opens:
        return -1
    e = alike if alike >= 0 else free if free >= 0 else waiting
    memory.lane[s, e] = lane
    if memory.watch[s]:
        memory.returns[s] = min(memory.returns[s] + 1, _MOST_RETURNS)
    return e
