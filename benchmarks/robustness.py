"""The default diagnoser beyond the short, clean test: whole lives, unseen faults, calibration and damaged data.

GASPATH_DATA=... python -m benchmarks.robustness
"""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np

from gaspath.models.profile import load_profile
from gaspath.models.records import Evolution
from gaspath.models.stages import Level, Status
from gaspath.streaming import api
from gaspath.streaming.evaluation import evaluate
from gaspath.streaming.files import read
from gaspath.streaming.pipeline import Pipeline

PROFILE = load_profile("turbofan")


def load(data, name):
    return read(Path(data) / "turbofan" / f"{name}.csv.gz", PROFILE).records


def since_onset(records):
    """Per row, the flights since its engine's fault began: negative before, and throughout on a healthy engine."""
    onset = np.full(len(records.engines), np.inf)
    np.minimum.at(onset, records.engine[records.fault >= 0], records.stamp[records.fault >= 0, 0])
    return records.stamp[:, 0] - onset[records.engine]


def scored(records):
    """The rows on which a fault is scored."""
    since = since_onset(records)
    flights = np.where(records.evolution == Evolution.RAPID, 15, 10)
    return (since >= 0) & (since < flights) & (records.regime == records.regimes.index("cruise"))


def lifetime(model, records):
    evaluation, result, since = evaluate(records, model), Pipeline(model).process(records), since_onset(records)
    flagged = result.status >= Status.ANOMALY
    detected = np.unique(records.engine[flagged & scored(records)])
    later = np.intersect1d(detected, records.engine[since == 200])
    open_then = []
    for engine in later:
        states = {
            alert.id: alert.state
            for alert, row in zip(result.alerts, result.alert_rows, strict=True)
            if records.engine[row] == engine and since[row] <= 200 and alert.kind in ("fault", "anomaly")
        }
        open_then.append(any(state != "cleared" for state in states.values()))
    raised = np.array([row for a, row in zip(result.alerts, result.alert_rows, strict=True) if a.state == "raised"])
    healthy_flights = ((since < 0) & (records.stamp[:, 0] > 10)).sum() / 2
    return {
        "fpr": evaluation.scores.overall.fpr,
        "tpr": evaluation.scores.overall.tpr,
        "alerts per 5,000 healthy flights": 5000 * evaluation.alerts_while_healthy / healthy_flights,
        "open after 200 flights": np.mean(open_then),
        "alerts per detected fault": ((since[raised] >= 0) & np.isin(records.engine[raised], detected)).sum()
        / len(detected),
    }


def unknown_share(model, records):
    """Of the detected flights."""
    status = Pipeline(model).process(records).status[scored(records)]
    return (status == Status.ANOMALY).sum() / (status >= Status.ANOMALY).sum()


def with_fault(records, name):
    return np.isin(records.engine, records.engine[records.fault == records.faults.index(name)])


def unseen(train, test, name):
    model = api.train(train.take(~with_fault(train, name)), PROFILE)
    return unknown_share(model, test.take(with_fault(test, name)))


def calibration(model, records):
    """By band of the likeliest cause's probability: its mean, how often it is right, and the flights."""
    suspects = Pipeline(model).process(records).verdicts.suspects
    kept = scored(records)[suspects.row] & (suspects.level != Level.CLEAR)
    causes, truth = suspects.causes[kept], np.array(records.faults)[records.fault[suspects.row[kept]]]
    stated, right = causes.max(axis=1), np.array([*model.classes, "unknown"])[causes.argmax(axis=1)] == truth
    named = causes.argmax(axis=1) < len(model.classes)
    bands = [
        (low, named & (stated >= low) & (stated < high)) for low, high in [(0, 0.7), (0.7, 0.9), (0.9, 0.99), (0.99, 2)]
    ]
    return {low: (stated[rows].mean(), right[rows].mean(), rows.sum()) for low, rows in bands}


def damaged(records, seed, blank=0.05, wild=0.002):
    """Wild cells are zeros, sentinels, slipped decimal points and errors of 5 to 50%."""
    random, values = np.random.default_rng(seed), records.values.copy()
    chosen = random.random(values.shape) < wild
    true = values[chosen]
    off = 1 + random.uniform(0.05, 0.5, len(true)) * random.choice([-1, 1], len(true))
    kinds = [0 * true, 0 * true + 9999, 10 * true, true / 10, off * true, off * true]
    values[chosen] = np.choose(random.integers(len(kinds), size=len(true)), kinds)
    values[random.random(values.shape) < blank] = np.nan
    return replace(records, values=values)


def unlabelled_faults(records, share=0.05):
    """The faults of a share of all engines lose their labels."""
    faulty = np.unique(records.engine[records.fault >= 0])
    hidden = np.random.default_rng(0).permutation(faulty)[: int(share * len(records.engines))]
    return replace(records, fault=np.where(np.isin(records.engine, hidden), -1, records.fault).astype(np.int16))


def main():
    train, test, lives = (load(os.environ["GASPATH_DATA"], name) for name in ("train", "test", "lifetime"))
    model = api.train(train, PROFILE)
    for name, value in lifetime(model, lives).items():
        print(f"Lifetime, {name}: {value:.4g}")
    for name, fitted, records in [
        ("Clean", model, test),
        ("Clean, at 0.001", api.train(train, PROFILE, false_alarm_rate=0.001), test),
        ("5% blank and 0.2% wild", api.train(damaged(train, 1), PROFILE), damaged(test, 2)),
        ("5% of training engines with unlabelled faults", api.train(unlabelled_faults(train), PROFILE), test),
    ]:
        result = evaluate(records, fitted)
        o = result.scores.overall
        print(f"{name}: FPR {o.fpr:.4%}, TPR {o.tpr:.1%}, CCR {o.ccr:.1%}, latency {o.detection_latency:.2f}, ", end="")
        print(f"kappa {o.kappa:.3f}, {result.alerts_while_healthy} alerts while healthy")
    for low, (stated, right, flights) in calibration(model, test).items():
        print(f"Probability from {low}: {stated:.1%} stated, {right:.1%} right, {flights} flights")
    print(f"Known classes called unknown: {unknown_share(model, test):.2%}")
    shares = {name: unseen(train, test, name) for name in model.classes}
    print(f"Unseen classes called unknown: {np.mean(list(shares.values())):.1%}", end=" (")
    print(*(f"{name} {share:.0%}" for name, share in shares.items()), sep=", ", end=")\n")


if __name__ == "__main__":
    main()
