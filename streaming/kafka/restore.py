"""Taking partitions over: their engines' state, and the offsets to go on from."""

import logging
import time
from collections.abc import Generator

import msgspec
import numpy as np

from gaspath.models.errors import InputError
from gaspath.streaming.kafka.client import Batch
from gaspath.streaming.kafka.cluster import Cluster
from gaspath.streaming.kafka.scan import scan
from gaspath.streaming.kafka.shard import Shard
from gaspath.streaming.kafka.state_topic import BOOKMARK, LAYOUT, RESERVED, Bookmark
from gaspath.streaming.kafka.topics import NOTE, require_partitions

log = logging.getLogger(__name__)


class Restore:
    """`committed` is the group's offsets and notes, which must have been read first."""

    def __init__(self, cluster: Cluster, shard: Shard, committed: dict[int, tuple[int, str]]) -> None:
        self._cluster, self._settings = cluster, cluster.settings
        self._records, self._shard, self._committed = shard.records, shard, committed
        self._layouts: dict[str, bytes] = {}
        self._bookmarks: dict[int, Bookmark] = {}
        self._written: dict[str, int] = {}

    def steps(self, partitions: list[int]) -> Generator[None, None, None]:
        """Pauses after each batch, so that the worker can answer its group and give up part-way."""
        began = time.monotonic()
        cluster, state = self._cluster, self._settings.state
        # The very end, not the stable one: committed state may lie behind a transaction that is still open.
        for batch in scan(self._settings, state, cluster.starts(state, partitions), cluster.ends(state, partitions)):
            self._apply(batch)
            yield
        starts = cluster.starts(self._settings.records, partitions)
        ends = cluster.ends(self._settings.records, partitions)
        self._shard.offsets |= {p: self._resume_at(p, starts[p], ends[p]) for p in partitions}
        seconds = time.monotonic() - began
        self._shard.metrics.restored(seconds, self._written)
        log.info("Restored %d engines from %d partitions in %.1f s.", len(self._written), len(partitions), seconds)

    def _apply(self, batch: Batch) -> None:
        shard = self._shard
        newest = dict(
            zip(zip(batch.partitions.tolist(), batch.keys(), strict=True), range(len(batch.values)), strict=True)
        )
        rows: dict[str, tuple[bytes, int]] = {}
        for (partition, key), row in newest.items():
            message = batch.message(row)
            if key is None:
                raise self._foreign(partition, message.offset)
            if key.startswith(RESERVED):
                self._read_reserved(partition, message.offset, key, message.value or b"")
                continue
            engine = key.decode(errors="replace")
            slot = shard.fleet.slots.get(engine)
            home = rows[engine][1] if engine in rows else partition if slot is None else shard.home[slot]
            if home != partition:
                shard.report(engine, home, partition)
                shard.metrics.misplaced(1)
                if message.timestamp <= self._written.get(engine, message.timestamp):
                    continue
            if message.value is None:
                self._forget(engine)
                rows.pop(engine, None)
            else:
                rows[engine] = message.value, partition
                self._written[engine] = message.timestamp
        with shard.metrics.lock:
            try:
                shard.fleet.restore(list(rows), [value for value, _ in rows.values()], self._layouts)
            except InputError as error:
                raise InputError(f"Cannot take over the state in {self._settings.state}. {error}") from None
        slots = shard.fleet.find(list(rows))
        shard.homes(slots)
        shard.home[slots] = [partition for _, partition in rows.values()]

    def _forget(self, engine: str) -> None:
        """A tombstone is how an operator retires an engine."""
        self._written.pop(engine, None)
        if (slot := self._shard.fleet.slots.get(engine)) is not None:
            with self._shard.metrics.lock:
                self._shard.fleet.drop(np.array([slot]))
            self._shard.home[slot] = -1

    def _read_reserved(self, partition: int, offset: int, key: bytes, value: bytes) -> None:
        if key == BOOKMARK:
            try:
                self._bookmarks[partition] = msgspec.json.decode(value, type=Bookmark)
            except msgspec.DecodeError:
                raise self._foreign(partition, offset) from None
        elif key.startswith(LAYOUT):
            model_id = key.removeprefix(LAYOUT).decode()
            self._layouts[model_id] = value
            if model_id == self._shard.fleet.model_id:
                self._shard.described.add(partition)

    def _foreign(self, partition: int, offset: int) -> InputError:
        place = f"{self._settings.state}, partition {partition}, offset {offset}"
        return InputError(f"The message at {place} is not gaspath's. Use another --topic-prefix.")

    def _resume_at(self, partition: int, start: int, end: int) -> int:
        settings, bookmark = self._settings, self._bookmarks.get(partition)
        place = f"{settings.records}, partition {partition}"
        offset, note = self._committed.get(partition, (None, ""))
        if bookmark is None and note.startswith(NOTE):
            raise InputError(
                f"{place} has been read up to offset {offset}, but {settings.state} holds no state for it, so its "
                f"engines would start afresh. Bring the state back, or delete the consumer group "
                f"{settings.topic_prefix} to rebuild it from the records, which sends their alerts again."
            )
        if bookmark is not None:
            require_partitions(self._cluster, bookmark.partitions, self._records.partitions)
            if bookmark.topic_id != self._records.id:
                log.warning("%s was made anew. Keeping its engines' state.", place)
            elif offset is None:
                log.warning("The group's offset for %s is gone. Going on from where the state ends.", place)
                offset = bookmark.offset
            elif offset != bookmark.offset:
                log.warning("The group's offset for %s was moved from %d to %d.", place, bookmark.offset, offset)
        if offset is None:
            return start
        if offset < start:
            log.warning("Missed %d offsets of %s, which expired unread. Keeping state.", start - offset, place)
            self._shard.metrics.missed(start - offset)
        elif offset > end:
            log.warning("%s ends at %d, before the committed offset %d. Going on from its end.", place, end, offset)
        return min(max(offset, start), end)
