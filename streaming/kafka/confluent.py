"""The client interface on confluent-kafka."""

import logging
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import confluent_kafka as kafka
import numpy as np
from confluent_kafka import KafkaError, KafkaException, TopicPartition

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

SECURITY = {
    "security_protocol": "security.protocol",
    "sasl_mechanism": "sasl.mechanism",
    "sasl_username": "sasl.username",
    "sasl_password": "sasl.password",
    "ssl_ca_file": "ssl.ca.location",
    "ssl_cert_file": "ssl.certificate.location",
    "ssl_key_file": "ssl.key.location",
    "ssl_key_password": "ssl.key.password",
}


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except KafkaException as exception:
        error = exception.args[0]
        if "AUTHORIZATION_FAILED" in error.name():
            raise forbidden(error.str()) from None
        if "too large" in error.str():  # Inside a transaction it comes wrapped in another code.
            raise too_large(error.str()) from None
        raise KafkaFailure(f"Kafka: {error.str()}") from None


def _connection(settings: KafkaSettings) -> dict[str, Any]:
    return {
        "bootstrap.servers": ",".join(settings.servers),
        "client.id": "gaspath",
        "logger": logging.getLogger("kafka.confluent"),
        "reconnect.backoff.max.ms": 1000,
        "enable.metrics.push": False,
        # After bootstrapping again, librdkafka 2.16 sends offsets to a broker handle that it has already given up.
        "metadata.recovery.strategy": "none",
        **settings.security(SECURITY),
    }


def _consumer(settings: KafkaSettings) -> dict[str, Any]:
    return {
        **_connection(settings),
        "group.id": settings.topic_prefix,
        "enable.auto.commit": False,
        "enable.auto.offset.store": False,
        "isolation.level": "read_committed",
        "auto.offset.reset": "error",
    }


class Reader:
    @_translated()
    def __init__(self, settings: KafkaSettings, topic: str, offsets: Mapping[int, int], bounded: bool) -> None:
        # The client insists on a group id, but without a subscription or a commit it leaves that group alone.
        tuning = {
            "enable.partition.eof": bounded,
            "fetch.queue.backoff.ms": 10,
            "queued.min.messages": 10_000,  # With more, they have left the cache by the time that they are read.
            "fetch.max.bytes": 2 << 20,
            "queued.max.messages.kbytes": 12 << 10,
        }
        self._consumer = kafka.Consumer(_consumer(settings) | tuning)
        self._partitions = [TopicPartition(topic, partition, offset) for partition, offset in offsets.items()]
        self._consumer.assign(self._partitions)
        self._reached = dict(offsets)

    @_translated()
    def poll(self, timeout: float, limit: int) -> Batch:
        messages: list[Any] = self._consumer.consume(limit, timeout)
        if any(map(kafka.Message.error, messages)):
            messages = [message for message in messages if not self._is_end(message)]

        def message(row: int) -> Message:
            m = messages[row]
            return Message(m.partition(), m.offset(), m.timestamp()[1], m.key(), m.value())

        return Batch(
            list(map(kafka.Message.value, messages)),
            np.fromiter(map(kafka.Message.partition, messages), np.int32, len(messages)),
            lambda: list(map(kafka.Message.key, messages)),
            message,
        )

    def _is_end(self, message: Any) -> bool:
        if error := message.error():
            if error.code() != KafkaError._PARTITION_EOF:
                raise KafkaException(error)
            self._reached[message.partition()] = message.offset()
        return bool(error)

    @_translated()
    def positions(self) -> dict[int, int]:
        positions = self._consumer.position(self._partitions)
        return {p.partition: max(p.offset, self._reached[p.partition]) for p in positions}

    @_translated()
    def ends(self) -> dict[int, int]:
        return {p.partition: max(self._consumer.get_watermark_offsets(p, cached=True)[1], -1) for p in self._partitions}

    @within(5)
    @_translated()
    def close(self) -> None:
        self._consumer.close()


class Member:
    @_translated()
    def __init__(self, settings: KafkaSettings, name: str) -> None:
        self.assignment: Assignment | None = None
        self._topic = settings.records
        membership = {
            "client.id": name,
            "group.protocol": "classic",
            "partition.assignment.strategy": "range",
            "session.timeout.ms": int(settings.session_timeout * 1000),
            "heartbeat.interval.ms": 500,
        }
        self._consumer = kafka.Consumer(_consumer(settings) | membership)
        self._consumer.subscribe([self._topic], on_assign=self._assigned, on_revoke=self._revoked)

    def _assigned(self, consumer: Any, partitions: list[TopicPartition]) -> None:
        generation = consumer.consumer_group_metadata()
        # A member that has expired since has no id, and the broker would accept its offsets unchecked.
        if consumer.memberid():
            self.assignment = Assignment(sorted(p.partition for p in partitions), generation)
        consumer.assign([])

    def _revoked(self, consumer: Any, partitions: list[TopicPartition]) -> None:
        self.assignment = None

    @_translated()
    def poll(self, timeout: float) -> None:
        if (event := self._consumer.poll(timeout)) is not None:
            raise KafkaException(event.error())

    @within(PATIENCE)
    @_translated()
    def committed(self, partitions: Sequence[int]) -> dict[int, tuple[int, str]]:
        offsets = self._consumer.committed([TopicPartition(self._topic, p) for p in partitions], PATIENCE)
        for offset in offsets:
            if offset.error:
                raise KafkaException(offset.error)
        return {p.partition: (p.offset, p.metadata or "") for p in offsets if p.offset >= 0}

    @within(5)
    @_translated()
    def close(self) -> None:
        """Leave first: an assignment that arrives while librdkafka closes can block for ever, holding the GIL."""
        try:
            self._consumer.unsubscribe()
            deadline = time.monotonic() + 3
            while (in_group := self._consumer.memberid()) and time.monotonic() < deadline:
                self._consumer.poll(0.01)
            if not in_group:
                self._consumer.close()
        finally:
            del self._consumer  # Dropping it runs no callback. A member that could not leave expires with its session.


class Writer:
    @_translated()
    def __init__(self, settings: KafkaSettings, transactional_id: str | None = None) -> None:
        self._records = settings.records
        self._errors: list[KafkaError] = []
        errors = self._errors
        config = {
            **_connection(settings),
            "enable.idempotence": True,
            "message.max.bytes": MAX_REQUEST,
            "message.timeout.ms": PATIENCE * 1000,
            "batch.size": SEND_BATCH,
            "retry.backoff.ms": 10,
            "queue.buffering.max.kbytes": 16 << 10,
            "delivery.report.only.error": True,
            "on_delivery": lambda error, message: errors.append(error),
        }
        if transactional_id:
            config |= {"transactional.id": transactional_id, "transaction.timeout.ms": PATIENCE * 1000}
        else:
            # A stopping broker can report that there are none. A worker then connects anew, but a publisher must ask.
            config["metadata.recovery.strategy"] = "rebootstrap"
        self._producer = kafka.Producer(config)
        if transactional_id:
            self._producer.init_transactions(PATIENCE)

    def send(
        self, topic: str, key: bytes | None, value: bytes | None, partition: int, headers: Headers | None = None
    ) -> None:
        try:
            self._producer.produce(topic, value, key, partition, headers=headers)  # type: ignore[arg-type]
        except BufferError:
            self.flush()
            self.send(topic, key, value, partition, headers)
        except KafkaException:
            with _translated():  # Entered only on failure, since this is called for every message.
                raise

    @within(PATIENCE)
    @_translated()
    def flush(self) -> None:
        self._producer.flush()
        if self._errors:
            raise KafkaException(self._errors[0])

    @_translated()
    def begin(self) -> None:
        self._producer.begin_transaction()

    @within(PATIENCE)
    @_translated()
    def send_offsets(self, offsets: Mapping[int, int], note: str, generation: object) -> None:
        positions = [TopicPartition(self._records, partition, offset, note) for partition, offset in offsets.items()]
        self._producer.send_offsets_to_transaction(positions, generation, PATIENCE)

    @within(PATIENCE)
    @_translated()
    def commit(self) -> None:
        self._producer.commit_transaction(PATIENCE)

    @within(5)
    @_translated()
    def close(self) -> None:
        self._producer.purge()
        self._producer.close()
