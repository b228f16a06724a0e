"""File replay, with assessments written, against polars only reading the same CSV.

    python -m benchmarks.replay [--records 5000000] [--runs 3] [--folder DIR]

Every figure is a whole process: its CPU time, start-up included, and its peak memory. The fleet is simulated.
"""

import argparse
import multiprocessing
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

GASPATH = [sys.executable, "-c", "from gaspath.streaming.cli import main; main()"]
POLARS = [sys.executable, "-c", "import sys, polars; polars.read_csv(sys.argv[1])"]
ENGINES = 2000


def write_fleets(folder: Path, flights: int) -> None:
    import polars as pl

    from gaspath.models.simulator.turbofan import simulate_fleet
    from gaspath.streaming.api import train
    from gaspath.streaming.files import table_writer

    train(simulate_fleet(healthy=300, per_fault=20), "turbofan").save(folder / "model")
    # A hundred engines, one of them faulty from half-way, are flown again under other ids.
    half = (flights // 2, flights // 2)
    fleet = pl.DataFrame(simulate_fleet(healthy=99, per_fault=1, faults=["hpt"], flights=flights, onset=half, seed=1))
    fleet = fleet.drop("time", "aircraft", "evolution")
    shapes = {
        "small": (100, 50),
        "tenth": (ENGINES, flights // 10),
        "many": (10 * ENGINES, flights // 10),
        "few": (ENGINES // 10, flights),
        "full": (ENGINES, flights),
    }
    for name, (engines, length) in shapes.items():
        copies = pl.DataFrame({"copy": [f"-{i}" for i in range(engines // 100)]})
        with table_writer(folder / f"{name}.csv") as write:
            for part in fleet.filter(pl.col("cycle") <= length).iter_slices(2000):
                rows = part.join(copies, how="cross", maintain_order="left_right")
                write(rows.with_columns(pl.col("engine_id") + pl.col("copy")).drop("copy"))


def measure(command: list) -> tuple[float, float]:
    """CPU seconds and peak megabytes."""
    with tempfile.TemporaryFile() as errors:
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            errors.seek(0)
            sys.exit(errors.read().decode())
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)


def run(folder: Path, records: int, runs: int) -> None:
    flights = records // (2 * ENGINES)
    if not (folder / "full.csv").exists():
        # A child inherits its parent's peak memory, so the parent must never hold the data.
        writer = multiprocessing.get_context("spawn").Process(target=write_fleets, args=(folder, flights))
        writer.start()
        writer.join()
    options = ["--model", folder / "model", "--assessments", folder / "assessments.csv"]
    commands = {
        name: [*GASPATH, "replay", folder / f"{name}.csv", *options]
        for name in ("small", "tenth", "few", "many", "full")
    }
    commands |= {"polars": [*POLARS, folder / "full.csv"], "help": [*GASPATH, "--help"]}
    measure(commands["small"])
    rounds = [{name: measure(command) for name, command in commands.items()} for _ in range(runs)]
    cpu = {name: statistics.median(one[name][0] for one in rounds) for name in commands}
    peak = max(one["full"][1] for one in rounds)

    def net(name: str, count: int) -> float:
        return (cpu[name] - cpu["small"]) / (count - 10_000)

    print(
        f"Replay of {records:,} records: {cpu['full']:.1f} s, {cpu['full'] / records * 1e6:.2f} µs each, {peak:.0f} MB"
    )
    print(
        f"polars reading that file: {cpu['polars']:.2f} s; replay takes {cpu['full'] / cpu['polars']:.1f}x (target 8x)"
    )
    print("Time per record, start-up apart (target 1.3x):")
    print(f"  ten times the engines and records: {net('full', records) / net('few', records // 10):.2f}x")
    print(f"  ten times the flights: {net('full', records) / net('tenth', records // 10):.2f}x")
    print(f"  ten times the engines, the same records: {net('many', records) / net('full', records):.2f}x")
    print(f"Replay of 10,000 records: {cpu['small']:.2f} s (target 2.5); --help: {cpu['help']:.2f} s (target 0.3)")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--records", type=int, default=5_000_000, help="A multiple of 40,000, from 200,000.")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--folder", type=Path, help="Keeps the generated files, for another run of the same size.")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        (arguments.folder or Path(scratch)).mkdir(parents=True, exist_ok=True)
        run(arguments.folder or Path(scratch), arguments.records, arguments.runs)
