"""Real worker processes on a real broker, and what an unbroken file replay says they should produce."""

import multiprocessing
import os
import re
import signal
import subprocess
import sys
import time
from collections import Counter
from contextlib import closing, suppress
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

from kafka import KafkaAdminClient
from prometheus_client.parser import text_string_to_metric_families

from gaspath.models.monitor import Monitor
from gaspath.streaming.api import stream
from gaspath.streaming.kafka.client import client
from gaspath.streaming.kafka.cluster import Cluster
from gaspath.streaming.kafka.follow import read_alerts
from gaspath.streaming.kafka.publish import publish
from gaspath.streaming.kafka.scan import scan
from gaspath.streaming.kafka.state_topic import RESERVED
from gaspath.streaming.pipeline import Pipeline
from tests.streaming.kafka.launcher import launch

# Imports take longer than most tests here, so workers are forked from a process that has done them and nothing else.
PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload(
    ["__main__", launch.__module__, "gaspath.streaming.kafka.worker", "gaspath.models.training"]
)
GASPATH = [sys.executable, "-c", "from gaspath.streaming.cli import main; main()"]


def until(condition, what, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"Timed out waiting for {what}"
        time.sleep(0.1)
    return result


class WorkerProcess:
    def __init__(self, fault, environment, log):
        self._log = log
        log.touch()
        self._process = PROCESSES.Process(target=launch, args=(fault, environment, log))
        self._process.start()

    @property
    def pid(self):
        return self._process.pid

    @property
    def exit_code(self):
        return self._process.exitcode

    def signal(self, number):
        if self.exit_code is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    @property
    def log(self):
        return self._log.read_text()

    def says(self, text, times=1):
        def said():
            ended = self.exit_code is not None
            assert self.log.count(text) >= times or not ended, f"The worker ended without saying {text!r}"
            return self.log.count(text) >= times

        until(said, repr(text))
        return self

    def freezes(self):
        state = ["ps", "-o", "stat=", "-p", str(self.says("Planted fault").pid)]
        until(lambda: subprocess.check_output(state).strip().startswith(b"T"), "the worker to freeze")
        return self

    def get(self, path):
        address = re.search(r"http://[^/]+", self.says("Metrics are at").log)[0]
        return build_opener(ProxyHandler({})).open(address + path, timeout=60).read().decode()

    def metric(self, name, **labels):
        samples = [s for family in text_string_to_metric_families(self.get("/metrics")) for s in family.samples]
        return sum(s.value for s in samples if s.name == f"gaspath_{name}" and labels.items() <= s.labels.items())

    def ends(self):
        self._process.join(120)
        return self.exit_code

    def stop(self):
        self.signal(signal.SIGTERM)
        assert self.ends() == 0


class Rig:
    def __init__(self, settings, model, folder):
        self.settings, self.model, self.folder = settings, model, Path(folder)
        self.monitor = Monitor.load(model)
        self.workers = []
        self.sent = []

    def environment(self, **variables):
        given = self.settings.model_dump(exclude_unset=True, exclude_none=True) | variables
        return os.environ | {f"GASPATH_{name.upper()}": str(value) for name, value in given.items()}

    def command(self, *arguments, **variables):
        command, environment = [*GASPATH, *map(str, arguments)], self.environment(**variables)
        return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)

    def start(self, fault="", **variables):
        """`fault` reads like "kill before Writer.commit 1": kill, freeze, fail or bug, at the nth call."""
        environment = self.environment(**{"model": self.model, "metrics_port": 0} | variables)
        log = self.folder / f"worker-{len(self.workers)}.log"
        self.workers.append(WorkerProcess(fault, environment, log))
        return self.workers[-1]

    def publish(self, records):
        publish(records, self.monitor.profile, self.settings)
        self.sent.append(records)

    def send(self, topic, messages):
        """`messages` are (key, value, partition)."""
        with closing(client(self.settings).Writer(self.settings)) as writer:
            for message in messages:
                writer.send(topic, *message)
            writer.flush()

    def admin(self):
        return KafkaAdminClient(bootstrap_servers=self.settings.servers)

    def ends(self, topic):
        with closing(Cluster(self.settings)) as cluster:
            return cluster.ends(topic, range(cluster.topic(topic).partitions))

    def offsets(self):
        with closing(Cluster(self.settings)) as cluster:
            return {partition: offset for partition, (offset, _) in cluster.committed().items()}

    def unended(self):
        with closing(Cluster(self.settings)) as cluster:
            return cluster.unended(self.settings.alerts) | cluster.unended(self.settings.state)

    def drain(self, seconds=120):
        ends = {partition: end for partition, end in self.ends(self.settings.records).items() if end}

        def drained():
            assert any(worker.exit_code is None for worker in self.workers), "No worker is left"
            return self.offsets() == ends

        until(drained, "the workers to commit every record", seconds)

    def messages(self, topic):
        ends = self.ends(topic)
        for batch in scan(self.settings, topic, dict.fromkeys(ends, 0), ends):
            yield from map(batch.message, range(len(batch.values)))

    def state(self):
        return {m.key.decode(): m.value for m in self.messages(self.settings.state) if not m.key.startswith(RESERVED)}

    def alerts(self):
        for _ in self.messages(self.settings.alerts):  # Waits for the last commit's markers.
            pass
        return list(read_alerts(self.settings))

    def compare(self):
        """Counts against an unbroken replay of all that was published."""
        pipeline = Pipeline(self.monitor)
        expected = [alert for records in self.sent for result in stream(pipeline, records) for alert in result.alerts]
        rows = dict(zip(pipeline.fleet.slots, pipeline.fleet.dump(list(pipeline.fleet.slots.values())), strict=True))
        wanted, got, state = by_engine(expected), by_engine(self.alerts()), self.state()
        return {
            "alerts": len(wanted),
            "lost": (Counter(wanted) - Counter(got)).total(),
            "repeated or false": (Counter(got) - Counter(wanted)).total(),
            "out of order": sum(a != b for a, b in zip(wanted, got, strict=False)),
            "engines with other state": sum(rows.get(engine) != state.get(engine) for engine in rows | state),
        }

    def check(self):
        self.drain()
        counts = self.compare()
        assert counts.pop("alerts") > 0
        assert not any(counts.values()), counts

    def close(self):
        for worker in self.workers:
            worker.signal(signal.SIGKILL)
            worker.ends()


def by_engine(alerts):
    return [alert.model_dump_json() for alert in sorted(alerts, key=lambda alert: alert.engine_id)]
