"""The client interface on kafka-python."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain
from typing import Any

import numpy as np
from kafka import ConsumerRebalanceListener, KafkaConsumer, KafkaProducer, OffsetAndMetadata, TopicPartition
from kafka.errors import AuthorizationError, KafkaConnectionError, KafkaError, MessageSizeTooLargeError
from kafka.net.compat import KafkaNetClient

from gaspath.streaming.kafka.client import (
    MAX_REQUEST,
    PATIENCE,
    SEND_BATCH,
    Assignment,
    Batch,
    Headers,
    KafkaFailure,
    Message,
    forbidden,
    too_large,
    within,
)
from gaspath.streaming.kafka.settings import KafkaSettings
from gaspath.streaming.kafka.unpacking import PartitionRecords

SECURITY = {
    "security_protocol": "security_protocol",
    "sasl_mechanism": "sasl_mechanism",
    "sasl_username": "sasl_plain_username",
    "sasl_password": "sasl_plain_password",
    "ssl_ca_file": "ssl_cafile",
    "ssl_cert_file": "ssl_certfile",
    "ssl_key_file": "ssl_keyfile",
    "ssl_key_password": "ssl_password",
}


@contextmanager
def translated() -> Iterator[None]:
    try:
        yield
    except AuthorizationError as error:
        raise forbidden(error) from None
    except MessageSizeTooLargeError as error:
        raise too_large(error) from None
    except KafkaError as error:
        raise KafkaFailure(f"Kafka: {error}") from None


def connection(settings: KafkaSettings) -> dict[str, Any]:
    return {
        "bootstrap_servers": settings.servers,
        "client_id": "gaspath",
        "bootstrap_timeout_ms": settings.connect_timeout * 1000,
        "reconnect_backoff_max_ms": 1000,
        **settings.security(SECURITY),
    }


def _consumer(settings: KafkaSettings) -> dict[str, Any]:
    return {
        **connection(settings),
        "enable_auto_commit": False,
        "isolation_level": "read_committed",
        "auto_offset_reset": "none",
        "allow_auto_create_topics": False,
        "metrics_enabled": False,
    }


class Reader:
    @translated()
    def __init__(self, settings: KafkaSettings, topic: str, offsets: Mapping[int, int], bounded: bool) -> None:
        self._consumer = KafkaConsumer(**_consumer(settings), fetch_max_bytes=8 << 20)
        self._consumer._fetcher.PartitionRecords = PartitionRecords
        self._partitions = [TopicPartition(topic, partition) for partition in offsets]
        self._consumer.assign(self._partitions)
        for partition in self._partitions:
            self._consumer.seek(partition, offsets[partition.partition])

    @translated()
    def poll(self, timeout: float, limit: int) -> Batch:
        polled = self._consumer.poll(timeout * 1000, limit)
        messages = list(chain.from_iterable(polled.values()))
        partitions = np.repeat(np.array([p.partition for p in polled], np.int32), list(map(len, polled.values())))
        return Batch(
            [value for _, _, _, value in messages],
            partitions,
            lambda: [key for _, _, key, _ in messages],
            lambda row: Message(int(partitions[row]), *messages[row]),
        )

    @translated()
    def positions(self) -> dict[int, int]:
        # The public position() visits every partition, and may wait on the network, each time that it is called.
        states = self._consumer._subscription.assignment
        return {p.partition: states[p].position.offset for p in self._partitions}

    @translated()
    def ends(self) -> dict[int, int]:
        ends = {p.partition: self._consumer.highwater(p) for p in self._partitions}
        return {partition: -1 if end is None else end for partition, end in ends.items()}

    @within(5)
    @translated()
    def close(self) -> None:
        self._consumer.close(timeout_ms=1000)


class Member(ConsumerRebalanceListener):
    @translated()
    def __init__(self, settings: KafkaSettings, name: str) -> None:
        self.assignment: Assignment | None = None
        self._topic = settings.records
        self._consumer = KafkaConsumer(
            **_consumer(settings) | {"client_id": name},
            group_id=settings.topic_prefix,
            session_timeout_ms=int(settings.session_timeout * 1000),
            heartbeat_interval_ms=500,
        )
        self._consumer.subscribe([self._topic], listener=self)

    def on_partitions_assigned(self, assigned: set[TopicPartition]) -> None:
        self._consumer.pause(*assigned)
        for partition in assigned:
            self._consumer.seek(partition, 0)  # Or the client would look up positions that it never uses.
        generation = self._consumer.group_metadata()
        # The broker would accept the offsets of a member without a generation unchecked.
        if generation.generation_id >= 0:
            self.assignment = Assignment(sorted(p.partition for p in assigned), generation)

    def on_partitions_revoked(self, revoked: set[TopicPartition]) -> None:
        self.assignment = None

    @translated()
    def poll(self, timeout: float) -> None:
        self._consumer.poll(timeout * 1000)

    @within(PATIENCE)
    @translated()
    def committed(self, partitions: Sequence[int]) -> dict[int, tuple[int, str]]:
        offsets = {
            p: self._consumer.committed(TopicPartition(self._topic, p), True, PATIENCE * 1000) for p in partitions
        }
        return {partition: (o.offset, o.metadata or "") for partition, o in offsets.items() if o is not None}

    @within(5)
    @translated()
    def close(self) -> None:
        self._consumer.close(timeout_ms=2000)


class _Network(KafkaNetClient):
    def await_ready(self, node_id: object, timeout_ms: int = 30_000) -> bool:
        """The producer of 3.0.13 retries a transaction's request when this is false, but drops it when this raises."""
        try:
            return super().await_ready(node_id, timeout_ms)
        except KafkaConnectionError:
            time.sleep(0.01)
            return False


class Writer:
    BUFFER = 16 << 20
    """Bytes that may wait to be sent. The client itself sets no bound."""

    @translated()
    def __init__(self, settings: KafkaSettings, transactional_id: str | None = None) -> None:
        self._records = settings.records
        self._sent: list[Any] = []
        self._bytes = 0
        self._producer = KafkaProducer(
            **connection(settings),
            kafka_client=_Network,
            enable_idempotence=True,
            transactional_id=transactional_id,
            transaction_timeout_ms=PATIENCE * 1000,
            delivery_timeout_ms=PATIENCE * 1000,
            max_request_size=MAX_REQUEST,
            batch_size=SEND_BATCH,
            linger_ms=50,
            retry_backoff_ms=10,
            allow_auto_create_topics=False,
            metrics_enabled=False,
        )
        if transactional_id:
            self._producer.init_transactions()

    def send(
        self, topic: str, key: bytes | None, value: bytes | None, partition: int, headers: Headers | None = None
    ) -> None:
        try:
            # The client refuses a message with neither key nor value.
            value = b"" if key is None and value is None else value
            self._sent.append(self._producer.send(topic, value, key, headers, partition))
        except KafkaError:
            with translated():  # Entered only on failure, since this is called for every message.
                raise
        self._bytes += len(value or b"") + 1000  # The client keeps about that much beside each message.
        if self._bytes > self.BUFFER:
            self.flush()

    @within(PATIENCE)
    @translated()
    def flush(self) -> None:
        self._producer.flush(PATIENCE)
        sent, self._sent, self._bytes = self._sent, [], 0
        for future in sent:
            if not future.succeeded():
                future.get(PATIENCE)

    @translated()
    def begin(self) -> None:
        self._producer.begin_transaction()

    @within(PATIENCE)
    @translated()
    def send_offsets(self, offsets: Mapping[int, int], note: str, generation: object) -> None:
        positions = {TopicPartition(self._records, p): OffsetAndMetadata(o, note) for p, o in offsets.items()}
        self._producer.send_offsets_to_transaction(positions, generation)

    @within(PATIENCE)
    @translated()
    def commit(self) -> None:
        self.flush()
        self._producer.commit_transaction()

    @within(5)
    @translated()
    def close(self) -> None:
        self._producer.close(timeout=0)
