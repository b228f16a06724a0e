"""What has been worked out since the last commit, and the one place where it is committed."""

import time

import msgspec
import numpy as np

from gaspath.streaming.kafka.client import Writer
from gaspath.streaming.kafka.messages import Outgoing
from gaspath.streaming.kafka.settings import KafkaSettings
from gaspath.streaming.kafka.shard import Shard
from gaspath.streaming.kafka.state_topic import BOOKMARK, LAYOUT, Bookmark
from gaspath.streaming.kafka.topics import Topics

MAX_BYTES = 16 << 20
HEAVY_ENGINES = 2500
"""Their state takes some 50 ms to write."""
ROWS_AT_ONCE = 500


class Transaction:
    """Nothing reaches Kafka before `commit`, so a crash seldom leaves a transaction open for readers to wait on."""

    def __init__(self, settings: KafkaSettings, topics: Topics, shard: Shard) -> None:
        self._state, self._topics, self._shard = settings.state, topics, shard
        self.began = time.monotonic()
        self.has_alerts = False
        self.has_strangers = False
        """Whether an engine came on a partition where it was not known."""
        self._messages: list[Outgoing] = []
        self._bytes = 0
        self._changed = np.zeros(0, bool)

    def add(self, message: Outgoing) -> None:
        self._messages.append(message)
        self._bytes += len(message.key or b"") + len(message.value or b"") + 1000

    def changed(self, slots: np.ndarray) -> None:
        if (missing := len(self._shard.home) - len(self._changed)) > 0:
            self._changed = np.append(self._changed, np.zeros(missing, bool))
        self._changed[slots] = True

    @property
    def heavy(self) -> bool:
        return int(np.count_nonzero(self._changed)) > HEAVY_ENGINES

    @property
    def full(self) -> bool:
        return self._bytes > MAX_BYTES

    def commit(self, writer: Writer, offsets: dict[int, int], generation: object) -> None:
        shard, records = self._shard, self._topics.records
        slots = np.flatnonzero(self._changed)
        homes = set(np.unique(shard.home[slots]).tolist())
        offsets = {p: offset for p, offset in offsets.items() if offset != shard.offsets[p] or p in homes}

        writer.begin()
        # Offsets go first. A worker that has lost its partitions is refused here, before it has written anything;
        # past this point, their next owner cannot read its offsets until this transaction has ended.
        writer.send_offsets(offsets, self._topics.note, generation)
        for message in self._messages:
            writer.send(*message)
        for partition in homes - shard.described:
            model_id = shard.fleet.model_id
            writer.send(self._state, LAYOUT + model_id.encode(), shard.fleet.layout, partition)
        for start in range(0, len(slots), ROWS_AT_ONCE):
            some = slots[start : start + ROWS_AT_ONCE]
            for slot, row, home in zip(some.tolist(), shard.fleet.dump(some), shard.home[some].tolist(), strict=True):
                writer.send(self._state, shard.engine(slot).encode(), row, home)
        for partition, offset in offsets.items():
            bookmark = Bookmark(records.id, records.partitions, offset)
            writer.send(self._state, BOOKMARK, msgspec.json.encode(bookmark), partition)
        writer.commit()

        shard.offsets |= offsets
        shard.described |= homes
