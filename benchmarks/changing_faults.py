"""Simulated faults that are mended whole or in part, fade away, last through washes, or make a sensor noisy.

python -m benchmarks.changing_faults [--seed 11]
"""

import argparse
from collections import Counter
from dataclasses import replace
from functools import partial

import numpy as np

from gaspath.models.profile import load_profile
from gaspath.models.simulator.turbofan import as_records, simulate_fleet
from gaspath.models.training import fit_monitor
from gaspath.streaming.pipeline import Pipeline

PROFILE = load_profile("turbofan")
ONSET = 60


def fleet(engines, flights, seed, *faults, wash_every=None):
    """Each fault is its class, its severity, and (cycle, share of its size) at the corners of its course."""
    simulate = partial(simulate_fleet, flights=flights, seed=seed, onset=(1, 1), wash_every=wash_every)
    records = as_records(simulate(healthy=engines, per_fault=0))
    values = records.values.copy()
    for name, severity, course in faults:
        # One seed gives the same engines and noise with a fault as without.
        faulty = simulate(healthy=0, per_fault=engines, faults=[name], severity=(severity, severity))
        effect = as_records(faulty).values / records.values
        values *= effect ** np.interp(records.stamp[:, :1], *zip(*course, strict=True))
    return replace(records, values=values)


def lasting(first, last=1e6):
    return [(first - 1, 0), (first, 1), (last, 1), (last + 1, 0)]


def fading(flights):
    return [(ONSET - 1, 0), (ONSET, 1), (ONSET + 40, 1), (ONSET + 40 + flights, 0)]


def noisy(records, sensor, percent, seed):
    values, rows = records.values.copy(), records.stamp[:, 0] >= ONSET
    values[rows, PROFILE.channels.index(sensor)] *= 1 + np.random.default_rng(seed).normal(0, percent / 100, rows.sum())
    return replace(records, values=values)


def outcome(model, records):
    """The shares of engines with more than one fault alert, and with one that is open at the end."""
    alerts = [alert for alert in Pipeline(model).process(records).alerts if alert.kind in ("fault", "anomaly")]
    raised = Counter(alert.engine_id for alert in alerts if alert.state == "raised")
    still_open = {alert.engine_id for alert in {a.id: a for a in alerts}.values() if alert.state != "cleared"}
    return sum(n > 1 for n in raised.values()) / len(records.engines), len(still_open) / len(records.engines)


def cases(engines, seed):
    """Name, records, and whether a fault remains at the end."""
    for name in ("hpt", "lpc", "T48_sensor"):
        for after in (40, 800):
            course = lasting(ONSET, ONSET + after)
            yield f"{name} mended after {after}", fleet(engines, after + 160, seed, (name, 0.8, course)), False
        yield f"{name} fading over 150", fleet(engines, 400, seed, (name, 0.8, fading(150))), False
    for small, large in [("vbv", "lpc"), ("lpc", "vbv"), ("hpt", "hpt"), ("T48_sensor", "T48_sensor")]:
        faults = (small, 0.3, lasting(ONSET)), (large, 1, lasting(ONSET + 40, ONSET + 80))
        yield f"small {small}, large {large} mended", fleet(engines, 300, seed, *faults), True
    for small, large in [("Nc_sensor", "T48_sensor"), ("fan", "hpt")]:
        faults = (small, 0.3, lasting(ONSET)), (large, 1, lasting(ONSET, ONSET + 80))
        yield f"small {small} with large {large}, mended", fleet(engines, 300, seed, *faults), True
    for name in ("Ps30_sensor", "T48_sensor", "hpc"):
        washed = fleet(engines, 700, seed, (name, 0.6, lasting(ONSET)), wash_every=200)
        yield f"{name} lasting through three washes", washed, True
    for percent in (1, 2, 4):
        yield f"T48 scattering by {percent}%", noisy(fleet(engines, 300, seed), "T48", percent, seed), False


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seed", type=int, default=23)
    seed = parser.parse_args().seed
    model = fit_monitor(as_records(simulate_fleet(healthy=500, per_fault=25, seed=1)), PROFILE)
    print(f"{'Of 100 engines':48}several alerts   open at the end")
    for name, records, remains in cases(100, seed):
        several, still_open = outcome(model, records)
        print(f"{name:48}{several:14.0%}{still_open:18.0%}", "(a fault remains)" * remains)


if __name__ == "__main__":
    main()
