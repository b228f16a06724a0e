"""The one pipeline: a batch of records in, assessments and alerts out. Files, Kafka and evaluation all use it."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from gaspath.models.episodes import UNKNOWN
from gaspath.models.errors import InputError
from gaspath.models.limits import Limits
from gaspath.models.monitor import Judgement, Monitor
from gaspath.models.profile import Profile
from gaspath.models.records import ABSENT, Event, Records
from gaspath.models.stages import Status
from gaspath.models.state import Field
from gaspath.streaming import alert_book
from gaspath.streaming.alerts import Alert
from gaspath.streaming.fleet import Fleet

if TYPE_CHECKING:
    import polars as pl

MAX_ENGINES = 1_000_000
_LATEST = {"latest.score": Field(np.float32, (), np.nan), "latest.status": Field(np.int8)}


@dataclass
class Result(Judgement):
    """One assessment per record, in columns, and the alerts that the records caused."""

    monitor: Monitor
    records: Records
    slot: np.ndarray
    """(n,): the engine's row in the fleet's state; -1 if it was turned away at the cap."""
    alerts: list[Alert]
    alert_rows: list[int]

    def frame(self) -> "pl.DataFrame":
        """The assessments. `cycle` and `time` are there even if the records have only one of them."""
        import polars as pl

        def texts(names: list[str], index: np.ndarray) -> pl.Series:
            return pl.Series([*(name or None for name in names), None], dtype=pl.String).gather(index)

        cycle, time = (pl.Series(np.ascontiguousarray(key)).replace(ABSENT, None) for key in self.records.stamp.T)
        named = self.records.regime >= 0
        regime = np.where(named, self.records.regime, len(self.records.regimes) + self.regime)
        regime[~named & ((self.regime < 0) | np.isnan(self.records.values[:, 0]) & (self.status == Status.OFF))] = -1
        cause = np.where(self.status == Status.ANOMALY, len(self.monitor.classes), self.cause)
        columns = {
            "engine_id": texts(self.records.engines, self.records.engine),
            "cycle": cycle,
            "time": time.cast(pl.Datetime("us", "UTC")),
            "regime": texts([*self.records.regimes, *self.monitor.regimes], regime),
            "status": texts([status.name.lower() for status in Status], self.status),
            "score": pl.Series(self.score, nan_to_null=True),
            "fault": texts([*self.monitor.classes, UNKNOWN], cause),
        }
        if self.remaining is not None:
            for name, column in zip(("cycles", "low", "high"), self.remaining.T, strict=True):
                columns[f"remaining_{name}"] = pl.Series(np.ascontiguousarray(column), nan_to_null=True)
        return pl.DataFrame(columns)


@dataclass
class Standings:
    """Where engines stand now, one row each, in the pipeline's units."""

    slot: np.ndarray
    ids: list[str]
    score: np.ndarray
    """Of the last judged record; NaN before the first."""
    status: np.ndarray
    """Of the last record that was in order."""
    stamp: np.ndarray
    deviations: np.ndarray
    """(engines, blocks, sensors): recent corrected readings less the fleet's baseline. NaN before the first."""
    noise: np.ndarray
    """(blocks, sensors): the standard deviation of one healthy reading."""
    outlook: dict[str, np.ndarray]
    """From `Wear.outlook`, in the model's units."""


class Pipeline:
    """`profile` may give other columns, units and limits than the model's own, for the same channels."""

    def __init__(self, monitor: Monitor, profile: Profile | None = None, max_engines: int = MAX_ENGINES) -> None:
        if max_engines < 1:
            raise InputError(f"The engine cap is {max_engines}. Give 1 or more.")
        self.monitor, self.profile = monitor, profile.over(monitor.profile) if profile else monitor.profile
        self.gain, self.offset = map(np.array, self.profile.conversion(monitor.profile))
        self._converts = bool((self.gain != 1).any() or self.offset.any())
        self._limits = Limits(self.profile, monitor.regimes, calm=60 if monitor.quality.continuous else 10)
        self.fleet = Fleet(monitor, monitor.fields() | self._limits.fields() | alert_book.FIELDS | _LATEST, max_engines)
        self._book = alert_book.AlertBook(self.fleet, self.profile, self.gain)

    def process(self, records: Records, trace: bool = False) -> Result:
        """Judge the records in the order given. With `trace`, the verdicts also hold what a report draws."""
        if records.values.shape[1] != len(self.gain):
            raise InputError(f"The records need one column for each of {', '.join(self.profile.channels)}.")
        slot = self.fleet.find(records.engines)[records.engine]
        state, judged, rows = self.fleet.state, records, slot
        if len(slot) and slot.min() < 0:
            judged, rows = self._blanked(records, slot), np.maximum(slot, 0)
        converted = replace(judged, values=judged.values * self.gain + self.offset) if self._converts else judged

        judgement = self.monitor.process(state, rows, converted, trace)
        status = judgement.status
        findings = self._limits.check(state, rows, judged, judgement.regime, status) + judgement.findings
        alerts, alert_rows = self._book.enter(findings, records, rows, judgement.readings.event)

        stamped = (judged.stamp[:, 0] != ABSENT) | (judged.stamp[:, 1] != ABSENT)
        in_order = stamped & (status != Status.LATE) & (status != Status.DUPLICATE)
        scored = ~np.isnan(judgement.score)
        state["latest.status"][rows[in_order]] = status[in_order]
        state["latest.score"][rows[scored]] = judgement.score[scored]
        extras: dict[str, Any] = {"records": records, "slot": slot, "alerts": alerts, "alert_rows": alert_rows}
        return Result(**vars(judgement), monitor=self.monitor, **extras)

    def standings(self, slots: np.ndarray | None = None) -> Standings:
        """Of the given engines, or of all."""
        fleet, sensors = self.fleet, len(self.profile.sensors)
        slots = np.fromiter(fleet.slots.values(), np.int64, len(fleet)) if slots is None else slots
        deviations = (fleet.state["quality.recent"][slots] - self.monitor.baseline.reference_) / self.gain
        deviations[fleet.state["quality.taken"][slots] == 0] = np.nan
        return Standings(
            slot=slots,
            ids=[str(fleet.ids[slot]) for slot in slots.tolist()],
            score=fleet.state["latest.score"][slots],
            status=fleet.state["latest.status"][slots],
            stamp=fleet.state["order.last"][slots],
            deviations=deviations[:, :, :sensors],
            noise=(self.monitor.detector.noise_ / self.gain)[:, :sensors],
            outlook=self.monitor.wear.outlook(
                fleet.state, slots, self._limits.converted(self.gain, self.offset), self.monitor.regimes
            ),
        )

    @staticmethod
    def _blanked(records: Records, slot: np.ndarray) -> Records:
        """The rows of engines past the cap lose their stamp and event, which makes them invalid and touch no state."""
        refused = slot < 0
        return replace(
            records,
            stamp=np.where(refused[:, None], ABSENT, records.stamp),
            values=np.where(refused[:, None], np.nan, records.values),
            event=np.where(refused, Event.NONE, records.event).astype(np.int8),
        )
