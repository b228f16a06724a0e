"""Whatever crashes, a read_committed subscriber sees exactly the alerts of an unbroken run."""

import signal
import time
from contextlib import closing, suppress

from kafka.admin import ConfigResource

from gaspath.streaming.kafka.client import PATIENCE, KafkaFailure, client
from gaspath.streaming.kafka.cluster import Cluster
from tests.streaming.kafka.rig import until

STEPS = [
    "before Writer.begin 1",
    "after Writer.send_offsets 1",
    "after Writer.send 20",
    "before Writer.commit 1",
    "after Writer.commit 1",
]


def test_kill_9_before_the_first_commit_and_at_each_step_of_one_loses_and_repeats_nothing(rig, cut):
    *stretches, last = cut(len(STEPS) + 1)
    for step, records in zip(STEPS, stretches, strict=True):
        rig.publish(records)
        assert rig.start(f"kill {step}").ends() == -signal.SIGKILL
    rig.publish(last)
    rig.start()
    rig.check()
    assert sum("Aborting the open transaction" in worker.log for worker in rig.workers) == 3


def test_an_aborted_commit_leaves_no_state_in_memory(rig, cut):
    first, second = cut(2)
    rig.publish(first)
    worker = rig.start("fail before Writer.commit 2")
    until(rig.offsets, "the first commit")
    rig.publish(second)
    worker.says("Going back to the last commit")
    rig.check()
    assert worker.metric("aborted_transactions_total") >= 1
    assert worker.metric("records_total") == len(first) + len(second)
    assert worker.metric("records_total", status="duplicate") == 0


def test_a_commit_that_fails_half_way_leaves_no_trace(rig, fleet):
    rig.publish(fleet)
    rig.start("fail after Writer.send 20").says("Going back to the last commit")
    rig.check()


def test_a_commit_whose_reply_is_lost_is_not_made_twice(rig, cut):
    first, second = cut(2)
    rig.publish(first)
    rig.start("fail after Writer.commit 1").says("Going back to the last commit")
    rig.publish(second)
    rig.check()


def test_workers_frozen_past_their_timeouts_commit_nothing_when_they_wake(rig, cut):
    first, second, third = cut(3)
    rig.publish(first)
    before = rig.start("freeze before Writer.begin 1").freezes()
    inside = rig.start("freeze before Writer.commit 1").freezes()
    rig.publish(second)
    heir = rig.start()
    rig.drain(PATIENCE - 10)  # Sooner than the open transaction would have timed out.
    for zombie in (before, inside):
        zombie.signal(signal.SIGCONT)
    for zombie in (before, inside):
        zombie.says("Going back to the last commit")
        assert zombie.metric("records_total") == 0
    heir.stop()
    rig.publish(third)
    rig.check()


def test_workers_join_and_leave_under_load_and_in_the_middle_of_a_restore(rig, cut):
    stretches = iter(cut(12))
    rig.publish(next(stretches))
    first = rig.start(session_timeout=10)
    rig.drain()
    restoring = rig.start("freeze after Reader.poll 1", session_timeout=30)
    rig.publish(next(stretches))
    restoring.freezes()
    assert "Restored" not in restoring.log
    third = rig.start()
    with closing(Cluster(rig.settings)) as cluster:
        until(lambda: len(cluster.members()) == 3, "the third worker to join")
    restoring.signal(signal.SIGCONT)
    for number, records in enumerate(stretches):
        rig.publish(records)
        if number == 3:
            third.says("Ready")
            first.stop()
        if number == 6:
            restoring.stop()
    rig.check()


def test_a_worker_outlives_the_broker(rig_at, own_broker, cut):
    rig = rig_at(own_broker.address)
    first, second, third = cut(3)
    rig.publish(first)
    worker = rig.start("freeze before Writer.commit 2", session_timeout=30)
    until(rig.offsets, "the first commit")
    rig.publish(second)
    worker.freezes()
    own_broker.kill()
    worker.signal(signal.SIGCONT)
    own_broker.start()
    rig.publish(third)
    rig.check()


def test_restore_reads_past_markers_aborted_batches_and_a_transaction_that_is_still_open(rig, cut):
    first, second = cut(2)
    rig.publish(first)
    worker = rig.start()
    rig.drain()
    stranger = client(rig.settings).Writer(rig.settings, f"{rig.settings.topic_prefix}-stranger")
    stranger.begin()
    for partition in range(4):
        stranger.send(rig.settings.state, b"ghost", b"never committed", partition)
    stranger.flush()
    rig.publish(second.take(slice(500)))
    rig.drain()
    worker.stop()

    heir = rig.start().says("reads")
    with closing(Cluster(rig.settings)) as cluster:
        until(cluster.members, "the heir to join")
    time.sleep(1.5)
    assert "Restored" not in heir.log, "the newest state lies behind the open transaction"
    client(rig.settings).Writer(rig.settings, f"{rig.settings.topic_prefix}-stranger").close()  # Aborts it.
    with suppress(KafkaFailure):
        stranger.close()
    rig.publish(second.take(slice(500, None)))
    rig.check()


def test_restore_reads_a_compacted_topic(rig, cut):
    *stretches, last = cut(4)
    worker = rig.start().says("Ready")
    with rig.admin() as admin:
        eager = {"segment.ms": "1", "min.cleanable.dirty.ratio": "0", "delete.retention.ms": "0"}
        admin.alter_configs([ConfigResource("topic", rig.settings.state, eager)])
    for records in stretches:
        rig.publish(records)
        rig.drain()
    worker.stop()
    engines = len(rig.state())
    until(lambda: len(list(rig.messages(rig.settings.state))) < 3 * engines, "compaction")
    rig.publish(last)
    rig.start()
    rig.check()


def test_sigterm_commits_and_leaves_the_group(rig, fleet):
    rig.publish(fleet)
    worker = rig.start("freeze before Writer.begin 1", session_timeout=60).freezes()
    worker.signal(signal.SIGTERM)
    worker.signal(signal.SIGCONT)
    assert worker.ends() == 0
    assert sum(rig.offsets().values()) > 0
    with closing(Cluster(rig.settings)) as cluster:
        assert not cluster.members()


def test_a_bug_stops_the_worker_and_dead_letters_nothing(rig, fleet):
    rig.publish(fleet)
    worker = rig.start("bug after Reader.poll 2")
    assert worker.ends() == 1
    assert "ZeroDivisionError" in worker.log
    rig.start()
    rig.check()
    assert not list(rig.messages(rig.settings.dead_letters))
