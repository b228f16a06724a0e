"""Accuracy against the number of labelled cases, with and without transfer from the turbofan.

Needs GASPATH_DATA and the `transfer` extra. Prints a table and draws a picture.

    python -m benchmarks.learning_curves [--draws 5] [--out docs/learning_curves.png]
"""

import argparse
import os
import warnings
from copy import deepcopy
from pathlib import Path

import numpy as np
import polars as pl
from matplotlib.figure import Figure
from sklearn.ensemble import RandomForestClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from benchmarks.few_cases import FAULTY, rows_per_class, table, tennessee, turbofan
from gaspath.models.cases import Cases
from gaspath.models.fingerprint import signatures
from gaspath.models.profile import Profile
from gaspath.models.transfer.examples import from_cases
from gaspath.models.transfer.learners import cnn1d_learner, image_learner
from gaspath.streaming.api import as_table, train
from gaspath.streaming.teaching import teach

SIZES = [1, 2, 5, 10, 20, 30, 50]
TEST_ROWS = 20
"""Per class."""
CLASSICAL = {
    "kNN": lambda cases: KNeighborsClassifier(min(3, cases)),
    "SVM": lambda cases: SVC(kernel="linear"),
    "Tree": lambda cases: DecisionTreeClassifier(max_depth=4, criterion="entropy", random_state=0),
    "Forest": lambda cases: RandomForestClassifier(30, max_depth=4, criterion="entropy", random_state=0),
}
"""With the paper's settings."""


def hydraulic(data):
    """The classes are the states of cooler and pump together. The accumulator's blocks split cases from test."""
    rig = table(data / "hydraulic/cycles.csv.gz").filter(pl.col("unstable") == 0)
    sound = (pl.col("cooler") == 100) & (pl.col("pump_leak") == 0)
    state = pl.format("cooler {}, leak {}", "cooler", "pump_leak")
    profile = Profile(sensors=rig.columns[:17])
    rig = rig.with_columns(fault=pl.when(sound).then(pl.lit("none")).otherwise(state))
    seen, unseen = (rig.filter(pl.col("accumulator").is_in(bar)) for bar in ([130, 100], [115, 90]))
    return train(seen.filter(~FAULTY), profile, false_alarm_rate=0.01), seen.filter(FAULTY), unseen


def as_cases(model, rows):
    """Each row as a case of its own, measured against the healthy level in training."""
    alone = rows.with_columns(engine_id=pl.int_range(pl.len()).cast(str))
    history = model.history(as_table(alone, model.profile).records)
    symptom = model.detector.symptoms(history)
    label = np.argsort(np.argsort(history.classes))[history.fault]
    return Cases(symptom, label, np.arange(len(label))).take(np.isfinite(symptom[:, 0]))


def by_signature(model, cases, symptom):
    """The default method's naming, held to one row and made to choose a class, as the others are."""
    taught, labels = deepcopy(model.detector.taught_), np.unique(cases.label)
    for label in labels:
        taught.add(str(label), cases.symptom[cases.label == label])
    classes, causes = taught.arrays()._replace(least_match=-1.0), np.empty(len(labels) + 1)
    verdicts = []
    for row in symptom:
        tally = np.zeros((len(causes), 3))
        signatures.accumulate(classes, row, 0.0, tally)
        signatures.name(classes, tally, causes)
        verdicts.append(labels[causes[:-1].argmax()])
    return np.array(verdicts)


def curves(model, rows, test_rows, learners, sizes, draws):
    """Method -> (draws, sizes) accuracies. Cases are drawn from each class in turn, the classes in random order."""
    pool, test = as_cases(model, rows), as_cases(model, rows_per_class(test_rows.filter(FAULTY), TEST_ROWS, 0))
    classes, accuracy = pool.label.max() + 1, {}
    for draw in range(draws):
        rng = np.random.default_rng(draw)
        queues = [rng.permutation(np.flatnonzero(pool.label == k)) for k in rng.permutation(classes)]
        for size in sizes:
            cases = pool.take(np.array([queues[i % classes][i // classes] for i in range(size)]))
            verdicts = {
                name: make(size).fit(cases.symptom, cases.label).predict(test.symptom) if size > 1 else cases.label[0]
                for name, make in CLASSICAL.items()
            }
            examples = from_cases(cases, rng)
            for name, learn in learners.items():
                verdicts[name] = learn(examples, classes).predict_proba(test.symptom).argmax(axis=1)
            verdicts["Signature (default)"] = by_signature(model, cases, test.symptom)
            for name, verdict in verdicts.items():
                accuracy.setdefault(name, []).append((verdict == test.label).mean())
    return {name: np.reshape(shares, (draws, len(sizes))) for name, shares in accuracy.items()}


def plot(results, path):
    figure = Figure((11, 4.2), layout="constrained")
    for axes, (title, accuracy) in zip(figure.subplots(1, len(results), sharey=True), results.items(), strict=True):
        for name, shares in accuracy.items():
            style = {"color": "black", "linewidth": 2.2} if "default" in name else {}
            axes.plot(SIZES, 100 * shares.mean(axis=0), ":" if name in CLASSICAL else ".-", label=name, **style)
        axes.set(title=title, xlabel="Labelled cases, over all classes", ylabel="Rows named rightly (%)", ylim=(0, 100))
        axes.grid(alpha=0.3)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right center", frameon=False)
    figure.savefig(path, dpi=100)


def show(title, accuracy):
    print(f"\n| {title} | {' | '.join(map(str, SIZES))} | Mean |\n|{'---|' * (len(SIZES) + 2)}")
    for name, shares in accuracy.items():
        means = 100 * shares.mean(axis=1)
        error = means.std(ddof=1) / np.sqrt(len(means)) if len(means) > 1 else np.nan
        cells = " | ".join(f"{share:.0f}" for share in 100 * shares.mean(axis=0))
        print(f"| {name} | {cells} | {means.mean():.1f} ± {error:.1f} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=5)
    parser.add_argument("--out", default="docs/learning_curves.png")
    options, data = parser.parse_args(), Path(os.environ["GASPATH_DATA"])
    warnings.filterwarnings("ignore", "The number of unique classes")  # One case per class is the point.

    healthy, histories = turbofan(data)
    source = teach(histories, healthy).monitor.detector.signatures_
    images = {"Image, from ImageNet": image_learner(None), "Image, from turbofan": image_learner(source)}
    results = {}
    for title, target in (("Turbofan to Tennessee Eastman", tennessee), ("Turbofan to hydraulic rig", hydraulic)):
        model, rows, test = target(data)
        features = len(model.profile.sensors)
        plain, transferred = (cnn1d_learner(origin, features) for origin in (None, source))
        learners = {"1D-CNN, no transfer": plain, "1D-CNN, from turbofan": transferred, **images}
        results[title] = curves(model, rows, test, learners, SIZES, options.draws)
        show(title, results[title])
    plot(results, options.out)


if __name__ == "__main__":
    main()
