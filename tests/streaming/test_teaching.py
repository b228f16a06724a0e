import os
import subprocess
import sys

import numpy as np
import polars as pl
import pytest

from benchmarks import few_cases
from gaspath.models.errors import InputError
from gaspath.models.monitor import Monitor
from gaspath.models.profile import Profile
from gaspath.models.simulator.turbofan import simulate_fleet
from gaspath.models.transfer import grad_cam
from gaspath.streaming.api import replay, train
from gaspath.streaming.teaching import teach

FAULTY = pl.col("fault") != "none"
FLAGGED = pl.col("status").is_in(["anomaly", "fault"])
COMMAND = [sys.executable, "-c", "from gaspath.streaming.cli import main; main()"]
FAULTS = ["hpt", "fan", "T48_sensor"]
AXES = {"leak": 0, "fouling": 2, "rub": 4}


def fleet(faults, per_fault, seed, healthy=0):
    columns = simulate_fleet(healthy=healthy, per_fault=per_fault, faults=faults, severity=(0.7, 1), seed=seed)
    return pl.DataFrame(columns)


def rig(faults, rows, seed, engine="rig"):
    """A continuously sampled machine whose faults each move one sensor."""
    labels = np.repeat(faults, rows)
    values = 100 + np.random.default_rng(seed).normal(size=(len(labels), 6))
    for name, axis in AXES.items():
        values[labels == name, axis] += 10
    frame = pl.DataFrame(values, schema=list("abcdef"))
    return frame.with_columns(engine_id=pl.lit(engine), cycle=pl.int_range(pl.len()), fault=pl.Series(labels))


def verdicts(rows, model):
    """On the faulty rows that were flagged."""
    keys = [key for key in ("engine_id", "cycle", "regime") if key in rows.columns]
    truth = rows.filter(FAULTY).select(*keys, truth="fault")
    return truth.join(replay(rows, model).assessments, on=keys).filter(FLAGGED)


def named(rows, model):
    return verdicts(rows, model).select(pl.col("fault") == pl.col("truth")).mean().item()


def gaspath(*arguments):
    return subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True)


@pytest.fixture
def hide_pytorch(tmp_path, monkeypatch):
    """From the commands that run after it is called."""
    (tmp_path / "torch.py").write_text("raise ModuleNotFoundError('No module named torch')")
    return lambda: monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)


@pytest.fixture(scope="module")
def untaught():
    return train(fleet(FAULTS, 0, 1, healthy=150), "turbofan", false_alarm_rate=0.01)


@pytest.fixture(scope="module")
def taught(untaught):
    return teach(fleet(FAULTS, 2, 2), untaught).monitor


@pytest.fixture(scope="module")
def plant():
    return train(rig(["none"], 1500, 0), Profile(sensors=list("abcdef")), false_alarm_rate=0.001)


@pytest.fixture(scope="module")
def other_machine(plant):
    return teach(rig(list(AXES), 2, 1), plant).monitor


def test_what_was_unknown_has_a_name_next_time(untaught, taught):
    later = fleet(FAULTS, 4, 3)
    assert set(verdicts(later, untaught)["fault"]) == {"unknown"}
    assert named(later, taught) > 0.9
    assert untaught.classes == [] and taught.model_id != untaught.model_id


def test_a_lesson_keeps_known_classes_and_merges_cases_however_they_are_spelt(taught):
    lesson = teach(fleet(["vsv", "hpt"], 2, 4).with_columns(pl.col("fault").replace("hpt", "HPT")), taught)
    assert (lesson.added, lesson.refined) == ({"vsv": 2}, {"hpt": 2})
    assert lesson.monitor.classes == [*taught.classes, "vsv"]
    assert lesson.notes == ["Took the label HPT to mean hpt."] and not lesson.look_alikes and not lesson.faint
    assert named(fleet([*FAULTS, "vsv"], 3, 5), lesson.monitor) > 0.9


def test_the_false_alarm_rate_is_kept(taught):
    flights = replay(fleet(FAULTS, 0, 6, healthy=500), taught).assessments.filter(pl.col("status") != "warming")
    assert 0.003 < flights.unique(["engine_id", "cycle"], keep="last").select(FLAGGED.mean()).item() < 0.015


def test_single_flights_and_single_rows_are_enough(untaught, other_machine):
    flights = fleet(FAULTS, 2, 2).filter(pl.col("cycle") == 50)
    assert named(fleet(FAULTS, 4, 3), teach(flights, untaught).monitor) > 0.7
    assert named(pl.concat(rig(["none", name], 80, 2, name) for name in AXES), other_machine) > 0.9


def test_one_fault_under_two_names_and_a_fault_without_symptoms_are_reported(taught):
    twin = fleet(["hpt"], 2, 7).with_columns(pl.col("fault").replace("hpt", "blade loss"))
    sound = fleet(FAULTS, 0, 8, healthy=2).with_columns(
        engine_id="sound " + pl.col("engine_id"),
        fault=pl.when(pl.col("cycle") > 30).then(pl.lit("rumour")).otherwise(pl.lit("none")),
    )
    lesson = teach([twin, sound], taught)
    assert ("hpt", "blade loss") in [pair[:2] for pair in lesson.look_alikes]
    assert lesson.faint == ["rumour"]


def test_cases_in_other_units_teach_the_same(untaught, taught):
    kelvin = fleet(FAULTS, 2, 2).with_columns(pl.col("T48") / 1.8)
    lesson = teach(kelvin, untaught, Profile(sensors=["T48"], units={"T48": "K"}))
    assert np.allclose(lesson.monitor.detector.signatures_, taught.detector.signatures_, atol=1e-4)


def test_a_class_without_a_usable_row_is_named_and_left_out(untaught):
    regime = pl.when(pl.col("fault") == "fan").then(pl.lit("taxi")).otherwise("regime")
    lesson = teach(fleet(FAULTS, 1, 2).with_columns(regime=regime), untaught)
    assert sorted(lesson.monitor.classes) == ["T48_sensor", "hpt"] and "Learnt nothing of fan" in lesson.notes[0]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rows: rows.drop("fault"), "no `fault` column"),
        (lambda rows: rows.filter(~FAULTY), "Every row's `fault`"),
        (lambda rows: rows.with_columns(pl.col("fault").replace("hpt", "Unknown")), "without a name"),
        (lambda rows: rows.with_columns(regime=pl.lit("taxi")), "None of the .* faulty rows"),
        (lambda rows: rows.with_columns(fault=pl.format("job {}", pl.int_range(pl.len()))), "the limit is 200"),
    ],
)
def test_unusable_cases_are_refused(untaught, change, message):
    with pytest.raises(InputError, match=message):
        teach(change(fleet(FAULTS, 1, 2)), untaught)


def test_options_that_do_not_fit_are_refused(untaught, taught):
    cases = fleet(FAULTS, 1, 2)
    paper = train(fleet(FAULTS, 5, 1, healthy=40), "turbofan", diagnoser="inverse-square", false_alarm_rate=0.01)
    for model, options, message in [
        (untaught, {"method": "magic"}, "signature, cnn1d, image"),
        (untaught, {"method": "cnn1d"}, "as --source"),
        (untaught, {"source": taught}, "uses no --source"),
        (untaught, {"weights": "folder"}, "uses no --weights"),
        (taught, {"method": "image", "source": untaught}, "needs two or more"),
        (paper, {}, "model was trained with --diagnoser inverse-square"),
        (taught, {"method": "cnn1d", "source": paper}, "source model was trained with --diagnoser"),
    ]:
        with pytest.raises(InputError, match=message):
            teach(cases, model, **options)


def test_the_command_teaches_without_pytorch_and_spares_its_inputs(untaught, tmp_path, hide_pytorch):
    hide_pytorch()
    cases, model, out = tmp_path / "cases.csv", tmp_path / "old.model", tmp_path / "new.model"
    fleet(FAULTS, 2, 2).write_csv(cases)
    untaught.save(model)
    done = gaspath("teach", cases, "--model", model, "--out", out)
    assert done.returncode == 0, done.stderr
    assert Monitor.load(out).model_id in done.stdout and "hpt (2 cases)" in done.stdout

    refused = gaspath("teach", cases, "--model", model, "--out", model)
    assert refused.returncode == 2 and "would overwrite" in refused.stderr
    assert Monitor.load(model).model_id == untaught.model_id
    refused = gaspath("teach", cases, "--model", model, "--out", out, "--method", "image")
    assert refused.returncode == 2 and ".[transfer]" in refused.stderr and "Traceback" not in refused.stderr


@pytest.mark.parametrize(("method", "from_machine"), [("cnn1d", True), ("image", False), ("image", True)])
def test_a_network_names_old_and_new_classes_on_the_rows_that_signatures_flag(
    taught, other_machine, tmp_path, method, from_machine
):
    pytest.importorskip("torch")
    cases, later = fleet(["vsv", "hpc"], 3, 4), fleet([*FAULTS, "vsv", "hpc", "Nc_sensor"], 1, 5)
    lesson = teach(cases, taught, method=method, source=other_machine if from_machine else None)
    lesson.monitor.save(tmp_path / "model")
    model = Monitor.load(tmp_path / "model")
    ours, plain = verdicts(later, model), verdicts(later, teach(cases, taught).monitor)
    assert ours.select("engine_id", "cycle", "score").equals(plain.select("engine_id", "cycle", "score"))
    unseen, known = (ours.filter((pl.col("truth") == "Nc_sensor") == wanted) for wanted in (True, False))
    assert (known["fault"] == known["truth"]).mean() > 0.75 and (unseen["fault"] == "unknown").mean() > 0.6
    assert lesson.comparison.cases == 6 and len(lesson.comparison.accuracy) == 3
    assert (grad_cam(model.namer, model.detector.signatures_[0]) is not None) == (method == "image")

    again = teach(cases, model)
    assert again.monitor.namer is None and "network is dropped" in again.notes[0]


def test_the_command_says_whether_transfer_won_and_its_model_needs_pytorch(taught, plant, tmp_path, hide_pytorch):
    pytest.importorskip("torch")
    cases, model, source, out = (tmp_path / name for name in ("cases.csv", "plant", "turbofan", "new"))
    pl.concat(rig(list(AXES), 1, k, f"rig {k}") for k in range(2)).write_csv(cases)
    plant.save(model)
    taught.save(source)
    done = gaspath("teach", cases, "--model", model, "--out", out, "--method", "cnn1d", "--source", source)
    assert "of 6 held-out cases" in done.stdout and "Transfer tied" in done.stdout, done.stdout + done.stderr
    hide_pytorch()
    refused = gaspath("replay", cases, "--model", out)
    assert refused.returncode == 2 and ".[transfer]" in refused.stderr


def test_three_engines_per_class_reach_ccr_60(data):
    scores = few_cases.few_engines(data, draws=3)
    assert min(score.ccr for score in scores) >= 0.60
    assert max(score.fpr for score in scores) < 0.0013


def test_single_rows_name_65_percent_on_tennessee_eastman(data):
    assert np.mean(list(few_cases.few_rows(data, draws=3).values())) >= 0.65


def test_the_learning_curves_rise(data):
    pytest.importorskip("torch")
    from benchmarks import learning_curves

    accuracy = learning_curves.curves(*learning_curves.hydraulic(data), {}, [1, 24], draws=1)
    assert all(shares[0, 0] == 1 / 8 and shares[0, 1] > 0.3 for shares in accuracy.values())
