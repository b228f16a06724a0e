"""Finding the partition that an engine is on, whatever placed it there."""

from collections.abc import Iterator
from difflib import get_close_matches

from gaspath.models.errors import InputError
from gaspath.streaming.kafka.cluster import Cluster, Topic
from gaspath.streaming.kafka.scan import scan
from gaspath.streaming.kafka.state_topic import RESERVED
from gaspath.streaming.kafka.topics import partition_of


def locate(cluster: Cluster, topic: Topic, engine_id: str) -> int:
    """`topic` is the records topic. The partition to which the id hashes is read first."""
    key, known = engine_id.encode(), set[bytes]()
    hashed = partition_of(key, topic)
    for partitions in ([hashed], [p for p in range(topic.partitions) if p != hashed]):
        for keys in _keys(cluster, partitions):
            if key in keys:
                return keys[key]
            known.update(filter(None, keys))
    names = [name.decode(errors="replace") for name in known if not name.startswith(RESERVED)]
    alike = [name for name in names if name.casefold() == engine_id.casefold()] or get_close_matches(engine_id, names)
    raise InputError(
        f"There is no engine {engine_id!r} in {cluster.settings.records}, so nothing was sent. "
        + (f"Did you mean {' or '.join(map(repr, alike))}?" if alike else "Check the id, or send its records first.")
    )


def _keys(cluster: Cluster, partitions: list[int]) -> Iterator[dict[bytes | None, int]]:
    """Batch by batch, each key's partition: of the stored engines, and then of the records that are still unread."""
    settings = cluster.settings
    # The offsets come first, so that a record which a worker reads meanwhile is in one topic or the other.
    read = {partition: offset for partition, (offset, _) in cluster.committed().items()}
    for name, passed in ((settings.state, {}), (settings.records, read)):
        if partitions and cluster.topic(name):
            starts = {p: max(start, passed.get(p, 0)) for p, start in cluster.starts(name, partitions).items()}
            for batch in scan(settings, name, starts, cluster.ends(name, partitions)):
                yield dict(zip(batch.keys(), batch.partitions.tolist(), strict=True))
