"""A worker's life between two failures: follow the group, process, commit."""

import gc
import logging
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress

import numpy as np

from gaspath.streaming.kafka.client import Assignment, Batch, KafkaFailure, Reader, client
from gaspath.streaming.kafka.cluster import Cluster
from gaspath.streaming.kafka.decoding import Decoder
from gaspath.streaming.kafka.hanging import end_hanging
from gaspath.streaming.kafka.messages import alert_message, dead_letter
from gaspath.streaming.kafka.restore import Restore
from gaspath.streaming.kafka.shard import Shard
from gaspath.streaming.kafka.topics import require_partitions, worker_topics
from gaspath.streaming.kafka.transaction import Transaction
from gaspath.streaming.metrics import Metrics

log = logging.getLogger(__name__)

BATCH = 4000
CAUGHT_UP = 2000
POLL = 0.025
"""Seconds that a batch has to fill. However small, a batch costs as much as 300 records."""
CHECK_EVERY = 10.0
COMMIT_EVERY = 1.0
COMMIT_AT_LEAST_EVERY = 5.0
"""In a backlog, commits are spaced so that they take a tenth of the time, up to this many seconds apart."""


class Session:
    def __init__(self, cluster: Cluster, name: str, metrics: Metrics, stopping: Callable[[], bool]) -> None:
        self._cluster, self._name, self._metrics, self._stopping = cluster, name, metrics, stopping
        self._settings = cluster.settings
        self._client = client(self._settings)
        self._decoder = Decoder(metrics.pipeline.profile)
        self._topics = worker_topics(cluster)
        self._checked = time.monotonic()
        self._quiet_until = 0.0
        self._shard = Shard(metrics, self._topics.records)

    def run(self) -> None:
        with ExitStack() as connections:
            # Even a commit that seemed to fail may have happened. Only the state topic knows.
            connections.callback(self._shard.keep, [])
            # A new writer makes the coordinator forget how the last one's transaction ended.
            end_hanging(self._cluster, self._name)
            self._writer = self._client.Writer(self._settings, self._name)
            connections.callback(_quietly, self._writer.close)
            self._member = self._client.Member(self._settings, self._name)
            connections.callback(_quietly, self._member.close)
            while not self._stopping():
                self._metrics.beat()
                if (assignment := self._member.assignment) is None:
                    self._member.poll(0.25)
                elif self._take_over(assignment):
                    self._metrics.ready = True
                    log.info("Ready, with partitions %s.", assignment.partitions)
                    self._work(assignment)
                    self._metrics.ready = False

    def _holds(self, assignment: Assignment, timeout: float = 0) -> bool:
        """Called only when nothing is uncommitted, so a rebalance never throws work away."""
        self._metrics.beat()
        self._member.poll(timeout)
        return self._member.assignment is assignment and not self._stopping()

    def _take_over(self, assignment: Assignment) -> bool:
        shard = self._shard
        end_hanging(self._cluster, self._name)
        self._fence_the_departed()
        committed = self._member.committed(assignment.partitions) if assignment.partitions else {}
        # Where the offset is still ours, nobody has touched the state since.
        shard.keep(p for p, (offset, _) in committed.items() if shard.offsets.get(p) == offset)
        if gained := [p for p in assignment.partitions if p not in shard.offsets]:
            with closing(Restore(self._cluster, shard, committed).steps(gained)) as steps:
                return all(self._holds(assignment) for _ in steps)
        return True

    def _fence_the_departed(self) -> None:
        """A dead or frozen worker's open transaction would hold us, and every subscriber, until it timed out."""
        workers = self._name.rpartition(".")[0]
        if names := {name for name in self._cluster.open_transactions() if name.rpartition(".")[0] == workers}:
            for name in names - self._cluster.members():
                log.warning("Aborting the open transaction of %s, which has left the group.", name)
                self._client.Writer(self._settings, name).close()

    def _work(self, assignment: Assignment) -> None:
        if not assignment.partitions:
            while self._holds(assignment, 0.25):
                pass
            return
        shard = self._shard
        reader = self._client.Reader(self._settings, self._settings.records, shard.offsets, False)
        try:
            patience = COMMIT_EVERY
            while True:
                transaction = Transaction(self._settings, self._topics, shard)
                while True:
                    polled = time.monotonic()
                    with _collector_paused():
                        count = self._process(reader.poll(POLL, BATCH), transaction)
                    age = time.monotonic() - transaction.began
                    if age >= patience or transaction.full or self._stopping():
                        break
                    # An alert waits for the state that is written with it, so that must not pile up.
                    due = transaction.has_alerts or age >= COMMIT_EVERY / (4 if transaction.heavy else 1)
                    if due and count < BATCH and sum(_lag(reader).values()) < CAUGHT_UP:
                        break
                    if count < BATCH // 10:
                        time.sleep(max(polled + POLL - time.monotonic(), 0))
                self._metrics.lag(_lag(reader))
                # Strangers may be engines that added partitions have sent away from their state.
                checks_due = time.monotonic() - self._checked > CHECK_EVERY
                if transaction.has_strangers or checks_due:
                    self._check_records_topic()
                if (offsets := reader.positions()) != shard.offsets:
                    seconds = self._commit(transaction, offsets, assignment)
                    patience = min(max(COMMIT_EVERY, 10 * seconds), COMMIT_AT_LEAST_EVERY)
                if checks_due:
                    end_hanging(self._cluster, self._name)
                    self._checked = time.monotonic()
                if not self._holds(assignment):
                    return
        finally:
            _quietly(reader.close)

    def _process(self, batch: Batch, transaction: Transaction) -> int:
        """Returns the number of messages."""
        if not batch.values:
            return 0
        settings, topics, metrics = self._settings, self._topics, self._metrics
        records, rows, rejected = self._decoder.decode(batch.values, batch.keys)
        undecoded = len(rejected)
        if len(records):
            with metrics.lock:
                result = metrics.pipeline.process(records)
            slots, partitions = result.slot, batch.partitions[rows]
            if (refused := slots < 0).any():
                reason = "The worker holds as many engines as it may. Raise --max-engines, or add workers."
                rejected = dict(sorted((rejected | dict.fromkeys(rows[refused].tolist(), reason)).items()))
                slots, partitions = slots[~refused], partitions[~refused]
            transaction.has_strangers |= self._shard.settle(slots, partitions)
            transaction.changed(slots)
            timestamps = np.full(len(records), -1)
            for alert, row in zip(result.alerts, result.alert_rows, strict=True):
                timestamps[row] = batch.message(rows[row]).timestamp
                transaction.add(alert_message(alert, settings, topics))
                transaction.has_alerts = True
            metrics.processed(result, timestamps)
        for row, reason in rejected.items():
            transaction.add(dead_letter(batch.message(row), reason, settings, topics))
        metrics.dead_lettered(len(rejected), undecoded)
        if rejected and time.monotonic() > self._quiet_until:
            self._quiet_until = time.monotonic() + 60
            log.warning("Messages are going to %s. One reason: %.300s", settings.dead_letters, min(rejected.items())[1])
        return len(batch.values)

    def _check_records_topic(self) -> None:
        now, before = self._cluster.topic(self._settings.records), self._topics.records
        if now is None or now.id != before.id:
            raise KafkaFailure(f"{self._settings.records} was deleted")
        require_partitions(self._cluster, before.partitions, now.partitions)

    def _commit(self, transaction: Transaction, offsets: dict[int, int], assignment: Assignment) -> float:
        began = time.monotonic()
        transaction.commit(self._writer, offsets, assignment.generation)
        seconds = time.monotonic() - began
        self._metrics.committed(seconds)
        return seconds


@contextmanager
def _collector_paused() -> Iterator[None]:
    """A batch's objects form no cycles and end with it, but searching them for cycles took a fifth of the time."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


def _lag(reader: Reader) -> dict[int, int]:
    ends = reader.ends()
    return {partition: max(ends[partition] - position, 0) for partition, position in reader.positions().items()}


def _quietly(close: Callable[[], None]) -> None:
    """A connection that will not close must not hide the reason for closing it."""
    with suppress(KafkaFailure):
        close()
