"""What a scrape costs as the fleet grows: python -m benchmarks.scrape"""

import time
import urllib.request

from gaspath.streaming.metrics import Metrics
from gaspath.streaming.metrics_server import serve
from gaspath.streaming.pipeline import Pipeline
from tests.streaming.worn_fleet import flights, model


def scrape_seconds(engines, healthy):
    """A small simulated fleet's state is copied until there are enough engines."""
    seed = Pipeline(model())
    seed.process(flights(healthy)[0])
    rows = seed.fleet.dump(list(seed.fleet.slots.values()))
    metrics = Metrics(Pipeline(model()))
    fleet, ids = metrics.pipeline.fleet, [f"E{i:06}" for i in range(engines)]
    fleet.restore(ids, [rows[i % len(rows)] for i in range(engines)], {})
    metrics.restored(0, dict.fromkeys(ids, int(time.time() * 1000)))
    metrics.ready = True
    costs = []
    with serve(metrics, 0) as port:
        for _ in range(5):
            began = time.process_time()
            with urllib.request.urlopen(f"http://127.0.0.1:{port}/metrics") as page:
                lines = page.read().count(b"\n")
            costs.append(time.process_time() - began)
    return sorted(costs)[2], len(fleet.alerts), lines


if __name__ == "__main__":
    print("engines  with alerts  lines  median CPU s  ratio to the first")
    first = None
    for engines, healthy in [(1_000, 198), (100_000, 198), (100_000, 0)]:
        seconds, alerting, lines = scrape_seconds(engines, healthy)
        first = first or seconds
        print(f"{engines:7}  {alerting:11}  {lines:5}  {seconds:12.2f}  {seconds / first:18.1f}")
