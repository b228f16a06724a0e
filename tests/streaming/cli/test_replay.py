import json
import sys
from types import SimpleNamespace

import polars as pl
import pytest

from gaspath.models.simulator.turbofan import simulate_fleet
from gaspath.streaming import api
from gaspath.streaming.cli import main
from tests.broker import free_port

HOSTILE = "=1+1\x1b[2J"


@pytest.fixture
def gaspath(monkeypatch, capsys):
    def run(folder, *arguments):
        monkeypatch.chdir(folder)
        monkeypatch.setattr(sys, "argv", ["gaspath", *arguments])
        with pytest.raises(SystemExit) as ended:
            main()
        out, err = capsys.readouterr()
        return SimpleNamespace(returncode=ended.value.code, stdout=out, stderr=err)

    return run


@pytest.fixture(scope="module")
def fleet():
    columns = simulate_fleet(
        healthy=2, per_fault=1, faults=["hpt"], flights=40, onset=(20, 20), severity=(1, 1), seed=1
    )
    frame = pl.DataFrame(columns)
    faulty = frame.filter(pl.col("fault") == "hpt")["engine_id"][0]
    return frame.with_columns(pl.col("engine_id").replace(faulty, HOSTILE)).drop("fault", "evolution", "time")


@pytest.fixture(scope="module")
def folder(tmp_path_factory, fleet):
    folder = tmp_path_factory.mktemp("replay")
    api.train(simulate_fleet(healthy=40, per_fault=0, flights=40), "turbofan").save(folder / "m")
    fleet.write_csv(folder / "fleet.csv")
    return folder


def test_the_files_hold_what_the_api_returns_and_ids_stay_text(gaspath, folder, fleet):
    (folder / "cut.csv").write_text(fleet.write_csv() + "E1,41,cru")
    outputs = ["--assessments", "a.csv", "--alerts", "a.jsonl", "--rejected", "r.csv"]
    done = gaspath(folder, "replay", "cut.csv", "--model", "m", *outputs)
    assert done.returncode == 0, done.stderr
    expected = api.replay(fleet, folder / "m")
    written = pl.read_csv(folder / "a.csv")
    assert "time" not in written
    assert written.select("cycle", "status", "score").equals(expected.assessments.select("cycle", "status", "score"))
    assert f"'{HOSTILE}" in written["engine_id"]
    alerts = [json.loads(line) for line in (folder / "a.jsonl").read_text().splitlines()]
    assert alerts == [alert.model_dump(mode="json") for alert in expected.alerts]
    assert HOSTILE in {alert["engine_id"] for alert in alerts}
    assert len(done.stdout.splitlines()) == len(alerts) and "\x1b" not in done.stdout + done.stderr
    assert f"cut.csv, line {len(fleet) + 2}" in done.stderr
    assert pl.read_csv(folder / "r.csv")["line"].to_list() == [len(fleet) + 2]


def test_another_profile_gives_alerts_in_its_own_units(gaspath, folder, fleet):
    fleet.with_columns(EGT=pl.col("T48") / 1.8 - 273.15).drop("T48").write_csv(folder / "metric.csv")
    (folder / "p.toml").write_text('sensors = ["T48"]\ncolumns = { T48 = "EGT" }\nunits = { T48 = "degC" }\n')
    done = gaspath(folder, "replay", "metric.csv", "--model", "m", "--profile", "p.toml", "--alerts", "p.jsonl")
    assert done.returncode == 0, done.stderr
    first = json.loads((folder / "p.jsonl").read_text().splitlines()[0])
    expected = api.replay(fleet, folder / "m").alerts[0]
    [ours] = [item for item in first["evidence"] if item["sensor"] == "T48"]
    [theirs] = [item for item in expected.evidence if item.sensor == "T48"]
    assert (first["id"], ours["unit"], ours["shift"]) == (expected.id, "degC", pytest.approx(theirs.shift / 1.8, 0.01))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["replay", "fleet.csv", "--model", "m", "--assessments", "fleet.csv"], "would overwrite"),
        (["replay", "--model", "m", "--report", "fleet.csv", "other.csv"], "overwrite the records"),
        (["train", "other.csv", "--profile", "turbofan", "--out", "fleet.csv"], "overwrite the records"),
        (["replay", "--model", "m"], "--from-topic"),
        (["replay", "fleet.csv", "--model", "m", "--since", "2026-01-01"], "replayed whole"),
        (["init", "fleet.csv", "--out", "fleet.csv"], "exists already"),
    ],
)
def test_a_wrong_call_is_refused_and_the_input_is_kept(gaspath, folder, fleet, arguments, message):
    done = gaspath(folder, *arguments)
    assert (done.returncode, message in done.stderr) == (2, True), done.stderr
    assert (folder / "fleet.csv").read_text() == fleet.write_csv()


def test_earlier_outputs_may_be_replaced(gaspath, folder):
    outputs = ["--assessments", "b.csv", "--alerts", "b.jsonl", "--rejected", "b.tsv", "--report", "b.html"]
    for arguments in 2 * [["replay", "--model", "m", *outputs], ["train", "--profile", "turbofan", "--out", "b"]]:
        assert (done := gaspath(folder, *arguments, "fleet.csv")).returncode == 0, done.stderr


def test_rows_without_cycle_or_time_are_not_published(gaspath, folder, fleet):
    fleet.drop("cycle").write_csv(folder / "bare.csv")
    done = gaspath(folder, "publish", "bare.csv", "--model", "m", "--bootstrap-servers", f"127.0.0.1:{free_port()}")
    assert (done.returncode, "no cycle or time" in done.stderr) == (2, True), done.stderr


def test_three_commands_take_a_messy_export_to_a_report(gaspath, tmp_path):
    frame = pl.DataFrame(simulate_fleet(healthy=20, per_fault=1, faults=["hpt"], onset=(35, 35), severity=(1, 1)))
    celsius = {"T2": "Inlet temp", "T24": "LPC exit temp", "T30": "HPC exit temp", "T48": "EGT"}
    kilopascal = {"P2": "Inlet pressure", "Pamb": "Ambient pressure", "P24": "LPC exit pressure", "Ps30": "CDP"}
    export = frame.reverse().select(
        pl.col("engine_id").alias("ESN"),
        pl.col("time").dt.strftime("%d.%m.%Y").alias("Datum"),
        pl.col("time").dt.strftime("%H:%M").alias("Uhrzeit"),
        pl.col("regime").str.to_uppercase().alias("Phase"),
        *((pl.col(old) / 1.8 - 273.15).round(2).alias(f"{new} [°C]") for old, new in celsius.items()),
        *((pl.col(old) * 6.894757).round(3).alias(f"{new} [kPa]") for old, new in kilopascal.items()),
        (pl.col("Nf") / 50).round(3).alias("N1 [%]"),
        (pl.col("Nc") / 160).round(3).alias("N2 [%]"),
        (pl.col("Wf") * 1632.93).round(1).alias("Fuel flow [kg/h]"),
    )
    text = "Trend export\n\n" + export.write_csv(separator=";", decimal_comma=True)
    (tmp_path / "export.csv").write_bytes(text.replace("\n", "\r\n").encode("cp1252"))

    drafted = gaspath(tmp_path, "init", "export.csv")
    assert "Engine: ESN" in drafted.stderr
    (tmp_path / "p.toml").write_text(drafted.stdout, encoding="utf-8")
    assert gaspath(tmp_path, "train", "export.csv", "--profile", "p.toml", "--out", "m").returncode == 0
    done = gaspath(tmp_path, "replay", "export.csv", "--model", "m", "--report", "r.html")
    faulty = frame.filter(pl.col("fault") == "hpt")["engine_id"][0]
    assert {line.split()[0] for line in done.stdout.splitlines()} == {faulty}, done.stderr
    assert "EGT" in done.stdout and "°C" in done.stdout
    assert faulty in (tmp_path / "r.html").read_text(encoding="utf-8")


def test_a_topic_replays_like_the_file(gaspath, folder, broker, prefix):
    kafka = ["--model", "m", "--bootstrap-servers", broker, "--topic-prefix", prefix]
    assert gaspath(folder, "publish", "fleet.csv", *kafka).returncode == 0
    done = gaspath(folder, "replay", "--from-topic", "--since", "2001-01-01", *kafka)
    assert done.stdout and done.returncode == 0, done.stderr
    assert sorted(done.stdout.splitlines()) == sorted(
        gaspath(folder, "replay", "fleet.csv", *kafka).stdout.splitlines()
    )
    assert "0 records" in gaspath(folder, "replay", "--from-topic", "--until", "2001-01-01", *kafka).stderr
