"""A worker can be stopped at any moment of a rebalance."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest

from gaspath.streaming.kafka.client import client
from gaspath.streaming.kafka.cluster import Cluster
from gaspath.streaming.kafka.topics import worker_topics
from tests.streaming.kafka.rig import PROCESSES, until

GROUPS, ROUNDS = 12, 12


def polled(member):
    time.sleep(0.0005)
    member.poll(0)
    return member.assignment


def close_while_rejoining(settings, group):
    settings = settings.model_copy(update={"topic_prefix": f"{settings.topic_prefix}-{group}", "partitions": 1})
    with closing(Cluster(settings)) as cluster:
        worker_topics(cluster)
    for pause in np.random.default_rng(group).uniform(0, 0.003, ROUNDS):
        with closing(client(settings).Member(settings, "first")) as first:
            while not (held := polled(first)):
                pass
            with closing(client(settings).Member(settings, "second")):
                while polled(first) is held:
                    pass
                time.sleep(pause)


def in_every_group(settings):
    with ThreadPoolExecutor(GROUPS) as pool:
        list(pool.map(close_while_rejoining, [settings] * GROUPS, range(GROUPS)))


@pytest.mark.parametrize("kafka_client", ["confluent-kafka"])
def test_an_assignment_that_arrives_during_the_close_neither_fails_nor_blocks_it(rig):
    """The race is narrow, so it is run often, and in a process that can be ended if the client keeps the GIL."""
    process = PROCESSES.Process(target=in_every_group, args=(rig.settings.model_copy(update={"session_timeout": 10}),))
    process.start()
    process.join(120)
    process.kill()
    assert process.exitcode == 0


@pytest.mark.parametrize("kafka_client", ["confluent-kafka"])
def test_a_member_that_closes_while_the_group_waits_for_another_gives_up_its_share(rig):
    Member = client(rig.settings).Member
    with closing(Cluster(rig.settings)) as cluster:
        worker_topics(cluster)
        with closing(Member(rig.settings, "slow")) as slow:
            before = until(lambda: polled(slow), "the first assignment")
            with closing(Member(rig.settings, "leaving")):
                until(lambda: len(cluster.members()) == 2, "the second member to join")
            until(
                lambda: (now := polled(slow)) is not before and now and len(now.partitions) == 4, "all partitions", 30
            )
            assert cluster.members() == {"slow"}
