"""A batch of records, in columns."""

from dataclasses import dataclass, field, fields, replace
from enum import IntEnum

import numpy as np

ABSENT = int(np.iinfo(np.int64).min)
"""A cycle or time that the record does not give. As `datetime64[us]` it reads NaT."""


class Event(IntEnum):
    NONE = 0
    WASH = 1
    SHOP_VISIT = 2
    SENSOR_CHANGE = 3
    ENGINE_CHANGE = 4
    ACKNOWLEDGE = 5


class Evolution(IntEnum):
    UNSTATED = 0
    ABRUPT = 1
    RAPID = 2


@dataclass
class Records:
    """Rows in the order they are to be processed. Text columns are indices into a list of names.

    An event that stands alone is a row whose values are all NaN; it needs no cycle or time.
    """

    engines: list[str]
    """Engine ids. Training needs them distinct; the pipeline lets them repeat."""
    engine: np.ndarray
    """(n,) int32, into `engines`."""
    stamp: np.ndarray
    """(n, 2) int64: the cycle, and the time in microseconds since 1970 UTC. Either may be ABSENT."""
    values: np.ndarray
    """(n, channels) float64, C order, in the order of `Profile.channels`. NaN where missing."""
    regimes: list[str]
    regime: np.ndarray
    """(n,) int16, into `regimes`; -1 where the record names none."""
    event: np.ndarray
    """(n,) int8 `Event`."""
    event_channel: np.ndarray
    """(n,) int16: the channel that a sensor change touched; -1 where it is not named."""
    comments: dict[int, str] = field(default_factory=dict)
    """An event's comment, by row."""
    faults: list[str] = field(default_factory=list)
    fault: np.ndarray | None = None
    """(n,) int16 label, into `faults`; -1 is healthy. For training and scoring, never for diagnosis."""
    evolution: np.ndarray | None = None
    """(n,) int8 `Evolution`. For scoring."""
    aircraft: list[str] = field(default_factory=list)
    installed_on: np.ndarray | None = None
    """(n,) int32, into `aircraft`; -1 where the record names none. For the report."""

    def __len__(self) -> int:
        return len(self.engine)

    def take(self, rows: np.ndarray | slice) -> "Records":
        """The rows chosen by a slice, a mask or indices."""
        columns = {f.name: getattr(self, f.name) for f in fields(self)}
        taken = {name: column[rows] for name, column in columns.items() if isinstance(column, np.ndarray)}
        comments = {}
        if self.comments:
            chosen = np.arange(len(self))[rows]
            comments = {int(i): self.comments[chosen[i]] for i in np.flatnonzero(np.isin(chosen, list(self.comments)))}
        return replace(self, **taken, comments=comments)  # type: ignore[arg-type]

    @classmethod
    def of(
        cls,
        values: np.ndarray,
        engine_id: np.ndarray | None = None,
        cycle: np.ndarray | None = None,
        time: np.ndarray | None = None,
        regime: np.ndarray | None = None,
        fault: np.ndarray | None = None,
    ) -> "Records":
        """Records from plain arrays. By default they are one engine's, and numbered from 1."""
        n = len(values)
        engines, engine = _index(np.full(n, "engine") if engine_id is None else engine_id)
        regimes, regime = _index(np.full(n, "") if regime is None else regime, "")
        faults, labels = ([], None) if fault is None else _index(fault, "", "none")
        stamp = np.full((n, 2), ABSENT)
        if time is not None:
            stamp[:, 1] = np.asarray(time, "datetime64[us]").view(np.int64)
        if cycle is not None or time is None:
            stamp[:, 0] = np.arange(1, n + 1) if cycle is None else cycle
        return cls(
            engines=engines,
            engine=engine,
            stamp=stamp,
            values=np.ascontiguousarray(values, np.float64),
            regimes=regimes,
            regime=regime.astype(np.int16),
            event=np.zeros(n, np.int8),
            event_channel=np.full(n, -1, np.int16),
            faults=faults,
            fault=None if labels is None else labels.astype(np.int16),
        )


def _index(texts: np.ndarray, *blank: str) -> tuple[list[str], np.ndarray]:
    names, index = np.unique(np.asarray(texts, str), return_inverse=True)
    kept = ~np.isin(names, blank)
    return names[kept].tolist(), np.where(kept, np.cumsum(kept) - 1, -1).astype(np.int32)[index]
