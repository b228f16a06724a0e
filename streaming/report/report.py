"""Collects a replay chunk by chunk, in bounded memory, and writes it as one page."""

import base64
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from gaspath.models.errors import InputError
from gaspath.models.stages import Status
from gaspath.models.transfer import grad_cam
from gaspath.streaming.pipeline import Pipeline, Result
from gaspath.streaming.report import document
from gaspath.streaming.report.buckets import Buckets
from gaspath.streaming.report.census import Census, float_stamps
from gaspath.streaming.report.fingerprints import Fingerprints
from gaspath.streaming.report.logbook import Episode, Logbook
from gaspath.streaming.report.maintenance import Maintenance
from gaspath.streaming.report.packing import Packer
from gaspath.streaming.report.scales import Scales
from gaspath.streaming.report.sisters import Sisters
from gaspath.streaming.report.trends import Trends
from gaspath.streaming.report.watch_list import Entry

MAX_BYTES = 19_000_000
IN_FULL = 100
"""The engines at the top of the list, which get every fingerprint view and are the last to lose points."""
PICTURED = 20
"""The engines at the top of the list whose most urgent named fault gets a Grad-CAM picture."""
_AXES = ("cycle", "time")
_HOUR, _DAY = 3_600e6, 86_400e6


class Report:
    """Give `add` every result of `pipeline.process(records, trace=True)`, in order, then `write`."""

    def __init__(self, pipeline: Pipeline, title: str = "Fleet report") -> None:
        self.pipeline, self.title = pipeline, title
        self._scales = Scales(pipeline)
        self._census = Census(pipeline.profile.channels)
        self._logbook = Logbook()
        self._maintenance = Maintenance(self._scales)
        self._trends = Trends(pipeline, self._scales)
        has_fingerprint = getattr(pipeline.monitor.detector, "gmmoc_", None) is not None
        self._fingerprints = Fingerprints(pipeline.monitor) if has_fingerprint else None
        self._stores: list[Buckets | Fingerprints] = [
            *self._trends.stores,
            *([] if self._fingerprints is None else [self._fingerprints]),
        ]

    def add(self, result: Result) -> None:
        if result.verdicts.expected is None:
            raise InputError("The report needs traced results. Call pipeline.process(records, trace=True).")
        in_order = (result.slot >= 0) & (result.status != Status.LATE) & (result.status != Status.DUPLICATE)
        stamp, engines = float_stamps(result.records.stamp), len(self.pipeline.fleet)
        filled = self._census.add(result, stamp, in_order)
        self._logbook.add(result, filled, engines)
        self._maintenance.add(result, filled, engines)
        self._trends.add(result, stamp, in_order)
        if self._fingerprints is not None:
            self._fingerprints.add(result, stamp)
        for store in self._stores:
            if store.full:
                store.merge(self._weights())

    def write(self, path: str | Path, rejected: Sequence[tuple[str, int, str]] = ()) -> None:
        """`rejected` holds the source, line and reason of each row that could not be read."""
        self._maintenance.measure()
        standings = self.pipeline.standings(np.flatnonzero(self._census.engines["statuses"].any(axis=1)))
        monitor = self.pipeline.monitor
        in_hours = monitor.quality.continuous and not np.isnan(self._census.period).any() and monitor.steps[1] < _DAY
        pace = monitor.steps[1] / _HOUR if in_hours else 1.0
        entries = [
            Entry(standings, i, self._logbook.of(s), self._scales, pace) for i, s in enumerate(standings.slot.tolist())
        ]
        entries.sort(key=lambda entry: entry.place)
        ranked = np.array([entry.slot for entry in entries], np.int64)
        weight = self._weights()
        weight[ranked[:IN_FULL]] *= 4
        fleet = self._fleet() | {
            "quality": self._census.summary(ranked, rejected),
            "counted_in": "Running hours" if in_hours else "Cycles",
        }

        # How well the trends compress is known only once they are packed. A vast fleet stops shrinking first.
        size = math.inf
        while True:
            for store in self._stores:
                store.merge(weight)
            sisters = Sisters(self._census.aircraft, self._trends.corrected, self._scales)
            engines = [self._engine(entry, rank, sisters) for rank, entry in enumerate(entries)]
            page = document.render(fleet | {"engines": [row for row, _ in engines]}, [text for _, text in engines])
            if len(page) <= MAX_BYTES or len(page) > 0.99 * size:
                break
            size = len(page)
            for store in self._stores:
                store.budget = int(min(store.budget, len(store)) * (MAX_BYTES / len(page)) ** 2 * 0.8)
        document.save(page, Path(path))

    def _weights(self) -> np.ndarray:
        return self._logbook.weights(len(self._census.engines["statuses"]))

    def _fleet(self) -> dict[str, Any]:
        scales, period, life = self._scales, self._census.period, self.pipeline.monitor.wear.life_
        return {
            "title": self.title,
            "model": self.pipeline.fleet.model_id,
            "records": int(self._census.statuses.sum()),
            "period": None if np.isnan(period).any() else period.tolist(),
            "sensors": [{"name": name, "unit": scales.unit(name)} for name in scales.profile.sensors],
            "horizon": None if life is None else float(life.horizon_),
            "channels": scales.profile.channels,
            "blocks": scales.blocks,
            "noise": scales.noise.tolist(),
            "steps": scales.steps.tolist(),
            "recorded": self._trends.recorded(),
        }

    def _engine(self, entry: Entry, rank: int, sisters: Sisters) -> tuple[dict[str, Any], str]:
        """The engine's row of the watch list, and its packed details."""
        slot, monitor, prints, packer = entry.slot, self.pipeline.monitor, self._fingerprints, Packer()
        axis = self._trends.axis(slot, monitor.quality.continuous)
        flown_with, divergence = sisters.divergence(slot)
        alerts = [episode.describe(axis) for episode in entry.episodes]
        if rank < PICTURED:
            self._picture(entry.episodes, alerts)
        detail = {
            "axis": _AXES[axis],
            "alerts": alerts,
            "omitted": self._logbook.omitted[slot],
            "margins": entry.margins,
            "wear_rate": entry.wear_rate,
            "sisters": [self.pipeline.fleet.ids[other] for other in flown_with],
            "fingerprint": None if prints is None else prints.describe(slot, axis, rank < IN_FULL, packer),
            **self._trends.describe(slot, axis, divergence, packer),
            **self._maintenance.describe(slot, axis, packer),
            **self._census.of(slot),
        }
        row = entry.row(axis) | {
            "axis": _AXES[axis],
            "aircraft": self._census.aircraft.get(slot, [None])[0],
            "divergence": sisters.largest(slot, divergence),
        }
        return {name: value for name, value in row.items() if value is not None}, packer.pack(detail)

    def _picture(self, episodes: list[Episode], alerts: list[dict[str, Any]]) -> None:
        monitor = self.pipeline.monitor
        for episode, alert in zip(episodes, alerts, strict=True):
            if episode.symptom is not None and episode.kind == "fault":
                png = grad_cam(monitor.namer, episode.symptom, monitor.classes.index(episode.causes[0][0]))
                alert["picture"] = png and base64.b64encode(png).decode()
                return
