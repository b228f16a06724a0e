from contextlib import closing

import numpy as np
import pytest

from gaspath.models.profile import load_profile
from gaspath.models.simulator.turbofan import as_records, simulate_fleet
from gaspath.models.training import fit_monitor
from gaspath.streaming.kafka.settings import KafkaSettings
from gaspath.streaming.pipeline import Pipeline
from tests.streaming.kafka.rig import Rig


@pytest.fixture(scope="session")
def fleet():
    """Faults begin all through it, so that every stretch has alerts to lose."""
    return as_records(simulate_fleet(healthy=6, per_fault=3, flights=80, onset=(12, 72), severity=(0.7, 1), seed=2))


@pytest.fixture(scope="session")
def cut(fleet):
    """Cuts the fleet's history into stretches. The first also holds the flights on which engines warm up."""
    return lambda n: [fleet.take(rows) for rows in np.split(np.arange(len(fleet)), _cuts(len(fleet), n))]


def _cuts(rows, n):
    return np.linspace(rows // 5, rows, n + 1).astype(int)[1:-1]


@pytest.fixture(scope="session")
def worker_model(tmp_path_factory, fleet):
    path = tmp_path_factory.mktemp("model") / "model.gaspath"
    monitor = fit_monitor(as_records(simulate_fleet(healthy=100, per_fault=5)), load_profile("turbofan"))
    monitor.save(path)
    Pipeline(monitor).process(fleet)  # Compiles the kernels once, for every worker.
    return path


@pytest.fixture(params=["confluent-kafka", "kafka-python"])
def kafka_client(request):
    return request.param


@pytest.fixture
def rig_at(prefix, kafka_client, worker_model, tmp_path):
    rigs = []

    def make(address, model=worker_model, **more):
        small = {"partitions": 4, "session_timeout": 2, "connect_timeout": 60} | more
        settings = KafkaSettings(bootstrap_servers=address, topic_prefix=prefix, kafka_client=kafka_client, **small)
        rigs.append(Rig(settings, model, tmp_path))
        return rigs[-1]

    yield make
    for rig in rigs:
        with closing(rig):
            for number, worker in enumerate(rig.workers):
                print(f"--- worker {number}\n{worker.log}")


@pytest.fixture
def rig(rig_at, broker):
    return rig_at(broker)
