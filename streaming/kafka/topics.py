"""The four topics: made where they are missing, and refused where they would lose state."""

from typing import NamedTuple

from kafka.partitioner import murmur2

from gaspath.models.errors import InputError
from gaspath.streaming.kafka.client import MAX_REQUEST, SEND_BATCH
from gaspath.streaming.kafka.cluster import Cluster, Topic

STATE = {
    "cleanup.policy": "compact",
    # The newest segment is never compacted, and a restore has to read all of it.
    "segment.bytes": str(16 << 20),
    "segment.ms": "3600000",
    "min.cleanable.dirty.ratio": "0.3",
    "max.message.bytes": str(MAX_REQUEST),
}
DEAD_LETTERS = {"max.message.bytes": str(2 << 20)}
"""Room for the largest record that a broker takes by default, and the headers that explain it."""
NOTE = "gaspath partitions="


class Topics(NamedTuple):
    records: Topic
    alerts: Topic
    dead_letters: Topic
    dead_letter_bytes: int

    @property
    def note(self) -> str:
        """Goes with the group's offsets, where every worker can see it, whichever partitions it has."""
        return f"{NOTE}{self.records.partitions}"


def partition_of(key: bytes, topic: Topic) -> int:
    """Where Kafka's Java client puts this key."""
    return (murmur2(key) & 0x7FFFFFFF) % topic.partitions


def existing_topic(cluster: Cluster, name: str) -> Topic:
    if topic := cluster.topic(name):
        return topic
    raise InputError(f"There is no topic {name} at {cluster.settings.bootstrap_servers}. Check --topic-prefix.")


def records_topic(cluster: Cluster) -> Topic:
    settings = cluster.settings
    if topic := cluster.topic(settings.records):
        return topic
    try:
        state = cluster.topic(settings.state)
    except InputError:  # A user who only publishes may not be allowed to see it.
        state = None
    return cluster.create(settings.records, state.partitions if state else settings.partitions, {})


def alerts_topic(cluster: Cluster) -> Topic:
    settings = cluster.settings
    return cluster.topic(settings.alerts) or cluster.create(settings.alerts, settings.partitions, {})


def worker_topics(cluster: Cluster) -> Topics:
    settings = cluster.settings
    records = records_topic(cluster)
    state = cluster.topic(settings.state) or cluster.create(settings.state, records.partitions, STATE)
    if state.partitions != records.partitions:
        raise InputError(
            f"{settings.records} has {records.partitions} partitions and {settings.state} has {state.partitions}, "
            f"so engines would be parted from their state. {_remedy(cluster, state.partitions)}"
        )
    if (policy := cluster.config(settings.state)["cleanup.policy"]) != "compact":
        raise InputError(
            f"{settings.state} has cleanup.policy={policy}, so Kafka would delete the state of quiet engines. "
            "Set cleanup.policy=compact on it."
        )
    for _, note in cluster.committed().values():
        if note.startswith(NOTE):  # confluent-kafka ends it with a NUL.
            require_partitions(cluster, int(note.removeprefix(NOTE).rstrip("\0")), records.partitions)
    dead_letters = cluster.topic(settings.dead_letters) or cluster.create(settings.dead_letters, 1, DEAD_LETTERS)
    alerts = alerts_topic(cluster)
    _room(cluster, settings.alerts)
    _room(cluster, settings.state)
    return Topics(records, alerts, dead_letters, _room(cluster, settings.dead_letters))


def _room(cluster: Cluster, topic: str) -> int:
    if (room := int(cluster.config(topic)["max.message.bytes"])) < SEND_BATCH:
        raise InputError(f"{topic} takes only {room} bytes. Raise max.message.bytes to {SEND_BATCH} or more.")
    return room


def require_partitions(cluster: Cluster, before: int, now: int) -> None:
    if before != now:
        raise InputError(
            f"{cluster.settings.records} has gone from {before} to {now} partitions, which moves engines away from "
            f"their state. {_remedy(cluster, before)}"
        )


def _remedy(cluster: Cluster, partitions: int) -> str:
    return (
        f"To keep the state, save the unread records, make {cluster.settings.records} anew with {partitions} "
        "partitions and send them again. To start afresh, use another --topic-prefix."
    )
