"""Workers are killed, frozen and cut off from their broker while records flow. Are alerts and state those of a replay?

python -m benchmarks.chaos --client kafka-python

The seed fixes the records and the blows. Where each blow lands in a worker's loop is up to the scheduler, except that
every other worker is started with a kill or a freeze planted inside one of its commits.
"""

import argparse
import random
import signal
import sys
import tempfile
import time
from collections import Counter
from contextlib import closing
from pathlib import Path

import numpy as np

from gaspath.models.profile import load_profile
from gaspath.models.simulator.turbofan import as_records, simulate_fleet
from gaspath.models.training import fit_monitor
from gaspath.streaming.kafka.settings import KafkaSettings
from tests.broker import Broker
from tests.streaming.kafka.rig import Rig, until

WORKERS = 3
STEPS = ["before Writer.begin", "after Writer.send_offsets", "before Writer.commit", "after Writer.commit"]


def chaos(rig, broker, records, blows, seed=0):
    """Returns the comparison with replay, and how many blows of each kind were dealt."""
    rng = random.Random(seed)
    kinds = (["kill", "pause", "restart broker", "kill", "pause", "kill", "terminate", "kill"] * blows)[:blows]
    rng.shuffle(kinds)

    def start():
        planted = f"{rng.choice(['kill', 'freeze'])} {rng.choice(STEPS)} {rng.randint(1, 3)}"
        return rig.start(planted if len(rig.workers) % 2 else "")

    def mend():
        for place, worker in enumerate(workers):
            if (code := worker.exit_code) is not None:
                assert code in (0, -signal.SIGKILL, -signal.SIGTERM), f"A worker failed by itself:\n{worker.log}"
                workers[place] = start()

    def wake():
        for worker in workers:
            worker.signal(signal.SIGCONT)

    def progress(since):
        mend()
        wake()
        return sum(rig.offsets().values()) > since

    workers = [start() for _ in range(WORKERS)]
    for kind, rows in zip(kinds, np.array_split(np.arange(len(records)), blows), strict=True):
        # Each blow falls on a group that is at work, with records in flight.
        done = sum(rig.offsets().values())
        first, second = np.array_split(rows, 2)
        rig.publish(records.take(first))
        until(lambda done=done: progress(done), "a commit", 300)
        rig.publish(records.take(second))
        time.sleep(rng.random())
        victim = rng.choice([worker for worker in workers if worker.exit_code is None] or workers)
        print(f"{rows[-1] + 1:>9,} records: {kind}", file=sys.stderr)
        if kind == "restart broker":
            rng.choice([broker.kill, broker.stop])()
            broker.start()
        elif kind == "pause":
            victim.signal(signal.SIGSTOP)
            time.sleep(rig.settings.session_timeout * rng.uniform(0.5, 2.5))
        else:
            victim.signal(signal.SIGKILL if kind == "kill" else signal.SIGTERM)
    until(lambda: progress(len(records) - 1), "the last commit", 600)
    until(lambda: progress(0) and not rig.unended(), "the last end marker", 600)
    planted = sum("Planted fault" in worker.log for worker in rig.workers)
    rig.close()
    return rig.compare(), {**Counter(kinds), "planted inside commits": planted}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--client", choices=["confluent-kafka", "kafka-python"], required=True)
    parser.add_argument("--flights", type=int, default=500, help="of each of 1,000 engines; a flight is two records")
    parser.add_argument("--blows", type=int, default=58, help="one in eight is a SIGTERM")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--keep", type=Path, help="a new folder in which to leave the logs")
    options = parser.parse_args()
    onset = (12, options.flights - 10)
    fleet = simulate_fleet(healthy=640, per_fault=20, flights=options.flights, onset=onset, seed=options.seed + 1)
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        with Broker(folder / "kafka") as broker:
            fit_monitor(as_records(simulate_fleet()), load_profile("turbofan")).save(folder / "model")
            settings = KafkaSettings(bootstrap_servers=broker.address, kafka_client=options.client, connect_timeout=120)
            with closing(Rig(settings, folder / "model", folder)) as rig:
                counts, dealt = chaos(rig, broker, as_records(fleet), options.blows, options.seed)
    for name, count in ({"records": len(fleet["cycle"])} | dealt | counts).items():
        print(f"{name:<26}{count:>10,}")
    sys.exit(any(count for name, count in counts.items() if name != "alerts"))


if __name__ == "__main__":
    main()
