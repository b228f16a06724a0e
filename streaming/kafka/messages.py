"""Alerts and dead letters as Kafka messages."""

from typing import NamedTuple

from gaspath.streaming.alerts import Alert
from gaspath.streaming.kafka.client import MAX_REQUEST, Headers, Message
from gaspath.streaming.kafka.settings import KafkaSettings
from gaspath.streaming.kafka.topics import Topics, partition_of

MAX_KEY = 4096
HEADER_ROOM = 4096


class Outgoing(NamedTuple):
    """The arguments of `Writer.send`."""

    topic: str
    key: bytes | None
    value: bytes | None
    partition: int
    headers: Headers | None = None


def alert_message(alert: Alert, settings: KafkaSettings, topics: Topics) -> Outgoing:
    """A CloudEvent in binary mode: the value is the plain alert, and the envelope is in the headers."""
    headers = {
        "content-type": "application/json",
        "ce_specversion": "1.0",
        "ce_id": f"{alert.id}-{alert.revision}",
        "ce_source": f"/gaspath/{settings.topic_prefix}",
        "ce_type": f"gaspath.alert.{alert.kind}.{alert.state}",
        "ce_subject": alert.engine_id,
    }
    if alert.time is not None:
        headers["ce_time"] = alert.time.isoformat()
    key = alert.engine_id.encode()
    value = alert.model_dump_json().encode()
    return Outgoing(settings.alerts, key, value, partition_of(key, topics.alerts), _encoded(headers))


def dead_letter(message: Message, reason: str, settings: KafkaSettings, topics: Topics) -> Outgoing:
    """The message as it came, with the headers of Kafka Connect's dead letters, which existing tools can show."""
    headers = {
        "__connect.errors.topic": settings.records,
        "__connect.errors.partition": str(message.partition),
        "__connect.errors.offset": str(message.offset),
        "__connect.errors.connector.name": settings.topic_prefix,
        "__connect.errors.stage": "VALUE_CONVERTER",
        "__connect.errors.exception.class.name": "gaspath.InputError",
        "__connect.errors.exception.message": reason[:500],
    }
    # One that the broker refused would stop its partition for good.
    key = message.key and message.key[:MAX_KEY]
    room = max(min(topics.dead_letter_bytes, MAX_REQUEST) - HEADER_ROOM - len(key or b""), 0)
    value = message.value and message.value[:room]
    if (key, value) != (message.key, message.value):
        headers["gaspath.truncated.from.bytes"] = str(len(message.key or b"") + len(message.value or b""))
    partition = message.partition % topics.dead_letters.partitions
    return Outgoing(settings.dead_letters, key, value, partition, _encoded(headers))


def _encoded(headers: dict[str, str]) -> Headers:
    return [(name, text.encode(errors="backslashreplace")) for name, text in headers.items()]
