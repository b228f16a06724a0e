"""Questions to the cluster. They are rare, so kafka-python asks them whichever client moves the messages."""

import logging
import ssl
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import NamedTuple

from kafka import KafkaAdminClient, TopicPartition
from kafka.admin import AbortTransactionSpec, ConfigResource, OffsetSpec
from kafka.errors import KafkaError, RetriableError, TopicAlreadyExistsError, UnknownTopicOrPartitionError, for_code

from gaspath.models.errors import InputError
from gaspath.streaming.kafka.client import PATIENCE, KafkaFailure, P, T, within
from gaspath.streaming.kafka.kafka_python import connection, translated
from gaspath.streaming.kafka.settings import KafkaSettings


class Topic(NamedTuple):
    id: str
    partitions: int


class Unended(NamedTuple):
    """A transaction that has no end marker on this partition yet."""

    partition: TopicPartition
    producer: int
    epoch: int
    coordinator_epoch: int
    offset: int


def _patient(question: Callable[P, T]) -> Callable[P, T]:
    """Ask again while coordinators load and leaders move, as they do on a new cluster. The client would not."""

    @within(PATIENCE)
    @wraps(question)
    @translated()
    def ask(*arguments: P.args, **options: P.kwargs) -> T:
        deadline = time.monotonic() + 10
        while True:
            try:
                return question(*arguments, **options)
            except RetriableError:
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.1)

    return ask


class Cluster:
    def __init__(self, settings: KafkaSettings) -> None:
        self.settings = settings
        with _complaints() as complaints:
            try:
                self._admin = KafkaAdminClient(**connection(settings))
            except (KafkaError, ssl.SSLError) as error:
                cause = complaints[0] if complaints else str(error)
                if "socket disconnected" in cause:
                    cause = "it hung up, as it does when authentication fails or the protocol is another"
                raise KafkaFailure(
                    f"Cannot connect to Kafka at {settings.bootstrap_servers} with {settings.security_protocol}: "
                    f"{cause}. Check that it is running, and check "
                    "--bootstrap-servers and the security settings in docs/kafka.md."
                ) from None

    @_patient
    def topic(self, name: str) -> Topic | None:
        (topic,) = self._admin.describe_topics([name])
        if topic["error_code"] == UnknownTopicOrPartitionError.errno:
            return None
        if topic["error_code"]:
            raise for_code(topic["error_code"])(name)
        return Topic(str(topic.get("topic_id")), len(topic["partitions"]))

    @_patient
    def create(self, name: str, partitions: int, configs: dict[str, str]) -> Topic:
        """Another process may get there first, with another number of partitions."""
        request = {name: {"num_partitions": partitions, "configs": configs}}
        (outcome,) = self._admin.create_topics(request, raise_errors=False)["topics"]
        if outcome["error_code"] not in (0, TopicAlreadyExistsError.errno):
            error = for_code(outcome["error_code"])
            raise (KafkaFailure if error.retriable else InputError)(
                f"Cannot create the topic {name}: {outcome.get('error_message') or error.message}. "
                "Have it created as docs/kafka.md describes."
            )
        self._admin.wait_for_topics([name], 30_000)
        if topic := self.topic(name):
            return topic
        raise KafkaFailure(f"The topic {name} was created, but not every broker knows it yet. Try again.")

    @_patient
    def config(self, topic: str) -> dict[str, str]:
        described = self._admin.describe_configs([ConfigResource("topic", topic)], config_filter="all")
        if not (config := described["topic"][topic]):
            raise KafkaFailure(f"Cannot read the configuration of {topic}. This user needs DescribeConfigs on it.")
        return {name: entry["value"] for name, entry in config.items()}

    def starts(self, topic: str, partitions: Iterable[int]) -> dict[int, int]:
        return self._offsets(topic, partitions, OffsetSpec.EARLIEST)

    def ends(self, topic: str, partitions: Iterable[int], stable: bool = False) -> dict[int, int]:
        """With `stable`, short of the first open transaction."""
        return self._offsets(topic, partitions, OffsetSpec.LATEST, "read_committed" if stable else "read_uncommitted")

    def offsets_at(self, topic: str, partitions: Iterable[int], milliseconds: int) -> dict[int, int]:
        """The first offset with that timestamp or a later one; -1 where there is none."""
        return self._offsets(topic, partitions, max(milliseconds, 0))

    @_patient
    def _offsets(self, topic: str, partitions: Iterable[int], spec: int, level: str = "read_uncommitted") -> dict:
        found = self._admin.list_partition_offsets({TopicPartition(topic, p): spec for p in partitions}, level)
        return {partition.partition: at.offset for partition, at in found.items()}

    @_patient
    def committed(self) -> dict[int, tuple[int, str]]:
        """The group's offsets and their notes, without waiting for open transactions."""
        group = self.settings.topic_prefix
        offsets = self._admin.list_group_offsets(group)[group]
        return {
            p.partition: (o.offset, o.metadata or "") for p, o in offsets.items() if p.topic == self.settings.records
        }

    @_patient
    def open_transactions(self) -> set[str]:
        by_broker = self._admin.list_transactions(state_filters=["Ongoing"])
        return {transaction.transactional_id for listed in by_broker.values() for transaction in listed}

    @_patient
    def transactions(self, producers: set[int]) -> dict[int, tuple[str, str, set[TopicPartition]]]:
        """Per producer, as its coordinator sees it: the transactional id, the state and the partitions in use."""
        by_broker = self._admin.list_transactions(producer_id_filters=producers)
        names = [transaction.transactional_id for listed in by_broker.values() for transaction in listed]
        described = self._admin.describe_transactions(names)
        return {t.producer_id: (name, t.state.value, t.topic_partitions) for name, t in described.items()}

    @_patient
    def unended(self, name: str) -> set[Unended]:
        topic = self.topic(name)
        partitions = [TopicPartition(name, p) for p in range(topic.partitions if topic else 0)]
        return {
            Unended(partition, p.producer_id, p.producer_epoch, p.coordinator_epoch, offset)
            for partition, state in self._admin.describe_producers(partitions).items()
            for p in state.active_producers
            if (offset := p.current_transaction_start_offset) >= 0
        }

    @_patient
    def end_transaction(self, part: Unended, commit: bool) -> None:
        """Write the end marker. The client's own method for that can only abort."""
        admin, spec = self._admin, AbortTransactionSpec(*part[:4])
        request = admin._abort_transaction_request(spec)
        request.markers[0].transaction_result = commit

        async def send() -> None:
            (leader,) = await admin._async_get_leader_for_partitions([part.partition])
            admin._abort_transaction_process_response(await admin._manager.send(request, node_id=leader), spec)

        admin._manager.run(send)

    @_patient
    def members(self) -> set[str]:
        """The client ids in the consumer group."""
        group = self.settings.topic_prefix
        return {member["client_id"] for member in self._admin.describe_groups([group])[group]["members"]}

    def close(self) -> None:
        self._admin.close()


@contextmanager
def _complaints() -> Iterator[list[str]]:
    """Why connections failed. The client only logs that, and raises a bare time-out."""
    complaints: list[str] = []

    def keep(record: logging.LogRecord) -> bool:
        if str(record.msg).startswith("Bootstrap connection to") and isinstance(record.args, tuple):
            complaints.append(str(record.args[1]))
        return True

    logger = logging.getLogger("kafka.net.manager")
    logger.addFilter(keep)
    try:
        yield complaints
    finally:
        logger.removeFilter(keep)
