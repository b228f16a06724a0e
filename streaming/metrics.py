"""What a worker tells Prometheus. Work is counted by the batch, and shows only once its transaction commits."""

import threading
import time
from collections import Counter as Tally
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import product
from typing import get_args

import numpy as np
from prometheus_client import CollectorRegistry, Counter, Histogram, Info, Metric, ProcessCollector

from gaspath.models.stages import Status
from gaspath.streaming.alerts import Alert, Kind
from gaspath.streaming.fleet_metrics import FleetSnapshot, gauge
from gaspath.streaming.pipeline import Pipeline, Result

STALL_SECONDS = 300
"""A worker whose loop has not come round for this long is unhealthy."""
SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300, 3600)


@dataclass
class _Uncommitted:
    records: np.ndarray = field(default_factory=lambda: np.zeros(len(Status), np.int64))
    dead_letters: int = 0
    alerts: Tally[tuple[str, str]] = field(default_factory=Tally)
    alert_sources: list[float] = field(default_factory=list)
    """When each alert's record was produced, in seconds since 1970."""


class Metrics:
    """One worker's metrics and health. Its methods belong to the worker's thread; `registry` may be read from any.

    `engines` caps how many engines get series of their own.
    """

    def __init__(self, pipeline: Pipeline, engines: int = 250) -> None:
        self.pipeline = pipeline
        self.lock = threading.RLock()
        """Hold it while changing the pipeline or its fleet, since a scrape reads them from another thread."""
        self.ready = False
        """Whether the worker has joined its group and restored its partitions."""
        self.registry = registry = CollectorRegistry()
        self._cap = engines
        self._uncommitted = _Uncommitted()
        self._lag: dict[int, int] = {}
        self._heard = np.zeros(0)
        self._beat = time.monotonic()

        def counter(name: str, description: str, *labels: str) -> Counter:
            return Counter(f"gaspath_{name}", description, labels, registry=registry)

        def histogram(name: str, description: str) -> Histogram:
            return Histogram(f"gaspath_{name}_seconds", description, buckets=SECONDS, registry=registry)

        records = counter("records", "Committed messages of the records topic, each counted once.", "status")
        alerts = counter("alerts", "Committed alert messages.", "kind", "state")
        # Every series starts at zero: increase() cannot see a counter's first step otherwise.
        self._records = [records.labels(status.name.lower()) for status in Status]
        states = get_args(Alert.model_fields["state"].annotation)
        self._alerts = {labels: alerts.labels(*labels) for labels in product(get_args(Kind), states)}
        self._dead_letters = counter("dead_letters", "Committed dead letters.")
        self._aborts = counter("aborted_transactions", "Transactions given up. Their records are read again.")
        self._missed = counter("missed_offsets", "Offsets that expired from the records topic before they were read.")
        self._misplaced = counter("misplaced_records", "Records of an engine that lives on another partition.")
        self._latency = histogram("alert_latency", "From a record's Kafka timestamp to the commit of its alert.")
        self._commit = histogram("commit_duration", "Time to write and commit one transaction.")
        self._restore = histogram("restore_duration", "Time to restore the state of newly assigned partitions.")
        model = {"model_id": pipeline.monitor.model_id, "profile": pipeline.monitor.profile.name}
        Info("gaspath_model", "The model in use.", registry=registry).info(model)
        ProcessCollector(registry=registry)
        registry.register(self)

    def beat(self) -> None:
        """The worker's loop has come round."""
        self._beat = time.monotonic()

    @property
    def healthy(self) -> bool:
        return time.monotonic() - self._beat < STALL_SECONDS

    def processed(self, result: Result, timestamps: np.ndarray) -> None:
        """Count a batch. `timestamps` are its rows' Kafka timestamps in milliseconds, negative where there is none."""
        self._uncommitted.records += np.bincount(result.status, minlength=len(Status))
        for alert, row in zip(result.alerts, result.alert_rows, strict=True):
            self._uncommitted.alerts[alert.kind, alert.state] += 1
            if timestamps[row] >= 0:
                self._uncommitted.alert_sources.append(timestamps[row] / 1000)
        self._hear(result.slot[result.slot >= 0], time.time())

    def dead_lettered(self, count: int, undecoded: int) -> None:
        """Count dead letters, of which `undecoded` never became a row of a batch and count as invalid records here."""
        self._uncommitted.dead_letters += count
        self._uncommitted.records[Status.INVALID] += undecoded

    def committed(self, seconds: float) -> None:
        done, self._uncommitted = self._uncommitted, _Uncommitted()
        for series, count in zip(self._records, done.records.tolist(), strict=True):
            series.inc(count)
        for labels, count in done.alerts.items():
            self._alerts[labels].inc(count)
        self._dead_letters.inc(done.dead_letters)
        now = time.time()
        for produced in done.alert_sources:
            self._latency.observe(max(now - produced, 0))
        self._commit.observe(seconds)

    def aborted(self) -> None:
        self._uncommitted = _Uncommitted()
        self._aborts.inc()

    def restored(self, seconds: float, written: Mapping[str, int]) -> None:
        """After a restore. `written` maps each restored engine to its state message's Kafka timestamp.

        State is written when an engine reports, so its silence is still known after a restart.
        """
        slots = self.pipeline.fleet.slots
        self._hear(np.array([slots[engine] for engine in written], int), np.array(list(written.values())) / 1000)
        self._restore.observe(seconds)

    def lag(self, partitions: Mapping[int, int]) -> None:
        """Offsets yet to be read on every partition that the worker owns. Other partitions' series go."""
        self._lag = dict(partitions)

    def missed(self, offsets: int) -> None:
        self._missed.inc(offsets)

    def misplaced(self, records: int) -> None:
        self._misplaced.inc(records)

    def _hear(self, slots: np.ndarray, when: float | np.ndarray) -> None:
        with self.lock:
            if len(self._heard) < (needed := len(self.pipeline.fleet.ids)):
                self._heard = np.append(self._heard, np.full(needed, np.nan))
            self._heard[slots] = when

    def collect(self) -> Iterator[Metric]:
        with self.lock:
            # During a restore, a slot may still hold the time of the engine that had it before.
            heard = np.full(len(self.pipeline.fleet.ids), np.nan)
            if self.ready:
                heard[: len(self._heard)] = self._heard[: len(heard)]
            fleet = FleetSnapshot(self.pipeline, heard, time.time(), self._cap)
        yield gauge("ready", "1 while the worker is processing its partitions.", "", [(self.ready and self.healthy,)])
        yield gauge("lag_records", "Offsets yet to be read.", "partition", ((str(p), n) for p, n in self._lag.items()))
        yield from fleet.families()
