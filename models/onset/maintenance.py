"""What maintenance does to an engine's level and its open faults."""

import numpy as np

from gaspath.models.compiled import routine
from gaspath.models.gaps import predates
from gaspath.models.onset.entries import Entries, close, enter_measured
from gaspath.models.onset.memory import Memory, Phase, forget_window, settled_shift
from gaspath.models.onset.search import ONE_SIDED, Directions, Workings, along, product
from gaspath.models.records import Event
from gaspath.models.stages import LANES, WARM_UP, Readings

AFTER_WASH = 3
"""Flights unjudged after a wash. Washes can be frequent, so they must not each cost a whole warm-up."""
_ONSET_ERROR = 3.0
"""Flights by which the step that maintenance itself makes may be dated too late."""
_CLEARLY_WORSE = 32.0
"""Squared standard errors."""


@routine
def maintain(
    directions: Directions, errors: np.ndarray, step: np.ndarray, memory: Memory, rows: Readings, out: Entries, i: int
) -> None:
    """A shop visit or a new engine ends every fault, and a new sensor its own. A wash ends none by itself."""
    s, event, channel = rows.slot[i], rows.event[i], rows.event_channel[i]
    blocks, channels = memory.level.shape[1:]
    rebases = event != Event.SENSOR_CHANGE or channel < 0
    for lane in range(LANES):
        phase = memory.phase[s, lane]
        if phase == Phase.FREE:
            continue
        backdated = phase != Phase.SUSPECT and not rows.usable[i]
        if backdated and predates(event, rows.stamp[i], memory.onset[s, lane], step, _ONSET_ERROR):
            continue
        replaced = event == Event.SENSOR_CHANGE and _is_sensor_error(directions, errors, memory.shift[s, lane], channel)
        if replaced or event == Event.SHOP_VISIT or event == Event.ENGINE_CHANGE or phase == Phase.SUSPECT:
            close(memory, s, lane, out, i)
            # The quality stage trims a named new sensor to read as the old one did, error and all.
            rebases |= replaced and phase != Phase.SETTLED
            for b in range(blocks if replaced and channel >= 0 else 0):
                for c in range(channels):
                    memory.healthy[s, b, c] += memory.shift[s, lane, b, c]
    if not rebases:
        return
    settled, young = memory.flown[s] > AFTER_WASH, False
    for lane in range(LANES):
        if memory.phase[s, lane] == Phase.GROWING:
            memory.phase[s, lane], young = Phase.SETTLED.value, True
    for b in range(blocks):
        for c in range(channels):
            if settled:
                unfaulted = memory.level[s, b, c] - settled_shift(memory, s, b, c)
                memory.origin[s, b, c] = memory.healthy[s, b, c] if young else unfaulted
            if event == Event.ENGINE_CHANGE:
                memory.trend[s, b, c] = 0
    memory.washed[s] = event == Event.WASH and (settled or memory.washed[s])
    memory.flown[s], memory.flight[s] = 0, 0
    forget_window(memory, s)


@routine
def check_wash(
    directions: Directions,
    named: int,
    drift: np.ndarray,
    memory: Memory,
    s: int,
    stamp: np.ndarray,
    work: Workings,
    out: Entries,
    i: int,
) -> None:
    """A wash can only do good, so a level that is clearly worse than before it is a fault that began there."""
    weight, free = work.weight[0], -1
    for lane in range(LANES):
        free = lane if memory.phase[s, lane] == Phase.FREE else free
    length = 0.0
    for b in range(len(weight)):
        weight[b] = 1 / (memory.spread[s, b, 0] + 1 / WARM_UP)
        for c in range(work.shift.shape[1]):
            work.shift[b, c] = memory.level[s, b, c] - settled_shift(memory, s, b, c) - memory.origin[s, b, c]
        length += weight[b] * product(directions.whitener[b], work.shift[b], work.shift[b])
    signal = length - 1.5 * work.shift.size
    size, explained = along(directions.whitener, work.shift, weight, drift)
    worse = size > 0 and explained > max(_CLEARLY_WORSE, 0.5 * signal)
    for d in range(named):
        size, explained = along(directions.whitener, work.shift, weight, directions.shifts[d])
        worse |= directions.prior[d, 3] >= ONE_SIDED and size > 0 and explained > max(_CLEARLY_WORSE, 0.8 * signal)
    if worse and free >= 0:
        memory.phase[s, free], memory.age[s, free], memory.doubt[s, free] = Phase.SETTLED.value, 0, 0.0
        memory.onset[s, free, 0], memory.onset[s, free, 1] = stamp[0], stamp[1]
        for b in range(len(weight)):
            for c in range(work.shift.shape[1]):
                memory.shift[s, free, b, c], memory.healthy[s, b, c] = work.shift[b, c], memory.origin[s, b, c]
        enter_measured(directions, memory, s, free, work.shift, weight, out, i)


@routine
def _is_sensor_error(directions: Directions, errors: np.ndarray, shift: np.ndarray, channel: int) -> bool:
    """Whether the shift is mostly an error of the channel, or of any one channel if that is -1."""
    for c in range(shift.shape[1]):
        explained, whole = 0.0, 0.0
        for b in range(len(shift)):
            whitener, error = directions.whitener[b], errors[b, c]
            explained += product(whitener, shift[b], error) ** 2 / product(whitener, error, error)
            whole += product(whitener, shift[b], shift[b])
        if (channel < 0 or channel == c) and explained > 0.7 * whole:
            return True
    return False
