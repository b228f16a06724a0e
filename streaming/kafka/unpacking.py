"""Fetched data to messages for kafka-python, a record batch at a time.

The client spends 3 µs on each record, more than the whole diagnosis takes. So it is shown each batch as one record:
checksums, aborted transactions and positions stay its business, and only the loop over records is replaced.
"""

from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

from kafka.consumer.fetcher import Fetcher
from kafka.errors import CorruptRecordError
from kafka.record.default_records import DefaultRecord, DefaultRecordBatch
from kafka.record.util import decode_varint

Unpacked = tuple[int, int, bytes | None, bytes | None]
"""Offset, timestamp, key and value."""


class PartitionRecords(Fetcher.PartitionRecords):
    """In place of the fetcher's own. A poll then returns `Unpacked` tuples, and may pass its limit by one batch."""

    def __init__(self, fetch_offset: int, partition: Any, records: Any, **options: Any) -> None:
        def next_batch() -> Any:
            if type(batch := records.next_batch()) is DefaultRecordBatch:
                batch.__class__ = _WholeBatch
            return batch

        super().__init__(fetch_offset, partition, SimpleNamespace(next_batch=next_batch), **options)

    def take(self, n: int) -> list[Unpacked]:
        messages: list[Unpacked] = []
        while self and len(messages) < n and (taken := super().take(1)):
            (record,) = taken
            if not isinstance(record.value, list):  # Written before Kafka 0.11, and unpacked by the client.
                messages.append((record.offset, record.timestamp, record.key, record.value))
            elif record.value and record.value[0][0] < self.fetch_offset:
                messages += [message for message in record.value if message[0] >= self.fetch_offset]
            else:
                messages += record.value
        return messages


class _WholeBatch(DefaultRecordBatch):
    __slots__ = ()

    def __iter__(self) -> Iterator[DefaultRecord]:
        super().__iter__()  # Decompresses.
        try:
            messages = _unpack(
                bytes(self._buffer), self._pos, self.records_count, self.base_offset, self.first_timestamp
            )
        except (ValueError, IndexError) as error:
            raise CorruptRecordError(f"The batch at offset {self.base_offset} is malformed: {error}") from None
        if self.timestamp_type == self.LOG_APPEND_TIME:
            messages = [(offset, self.max_timestamp, key, value) for offset, _, key, value in messages]
        yield DefaultRecord(0, self.last_offset, self.max_timestamp, self.timestamp_type, None, messages, [])


def _unpack(data: bytes, at: int, count: int, base_offset: int, base_timestamp: int) -> list[Unpacked]:
    """A record is its length, a spare byte, two deltas, the key, the value and headers, which gaspath never reads.

    Numbers are zigzag varints. Those of one or two bytes are read in line, since a call costs more than the sums.
    """
    messages: list[Unpacked] = []
    for _ in range(count):
        if (low := data[at]) > 127 and (high := data[at + 1]) < 128:
            length, at = (low - 128 >> 1) + (high << 6), at + 2
        else:
            length, at = decode_varint(data, at)
        end = at + length
        if (low := data[at + 1]) < 128:
            elapsed, at = (low >> 1) ^ -(low & 1), at + 2
        else:
            elapsed, at = decode_varint(data, at + 1)
        if (low := data[at]) > 127 and (high := data[at + 1]) < 128:
            place, at = (low - 128 >> 1) + (high << 6), at + 2
        else:
            place, at = decode_varint(data, at)
        if (low := data[at]) < 128:
            size, at = (low >> 1) ^ -(low & 1), at + 1
        else:
            size, at = decode_varint(data, at)
        key = None if size < 0 else data[at : (at := at + size)]
        if (low := data[at]) > 127 and (high := data[at + 1]) < 128:
            size, at = (low - 128 >> 1) + (high << 6), at + 2
        else:
            size, at = decode_varint(data, at)
        messages.append(
            (base_offset + place, base_timestamp + elapsed, key, None if size < 0 else data[at : at + size])
        )
        at = end
    if at != len(data):
        raise ValueError("its records do not fill it")
    return messages
