"""Gauges of the fleet and of its worst engines, read from the pipeline's state when Prometheus asks."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import product
from typing import get_args

import numpy as np
from prometheus_client.core import GaugeMetricFamily

from gaspath.models.stages import Status
from gaspath.streaming.alerts import Alert, Kind
from gaspath.streaming.pipeline import Pipeline

DAY = 86_400
SILENT_DAYS = 3
RETIRED_DAYS = 30
MAX_DEVIATIONS = 64
"""Series per engine. Of a wider profile, the largest are kept."""
_AT_ONCE = 5000
_BOUNDS = {"estimate": "", "low": "_low", "high": "_high"}


def gauge(name: str, description: str, labels: str, samples: Iterable[tuple]) -> GaugeMetricFamily:
    """Each sample is its labels' values, then its own. What is not known has no series."""
    family = GaugeMetricFamily(f"gaspath_{name}", description, labels=labels.split())
    for *values, value in samples:
        if np.isfinite(value):
            family.add_metric(values, float(value))
    return family


class FleetSnapshot:
    """Made under the worker's lock, and turned into series outside it.

    `heard` is when each slot last had a message, and `now` the present, in seconds since 1970.
    """

    def __init__(self, pipeline: Pipeline, heard: np.ndarray, now: float, cap: int) -> None:
        self.pipeline, fleet = pipeline, pipeline.fleet
        self.open: Counter[tuple[str, str]] = Counter()
        urgency = np.zeros(len(heard))
        for slot, book in fleet.alerts.items():
            self.open.update([(alert.kind, alert.severity) for alert in book.values()])
            urgency[slot] = max(map(_urgency, book.values()), default=0)
        slots = np.sort(np.fromiter(fleet.slots.values(), np.int64, len(fleet)))
        status, score, left = _survey(pipeline, slots)
        self.statuses = np.bincount(status, minlength=len(Status))
        self.silence = now - heard[slots]

        listed = slots[_choose(urgency[slots], score, self.silence, left, cap)]
        self.standings, self.heard = pipeline.standings(listed), heard[listed]
        self.alerts = Counter(
            (alert.engine_id, alert.kind, alert.severity, _subject(topic, alert), str(alert.acknowledged).lower())
            for slot in listed.tolist()
            for topic, alert in fleet.alerts.get(slot, {}).items()
        )

    def families(self) -> Iterator[GaugeMetricFamily]:
        yield from self._fleet()
        yield self._each("engine_status", "Of the last record, as a code: " + _status_codes(), self.standings.status)
        yield self._each("engine_score", "Of the last judged record. Above 1 is flagged.", self.standings.score)
        yield self._each("engine_last_report_timestamp_seconds", "When its last message was processed.", self.heard)
        alerts = ((*labels, count) for labels, count in self.alerts.items())
        yield gauge("engine_open_alerts", "Open alerts.", "engine_id kind severity subject acknowledged", alerts)
        yield from self._deviations()
        yield from self._outlook()

    def _each(self, name: str, description: str, column: np.ndarray) -> GaugeMetricFamily:
        return gauge(name, description, "engine_id", zip(self.standings.ids, column, strict=True))

    def _fleet(self) -> Iterator[GaugeMetricFamily]:
        statuses = ((status.name.lower(), self.statuses[status]) for status in Status)
        yield gauge("engines", "Engines, by latest status.", "status", statuses)
        alerts = ((*labels, self.open[labels]) for labels in product(get_args(Kind), ("warning", "critical")))
        yield gauge("open_alerts", "Open alerts of all engines.", "kind severity", alerts)
        unlisted = [(self.open.total() - self.alerts.total(),)]
        yield gauge("unlisted_open_alerts", "Open alerts of engines that are past the cap on series.", "", unlisted)
        silent = ((f"{days}d", (self.silence > days * DAY).sum()) for days in (1, SILENT_DAYS, RETIRED_DAYS))
        yield gauge("silent_engines", "Engines that have sent nothing for this long.", "longer_than", silent)

    def _deviations(self) -> Iterator[GaugeMetricFamily]:
        standings, profile = self.standings, self.pipeline.profile
        cells = [(b, s, profile.units.get(s, "")) for b in self.pipeline.monitor.blocks for s in profile.sensors]
        noise = standings.noise.ravel()
        noises = ((*cell, value) for cell, value in zip(cells, noise, strict=True))
        yield gauge("sensor_noise", "The standard deviation of a healthy reading.", "regime sensor unit", noises)
        deviations = standings.deviations.reshape(-1, len(cells))
        largest = np.argsort(-np.abs(deviations) / noise, axis=1)[:, :MAX_DEVIATIONS]
        samples = (
            (engine, *cells[cell], row[cell])
            for engine, row, kept in zip(standings.ids, deviations.tolist(), largest.tolist(), strict=True)
            for cell in kept
        )
        description = "Recent corrected readings less the fleet's baseline."
        yield gauge("engine_deviation", description, "engine_id regime sensor unit", samples)

    def _outlook(self) -> Iterator[GaugeMetricFamily]:
        ids, outlook, profile = self.standings.ids, self.standings.outlook, self.pipeline.profile
        limited = [
            (s, gain) for s, gain in zip(profile.channels, self.pipeline.gain, strict=True) if f"margin/{s}" in outlook
        ]
        yield self._each("engine_wear_rate", "As a multiple of the training fleet's.", outlook["wear_rate"])
        margins = (
            (ids[i], sensor, profile.units.get(sensor, ""), outlook[f"margin/{sensor}"][i] / gain)
            for sensor, gain in limited
            for i in range(len(ids))
        )
        yield gauge("engine_margin", "Distance to a limit; negative once used up.", "engine_id sensor unit", margins)
        cycles = (
            (ids[i], sensor, bound, outlook[f"margin_cycles{suffix}/{sensor}"][i])
            for (sensor, _), (bound, suffix), i in product(limited, _BOUNDS.items(), range(len(ids)))
        )
        yield gauge("engine_cycles_to_limit", "Until the margin is used up.", "engine_id sensor bound", cycles)
        remaining = (
            (ids[i], bound, outlook[f"remaining_cycles{suffix}"][i])
            for (bound, suffix), i in product(_BOUNDS.items(), range(len(ids)))
            if "remaining_cycles" in outlook
        )
        yield gauge("engine_remaining_cycles", "Remaining life, with a 90% interval.", "engine_id bound", remaining)


def _survey(pipeline: Pipeline, slots: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each engine's status, score and fewest cycles left. In parts, since whole standings take 1 kB an engine."""
    status, score, left = np.empty(len(slots), int), np.empty(len(slots)), np.full(len(slots), np.nan)
    for start in range(0, len(slots), _AT_ONCE):
        part = slice(start, start + _AT_ONCE)
        standings = pipeline.standings(slots[part])
        status[part], score[part] = standings.status, standings.score
        for name, cycles in standings.outlook.items():
            if name.partition("/")[0] in ("margin_cycles", "remaining_cycles"):
                left[part] = np.fmin(left[part], cycles)
    return status, score, left


def _choose(urgency: np.ndarray, score: np.ndarray, silence: np.ndarray, left: np.ndarray, cap: int) -> np.ndarray:
    """The worst engines. A fifth of the places is kept for the silent, and a fifth for those soonest worn out."""
    share = -(-cap // 5)
    # Among alerts of one rank the score plays no part: engines that came and went would notify again and again.
    worst = np.lexsort((-np.where(urgency > 0, 0, score), -urgency))[:cap]
    silent = _least(np.where((silence > DAY) & (silence < RETIRED_DAYS * DAY), -silence, np.nan), share)
    ranked = np.concatenate([worst[: max(cap - 2 * share, 1)], silent, _least(left, share), worst])
    return np.array(list(dict.fromkeys(ranked.tolist()))[:cap], int)


def _urgency(alert: Alert) -> int:
    """What nobody has seen comes first, since only listed alerts reach Alertmanager."""
    return 1 + (alert.severity == "critical") + 2 * (not alert.acknowledged)


def _subject(topic: str, alert: Alert) -> str:
    if alert.kind in ("fault", "anomaly"):
        return alert.causes[0].fault
    return "wear" if alert.kind == "deterioration" else topic.partition("/")[2] or "records"


def _least(values: np.ndarray, count: int) -> np.ndarray:
    known = np.flatnonzero(np.isfinite(values))
    return known[np.argsort(values[known], kind="stable")[:count]]


def _status_codes() -> str:
    return ", ".join(f"{status.value} {status.name.lower()}" for status in Status)
