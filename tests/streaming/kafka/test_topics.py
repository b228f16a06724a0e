"""Topics and offsets that are not as the worker left them."""

import signal
import time

import pytest
from kafka import TopicPartition

from gaspath.streaming.kafka.publish import encode
from tests.streaming.kafka.rig import until

one_client = pytest.mark.parametrize("kafka_client", ["kafka-python"])
"""For what is refused before either client has read or written a message."""


def refusal(rig, **variables):
    worker = rig.start(**variables)
    assert worker.ends() == 2
    return worker.log


def add_partitions(rig, *topics):
    with rig.admin() as admin:
        admin.create_partitions(dict.fromkeys(topics, 7))
    until(lambda: all(len(rig.ends(topic)) == 7 for topic in topics), "the new partitions")


def delete(rig, topic):
    with rig.admin() as admin:
        admin.delete_topics([topic])
        until(lambda: topic not in admin.list_topics(), "the topic to go")


def delete_group(rig):
    with rig.admin() as admin:
        admin.delete_groups([rig.settings.topic_prefix])
    assert not rig.offsets()


@pytest.fixture
def used(rig, cut):
    """A rig whose worker has done the first of three stretches and stopped."""
    rig.publish(cut(3)[0])
    worker = rig.start()
    rig.drain()
    worker.stop()
    return rig


def test_records_that_expire_unread_are_counted_and_state_is_kept(rig, cut):
    first, lost, last = cut(3)
    rig.publish(first)
    worker = rig.start(session_timeout=60)
    rig.drain()
    worker.signal(signal.SIGSTOP)
    time.sleep(1)  # The broker answers its last fetch within half a second, and a frozen client asks for no more.
    rig.publish(lost)
    rig.sent.pop()
    with rig.admin() as admin:
        ends = rig.ends(rig.settings.records)
        admin.delete_records({TopicPartition(rig.settings.records, p): end for p, end in ends.items()})
    rig.publish(last)
    worker.signal(signal.SIGCONT)
    rig.check()
    assert "expired unread" in worker.log
    assert worker.metric("missed_offsets_total") == len(lost)


def test_without_the_groups_offsets_a_worker_goes_on_from_its_state(used, cut):
    delete_group(used)
    second = cut(3)[1]
    used.publish(second)
    worker = used.start()
    used.check()
    assert "is gone" in worker.log
    assert worker.metric("records_total") == len(second)


def test_added_partitions_are_refused_until_the_topic_is_made_anew(rig, cut):
    first, second = cut(2)
    rig.publish(first)
    worker = rig.start()
    rig.drain()
    state = rig.state()
    add_partitions(rig, rig.settings.records)
    rig.publish(second)
    rig.sent.pop()
    assert worker.ends() == 2
    assert "to 7 partitions" in worker.log
    assert rig.state() == state
    assert "has 7 partitions" in refusal(rig)

    delete(rig, rig.settings.records)
    rig.publish(second)
    rig.start()
    rig.check()


@one_client
def test_partitions_added_to_both_topics_are_refused_with_or_without_the_groups_offsets(used):
    add_partitions(used, used.settings.records, used.settings.state)
    assert "from 4 to 7 partitions" in refusal(used)
    delete_group(used)
    assert "from 4 to 7 partitions" in refusal(used)


@one_client
def test_a_state_topic_without_compaction_is_refused(rig):
    with rig.admin() as admin:
        admin.create_topics({rig.settings.state: {"num_partitions": 4}}, wait_for_metadata=True)
    assert "Set cleanup.policy=compact" in refusal(rig)


@one_client
def test_a_state_topic_that_takes_only_small_messages_is_refused(rig):
    configs = {"cleanup.policy": "compact", "max.message.bytes": "1000"}
    with rig.admin() as admin:
        admin.create_topics({rig.settings.state: {"num_partitions": 4, "configs": configs}}, wait_for_metadata=True)
    assert "Raise max.message.bytes" in refusal(rig)


def test_a_deleted_state_topic_is_refused(used):
    delete(used, used.settings.state)
    assert "holds no state" in refusal(used)


def test_an_engine_on_two_partitions_is_reported_and_still_assessed(rig, fleet):
    worker = rig.start().says("Ready")
    values = encode(fleet.take(fleet.engine == 0), rig.monitor.profile)
    for partition in (0, 1):
        rig.send(rig.settings.records, [(None, value, partition) for value in values[partition * 4 :][:4]])
        rig.drain()
    assert f"Engine {fleet.engines[0]!r} is on two partitions, 0 and 1" in worker.log
    until(lambda: worker.metric("records_total", status="warming") == 8, "every record to be counted")
    assert worker.metric("misplaced_records_total") == 4


@one_client
def test_a_tombstone_retires_an_engine(used):
    message = next(m for m in used.messages(used.settings.state) if m.value.startswith(b"GP"))
    engines = len(used.state())
    used.send(used.settings.state, [(message.key, None, message.partition)])
    used.start().says(f"Restored {engines - 1} engines")
