"""What the worker's benchmarks share: a broker, simulated fleets, and workers whose CPU time is read. Linux only."""

import os
import re
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import cache
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

from kafka.errors import KafkaError

from gaspath.models.profile import load_profile
from gaspath.models.simulator.turbofan import FAULTS, as_records, simulate_fleet
from gaspath.models.training import fit_monitor
from gaspath.streaming.kafka.client import client as kafka_client
from gaspath.streaming.kafka.cluster import Cluster
from gaspath.streaming.kafka.publish import encode
from gaspath.streaming.kafka.settings import KafkaSettings
from gaspath.streaming.kafka.topics import partition_of
from tests.broker import Broker
from tests.streaming.kafka.rig import Rig, until

CLIENTS = ("confluent-kafka", "kafka-python")
PARTITIONS = 32
# `gaspath run`, with the process's CPU time in each line of its log, so that start-up ends at an exact reading.
WORKER = """
import logging, time
from gaspath.streaming.cli import main

def stamped(*arguments, **options):
    record = logging.LogRecord(*arguments, **options)
    record.msg = f"{record.msg} cpu={time.process_time()}"
    return record

logging.setLogRecordFactory(stamped)
main()
"""


@cache
def turbofan_model():
    return fit_monitor(as_records(simulate_fleet(healthy=300, per_fault=20)), load_profile("turbofan"))


def turbofan_fleet(records, engines=2000, faulty=0.01):
    """Two records a flight, in order of time. The faulty engines take the simulator's faults in turn."""
    faults = (FAULTS * engines)[: round(engines * faulty)]
    flights = records // (2 * engines)
    fleet = simulate_fleet(healthy=engines - len(faults), per_fault=1, faults=faults, flights=flights, seed=1)
    return as_records(fleet)


@contextmanager
def broker():
    """The address of a new Apache Kafka node, or of the one that GASPATH_TEST_BROKER names."""
    if address := os.environ.get("GASPATH_TEST_BROKER"):
        yield address
    else:
        with tempfile.TemporaryDirectory() as folder, Broker(folder) as node:
            yield node.address


@contextmanager
def topics(address, monitor, records=None, partitions=PARTITIONS):
    """A rig on a prefix of its own, with these records waiting."""
    prefix = f"benchmark-{uuid.uuid4().hex[:8]}"
    with tempfile.TemporaryDirectory() as folder:
        monitor.save(Path(folder, "model"))
        settings = KafkaSettings(bootstrap_servers=address, topic_prefix=prefix, partitions=partitions)
        rig = Rig(settings, Path(folder, "model"), folder)
        try:
            if records is not None:
                rig.publish(records)
            yield rig
        finally:
            forget(rig, keep=None)


def forget(rig, keep):
    """Delete the prefix's consumer groups, and its topics but one."""
    prefix = rig.settings.topic_prefix
    with rig.admin() as admin:
        if names := [name for name in admin.list_topics() if prefix in name and name != keep]:
            admin.delete_topics(names)
        with suppress(KafkaError):
            admin.delete_groups([prefix])


def send_at_rate(rig, records, rate):
    """Row i is due i / rate seconds after the monotonic time that is returned."""
    settings = rig.settings
    with closing(Cluster(settings)) as cluster:
        topic = cluster.topic(settings.records)
    keys = [(key, partition_of(key, topic)) for key in map(str.encode, records.engines)]
    messages = zip(records.engine.tolist(), encode(records, rig.monitor.profile), strict=True)
    with closing(kafka_client(settings).Writer(settings)) as writer:
        began = time.monotonic()
        for row, (engine, value) in enumerate(messages):
            if (early := began + row / rate - time.monotonic()) > 0:
                time.sleep(max(early, 0.002))
            writer.send(settings.records, keys[engine][0], value, keys[engine][1])
        writer.flush()
    rig.sent.append(records)
    return began


def cpu_seconds(pid):
    """Of all threads, ended ones included."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def wait_for_commits(rig, group, processes):
    """Until the group has committed every record."""
    ends = {partition: end for partition, end in rig.ends(rig.settings.records).items() if end}
    with rig.admin() as admin:

        def committed():
            assert all(process.poll() is None for process in processes), "A contender ended early"
            with suppress(KafkaError):  # A new broker has no coordinator yet.
                offsets = admin.list_group_offsets(group)[group]
                return {p.partition: at.offset for p, at in offsets.items() if p.topic == rig.settings.records} == ends

        until(committed, "every record to be committed", 1800)


class Worker:
    """`gaspath run`, with default settings unless others are given."""

    def __init__(self, rig, client, **settings):
        self._log = rig.folder / f"{uuid.uuid4().hex}.log"
        environment = rig.environment(model=rig.model, metrics_port=0, kafka_client=client, **settings)
        with self._log.open("w") as log:
            self.process = subprocess.Popen([sys.executable, "-c", WORKER, "run"], env=environment, stderr=log)

    def says(self, pattern):
        def found():
            assert self.process.poll() is None, self._log.read_text()
            return re.search(pattern, self._log.read_text())

        return until(found, pattern, 600)

    def cpu_since_ready(self):
        started = float(self.says(r"Ready, .* cpu=(\S+)")[1])
        return cpu_seconds(self.process.pid) - started

    def scrape(self):
        return build_opener(ProxyHandler({})).open(self.says(r"http://\S+")[0]).read().decode()

    def close(self):
        self.process.terminate()
        self.process.wait()


def drain(rig, client):
    """CPU seconds for one fresh worker to commit the backlog and answer a scrape."""
    with ExitStack() as cleanup:
        cleanup.callback(forget, rig, rig.settings.records)
        with closing(Worker(rig, client)) as worker:
            worker.says("Ready")
            wait_for_commits(rig, rig.settings.topic_prefix, [worker.process])
            worker.scrape()
            seconds = worker.cpu_since_ready()
        verify(rig)
    return seconds


def verify(rig):
    """The alerts and every engine's state must be those of a file replay."""
    counts = rig.compare()
    counts.pop("alerts")
    assert not any(counts.values()), counts
