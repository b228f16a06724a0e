import json
import subprocess
import sys

import numpy as np
import polars as pl
import pytest

from gaspath.models.errors import InputError
from gaspath.models.simulator.turbofan import simulate_fleet
from gaspath.streaming.api import replay, train
from gaspath.streaming.evaluation import evaluate


def fleet(seed, faults=("hpt", "fan"), **options):
    options = {"healthy": 30, "per_fault": 10, "severity": (0.3, 1)} | options
    return pl.DataFrame(simulate_fleet(faults=faults, seed=seed, **options))


def gaspath(*arguments):
    command = [sys.executable, "-c", "from gaspath.streaming.cli import main; main()", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=600)


@pytest.fixture(scope="module")
def model():
    return train(fleet(1), "turbofan", diagnoser="relm-src", false_alarm_rate=0.01)


@pytest.fixture(scope="module")
def life_model(data):
    return train(data / "cmapss/train_FD001.txt.gz", "cmapss", run_to_failure=True)


def test_the_published_method_reaches_its_figures(data):
    model = train(data / "turbofan/train.csv.gz", "turbofan", diagnoser="relm-src", false_alarm_rate=0.001)
    overall = evaluate(data / "turbofan/test.csv.gz", model).scores.overall
    assert overall.tpr >= 0.538 and overall.ccr >= 0.518 and overall.fpr <= 0.0015


def test_scores_are_those_of_the_replayed_assessments(model):
    truth = fleet(2)
    replayed = replay(truth, model)
    flights = (
        replayed.assessments.filter(regime="cruise")
        .join(truth, on=["engine_id", "cycle", "regime"], suffix="_true")
        .filter(pl.col("cycle") > 10)
    )
    age = pl.col("cycle") - pl.col("cycle").min().over("engine_id")
    flagged, right = pl.col("fault").is_not_null(), pl.col("fault").eq_missing(pl.col("fault_true"))
    result = evaluate(truth, model)
    for kind, window in ("abrupt", 10), ("rapid", 15):
        expected = flights.filter(evolution=kind).filter(age < window).select(tpr=flagged.mean(), ccr=right.mean())
        assert (result.scores.by_evolution[kind].tpr, result.scores.by_evolution[kind].ccr) == expected.row(0)
    assert result.scores.false_alarms == flights.filter(fault_true="none").select(flagged.sum()).item()
    assert sum(result.alerts.values()) == sum(alert.state == "raised" for alert in replayed.alerts) >= 20


def test_repeated_rows_and_times_in_place_of_cycles_change_nothing(model):
    truth = fleet(2)
    expected = evaluate(truth, model).as_dict()
    assert evaluate(pl.concat([truth, truth[::7]]), model).as_dict() == expected
    assert evaluate(truth.drop("cycle"), model).as_dict() == expected


def test_a_class_that_the_model_lacks_is_detected_but_never_right(model):
    hpc = evaluate(fleet(3, ["hpc", "fan"]), model).scores.by_class["hpc"]
    assert hpc.ccr == 0 and hpc.mcr == hpc.tpr > 0


def test_without_labels_every_flight_counts_as_healthy(model):
    scores = evaluate(fleet(2).drop("fault", "evolution"), model).scores
    assert (scores.healthy_flights, scores.faulty_flights) == (50 * 40, 0)
    assert np.isnan(scores.overall.tpr) and scores.overall.fpr > 0.1


def test_remaining_life_is_scored_at_each_engines_last_record(data, life_model):
    records, truth = data / "cmapss/test_FD001.txt.gz", data / "cmapss/RUL_FD001.txt.gz"
    last = replay(records, life_model).assessments.group_by(pl.col("engine_id").cast(int)).last().sort("engine_id")
    miss = last["remaining_cycles"].to_numpy() - np.minimum(np.loadtxt(truth), life_model.wear.life_.horizon_)
    result = evaluate(records, life_model, remaining=truth)
    assert result.life["rmse"] == pytest.approx(np.sqrt(np.mean(miss**2))) and result.scores is None
    for wrong in [1, 2], data / "cmapss/missing.txt", data / "turbofan/turbofan_points.json":
        with pytest.raises(InputError, match="one number"):
            evaluate(records, life_model, remaining=wrong)


def test_histories_that_end_in_failure_score_the_warning(data, life_model):
    result = evaluate(data / "cmapss/train_FD001.txt.gz", life_model, run_to_failure=True)
    assert result.warning["engines"] == result.life["engines"] == 100
    assert result.warning["median"] > 30 and result.life["rmse"] < 20


def test_remaining_life_needs_a_model_that_has_it(model):
    with pytest.raises(InputError, match="--run-to-failure"):
        evaluate(fleet(2), model, remaining=[1])


def test_a_simulated_file_is_evaluated_from_the_command_line(model, tmp_path):
    records, saved = tmp_path / "fleet.csv", tmp_path / "model"
    model.save(saved)
    made = gaspath("simulate", "--out", records, "--healthy", 5, "--per-fault", 4, "--fault", "hpt", "--wash-every", 99)
    assert made.returncode == 0, made.stderr
    figures = json.loads(gaspath("evaluate", records, "--model", saved, "--json").stdout)
    assert figures == evaluate(records, model).as_dict() and list(figures["by_class"]) == ["hpt"]
    text = gaspath("evaluate", records, "--model", saved).stdout
    assert next(line for line in text.splitlines() if line.startswith("TPR")).split()[1] == f"{figures['tpr']:.1%}"
