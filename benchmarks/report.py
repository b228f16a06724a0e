"""The report's size, opening time and cost for a large fleet.

python -m benchmarks.report --engines 5000 --flights 500

The fleet is copies of 250 simulated engines under different ids. Each engine is compressed by itself, so copies
take as much room as distinct engines would. Engines have sisters, washes and a limit, and 14% have a fault.
"""

import argparse
import resource
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from gaspath.models.profile import Limit, load_profile
from gaspath.models.simulator.turbofan import as_records, simulate_fleet
from gaspath.models.training import fit_monitor
from gaspath.streaming.pipeline import Pipeline
from gaspath.streaming.report import Report
from tests.browser import chromium

DISTINCT = 250
CHUNK = 50_000


def chunks(records, copies):
    engines = [f"{name}-{copy}" for copy in range(copies) for name in records.engines]
    aircraft = [f"{name}-{copy}" for copy in range(copies) for name in records.aircraft]
    size = CHUNK // copies
    for start in range(0, len(records), size):
        rows = np.arange(start, min(start + size, len(records)))
        chunk, copy = records.take(np.repeat(rows, copies)), np.tile(np.arange(copies, dtype=np.int32), len(rows))
        engine, installed_on = chunk.engine + copy * DISTINCT, chunk.installed_on + copy * len(records.aircraft)
        yield replace(chunk, engines=engines, engine=engine, aircraft=aircraft, installed_on=installed_on)


def peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def seconds_to_open(path):
    """Until the watch list and the first engine's charts are drawn: by the clock, and in the page's CPU time."""
    with chromium() as browser:
        page = browser.new_page(viewport={"width": 1440, "height": 900})
        session = page.context.new_cdp_session(page)
        session.send("Performance.enable")
        start = time.perf_counter()
        page.goto(path.as_uri(), timeout=120_000)
        page.wait_for_selector("#trends svg")
        opened = time.perf_counter() - start
        metrics = {metric["name"]: metric["value"] for metric in session.send("Performance.getMetrics")["metrics"]}
        return opened, metrics["ProcessTime"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--engines", type=int, default=5000, help=f"a multiple of {DISTINCT}")
    parser.add_argument("--flights", type=int, default=500)
    parser.add_argument("--out", type=Path, help="keep the report here")
    options = parser.parse_args()

    limits = {"T48": Limit(warning=2600, critical=2650, regime="takeoff")}
    profile = load_profile("turbofan").model_copy(update={"limits": limits})
    monitor = fit_monitor(as_records(simulate_fleet(healthy=200, per_fault=10, wash_every=160)), profile)
    records = as_records(simulate_fleet(healthy=214, per_fault=2, flights=options.flights, wash_every=160, seed=1))
    copies = options.engines // DISTINCT

    pipeline = Pipeline(monitor)
    report, diagnosing, collecting = Report(pipeline), 0.0, 0.0
    for chunk in chunks(records, copies):
        start = time.process_time()
        result = pipeline.process(chunk, trace=True)
        middle = time.process_time()
        report.add(result)
        diagnosing, collecting = diagnosing + middle - start, collecting + time.process_time() - middle
    with tempfile.TemporaryDirectory() as folder:
        path, start = (options.out or Path(folder, "report.html")).resolve(), time.process_time()
        report.write(path)
        writing = time.process_time() - start
        opening, busy = seconds_to_open(path)
        print(f"{copies * DISTINCT:,} engines, {copies * len(records):,} records")
        print(f"size {path.stat().st_size / 1e6:.1f} MB; opens in {opening:.2f} s ({busy:.2f} s of CPU)")
    print(
        f"CPU: diagnosing {diagnosing:.1f} s, collecting {collecting / diagnosing:.2f}x that, writing {writing:.1f} s"
    )
    print(f"peak memory of the whole process, simulation included: {peak_megabytes():,.0f} MB")


if __name__ == "__main__":
    main()
