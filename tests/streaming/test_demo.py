import os
import subprocess
import sys

import pytest

from gaspath.models.errors import InputError
from gaspath.streaming import api
from gaspath.streaming.demo import FILES, demo


@pytest.fixture(scope="module")
def turbofans(tmp_path_factory):
    out = tmp_path_factory.mktemp("demo")
    (out / "notes.txt").write_text("mine")
    return demo(out)


def test_each_trouble_raises_the_alert_that_it_should(turbofans):
    for case in turbofans.cases[:4]:
        named = {alert.causes[0].fault for alert in case.alerts if alert.kind == "fault"}
        assert case.truth.split()[0] in named
    hot, stuck, washed = turbofans.cases[4:7]
    assert [(alert.kind, alert.cycle) for alert in hot.alerts if alert.state == "raised"] == [("limit", 234)]
    assert [alert.kind for alert in stuck.alerts if alert.state == "raised"] == ["data_quality"]
    assert "washed" in washed.truth and not washed.alerts
    assert len(turbofans.cases[7:]) <= 2, "healthy engines raised alerts"


def test_the_files_that_it_leaves_replay_to_the_same_alerts(turbofans):
    out = turbofans.folder
    assert {path.name for path in out.iterdir()} == {*FILES, ".gaspath-demo", "notes.txt"}
    replayed = api.replay(out / "fleet.csv", out / "model.gaspath").alerts
    written = (out / "alerts.jsonl").read_text(encoding="utf-8").splitlines()
    assert sorted(alert.model_dump_json() for alert in replayed) == sorted(written)


def test_a_second_demo_replaces_the_first_and_stays_short_on_screen(turbofans):
    command = [sys.executable, "-c", "from gaspath.streaming.cli import main; main()", "demo", "--industrial"]
    environment = {**os.environ, "GASPATH_OUT": str(turbofans.folder), "COLUMNS": "120"}
    done = subprocess.run(command, env=environment, capture_output=True, encoding="utf-8", timeout=600)
    assert done.returncode == 0, done.stderr
    for expected in ("truth: inlet bearing", "anomaly raised", "limit raised", "data_quality raised", "report.html"):
        assert expected in done.stdout
    assert len(done.stdout.splitlines()) <= 30
    assert "Simulated industrial" in (turbofans.folder / "report.html").read_text(encoding="utf-8")
    assert (turbofans.folder / "notes.txt").read_text() == "mine"


def test_a_file_that_the_demo_did_not_write_is_never_replaced(tmp_path):
    (tmp_path / "fleet.csv").write_text("my only copy")
    with pytest.raises(InputError, match=r"fleet\.csv .* would be lost"):
        demo(tmp_path)
    with pytest.raises(InputError, match="Choose another folder"):
        demo(tmp_path / "fleet.csv")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["my only copy"]
