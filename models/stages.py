"""What the monitor's stages hand to each other, and the contracts that they keep.

Every stage sees all rows of a batch in arrival order and keeps what it remembers in `State`, so its
results depend on one engine's records and the model alone, however the input is cut into batches.
"""

from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple, Protocol

import numpy as np

from gaspath.models.compiled import routine
from gaspath.models.state import Field, State

WARM_UP = 10
"""Flights from which an engine's own level is first learnt. They are not judged."""
LANES = 3
"""Faults that can be open on one engine at once. Each has a lane for as long as it lasts."""


class Status(IntEnum):
    WARMING = 0
    NORMAL = 1
    TRANSIENT = 2
    OFF = 3
    LATE = 4
    DUPLICATE = 5
    INVALID = 6
    ANOMALY = 7
    FAULT = 8


class Level(IntEnum):
    CLEAR = 0
    SUSPECT = 1
    """Worth naming, but it neither raises an alert nor clears one."""
    WARNING = 2
    CRITICAL = 3


class Readings(NamedTuple):
    """A batch after ordering, the steady-state filter, the fleet baseline and the quality checks.

    A block is a regime that is tracked by itself, such as takeoff; regimes that never share a flight are
    pooled into one. Events apply on every row, usable or not, before its readings.
    """

    slot: np.ndarray
    """(n,) int64: the engine's row in the state."""
    stamp: np.ndarray
    """(n, 2) int64: cycle and time."""
    flight: np.ndarray
    """(n,) int64: the engine's flights, counted from 1 as they arrive. One flight's records share it."""
    block: np.ndarray
    """(n,) int64."""
    usable: np.ndarray
    """(n,) bool. The columns below, events apart, mean nothing on other rows."""
    values: np.ndarray
    """(n, channels) float64: as recorded, but with masked cells filled in."""
    corrected: np.ndarray
    """(n, channels) float64: what the sensors would read at the block's reference conditions, in their own units,
    then the conditions. Never NaN: a masked cell holds the value that the other channels imply."""
    masked: np.ndarray
    """(n, channels) bool: missing, wild, stuck or implausible."""
    event: np.ndarray
    """(n,) int8 `Event`."""
    event_channel: np.ndarray
    """(n,) int16: the channel of a sensor change, or -1. The quality stage keeps a named channel's corrected
    readings continuous across the change, so later stages need not re-base for it."""
    doubted: np.ndarray
    """(n,) bool: a lone jump in one channel was masked. It may yet prove to be the first record of a fault."""
    lost: np.ndarray
    """(n, channels) bool: masked for some records now, or never read. What is filled in there is no evidence."""


@dataclass
class History:
    """Training data: `readings.slot` numbers the engines from 0, and each engine's rows are in order."""

    readings: Readings
    engines: int
    sensors: int
    """How many of the leading channels are sensors."""
    blocks: int
    classes: list[str]
    fault: np.ndarray
    """(n,) into `classes`; -1 is healthy."""
    noise_floor: np.ndarray
    """(blocks, channels): the least standard deviation to assume, for constant and coarsely rounded channels."""
    errors: np.ndarray | None = None
    """(blocks, channel, channels): how the corrected record moves when one channel reads high."""


class Suspects(NamedTuple):
    """A detector's view of an episode at some rows, in row order. It holds until the lane's next entry.

    The detector does its own debouncing: WARNING or CRITICAL opens the lane's alert and CLEAR closes it.
    """

    row: np.ndarray
    """(m,) int64."""
    lane: np.ndarray
    """(m,) int64, below LANES."""
    level: np.ndarray
    """(m,) int8 `Level`."""
    revised: np.ndarray
    """(m,) bool: worth an update of the alert even if cause and level are as before."""
    onset: np.ndarray
    """(m, 2) int64 stamp."""
    shift: np.ndarray
    """(m, blocks, channels) float64, in the sensors' own units."""
    symptom: np.ndarray
    """(m, features) float64: the shift in standard deviations of a healthy record, as a classifier takes it."""
    causes: np.ndarray
    """(m, classes + 1) float64 probabilities; the last column is `unknown`."""
    scattered: np.ndarray | None = None
    """(m, channels) bool: where `shift` is a growth of the standard deviation, not a move of the level."""


class Verdicts(NamedTuple):
    score: np.ndarray
    """(n,) float64, higher is worse, scaled so that rows above 1 are flagged. NaN where not judged."""
    lane: np.ndarray
    """(n,) int64: the episode for which the row is flagged, or -1."""
    suspects: Suspects
    expected: np.ndarray | None = None
    """When traced, (n, channels): the corrected readings of this engine if healthy. NaN where not judged."""
    features: np.ndarray | None = None
    """When traced, (n, features): what the detector's `gmmoc_` scored. NaN where not judged."""
    stepped: np.ndarray | None = None
    """(n,) bool: in a step that must not count as wear, such as a recovery or an open fault's sudden change."""


class Detector(Protocol):
    """Decides which records are faulty. One with a fingerprint also has `gmmoc_`, and `envelopes_`: the warning
    and critical values of `-gmmoc_.score_samples`."""

    @property
    def classes_(self) -> list[str]: ...

    @property
    def noise_(self) -> np.ndarray:
        """(blocks, channels): the standard deviation of a healthy corrected reading about its expected value."""

    def fit(self, history: History) -> "Detector": ...

    def fields(self) -> dict[str, Field]: ...

    def judge(self, state: State, readings: Readings, trace: bool = False) -> Verdicts: ...


@dataclass
class Finding:
    """A change in what is wrong with an engine. Findings with one `topic` are one episode, until CLEAR."""

    row: int
    topic: str
    """Such as `lane/0`, `limit/T48` or `deterioration`."""
    kind: str
    """`fault`, `anomaly`, `deterioration`, `limit` or `data_quality`."""
    level: Level
    onset: tuple[int, int]
    evidence: list[tuple[int, float]] = field(default_factory=list)
    """(channel, shift in the model's unit), the most telling first."""
    causes: list[tuple[str, float]] = field(default_factory=list)
    """(class, probability), the likeliest first."""
    scattered: frozenset[int] = frozenset()
    """The channels whose evidence is a growth of their standard deviation."""
    detail: str = ""
    """A sentence for the alert, where evidence and causes do not say it all."""


class Changes(NamedTuple):
    """Where a kernel notes that an alert changed level: (row, subject, level, a detail of its own) in `entries`."""

    entries: np.ndarray
    used: np.ndarray

    @classmethod
    def room_for(cls, most: int) -> "Changes":
        # Pages that are never written cost nothing.
        return cls(np.empty((most, 4), np.int64), np.zeros(1, np.int64))

    def noted(self) -> list[list[int]]:
        return self.entries[: self.used[0]].tolist()


@routine
def note_change(changes: Changes, row: int, channel: int, level: int, onset: int) -> None:
    entry = changes.entries[changes.used[0]]
    entry[0], entry[1], entry[2], entry[3] = row, channel, level, onset
    changes.used[0] += 1
