"""Awkward shapes of work, each beside the ordinary fleet of benchmarks/speed.py.

    python -m benchmarks.shapes [backlogs] [quiet] [workers] [commands] [--records 1000000] [--client NAME]

All is simulated, except that `commands` trains on turbofan/train.csv.gz if GASPATH_DATA names a folder that has it.
"""

import argparse
import os
import signal
import statistics
import subprocess
import sys
import time
from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks import backlog
from gaspath.models.profile import Profile, load_profile
from gaspath.models.records import Records
from gaspath.models.simulator.industrial import simulate_turbine
from gaspath.models.simulator.turbofan import as_records, simulate_fleet
from gaspath.models.training import fit_monitor
from gaspath.streaming.files import write_records
from gaspath.streaming.kafka.publish import publish
from gaspath.streaming.pipeline import Pipeline

# A child's peak memory counts its parent's, so a small process stands in between.
TIMED = """
import os, subprocess, sys
command = [sys.executable, "-c", "from gaspath.streaming.cli import main; main()", *sys.argv[1:]]
_, status, usage = os.wait4(subprocess.Popen(command, stdout=sys.stderr).pid, 0)
print(f"{usage.ru_utime + usage.ru_stime:.1f} CPU s, {usage.ru_maxrss * 1024 / 1e6:.0f} MB")
sys.exit(status != 0)
"""


def one_at_a_time(size):
    records = backlog.turbofan_fleet(size, engines=size // 10_000)
    return backlog.turbofan_model(), records.take(np.argsort(records.engine, kind="stable")), 1


def fifty_channels(size):
    def widened(records):
        """The seven sensors, 39 noisy copies of them, and the four conditions."""
        copies = records.values[:, np.arange(39) % 7]
        copies *= 1 + 0.003 * np.random.default_rng(0).standard_normal(copies.shape)
        records.values = np.hstack([records.values[:, :7], copies.round(3), records.values[:, 7:]])
        return records

    profile = Profile(sensors=[f"s{i}" for i in range(46)], conditions=load_profile("turbofan").conditions)
    monitor = fit_monitor(widened(as_records(simulate_fleet(healthy=300, per_fault=20))), profile)
    return monitor, widened(backlog.turbofan_fleet(size))


def industrial(size):
    profile = load_profile("industrial")

    def machines(runs):
        columns = {name: np.concatenate([run[name] for run in runs]) for name in runs[0]}
        values = np.column_stack([columns[name] for name in profile.channels])
        records = Records.of(values, columns["engine_id"], time=columns["time"])
        return records.take(np.argsort(records.stamp[:, 1], kind="stable"))

    days = size / 100 / 1440
    fleet = [simulate_turbine(days, engine_id=f"GT{i}", start="2026-03-31", seed=i + 1) for i in range(100)]
    return fit_monitor(machines([simulate_turbine(30)]), profile), machines(fleet)


def remaining_life(size):
    lives = as_records(simulate_fleet(healthy=40, per_fault=0, flights=1000))
    return fit_monitor(lives, load_profile("turbofan"), run_to_failure=True), backlog.turbofan_fleet(size)


BACKLOGS = {
    "The ordinary fleet": lambda size: (backlog.turbofan_model(), backlog.turbofan_fleet(size)),
    "A tenth of the records": lambda size: (backlog.turbofan_model(), backlog.turbofan_fleet(size // 10)),
    "Ten times the engines": lambda size: (backlog.turbofan_model(), backlog.turbofan_fleet(size, engines=20_000)),
    "One engine fills each batch": one_at_a_time,
    "A third of the fleet faulty": lambda size: (backlog.turbofan_model(), backlog.turbofan_fleet(size, faulty=1 / 3)),
    "50 channels": fifty_channels,
    "Industrial, 100 machines": industrial,
    "Remaining life": remaining_life,
}


def backlogs(address, options):
    ordinary = None
    for name, make in BACKLOGS.items():
        monitor, records, *partitions = make(options.records)
        with backlog.topics(address, monitor, records, *partitions) as rig:
            seconds = statistics.median(backlog.drain(rig, options.client) for _ in range(options.runs))
        each = 1e6 * seconds / len(records)
        ordinary = ordinary or each
        fleet = Pipeline(monitor).fleet
        state = len(fleet.dump(fleet.find(["any"]))[0])
        print(f"{name:30}{each:6.2f} µs a record, {each / ordinary:.2f}x; {state:,} bytes of state an engine")


def quiet(address, options, seconds=20):
    """With few records to a commit, the cost is that of waiting, of the batch and of the engine's state."""
    with (
        backlog.topics(address, backlog.turbofan_model()) as rig,
        closing(backlog.Worker(rig, options.client)) as worker,
    ):
        records, sent = backlog.turbofan_fleet(400_000, engines=10_000), 0
        for rate in (0, 10, 5000):
            before, began = worker.cpu_since_ready(), time.monotonic()
            backlog.send_at_rate(rig, records.take(slice(sent, sent := sent + rate * seconds)), rate)
            time.sleep(max(began + seconds - time.monotonic(), 0))
            used = worker.cpu_since_ready() - before
            each = f", {1e6 * used / rate / seconds:,.0f} µs a record" if rate else ""
            share = used / (time.monotonic() - began)
            print(f"{rate:,} records a second, each of another engine: {share:.1%} of a core{each}")


def workers(address, options):
    """The workers join first and are held still while the backlog is written, so that each has its share of it."""
    monitor, records = backlog.turbofan_model(), backlog.turbofan_fleet(options.records)
    for count in (1, 2):
        with backlog.topics(address, monitor) as rig, ExitStack() as stack:
            team = [
                stack.enter_context(closing(backlog.Worker(rig, options.client, session_timeout=120)))
                for _ in range(count)
            ]
            for worker in team:
                worker.says(rf"partitions \[(\d+, ){{{backlog.PARTITIONS // count - 1}}}\d+\]")
            with ExitStack() as held:
                for worker in team:
                    worker.process.send_signal(signal.SIGSTOP)
                    held.callback(worker.process.send_signal, signal.SIGCONT)
                rig.publish(records)
                before, began = sum(worker.cpu_since_ready() for worker in team), time.monotonic()
            backlog.wait_for_commits(rig, rig.settings.topic_prefix, [worker.process for worker in team])
            wall, used = time.monotonic() - began, sum(worker.cpu_since_ready() for worker in team) - before
            backlog.verify(rig)
        print(
            f"{count} worker(s): {len(records) / wall:,.0f} records a second, {1e6 * used / len(records):.2f} µs each"
        )


def commands(address, options):
    def timed(*arguments):
        done = subprocess.run([sys.executable, "-c", TIMED, *arguments], capture_output=True, text=True)
        assert not done.returncode, done.stderr
        return done.stdout.strip()

    monitor, records = backlog.turbofan_model(), backlog.turbofan_fleet(options.records)
    with backlog.topics(address, monitor) as rig:
        began = time.process_time()
        publish(records, monitor.profile, rig.settings.model_copy(update={"kafka_client": options.client}))
        print(f"publish, reading apart: {1e6 * (time.process_time() - began) / len(records):.2f} µs a record")

        cases, out = rig.folder / "cases.csv", rig.folder / "out"
        write_records(pl.DataFrame(simulate_fleet(healthy=0, per_fault=3, seed=2)), cases)
        print("teach, 3 engines for each of 18 faults:", timed("teach", cases, "--model", rig.model, "--out", out))
        if (data := Path(os.environ.get("GASPATH_DATA", ""), "turbofan", "train.csv.gz")).exists():
            print("train:", timed("train", data, "--profile", "turbofan", "--out", out))


def main():
    parts = {part.__name__: part for part in (backlogs, quiet, workers, commands)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", default=list(parts), help="By default all.")
    parser.add_argument("--records", type=int, default=1_000_000)
    parser.add_argument("--runs", type=int, default=1, help="Of each backlog.")
    parser.add_argument("--client", choices=backlog.CLIENTS, default=backlog.CLIENTS[0])
    options = parser.parse_args()
    if set(options.parts) - set(parts):
        parser.error(f"The parts are {', '.join(parts)}.")
    with backlog.broker() as address:
        for part in options.parts:
            parts[part](address, options)


if __name__ == "__main__":
    main()
