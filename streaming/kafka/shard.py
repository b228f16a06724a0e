"""The partitions that a worker owns, and which engine lives on which."""

import logging
from collections.abc import Iterable

import numpy as np

from gaspath.streaming.kafka.cluster import Topic
from gaspath.streaming.kafka.topics import partition_of
from gaspath.streaming.metrics import Metrics

log = logging.getLogger(__name__)

MAX_REPORTED = 20


class Shard:
    def __init__(self, metrics: Metrics, records: Topic) -> None:
        self.metrics, self.records = metrics, records
        self.fleet = metrics.pipeline.fleet
        self.offsets: dict[int, int] = {}
        """Per restored partition, the offset that its committed state has reached."""
        self.described: set[int] = set()
        """The partitions whose state already holds this model's layout."""
        self.home = np.full(0, -1, np.int32)
        """Per slot, the partition that keeps the engine's state; -1 for a free slot."""
        self._reported: set[str] = set()
        self._placed_as_usual = True

    def homes(self, slots: np.ndarray) -> np.ndarray:
        if len(slots) and slots.max() >= len(self.home):
            self.home = np.append(self.home, np.full(slots.max() + 1, -1, np.int32))
        return self.home[slots]

    def settle(self, slots: np.ndarray, partitions: np.ndarray) -> bool:
        """Give new engines their first record's partition, and report records elsewhere. True if any of either."""
        homes = self.homes(slots)
        if np.array_equal(homes, partitions):
            return False
        new, first = np.unique(slots[homes < 0], return_index=True)
        self.home[new] = partitions[homes < 0][first]
        astray = np.flatnonzero(self.home[slots] != partitions)
        self.metrics.misplaced(len(astray))
        for row in astray[np.unique(slots[astray], return_index=True)[1]].tolist():
            self.report(self.engine(slots[row]), self.home[slots[row]], partitions[row])
        self._note_placement(new[:100])
        return True

    def _note_placement(self, slots: np.ndarray) -> None:
        """No worker sees another's engines, so this is the only sign of one that is split between two workers."""
        for slot in slots.tolist() if self._placed_as_usual else ():
            engine, home = self.engine(slot), self.home[slot]
            if home != (usual := partition_of(engine.encode(), self.records)):
                self._placed_as_usual = False
                log.warning(
                    "Engine %r came on partition %d, but Java clients and gaspath's commands would send it to %d. "
                    "An engine must keep to one partition. With librdkafka, set partitioner=murmur2_random.",
                    *(engine, home, usual),
                )
                return

    def engine(self, slot: int) -> str:
        return str(self.fleet.ids[slot])

    def report(self, engine: str, home: int, other: int) -> None:
        if engine not in self._reported and len(self._reported) < MAX_REPORTED:
            self._reported.add(engine)
            log.warning(
                "Engine %r is on two partitions, %d and %d, so its records may come out of order or reach two workers. "
                "Key every record by its engine id, and give every producer the same partitioner.",
                *(engine, home, other),
            )

    def keep(self, partitions: Iterable[int]) -> None:
        """Forget every other partition, half-restored ones included."""
        self.offsets = {partition: self.offsets[partition] for partition in partitions}
        self.described &= set(self.offsets)
        slots = np.flatnonzero((self.home >= 0) & ~np.isin(self.home, list(self.offsets)))
        with self.metrics.lock:
            self.fleet.drop(slots)
        self.home[slots] = -1
        self.metrics.lag({})
