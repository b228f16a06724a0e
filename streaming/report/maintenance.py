"""Each engine's events, and what its washes and shop visits recovered."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gaspath.models.records import Event
from gaspath.models.wear.recovery import READINGS, recoveries
from gaspath.streaming.pipeline import Result
from gaspath.streaming.report.census import clipped
from gaspath.streaming.report.packing import Packer
from gaspath.streaming.report.scales import Scales

LEAST_BATCH = 50_000
EVENTS_IN_ALL = 50_000
EVENTS_PER_ENGINE = (4, 200)


@dataclass(slots=True)
class _Entry:
    stamp: list[float]
    kind: Event
    sensor: str
    comment: str
    recovery: np.ndarray | None = None
    """(2, blocks, sensors): the shift and its standard error."""
    settled: bool = False
    clouded: bool = False
    """Whether a fault began among the readings compared."""


class Maintenance:
    """Holds each engine's latest rows at full detail, for the sake of events that are recent or yet to come."""

    def __init__(self, scales: Scales) -> None:
        self.scales = scales
        self._events: dict[int, dict[int, _Entry]] = {}
        self._omitted: dict[int, int] = {}
        self._parts: list[tuple[np.ndarray, ...]] = []
        self._rows = self._held = self._waiting = 0

    def add(self, result: Result, stamp: np.ndarray, engines: int) -> None:
        readings, channels = result.readings, self.scales.profile.channels
        kept = int(np.clip(EVENTS_IN_ALL // max(engines, 1), *EVENTS_PER_ENGINE))
        for row in np.flatnonzero(readings.event).tolist():
            slot, channel = int(result.slot[row]), readings.event_channel[row]
            events = self._events.setdefault(slot, {})
            sensor, comment = channels[channel] if channel >= 0 else "", clipped(result.records.comments.get(row, ""))
            events[self._rows + row] = _Entry(stamp[row].tolist(), Event(readings.event[row]), sensor, comment)
            while len(events) > kept:
                del events[next(iter(events))]
                self._omitted[slot] = self._omitted.get(slot, 0) + 1
        rows = np.flatnonzero(readings.usable | (readings.event != Event.NONE))
        corrected = readings.corrected[rows, : self.scales.sensors].astype(np.float32)
        slot_of, block = result.slot[rows].astype(np.int32), readings.block[rows].astype(np.int8)
        flagged = np.where(np.isnan(result.score[rows]), -1, result.verdicts.lane[rows] >= 0).astype(np.int8)
        columns = slot_of, block, readings.event[rows], corrected, readings.usable[rows], flagged, self._rows + rows
        self._parts.append(columns)
        self._rows += len(stamp)
        self._waiting += len(rows)
        if self._waiting > max(self._held // 2, LEAST_BATCH) or len(self._parts) > 1000:
            self.measure()

    def measure(self) -> None:
        if not self._waiting:
            return
        columns = [np.concatenate(column) for column in zip(*self._parts, strict=True)]
        self._parts.clear()
        order = np.argsort(columns[0], kind="stable")
        slot, block, event, corrected, usable, flagged, number = columns = [column[order] for column in columns]
        later = slot.searchsorted(slot, "right") - np.arange(len(slot))
        blocks = len(self.scales.blocks)
        serviced = np.flatnonzero(np.isin(slot, slot[(event == Event.WASH) | (event == Event.SHOP_VISIT)]))
        for rows in np.split(serviced, np.flatnonzero(np.diff(slot[serviced] // 256)) + 1) if len(serviced) else []:
            found = recoveries(slot[rows], block[rows], event[rows], corrected[rows].astype(float), usable[rows])
            for row, shift, error in zip(rows[found.row], found.shift, found.error, strict=True):
                entry = self._events[int(slot[row])].get(int(number[row]))
                if entry is not None and not entry.settled:
                    entry.recovery = np.full((2, blocks, self.scales.sensors), np.nan, np.float32)
                    entry.recovery[:, : len(shift)] = shift, error
                    near = slice(max(row - READINGS * blocks, 0), row + READINGS * blocks)
                    judged = flagged[near][(slot[near] == slot[row]) & (flagged[near] >= 0)]
                    entry.clouded = bool((np.diff(judged) > 0).any())
                    entry.settled = later[row] > READINGS * blocks
        recent = later <= (2 * READINGS + 2) * blocks
        self._parts, self._held, self._waiting = [tuple(column[recent] for column in columns)], int(recent.sum()), 0

    def describe(self, slot: int, axis: int, packer: Packer) -> dict[str, Any]:
        """As of the last `measure`. Recoveries are counted in the steps of the trends."""
        gain, steps = self.scales.gain[: self.scales.sensors], self.scales.steps

        events = [
            {
                "x": entry.stamp[axis],
                "kind": entry.kind.name.lower(),
                "sensor": entry.sensor,
                "comment": entry.comment,
                "clouded": entry.clouded,
                "recovery": None
                if entry.recovery is None
                else packer.lines((entry.recovery * gain / steps).reshape(2, -1), 0.5),
            }
            for entry in self._events.get(slot, {}).values()
        ]
        return {"events": events, "omitted_events": self._omitted.get(slot, 0)}
