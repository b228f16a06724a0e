"""How well `teach` names faults from a handful of cases, through the Python API. Needs GASPATH_DATA.

python -m benchmarks.few_cases [--draws 5]
"""

import argparse
import os
from pathlib import Path

import numpy as np
import polars as pl

from gaspath.models.profile import Profile
from gaspath.streaming.api import replay, train
from gaspath.streaming.evaluation import evaluate
from gaspath.streaming.files import read
from gaspath.streaming.teaching import teach

INVISIBLE = ["idv3", "idv9", "idv15"]
"""Tennessee Eastman's faults that leave no mark on the readings."""
FAULTY = pl.col("fault") != "none"


def table(path):
    return pl.read_csv(path, infer_schema_length=20_000)


def turbofan(data):
    """A model of the training fleet's healthy engines, and its faulty engines' histories."""
    fleet = table(data / "turbofan/train.csv.gz")
    failed = FAULTY.any().over("engine_id")
    return train(fleet.filter(~failed), "turbofan", false_alarm_rate=0.001), fleet.filter(failed)


def tennessee(data):
    """A model of the healthy plant, the faulty rows to draw cases from, and the test runs."""
    healthy, cases, test = (table(data / f"tennessee_eastman/{name}.csv.gz") for name in ("healthy", "cases", "test"))
    visible = ~pl.col("fault").is_in(INVISIBLE).any().over("engine_id")
    profile = Profile(sensors=[name for name in healthy.columns if name.startswith("xm")])
    return train(healthy, profile, false_alarm_rate=0.01), cases.filter(visible), test.filter(visible)


def engines_per_class(histories, count, seed):
    engines = histories.filter(FAULTY).unique("engine_id", maintain_order=True)
    return histories.filter(pl.col("engine_id").is_in(rows_per_class(engines, count, seed)["engine_id"].to_list()))


def rows_per_class(rows, count, seed):
    rng = np.random.default_rng(seed)
    return pl.concat(part[rng.choice(len(part), count, replace=False)] for part in rows.partition_by("fault"))


def few_engines(data, draws):
    """The test fleet's scores after 3 faulty engines per class, for each draw of those engines."""
    model, histories = turbofan(data)
    test = read(data / "turbofan/test.csv.gz", model.profile).records
    lessons = (teach(engines_per_class(histories, 3, seed), model) for seed in range(draws))
    return [evaluate(test, lesson.monitor).scores.overall for lesson in lessons]


def few_rows(data, draws):
    """By single rows taught per class: for each draw, the share of faulty test rows that are flagged and named."""
    model, cases, test = tennessee(data)
    records, truth = read(test, model.profile).records, test.filter(FAULTY).select("engine_id", "cycle", truth="fault")

    def named(rows):
        verdicts = truth.join(replay(records, teach(rows, model).monitor).assessments, on=["engine_id", "cycle"])
        return verdicts["fault"].eq_missing(verdicts["truth"]).mean()

    return {count: [named(rows_per_class(cases, count, seed)) for seed in range(draws)] for count in (1, 2, 3, 5)}


def spread(shares, digits=1):
    return "{:.{d}%} ({:.{d}%} to {:.{d}%})".format(np.mean(shares), min(shares), max(shares), d=digits)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=5)
    folder, draws = Path(os.environ["GASPATH_DATA"]), parser.parse_args().draws
    scores = few_engines(folder, draws)
    print(f"Turbofan, 3 engines per class: CCR {spread([s.ccr for s in scores])}")
    print(f"  TPR {spread([s.tpr for s in scores])}, FPR {spread([s.fpr for s in scores], 3)}")
    by_count = few_rows(folder, draws)
    for count, shares in by_count.items():
        print(f"Tennessee Eastman, {count} row(s) per class: {spread(shares)} of faulty rows named")
    print(f"  mean {np.mean(list(by_count.values())):.1%}")
