"""One worker with a large fleet: peak memory, time to restore, time to answer a scrape. Linux only.

python -m benchmarks.large_fleet --client confluent-kafka
"""

import argparse
import re
import signal
import subprocess
import tempfile
import time
from contextlib import closing, contextmanager
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

from gaspath.models.profile import load_profile
from gaspath.models.simulator.turbofan import as_records, simulate_fleet
from gaspath.models.training import fit_monitor
from gaspath.streaming.kafka.publish import publish
from gaspath.streaming.kafka.settings import KafkaSettings
from tests.broker import Broker
from tests.streaming.kafka.rig import GASPATH, Rig, until


@contextmanager
def worker(rig):
    """Started as a user would start it, so that its memory is all its own."""
    log = rig.folder / "worker.log"
    with log.open("w") as file:
        process = subprocess.Popen([*GASPATH, "run"], env=rig.environment(model=rig.model, metrics_port=0), stderr=file)
    try:
        until(lambda: "Ready" in log.read_text(), "the worker", 600)
        yield process.pid, log.read_text()
    finally:
        process.send_signal(signal.SIGTERM)
        process.wait()


def scrape(log):
    began = time.perf_counter()
    build_opener(ProxyHandler({})).open(re.search(r"http://\S+", log)[0]).read()
    return time.perf_counter() - began


def peak_megabytes(pid):
    return int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) * 1024 / 1e6


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--client", choices=["confluent-kafka", "kafka-python"], required=True)
    parser.add_argument("--engines", type=int, default=100_000)
    parser.add_argument("--flights", type=int, default=14)
    options = parser.parse_args()
    faulty = options.engines // 1800
    fleet = simulate_fleet(
        healthy=options.engines - 18 * faulty, per_fault=faulty, flights=options.flights, onset=(11, 12), seed=1
    )
    records = as_records(fleet)
    with tempfile.TemporaryDirectory() as scratch, Broker(Path(scratch, "kafka")) as broker:
        fit_monitor(as_records(simulate_fleet()), load_profile("turbofan")).save(Path(scratch, "model"))
        settings = KafkaSettings(bootstrap_servers=broker.address, kafka_client=options.client, partitions=32)
        with closing(Rig(settings, Path(scratch, "model"), scratch)) as rig:
            publish(records, rig.monitor.profile, settings.model_copy(update={"kafka_client": None}))
            with worker(rig) as (pid, log):
                until(lambda: time.sleep(1) or sum(rig.offsets().values()) == len(records), "the backlog", 1200)
                print(f"Peak memory through a backlog of {len(records):,} records: {peak_megabytes(pid):.0f} MB")
                print(f"Slowest of five scrapes: {max(scrape(log) for _ in range(5)):.2f} s")
            print(f"State messages written: {sum(rig.ends(settings.state).values()):,}")
            with worker(rig) as (pid, log):
                print(re.search(r"Restored.*", log)[0])
                print(f"Peak memory through the restore: {peak_megabytes(pid):.0f} MB")


if __name__ == "__main__":
    main()
