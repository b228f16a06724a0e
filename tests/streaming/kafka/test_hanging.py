from contextlib import closing

import pytest

from gaspath.streaming.kafka.client import client
from gaspath.streaming.kafka.cluster import Cluster
from gaspath.streaming.kafka.hanging import end_hanging
from gaspath.streaming.kafka.topics import worker_topics
from tests.streaming.kafka.rig import until


@pytest.fixture
def unended(rig_at, broker):
    """A worker has written one message, and there is no end marker."""
    rig = rig_at(broker)
    settings, name = rig.settings, f"{rig.settings.topic_prefix}.worker.gone"
    with closing(Cluster(settings)) as cluster:
        worker_topics(cluster)
        with closing(client(settings).Writer(settings, name)) as writer:
            writer.begin()
            writer.send(settings.alerts, b"key", b"value", 0)
            writer.flush()
            yield rig, cluster, f"{settings.topic_prefix}.worker.other"


@pytest.mark.parametrize(("state", "seen"), [("CompleteCommit", [b"value"]), ("Ongoing", [b"value"]), ("Empty", [])])
def test_a_transaction_that_its_coordinator_is_done_with_gets_its_marker(unended, monkeypatch, state, seen):
    # The broker loses a marker only within milliseconds of shutting down, so here its coordinator's answer is altered.
    rig, cluster, name = unended
    truth = cluster.transactions
    monkeypatch.setattr(cluster, "transactions", lambda ids: {p: (t[0], state, set()) for p, t in truth(ids).items()})
    end_hanging(cluster, name)
    until(lambda: cluster.ends(rig.settings.alerts, [0], stable=True)[0] > 0, "the marker", 10)
    assert [message.value for message in rig.messages(rig.settings.alerts)] == seen


def test_a_transaction_in_progress_is_left_alone(unended):
    rig, cluster, name = unended
    end_hanging(cluster, name)
    assert len(cluster.unended(rig.settings.alerts)) == 1
