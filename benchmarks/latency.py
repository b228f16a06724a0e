"""From a record to its committed alert, at a steady rate, through one worker with default settings.

    python -m benchmarks.latency [--rate 5000] [--seconds 100] [--client NAME]

The clock starts when a record is due to be sent, and stops when a read_committed subscriber has its alert.
"""

import argparse
import multiprocessing
import time
from contextlib import closing

import numpy as np
from confluent_kafka import OFFSET_BEGINNING, Consumer, TopicPartition

from benchmarks import backlog
from gaspath.streaming.alerts import Alert
from gaspath.streaming.api import stream
from gaspath.streaming.pipeline import Pipeline


def subscribe(settings, alerts, pipe):
    """In a process of its own, so that the sender cannot hold it up."""
    options = {"group.id": "unused", "enable.auto.commit": False, "isolation.level": "read_committed"}
    with closing(Consumer({"bootstrap.servers": settings.bootstrap_servers, **options})) as consumer:
        consumer.assign([TopicPartition(settings.alerts, p, OFFSET_BEGINNING) for p in range(backlog.PARTITIONS)])
        pipe.send("listening")
        arrivals = [(consumer.poll().value(), time.monotonic()) for _ in range(alerts)]
    pipe.send(arrivals)


def measure(address, monitor, records, rate, client):
    """Each alert's latency in seconds, and the share of a core that the worker used."""
    rows, start = {}, 0
    for result in stream(Pipeline(monitor), records):
        rows |= {(a.id, a.revision): start + row for a, row in zip(result.alerts, result.alert_rows, strict=True)}
        start += len(result.status)
    with backlog.topics(address, monitor) as rig, closing(backlog.Worker(rig, client)) as worker:
        worker.says("Ready")
        processes = multiprocessing.get_context("spawn")
        ours, theirs = processes.Pipe()
        processes.Process(target=subscribe, args=(rig.settings, len(rows), theirs), daemon=True).start()
        ours.recv()
        began = backlog.send_at_rate(rig, records, rate)
        cores = worker.cpu_since_ready() / (time.monotonic() - began)
        assert ours.poll(120), "Some alerts never came"
        arrivals = [(Alert.model_validate_json(value), at) for value, at in ours.recv()]
    return np.array([at - began - rows[alert.id, alert.revision] / rate for alert, at in arrivals]), cores


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rate", type=int, default=5000, help="Records a second.")
    parser.add_argument("--seconds", type=int, default=100)
    parser.add_argument("--faulty", type=float, default=0.02, help="The share of engines that develop a fault.")
    parser.add_argument("--client", choices=backlog.CLIENTS)
    options = parser.parse_args()
    monitor = backlog.turbofan_model()
    records = backlog.turbofan_fleet(options.rate * options.seconds, faulty=options.faulty)
    with backlog.broker() as address:
        for client in [options.client] if options.client else backlog.CLIENTS:
            seconds, cores = measure(address, monitor, records, options.rate, client)
            median, p99, worst = 1000 * np.quantile(seconds, [0.5, 0.99, 1], method="higher")
            print(
                f"{client}: {len(seconds)} alerts; median {median:.0f} ms, p99 {p99:.0f} ms (target 250), "
                f"worst {worst:.0f} ms; {cores:.0%} of a core"
            )


if __name__ == "__main__":
    main()
