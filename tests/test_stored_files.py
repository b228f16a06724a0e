from pathlib import Path

import polars as pl
import pytest

from gaspath.models.monitor import Monitor
from gaspath.streaming.files import read
from gaspath.streaming.pipeline import Pipeline

FOLDERS = sorted(path.parent for path in Path(__file__).parent.glob("fixtures/format*/*/model"))


def test_the_first_format_is_kept():
    assert {folder.name for folder in FOLDERS if folder.parent.name == "format1"} == {"turbofan", "mlp", "industrial"}


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: f"{folder.parent.name}-{folder.name}")
def test_a_stored_model_and_state_go_on_where_they_stopped(folder):
    pipeline, expected = Pipeline(Monitor.load(folder / "model")), pl.read_csv(folder / "next.csv")
    records, state = read(folder / "next.csv", pipeline.profile).records, (folder / "state").read_bytes()
    pipeline.fleet.restore(records.engines, [state], {state[4:20].decode(): (folder / "layout.json").read_bytes()})
    stored = {alert.id for alert in pipeline.fleet.alerts[0].values()}

    got = pipeline.process(records).frame()
    assert got["status"].to_list() == expected["status"].to_list()
    assert got["status"].is_in(["fault", "anomaly"]).any()
    assert got["score"].to_numpy() == pytest.approx(expected["score"].to_numpy(), rel=0.01, nan_ok=True)
    assert stored and {alert.id for alert in pipeline.fleet.alerts[0].values()} == stored
