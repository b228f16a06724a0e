"""The fast unpacking of kafka-python's fetches against the client's own."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from kafka import TopicPartition
from kafka.consumer.fetcher import Fetcher
from kafka.errors import CorruptRecordError
from kafka.record.default_records import DefaultRecordBatch
from kafka.record.memory_records import MemoryRecords, MemoryRecordsBuilder

from gaspath.streaming.kafka.unpacking import PartitionRecords

PARTITION = TopicPartition("records", 0)
# Either side of where a length takes a second and a third byte.
BLOBS = st.none() | st.sampled_from([0, 1, 50, 63, 64, 300, 8191, 8192]).map(lambda n: (b"\x80\xff\x01" * n)[:n])
TIMES = st.sampled_from([0, 1, -1, 63, 64, -65, 9000, -9000, 10**12]).map((10**12).__add__)
HEADERS = st.sampled_from([[], [("trace", b"x" * 200), ("empty", None)]])
GAPS = st.sampled_from([0, 0, 70, 9000])
BATCHES = st.lists(st.tuples(TIMES, BLOBS, BLOBS, HEADERS, GAPS), min_size=1, max_size=5)


def batch(offset, records, magic=2, compression=0):
    """Its bytes, and the offset after it. Gaps between offsets are what compaction leaves."""
    builder = MemoryRecordsBuilder(magic, compression, 1 << 20, offset=offset * (magic < 2))
    base = offset
    for timestamp, key, value, headers, gap in records:
        builder.skip(gap)
        builder.append(timestamp, key, value, headers if magic == 2 else [])
        offset += gap + 1
    builder.close()
    data = bytes(builder.buffer())
    return (base.to_bytes(8) + data[8:] if magic == 2 else data), offset


def read(kind, data, start, limit, **options):
    records, messages = kind(start, PARTITION, MemoryRecords(data), **options), []
    while records:
        messages += records.take(limit)
        assert not messages or records.next_fetch_offset > messages[-1][0 if kind is PartitionRecords else 3]
    return messages, records.next_fetch_offset


def agree(data, start, limit=100, **options):
    theirs, end = read(Fetcher.PartitionRecords, data, start, limit, **options)
    expected = [(m.offset, m.timestamp, m.key, m.value) for m in theirs]
    assert read(PartitionRecords, data, start, limit, **options) == (expected, end)
    return expected


@settings(derandomize=True, deadline=None)
@given(st.lists(BATCHES, min_size=1, max_size=3), st.sampled_from([(2, c) for c in range(5)] + [(1, 0)]), st.data())
def test_any_batches_from_any_offset_give_what_the_client_gives(batches, form, draws):
    data, end = b"", 100
    for records in batches:
        part, end = batch(end, records, *form)
        data += part
    assert agree(data, draws.draw(st.integers(100, end - 1)), draws.draw(st.integers(1, 6)))


def test_a_topic_that_stamps_on_arrival_gives_the_brokers_time():
    data = bytearray(batch(0, [(5, b"k", b"v", [], 0), (9, b"k", b"v", [], 0)])[0])
    data[22] |= DefaultRecordBatch.TIMESTAMP_TYPE_MASK
    assert [timestamp for _, timestamp, _, _ in agree(bytes(data), 0, check_crcs=False)] == [9, 9]


@pytest.mark.parametrize(("count", "check_crcs"), [(1, True), (1, False), (3, False)])
def test_a_damaged_batch_is_refused_and_the_position_stays(count, check_crcs):
    data = bytearray(batch(0, [(5, b"k", b"v", [], 0)] * 2)[0])
    data[60] = count
    records = PartitionRecords(0, PARTITION, MemoryRecords(bytes(data)), check_crcs=check_crcs)
    with pytest.raises(CorruptRecordError):
        records.take(10)
    assert records.next_fetch_offset == 0
