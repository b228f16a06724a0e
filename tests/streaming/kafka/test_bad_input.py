import json
from contextlib import closing

import pytest
from kafka import KafkaConsumer, KafkaProducer

from gaspath.streaming.kafka.publish import encode
from tests.streaming.kafka.rig import until
from tests.streaming.kafka.test_decoding import BAD


def consume(rig, topic, count):
    """With a plain consumer, as a subscriber would."""
    options = {"auto_offset_reset": "earliest", "isolation_level": "read_committed", "consumer_timeout_ms": 60_000}
    with KafkaConsumer(topic, bootstrap_servers=rig.settings.servers, **options) as consumer:
        return [next(consumer) for _ in range(count)]


def test_bad_messages_become_dead_letters_and_their_neighbours_are_untouched(rig, cut):
    first, second = cut(2)
    values = [value for value, _ in BAD.values() if not isinstance(value, dict)] + [b" " * 1_000_000]
    bomb = b"[" * 20_000_000
    rig.publish(first)
    offset = rig.ends(rig.settings.records)[0]
    rig.send(rig.settings.records, [(b"k", value, 0) for value in values])
    squeezing = {"bootstrap_servers": rig.settings.servers, "compression_type": "gzip", "max_request_size": 10**8}
    with closing(KafkaProducer(**squeezing)) as producer:
        producer.send(rig.settings.records, bomb, partition=0).get(60)
    rig.publish(second)
    worker = rig.start()
    rig.check()

    *letters, cut_short = consume(rig, rig.settings.dead_letters, len(values) + 1)
    assert [(letter.key, letter.value) for letter in letters] == [(b"k", value) for value in values]
    headers = {name.removeprefix("__connect.errors."): text.decode() for name, text in letters[0].headers}
    assert (headers["topic"], headers["partition"], headers["offset"]) == (rig.settings.records, "0", str(offset))
    assert "no value" in headers["exception.message"]
    assert bomb.startswith(cut_short.value)
    assert dict(cut_short.headers)["gaspath.truncated.from.bytes"] == b"20000000"
    until(lambda: worker.metric("records_total") == len(first) + len(second) + len(values) + 1, "a full count")
    assert worker.metric("dead_letters_total") == len(values) + 1

    (alert,) = consume(rig, rig.settings.alerts, 1)
    body, headers = json.loads(alert.value), dict(alert.headers)
    assert alert.key.decode() == body["engine_id"]
    assert (headers["ce_specversion"], headers["ce_id"].decode()) == (b"1.0", f"{body['id']}-{body['revision']}")


def test_a_flood_of_made_up_ids_is_dead_lettered_and_evicts_no_engine(rig, cut):
    first, second = cut(2)
    rig.publish(first)
    rig.start(max_engines=len(first.engines))
    rig.drain()
    flood = [json.dumps({"engine_id": f"fake{i}", "cycle": 1, "T48": 1.0}).encode() for i in range(3000)]
    rig.send(rig.settings.records, [(None, value, i % 4) for i, value in enumerate(flood)])
    rig.publish(second)
    rig.check()
    assert sorted(letter.value for letter in rig.messages(rig.settings.dead_letters)) == sorted(flood)


def test_duplicate_late_and_absurd_reports_are_counted_and_spoil_nothing(rig, fleet):
    rows = [json.loads(value) for value in encode(fleet.take(fleet.engine == 0), rig.monitor.profile)]
    worker = rig.start().says("Ready")

    def send(reports):
        rig.send(rig.settings.records, [(None, json.dumps(report).encode(), 0) for report in reports])
        rig.drain()
        return rig.state()

    state = send(rows[:10] + rows[12:20])
    assert send(rows[14:20]) == state
    send([*rows[10:12], rows[20] | {"cycle": 10**12, "time": "9000-01-01T00:00:00Z"}, *rows[20:30]])
    until(lambda: worker.metric("records_total") == 37, "every record to be counted")
    assert [worker.metric("records_total", status=status) for status in ("duplicate", "late")] == [6, 2]


@pytest.mark.parametrize("kafka_client", ["kafka-python"])
def test_every_compression_codec_is_read(rig, fleet):
    worker = rig.start().says("Ready")
    values = encode(fleet.take(fleet.engine == 0), rig.monitor.profile)
    for i, codec in enumerate(["gzip", "snappy", "lz4", "zstd"]):
        with closing(KafkaProducer(bootstrap_servers=rig.settings.servers, compression_type=codec)) as producer:
            for value in values[40 * i :][:40]:
                producer.send(rig.settings.records, value, partition=0)
    rig.drain()
    until(lambda: worker.metric("records_total") == len(values), "every record to be counted")
    assert worker.metric("dead_letters_total") == 0
