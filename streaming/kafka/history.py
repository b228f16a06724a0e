"""A stretch of the records topic, for replay. It joins no group and writes nothing."""

from collections.abc import Iterator
from contextlib import closing
from datetime import UTC, datetime

from gaspath.models.errors import InputError
from gaspath.models.profile import Profile
from gaspath.models.records import Records
from gaspath.streaming.kafka.cluster import Cluster
from gaspath.streaming.kafka.decoding import Decoder
from gaspath.streaming.kafka.scan import scan
from gaspath.streaming.kafka.settings import KafkaSettings
from gaspath.streaming.kafka.topics import existing_topic


def read_topic(
    settings: KafkaSettings, profile: Profile, since: datetime | None = None, until: datetime | None = None
) -> Iterator[tuple[Records, list[tuple[str, int, str]]]]:
    """Batches of the records whose Kafka timestamps are from `since` and before `until`, in order of arrival.

    With each comes (partition's name, offset, reason) for the messages that were not records.
    """
    topic, decoder = settings.records, Decoder(profile)
    first, last = _milliseconds(since, -(2**63)), _milliseconds(until, 2**63)
    if first >= last:
        raise InputError("--since must be earlier than --until.")
    with closing(Cluster(settings)) as cluster:
        partitions = range(existing_topic(cluster, topic).partitions)
        ends = cluster.ends(topic, partitions, stable=True)
        starts = cluster.offsets_at(topic, partitions, first) if since else cluster.starts(topic, partitions)
    # Producers set the timestamps, so they need not rise: `until` cannot be turned into an offset to stop at.
    for batch in scan(settings, topic, {p: start for p, start in starts.items() if start >= 0}, ends):
        messages = map(batch.message, range(len(batch.values)))
        if chosen := [m for m in messages if m.offset < ends[m.partition] and first <= m.timestamp < last]:
            records, _, rejected = decoder.decode([m.value for m in chosen], [m.key for m in chosen].copy)
            yield records, [(f"{topic}[{chosen[i].partition}]", chosen[i].offset, why) for i, why in rejected.items()]


def _milliseconds(time: datetime | None, default: int) -> int:
    return default if time is None else round((time if time.tzinfo else time.replace(tzinfo=UTC)).timestamp() * 1000)
