"""An engine's age: cycles since new, or since its last overhaul. Records without a cycle count flights."""

import numpy as np

from gaspath.models.compiled import inlined, kernel
from gaspath.models.records import ABSENT, Event
from gaspath.models.stages import History, Readings
from gaspath.models.state import Field, State, new_state

FIELDS = {"wear_age": Field(np.int64, (3,))}
_AGE, _CYCLE, _FLIGHT = range(3)
_RENUMBERED = 100_000
"""No engine flies this many cycles between two reports: its counter has been replaced."""


def ages(state: State, readings: Readings) -> np.ndarray:
    """(n,) int64, after each row. It moves only on usable rows."""
    age = np.empty(len(readings.slot), np.int64)
    _advance(state["wear_age"], readings.slot, readings.stamp, readings.flight, readings.usable, readings.event, age)
    return age


def present(state: State, slots: np.ndarray) -> np.ndarray:
    return state["wear_age"][slots, _AGE]


def ages_in(history: History) -> np.ndarray:
    return ages(new_state(FIELDS, history.engines), history.readings)


@inlined
def overhauls(event: int) -> bool:
    return event == Event.SHOP_VISIT.value or event == Event.ENGINE_CHANGE.value


@kernel
def _advance(
    clock: np.ndarray,
    slot: np.ndarray,
    stamp: np.ndarray,
    flight: np.ndarray,
    usable: np.ndarray,
    event: np.ndarray,
    age: np.ndarray,
) -> None:
    for i in range(len(slot)):
        e, cycle = slot[i], stamp[i, 0]
        if overhauls(event[i]):
            clock[e, _AGE] = 0
        if usable[i] and flight[i] != clock[e, _FLIGHT]:
            step = max(flight[i] - clock[e, _FLIGHT], 1)
            if cycle != ABSENT and clock[e, _CYCLE] != ABSENT and 0 < cycle - clock[e, _CYCLE] < _RENUMBERED:
                step = cycle - clock[e, _CYCLE]
            clock[e, _AGE] += step
            clock[e, _CYCLE], clock[e, _FLIGHT] = cycle, flight[i]
        age[i] = clock[e, _AGE]
