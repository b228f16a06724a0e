"""The Kafka worker against Bytewax and Quix Streams: records per CPU second while draining one backlog.

    python -m benchmarks.speed [--records 1000000] [--runs 3] [--only TEXT ...]

The contenders run in turn, on one broker and the same simulated records. A run counts only if its alerts are right.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import uuid
from contextlib import closing
from functools import partial

import msgspec

from benchmarks import backlog, peers
from gaspath.streaming.kafka.cluster import Cluster

PEERS = {
    "Bytewax, job A": ("bytewax", "A"),
    "Bytewax, job B": ("bytewax", "B"),
    "Bytewax with its connector replaced, job A": ("bytewax", "A", "--own-source"),
    "Bytewax with its connector replaced, job B": ("bytewax", "B", "--own-source"),
    "Quix Streams, job A": ("quix", "A"),
    "Quix Streams, job B": ("quix", "B"),
}
RATIOS = [
    ("gaspath, confluent-kafka", "Bytewax, job B", 2),
    ("gaspath, confluent-kafka", "Bytewax, job A", None),
    ("gaspath, confluent-kafka", "Bytewax with its connector replaced, job B", None),
    ("gaspath, confluent-kafka", "Bytewax with its connector replaced, job A", None),
    ("gaspath, confluent-kafka", "Quix Streams, job B", 7),
    ("gaspath, kafka-python", "Quix Streams, job B", 3),
]


def run_peer(rig, expected, peer, job, *flags):
    """CPU seconds, as the peer itself reads them."""
    settings = rig.settings
    alerts = f"{settings.topic_prefix}.{uuid.uuid4().hex[:8]}"
    with closing(Cluster(settings)) as cluster:
        cluster.create(alerts, backlog.PARTITIONS, {})
    with tempfile.TemporaryDirectory() as state:
        places = [settings.bootstrap_servers, settings.records, alerts, rig.folder / "scaling.json", state]
        with subprocess.Popen([*peers.command(peer), job, *places, *flags], stdout=subprocess.PIPE) as process:
            try:
                if peer == "quix":  # Bytewax ends by itself, at the end of the topic.
                    backlog.wait_for_commits(rig, alerts, [process])
                    process.terminate()
                records, seconds = process.communicate(timeout=1800)[0].split()
            finally:
                process.kill()
    assert int(records) == len(rig.sent[0]), f"{peer} processed {records} records"
    written = [msgspec.json.decode(message.value) for message in rig.messages(alerts)]
    assert sorted((a["engine_id"], a["cycle"], a["regime"]) for a in written) == expected, f"{peer}'s alerts are wrong"
    backlog.forget(rig, keep=settings.records)
    return float(seconds)


def measure(rig, runs, only):
    """Each contender's CPU seconds, run by run."""
    scaling, expected = peers.reference(rig.sent[0], rig.monitor.profile)
    (rig.folder / "scaling.json").write_bytes(msgspec.json.encode(scaling))
    contenders = {f"gaspath, {client}": partial(backlog.drain, rig, client) for client in backlog.CLIENTS}
    contenders |= {name: partial(run_peer, rig, expected, *how) for name, how in PEERS.items()}
    seconds = {name: [] for name in contenders if any(text in name for text in only)}
    for run in range(runs):
        for name, times in seconds.items():
            times.append(contenders[name]())
            print(f"Run {run + 1} of {name}: {times[-1]:.2f} s", file=sys.stderr)
    return seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--records", type=int, default=1_000_000, help="From 100,000.")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--only", nargs="+", default=[""], help="The contenders whose names hold any of these texts.")
    options = parser.parse_args()
    # Idle BLAS threads spin, which would count against the peers' network.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    records = backlog.turbofan_fleet(options.records)
    with backlog.broker() as address, backlog.topics(address, backlog.turbofan_model(), records) as rig:
        seconds = measure(rig, options.runs, options.only)

    median = {name: statistics.median(times) for name, times in seconds.items()}
    print(f"{len(records):,} records, {len(records.engines):,} engines, {backlog.PARTITIONS} partitions")
    print(f"{'':44}records per CPU second   µs each (range of {options.runs})")
    for name, times in seconds.items():
        middle, low, high = (1e6 * s / len(records) for s in (median[name], min(times), max(times)))
        print(f"{name:44}{1e6 / middle:22,.0f}{middle:10.2f} ({low:.2f}-{high:.2f})")
    for ours, theirs, target in RATIOS:
        if ours in median and theirs in median:
            print(
                f"{ours} against {theirs}: {median[theirs] / median[ours]:.2f}x", f"(target {target}x)" * bool(target)
            )


if __name__ == "__main__":
    main()
