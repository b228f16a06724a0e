"""Reading a stretch of a topic to its end."""

import time
from collections.abc import Iterator, Mapping
from contextlib import closing

from gaspath.streaming.kafka.client import PATIENCE, Batch, KafkaFailure, client
from gaspath.streaming.kafka.settings import KafkaSettings

BATCH = 2000
"""Small, since an engine's state is kilobytes."""


def scan(settings: KafkaSettings, topic: str, starts: Mapping[int, int], ends: Mapping[int, int]) -> Iterator[Batch]:
    """Batches, some of them empty, until every partition's position has reached its end. They may run past it.

    Positions decide, not messages: the last offsets may be a transaction's marker, aborted, or compacted away.
    """
    positions = {partition: start for partition, start in starts.items() if start < ends[partition]}
    if not positions:
        return
    with closing(client(settings).Reader(settings, topic, positions, True)) as reader:
        moved = time.monotonic()
        while any(position < ends[partition] for partition, position in positions.items()):
            yield reader.poll(0.05, BATCH)
            if (now := reader.positions()) != positions:
                positions, moved = now, time.monotonic()
            elif time.monotonic() - moved > 2 * PATIENCE:
                raise KafkaFailure(f"Nothing has come from {topic} for {2 * PATIENCE} s. Check the brokers.")
