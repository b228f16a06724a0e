"""Remaining life, early warning, deterioration and margins, all through the pipeline.

python -m benchmarks.wear [life] [warning] [lifetime] [speed]

GASPATH_DATA names the data folder (docs/data.md). `life --cross-validate` and `warning --cross-validate` use training
engines alone; make choices on those.
"""

import argparse
import os
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np

from gaspath.models.profile import Limit, load_profile
from gaspath.models.state import new_state
from gaspath.models.training import fit_monitor
from gaspath.models.wear import lead_scores, life_scores, true_remaining, warning_leads
from gaspath.streaming.evaluation import evaluate
from gaspath.streaming.files import read
from gaspath.streaming.pipeline import Pipeline

SETS = ["FD001", "FD002", "FD003", "FD004"]


def cmapss(data, name):
    """The records of one file, and each row's engine number."""
    records = read(data / "cmapss" / f"{name}.txt.gz", load_profile("cmapss")).records
    return records, np.array(records.engines, int)[records.engine]


def turbofan(data, name):
    return read(data / "turbofan" / f"{name}.csv.gz", load_profile("turbofan")).records


def raised(result, kind=None):
    """The rows that raised an alert."""
    pairs = zip(result.alert_rows, result.alerts, strict=True)
    return np.array([row for row, alert in pairs if alert.state == "raised" and kind in (None, alert.kind)], int)


def life(data, name, seeds):
    """NASA's protocol: the last row of each test engine. The mean of each score over the seeds."""
    train, test = cmapss(data, f"train_{name}")[0], cmapss(data, f"test_{name}")[0]
    scores = []
    for seed in range(seeds):
        monitor = fit_monitor(train, load_profile("cmapss"), run_to_failure=True, seed=seed)
        scores.append(evaluate(test, monitor, remaining=data / "cmapss" / f"RUL_{name}.txt.gz").life)
    return {key: np.mean([s[key] for s in scores]) for key in scores[0]} | {
        "seed_sd": np.std([s["rmse"] for s in scores])
    }


def life_cross_validated(data, name):
    """Two folds of training engines, on rows with at most 160 cycles left: whole, and first seen in mid-life."""
    records, number = cmapss(data, f"train_{name}")
    cycle = records.stamp[:, 0]
    truth = true_remaining(records.engine, cycle)
    joins = {"whole": np.ones(len(cycle)), "joined half-way": (cycle + truth) // 2}
    remaining = {kind: np.full((len(cycle), 3), np.nan) for kind in joins}
    for held in (number % 2 == 0, number % 2 == 1):
        monitor = fit_monitor(records.take(~held), load_profile("cmapss"), run_to_failure=True)
        for kind, first in joins.items():
            remaining[kind][held & (cycle >= first)] = (
                Pipeline(monitor).process(records.take(held & (cycle >= first))).remaining
            )
    rows = truth <= 160
    return {kind: life_scores(found[rows], truth[rows], records.engine[rows], 125) for kind, found in remaining.items()}


def warning(data, name, scored=0):
    """Trained on the first 50 cycles of the odd engines, and scored on the even ones (or, with 1, the odd)."""
    records, number = cmapss(data, f"train_{name}")
    monitor = fit_monitor(records.take((number % 2 == 1) & (records.stamp[:, 0] <= 50)), load_profile("cmapss"))
    lives = records.take(number % 2 == scored)
    result, cycle = Pipeline(monitor).process(lives), lives.stamp[:, 0]
    rows, worn = raised(result), raised(result, "deterioration")
    scores = lead_scores(warning_leads(lives.engine, cycle, rows))
    return scores | {
        "early": len(set(lives.engine[rows[cycle[rows] <= 50]])) / scores["engines"],
        "deteriorated": len(set(lives.engine[worn])) / scores["engines"],
        "deterioration_early": len(set(lives.engine[worn[cycle[worn] <= 50]])) / scores["engines"],
        "deterioration_median": np.median(warning_leads(lives.engine, cycle, worn)),
        "most_per_engine": np.bincount(lives.engine[worn]).max(initial=0),
    }


def healthy_lives(records):
    return records.take(~np.isin(records.engine, records.engine[records.fault >= 0]))


def hastened(monitor, healthy, factor):
    """The same engines with the fleet's wear added until they wear `factor` times as fast."""
    readings, sensors = monitor.history(healthy).readings, len(monitor.profile.sensors)
    values, cycle = healthy.values.copy(), healthy.stamp[:, 0]
    for block, reference in enumerate(monitor.baseline.reference_):
        rows = readings.usable & (readings.block == block)
        slope = np.polyfit(cycle[rows], readings.corrected[rows, :sensors], 1)[0]
        values[rows, :sensors] *= 1 + (factor - 1) * cycle[rows, None] * slope / reference[:sensors]
    return replace(healthy, values=values)


def margin_forecasts(monitor, healthy, flights, used_up=1800):
    """Per number of flights seen: how the forecast of T48's takeoff margin fared.

    Each engine gets the limit that the line through its whole life reaches at flight `used_up`.
    """
    readings, cycle = monitor.history(healthy).readings, healthy.stamp[:, 0]
    s, r, margins = monitor.profile.sensors.index("T48"), monitor.regimes.index("takeoff"), monitor.wear.margins_
    limits = {}
    for e in np.unique(healthy.engine):
        rows = readings.usable & (readings.block == r) & (healthy.engine == e)
        level = np.polyval(np.polyfit(cycle[rows], readings.corrected[rows, s], 1), used_up) - margins.reference_[r, s]
        limits[healthy.engines[e]] = Limit(
            warning=margins.extremes_[1, r, s] + margins.gains_[1, r, s] * level, regime="takeoff"
        )
    pipeline, scores = Pipeline(monitor), {}
    for start, end in zip([0, *flights], flights, strict=False):
        pipeline.process(healthy.take((cycle > start) & (cycle <= end)))
        forecasts = []
        for engine, limit in limits.items():
            slots = np.array([pipeline.fleet.slots[engine]])
            outlook = monitor.wear.outlook(pipeline.fleet.state, slots, {"T48": limit}, monitor.regimes)
            forecasts.append([outlook[f"margin_cycles{part}/T48"][0] for part in ("", "_low", "_high")])
        (estimate, low, high), left = np.array(forecasts).T, used_up - end
        scores[end] = {
            "median_error": np.median(np.abs(estimate / left - 1)),
            "coverage": np.mean((low <= left) & (left <= high)),
        }
    return scores


def lifetime(data):
    monitor, lives = fit_monitor(turbofan(data, "train"), load_profile("turbofan")), turbofan(data, "lifetime")
    for name, records in (("lifetime", lives), ("test", turbofan(data, "test"))):
        result = Pipeline(monitor).process(records)
        false = Counter(
            a.kind
            for i, a in zip(result.alert_rows, result.alerts, strict=True)
            if a.state == "raised" and records.fault[i] < 0
        )
        show(
            name,
            {
                "engines": len(records.engines),
                "deterioration_alerts": len(raised(result, "deterioration")),
                "healthy_flights": (records.fault < 0).sum() // 2,
                "alerts_on_them": false.total(),
            },
        )
    healthy = healthy_lives(lives)
    for factor in (1.5, 2.5, 3, 5, 10):
        rows = raised(Pipeline(monitor).process(hastened(monitor, healthy, factor)), "deterioration")
        flight = np.median(healthy.stamp[rows, 0]) if len(rows) else np.nan
        show(
            f"{factor} times the wear",
            {"engines": len(set(healthy.engine)), "alerts": len(rows), "median_flight": flight},
        )
    for factor in (1, 3):
        for flights, scores in margin_forecasts(monitor, hastened(monitor, healthy, factor), [300, 800, 1300]).items():
            show(f"margin, {factor}x, flight {flights}", scores)


def speed(data):
    """The wear stage's share of the whole pipeline's CPU time, and its state."""
    nasa = cmapss(data, "train_FD002")[0]
    for name, monitor, records in [
        ("turbofan", fit_monitor(turbofan(data, "train"), load_profile("turbofan")), turbofan(data, "lifetime")),
        ("C-MAPSS with life", fit_monitor(nasa, load_profile("cmapss"), run_to_failure=True), nasa),
    ]:
        whole = stage = np.inf
        for _ in range(4):
            start = time.process_time()
            result = Pipeline(monitor).process(records)
            whole = min(whole, time.process_time() - start)
            state = new_state(monitor.wear.fields(), result.slot.max() + 1)
            start = time.process_time()
            monitor.wear.track(state, result.readings, result.verdicts.lane >= 0)
            stage = min(stage, time.process_time() - start)
        size = sum(field[0].nbytes for field in state.values())
        show(name, {"µs_per_record": 1e6 * stage / len(records), "share_of_pipeline": stage / whole, "bytes": size})


def show(title, scores):
    print(
        f"{title:28}",
        "  ".join(f"{key} {value:.{4 if value < 1e4 else 7}g}" for key, value in scores.items()),
        flush=True,
    )


def main():
    parts = ["life", "warning", "lifetime", "speed"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="|".join(parts))
    parser.add_argument("--cross-validate", action="store_true")
    parser.add_argument("--seeds", type=int, default=5)
    options, data = parser.parse_args(), Path(os.environ["GASPATH_DATA"])
    if strange := set(options.parts) - set(parts):
        parser.error(f"there is no part {', '.join(strange)}")
    parts = options.parts or parts
    for name in SETS if "life" in parts else []:
        if options.cross_validate:
            for kind, scores in life_cross_validated(data, name).items():
                show(f"{name} {kind}", scores)
        else:
            show(f"{name} life", life(data, name, options.seeds))
    for name in SETS if "warning" in parts else []:
        show(f"{name} warning", warning(data, name, scored=int(options.cross_validate)))
    if "lifetime" in parts:
        lifetime(data)
    if "speed" in parts:
        speed(data)


if __name__ == "__main__":
    main()
