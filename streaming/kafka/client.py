"""What gaspath needs of a Kafka client. confluent.py and kafka_python.py each provide it."""

import importlib
import importlib.util
import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, wait
from functools import wraps
from typing import NamedTuple, ParamSpec, Protocol, TypeVar

import numpy as np

from gaspath.models.errors import InputError
from gaspath.streaming.kafka.settings import KafkaSettings

MAX_REQUEST = 4 << 20
SEND_BATCH = 500_000
"""Bytes that go to one partition at a time."""
PATIENCE = 60
"""Seconds after which a call to the cluster, or an open transaction, is given up."""

Headers = list[tuple[str, bytes]]
P = ParamSpec("P")
T = TypeVar("T")


class KafkaFailure(InputError):
    """The cluster failed or fenced us. Trying again with new connections may work."""


def forbidden(error: object) -> InputError:
    return InputError(f"Kafka refused access: {error}. Grant this user the rights that docs/kafka.md lists.")


def too_large(error: object) -> InputError:
    return InputError(f"Kafka refused a message as too large: {error}. Raise max.message.bytes on gaspath's topics.")


def within(seconds: float) -> Callable[[Callable[P, T]], Callable[P, T]]:
    """Give up on a call that does not return. After a broker's restart, calls of either client can wait for ever.

    The call goes on in its thread. If it is a commit, the next writer with its id settles the outcome.
    """

    def decorate(call: Callable[P, T]) -> Callable[P, T]:
        @wraps(call)
        def limited(*arguments: P.args, **options: P.kwargs) -> T:
            outcome: Future[T] = Future()

            def run() -> None:
                try:
                    outcome.set_result(call(*arguments, **options))
                except BaseException as error:
                    outcome.set_exception(error)

            threading.Thread(target=run, daemon=True).start()
            if not wait([outcome], seconds).done:
                raise KafkaFailure(f"Kafka has not answered for {seconds:g} s. Check the brokers.")
            return outcome.result()

        return limited

    return decorate


class Message(NamedTuple):
    partition: int
    offset: int
    timestamp: int
    """Milliseconds since 1970."""
    key: bytes | None
    value: bytes | None


class Batch(NamedTuple):
    """Messages in columns. The columns that are seldom needed cost nothing until they are asked for."""

    values: list[bytes | None]
    partitions: np.ndarray
    keys: Callable[[], list[bytes | None]]
    message: Callable[[int], Message]


class Reader(Protocol):
    """Reads committed messages from given offsets, outside any group."""

    def poll(self, timeout: float, limit: int) -> Batch: ...

    def positions(self) -> dict[int, int]:
        """Per partition, the offset after all that `poll` has returned or passed over."""

    def ends(self) -> dict[int, int]:
        """Per partition, the end as of the last fetch, or -1. It costs no request."""

    def close(self) -> None: ...


class Member(Protocol):
    """A place in the consumer group. It reads nothing, so no rebalance can fall in the middle of a batch."""

    assignment: "Assignment | None"
    """None during a rebalance. Only `poll` changes it, and the group waits for that call."""

    def poll(self, timeout: float) -> None: ...

    def committed(self, partitions: Sequence[int]) -> dict[int, tuple[int, str]]:
        """The group's offsets and their notes, once no open transaction can change them."""

    def close(self) -> None: ...


class Assignment(NamedTuple):
    partitions: list[int]
    generation: object
    """The client's group metadata at the time. Offsets sent with it are refused once the group has moved on."""


class Writer(Protocol):
    """An idempotent producer. With a transactional id, making one ends that id's open transaction."""

    def send(
        self, topic: str, key: bytes | None, value: bytes | None, partition: int, headers: Headers | None = None
    ) -> None: ...

    def flush(self) -> None:
        """Wait until the broker has everything that was sent."""

    def begin(self) -> None: ...

    def send_offsets(self, offsets: Mapping[int, int], note: str, generation: object) -> None: ...

    def commit(self) -> None: ...

    def close(self) -> None: ...


class Client(Protocol):
    def Reader(self, settings: KafkaSettings, topic: str, offsets: Mapping[int, int], bounded: bool) -> Reader:
        """`bounded` promises positions that reach the end, whatever it consists of, at some cost per fetch."""

    def Member(self, settings: KafkaSettings, name: str) -> Member: ...

    def Writer(self, settings: KafkaSettings, transactional_id: str | None = None) -> Writer: ...


def client_name(settings: KafkaSettings) -> str:
    installed = importlib.util.find_spec("confluent_kafka")
    if settings.kafka_client == "confluent-kafka" and not installed:
        raise InputError("confluent-kafka is not installed. Install gaspath[fast], or unset GASPATH_KAFKA_CLIENT.")
    return settings.kafka_client or ("confluent-kafka" if installed else "kafka-python")


def client(settings: KafkaSettings) -> Client:
    module = "confluent" if client_name(settings) == "confluent-kafka" else "kafka_python"
    return importlib.import_module(f"{__package__}.{module}")  # type: ignore[return-value]
