"""Puts each engine's records into flights, and finds those that are late or repeated."""

from typing import NamedTuple

import numpy as np

from gaspath.models.compiled import inlined, kernel, routine
from gaspath.models.records import ABSENT, Event, Records
from gaspath.models.stages import Status
from gaspath.models.state import Field, State

REMEMBERED = 24
"""The latest records whose identities are kept. Older ones are known by their cycle, back past `_GAPS` gaps."""
LEAP = 20
"""Usual steps. A record further ahead than this is doubted until `_BELIEVED` flights have followed on from it."""
_BELIEVED = 3
_ABSURD = 50
"""Leaps. One so long is never believed over a record that follows on from before it."""
_GAPS, _EVENTS = 4, 4

FIELDS = {
    "order.last": Field(np.int64, (2,), ABSENT),
    "order.before_leap": Field(np.int64, (), ABSENT),
    "order.since_leap": Field(np.int8),
    "order.known_since": Field(np.int64, (), np.iinfo(np.int64).max),
    "order.gaps": Field(np.int64, (_GAPS, 2), ABSENT),
    "order.events": Field(np.uint32, (_EVENTS,)),
    "order.restart": Field(np.int8),
    "order.flight": Field(np.int64),
    "order.blocks_seen": Field(np.uint32),
    "order.identities": Field(np.uint32, (REMEMBERED,)),
    "order.next_identity": Field(np.uint8),
}


class _Memory(NamedTuple):
    last: np.ndarray
    before_leap: np.ndarray
    since_leap: np.ndarray
    known_since: np.ndarray
    gaps: np.ndarray
    """The last runs of cycles, first and last, in which a record is missing. From `known_since` there are no others."""
    events: np.ndarray
    restart: np.ndarray
    """The maintenance event after which the next record may count its cycles afresh."""
    flight: np.ndarray
    blocks_seen: np.ndarray
    identities: np.ndarray
    next_identity: np.ndarray


def order(
    state: State, slot: np.ndarray, records: Records, regime: np.ndarray, block_of: np.ndarray, steps: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each row's status (NORMAL if it is in order), its flight, and its event (none on a duplicate).

    `regime` is -1 where the model does not know it. `steps` is the usual step in cycles and in microseconds.
    """
    status, flight, event = np.empty(len(slot), np.int8), np.empty(len(slot), np.int64), records.event.copy()
    memory = _Memory(*(state[name] for name in FIELDS))
    columns = records.stamp, records.values, records.event_channel
    _order(memory, slot, *columns, regime, block_of, steps, status, flight, event)
    return status, flight, event


@kernel
def _order(
    memory: _Memory,
    slot: np.ndarray,
    stamp: np.ndarray,
    values: np.ndarray,
    event_channel: np.ndarray,
    regime: np.ndarray,
    block_of: np.ndarray,
    steps: np.ndarray,
    status: np.ndarray,
    flight: np.ndarray,
    event: np.ndarray,
) -> None:
    whole = 0
    for block in block_of:
        whole |= 1 << block
    for i in range(len(slot)):
        s = slot[i]
        axis = 0 if stamp[i, 0] != ABSENT else 1
        key = stamp[i, axis]
        blank, had_event = _is_blank(values[i]), event[i] != Event.NONE
        placed = not blank and key != ABSENT and regime[i] >= 0
        identity = (key * 33 + regime[i] + 1) & 0xFFFFFFFF
        if had_event and key != ABSENT and _is_repeated_event(memory, s, identity, event[i], event_channel[i], blank):
            event[i] = Event.NONE
        if event[i] == Event.ENGINE_CHANGE or event[i] == Event.SHOP_VISIT:
            memory.restart[s] = event[i]
        if placed and axis == 0:
            _restart_cycles(memory, s, key, stamp[i, 1])
        if placed:
            status[i] = _place(memory, s, axis, key, identity, 1 << block_of[regime[i]], whole, LEAP * steps[axis])
        else:
            status[i] = Status.OFF if blank and had_event else Status.INVALID
        if status[i] == Status.NORMAL and stamp[i, 1] != ABSENT:
            memory.last[s, 1] = stamp[i, 1]
        if status[i] == Status.DUPLICATE:
            event[i] = Event.NONE
        flight[i] = memory.flight[s]


@inlined
def _place(memory: _Memory, s: int, axis: int, key: int, identity: int, bit: int, whole: int, leap: float) -> Status:
    last, seen, before = memory.last[s, axis], memory.blocks_seen[s], memory.before_leap[s]
    ahead = float(key) - float(last)
    joins = last != ABSENT and not seen & bit and (key == last or (axis == 1 and 0 < ahead <= leap))
    if not joins and key <= last:
        if _is_remembered(memory, s, identity) or (axis == 0 and key < last and _was_whole(memory, s, key)):
            return Status.DUPLICATE
        nearer_before = float(key) - float(before) < -ahead if before != ABSENT else -ahead > leap
        doubted = memory.since_leap[s] < _BELIEVED or (before != ABSENT and -ahead > _ABSURD * leap)
        resumes = doubted and key >= before and nearer_before
        if key < last and not resumes:
            _remember(memory, s, identity)
            return Status.LATE
        if resumes:
            memory.since_leap[s], memory.before_leap[s] = _BELIEVED, ABSENT
    if not joins:
        if ahead > leap:
            if memory.since_leap[s] >= _BELIEVED:
                memory.before_leap[s] = last
            memory.since_leap[s] = 0
        elif memory.since_leap[s] < _BELIEVED:
            memory.since_leap[s] += 1
        if axis == 0 and (key != last + 1 or seen != whole):
            _note_gap(memory, s, last + (seen == whole), key)
        memory.flight[s] += 1
        memory.blocks_seen[s] = 0
    memory.last[s, axis] = key
    memory.blocks_seen[s] |= bit
    _remember(memory, s, identity)
    return Status.NORMAL


@routine
def _is_repeated_event(memory: _Memory, s: int, identity: int, event: int, channel: int, alone: bool) -> bool:
    """An event is never late, but one that is delivered again must not end what has begun since."""
    mark, found = ((identity * 1009 + channel) * 7 + event) & 0xFFFFFFFF, False
    for k in range(_EVENTS):
        found |= memory.events[s, k] == mark
    # A second comment may well be given at the same cycle.
    if event == Event.ACKNOWLEDGE and alone:
        return False
    if not found:
        for k in range(_EVENTS - 1, 0, -1):
            memory.events[s, k] = memory.events[s, k - 1]
        memory.events[s, 0] = mark
    return found


@inlined
def _restart_cycles(memory: _Memory, s: int, cycle: int, time: int) -> None:
    """A cycle counter may start again after maintenance, or where the time shows that the record is new."""
    last, event = memory.last[s, 0], memory.restart[s]
    memory.restart[s] = 0
    if cycle >= last:
        return
    newer = memory.last[s, 1] != ABSENT and time > memory.last[s, 1] and last - cycle > LEAP
    if event == Event.ENGINE_CHANGE or (cycle < last / 2 and (newer or event == Event.SHOP_VISIT)):
        memory.last[s, 0], memory.before_leap[s], memory.since_leap[s] = ABSENT, ABSENT, _BELIEVED
        for k in range(REMEMBERED):
            memory.identities[s, k] = 0


@routine
def _note_gap(memory: _Memory, s: int, first: int, next_cycle: int) -> None:
    gaps = memory.gaps[s]
    afresh = first <= ABSENT + 1 or first > next_cycle
    memory.known_since[s] = next_cycle if afresh else max(memory.known_since[s], gaps[_GAPS - 1, 1] + 1)
    for k in range(_GAPS - 1, -1, -1):
        gaps[k, 0] = ABSENT if afresh else gaps[k - 1, 0] if k else first
        gaps[k, 1] = ABSENT if afresh else gaps[k - 1, 1] if k else next_cycle - 1


@routine
def _was_whole(memory: _Memory, s: int, cycle: int) -> bool:
    whole = cycle >= memory.known_since[s]
    for k in range(_GAPS):
        whole &= not memory.gaps[s, k, 0] <= cycle <= memory.gaps[s, k, 1]
    return whole


@inlined
def _remember(memory: _Memory, s: int, identity: int) -> None:
    memory.identities[s, memory.next_identity[s]] = identity
    memory.next_identity[s] = (memory.next_identity[s] + 1) % REMEMBERED


@inlined
def _is_remembered(memory: _Memory, s: int, identity: int) -> bool:
    found = False
    for k in range(REMEMBERED):
        found |= memory.identities[s, k] == identity
    return found


@inlined
def _is_blank(row: np.ndarray) -> bool:
    for value in row:  # noqa: SIM110 (Numba compiles no generator expressions)
        if value == value:
            return False
    return True
