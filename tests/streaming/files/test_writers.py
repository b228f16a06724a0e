import csv
from datetime import UTC, datetime

import polars as pl
import pytest

from gaspath.models.errors import InputError
from gaspath.models.profile import Profile
from gaspath.streaming.files import check_outputs, read, table_writer, write_records


@pytest.mark.parametrize("ending", ["csv", "CSV.gz", "tsv", "jsonl", "jsonl.gz", "parquet"])
def test_records_come_back_from_every_format(tmp_path, ending):
    time = datetime(2026, 3, 1, 8, 0, 0, 500, UTC)
    frame = pl.DataFrame({"engine_id": ["007", "=1+1", 'a,"b"'], "time": time, "x": [0.1 + 0.2, -1e-9, 3]})
    write_records(frame, tmp_path / f"out.{ending}")
    records = read(tmp_path / f"out.{ending}", Profile(sensors=["x"])).records
    assert [records.engines[i] for i in records.engine] == frame["engine_id"].to_list()
    assert records.values[:, 0].tolist() == frame["x"].to_list()
    assert set(records.stamp[:, 1]) == {round(time.timestamp() * 1e6)}


def test_formulas_stay_text_and_ordinary_cells_are_untouched(tmp_path):
    risky = ["=cmd|' /C calc'!A0", "+A1", "-2+3", "@SUM(A1)", "\t=1", " =1"]
    ordinary = ["GT-1", "007", "-5", "+1.5", "a=b", "<b>"]
    write_records(pl.DataFrame({"id": [*risky, "a;=1", *ordinary], "score": -1.5}), tmp_path / "out.csv")
    with (tmp_path / "out.csv").open(newline="") as file:
        ids, scores = zip(*list(csv.reader(file))[1:], strict=True)
    assert all(cell.startswith("'") for cell in ids[:6])
    assert (list(ids[6:]), set(scores)) == (["a;'=1", *ordinary], {"-1.5"})


def test_a_failure_leaves_the_old_file_and_no_draft(save, tmp_path):
    path = save("old")
    with pytest.raises(KeyboardInterrupt), table_writer(path) as write:
        write(pl.DataFrame({"a": [1]}))
        raise KeyboardInterrupt
    assert (path.read_text(), list(tmp_path.iterdir())) == ("old", [path])


def test_no_output_may_be_an_input_or_another_output(save, tmp_path):
    path = save("data")
    (tmp_path / "soft.csv").symlink_to(path)
    (tmp_path / "hard.csv").hardlink_to(path)
    for outputs in ([path], [tmp_path / "soft.csv"], [tmp_path / "hard.csv"], [tmp_path / "new.csv"] * 2):
        with pytest.raises(InputError, match="would overwrite"):
            check_outputs(outputs, [path], Profile(sensors=["EGT"]))


@pytest.mark.parametrize(("name", "message"), [("out.xlsx", "end its name in"), ("no/out.csv", "Cannot write")])
def test_an_impossible_output_is_refused(tmp_path, name, message):
    with pytest.raises(InputError, match=message):
        write_records(pl.DataFrame({"a": [1]}), tmp_path / name)
