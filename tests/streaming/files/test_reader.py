import gzip
import json
from datetime import datetime

import numpy as np
import polars as pl
import pytest
import xlsxwriter

from gaspath.models.errors import InputError
from gaspath.models.profile import Profile, load_profile
from gaspath.models.records import ABSENT
from gaspath.streaming.files import delimited, read

PROFILE = Profile(sensors=["EGT", "FF"], units={"EGT": "°C"})
HEADER, BODY = "engine_id,cycle,EGT,FF\n", "007,1,612.5,1250.25\n007,2,613,1300\n"
CLEAN = HEADER + BODY
EXPECTED = [("007", 1, 612.5, 1250.25), ("007", 2, 613, 1300)]
OBJECTS = [dict(zip(["engine_id", "cycle", "EGT", "FF"], row, strict=True)) for row in EXPECTED]
LINES = "".join(json.dumps(item) + "\n" for item in OBJECTS)


def rows(table):
    r = table.records
    values = [[None if np.isnan(x) else round(x, 6) for x in row] for row in r.values.tolist()]
    return [(r.engines[e], int(c), *v) for e, c, v in zip(r.engine, r.stamp[:, 0], values, strict=True)]


SAME = {
    "clean": CLEAN,
    "gzip": gzip.compress(CLEAN.encode()),
    "bom and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no final newline": CLEAN.rstrip(),
    "tabs": CLEAN.replace(",", "\t"),
    "aligned": CLEAN.replace(",", "   "),
    "padded": CLEAN.replace(",", " , "),
    "semicolons": CLEAN.replace(",", ";").replace(".", ","),
    "thousands": "engine_id;cycle;EGT;FF\n007;1;612,5;1.250,25\n007;2;613;1.300\n",
    "quoted thousands": HEADER + '"007",1,612.5,"1,250.25"\n007,2,613,"1,300"\n',
    "title": 'Fleet "A\nExported:,2026-03-01\nEGT,limit\n\n' + CLEAN,
    "sep line": "sep=,\n" + CLEAN,
    "commented header": "# " + CLEAN,
    "header words": "Engine ID,CYCLE,egt ,Ff\n" + BODY,
    "units row": HEADER + "-,-,[°C],kg/h\n" + BODY,
    "text under the header": HEADER + "Exported by Kim on 2026-03-01\n" + BODY,
    "descriptions": HEADER + "Serial,Count,Exhaust gas,Fuel flow\n" + BODY,
    "blank rows": HEADER + "\n" + BODY.replace("\n", "\n   \n,,,\n"),
    "trailing separators": HEADER + BODY.replace("\n", ",\n"),
    "empty cells left off": "engine_id,cycle,EGT,FF,event,comment\n" + BODY,
    "newest first": HEADER + "007,2,613,1300\n007,1,612.5,1250.25\n",
    "ids kept as text": CLEAN.replace("007", '="007"'),
    "kelvin": "engine_id,cycle,EGT (K),FF\n007,1,885.65,1250.25\n007,2,886.15,1300\n",
    "kelvin suffix": "engine_id,cycle,EGT_K,FF\n007,1,885.65,1250.25\n007,2,886.15,1300\n",
    "kelvin row": HEADER + ",,K,\n007,1,885.65,1250.25\n007,2,886.15,1300\n",
    "kelvin row with a ratio": "engine_id,cycle,EGT,FF,event\n,1,K,1,text\n007,1,885.65,1250.25\n007,2,886.15,1300\n",
    "kelvin above": ",,K,kg/h\n" + HEADER + "007,1,885.65,1250.25\n007,2,886.15,1300\n",
    "kelvin cells": HEADER + "007,1,885.65 K,1250.25\n007,2,886.15 K,1300\n",
    "windows degree sign": "engine_id,cycle,EGT (°F),FF\n007,1,1134.5,1250.25\n007,2,1135.4,1300\n".encode("cp1252"),
    "json lines": LINES,
    "json array": json.dumps(OBJECTS, indent=1),
    "json of two writers": LINES.replace("EGT", "egt", 1).replace("613", '"613"'),
}


@pytest.mark.parametrize("form", SAME)
def test_a_file_as_really_saved_reads_like_a_clean_one(save, form):
    table = read(save(SAME[form]), PROFILE)
    assert (rows(table), table.rejected) == (EXPECTED, [])


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        ("007,3,61", "has 3 of the header's 4 cells"),
        ("007,3,614,5,1300", "has 5 cells"),
        ('007,3,"614,1300', "quote"),
        (",3,614,1300", "no engine_id"),
        ("007,,614,1300", "no cycle"),
        ("007,2.5,614,1300", "'2.5' is not a whole number"),
        ("007," + "9" * 400 + ",614,1300", "not a whole number"),
        ("Total,3,1225.5,2550.25", "total"),
        (HEADER.strip(), "'cycle' is not a whole number"),
    ],
)
def test_a_bad_row_is_rejected_with_its_line_and_its_neighbours_are_kept(save, row, reason):
    table = read(save("Title\n" + CLEAN.replace("007,2", f"{row}\n007,2")), PROFILE)
    assert rows(table) == EXPECTED
    [rejected] = table.rejected
    assert (rejected.line, reason in rejected.reason) == (4, True), rejected
    said = []
    table.tell(said.append)
    assert said[0] == "Rejected 1 of 3 rows:"
    assert "export.csv, line 4" in said[1]


@pytest.mark.parametrize("end", ["E,9,60", "E,9,609,", "E,9,609,13"])
def test_a_last_row_that_was_cut_off_is_rejected(load, end):
    table = load(HEADER + "".join(f"E,{i},60{i},130{i}.5\n" for i in range(9)) + end)
    assert (len(table.records), [row.line for row in table.rejected]) == (9, [11])


def test_a_label_that_was_cut_off_does_not_become_a_class(load):
    table = load("EGT,FF,fault\n" + "1,2,none\n" * 9 + "1,2,no")
    assert (table.records.faults, len(table.rejected)) == ([], 1)


def test_bad_json_lines_are_rejected_one_by_one(save):
    deep = '{"EGT":' + "[" * 100_000
    table = read(save(LINES + f'\n[1]\n{deep}\n{{"engine_id": "007", "cyc'), PROFILE)
    assert (rows(table), [row.line for row in table.rejected]) == (EXPECTED, [4, 5, 6])


def test_blank_and_wordy_cells_are_missing_and_the_wordy_ones_are_told(load):
    cells = ["", "NA", "n/a", "NaN", "inf", "-999", "#DIV/0!", "about 5"]
    table = load(HEADER + "".join(f"E,{i},{cell},1\n" for i, cell in enumerate(cells)), file={"missing": [-999]})
    assert rows(table) == [("E", i, None, 1) for i in range(8)]
    [note] = table.notes
    assert "line 8: EGT is '#DIV/0!'" in note and "2 such cells" in note


def test_line_numbers_and_values_hold_across_blocks(load, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK", 64)
    lines = [f'E,{i},{i}.5,{i},"a\nb"' if i % 17 == 0 else f"E,{i},{i}.5,{i},c" for i in range(200)]
    lines[150] = "E,x,1,1,c"
    text = "engine_id,cycle,EGT,FF,note\n" + "\n".join(lines) + "\n"
    table = load(text)
    assert rows(table) == [("E", i, i + 0.5, i) for i in range(200) if i != 150]
    assert [row.line for row in table.rejected] == [text.split("\n").index("E,x,1,1,c") + 1]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (HEADER, "no records"),
        ("id,TIT,CDP\n1,2,3\n", r"none of the profile's columns \(EGT, FF\). It has id, TIT, CDP"),
        ("1,2,3\n4,5,6\n", "no header"),
        ("EGT,EGT,FF\n1,2,3\n", "could both be EGT"),
        ("EGT (bar),FF\n1,2\n", "gives EGT in bar, and the profile in °C"),
        ("EGT,FF\nzorks,kg/h\n1,2\n", "gives EGT in zorks"),
        ("EGT,FF\n" + "hot,1\n" * 9, "line 2: EGT is 'hot'.*Nor is any other"),
        (CLEAN + "engine_id,cycle,FF,EGT\n" + BODY, "line 4: a second header"),
        (CLEAN.replace("007", "Zürich").encode("cp1252"), "line 2.*encoding"),
        (CLEAN + ",,K,\n" + BODY, "line 4: a second header has 'K'"),
        (CLEAN.encode("utf-16"), "encoding"),
        (gzip.compress(CLEAN.encode())[:-12], "cut short"),
        (b"PAR1 and no more", "damaged"),
        (b"PK\x03\x04 and no more", "damaged"),
    ],
)
def test_a_file_that_cannot_be_read_is_refused_by_name(save, content, message):
    with pytest.raises(InputError, match=message) as error:
        read(save(content), PROFILE)
    assert "export.csv" in str(error.value)


def test_an_endless_line_is_refused(load):
    with pytest.raises(InputError, match="line of over 4 MB"):
        load("x" * 9_000_000)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_the_profile_may_name_the_encoding(load, encoding):
    table = load(CLEAN.replace("007", "Zürich").encode(encoding), file={"encoding": encoding})
    assert table.records.engines == ["Zürich"]


def test_a_missing_column_leaves_the_others_and_is_told(load):
    table = load("cycle,EGT,Fuel\n1,600,5\n")
    assert rows(table) == [("file0", 1, 600, None)]
    assert "no column for FF. If one of Fuel is meant" in table.notes[0]


def test_an_id_column_that_is_not_mapped_is_told(load):
    [note] = load("Motor,cycle,EGT,FF\nA,1,1,1\nB,1,2,2\n").notes
    assert "each cycle repeats. If one of Motor is the engine_id" in note


def test_aliases_win_over_names_and_carry_units(load):
    columns = {"engine_id": "S/N", "EGT": ["T5", "Abgas [K]"]}
    table = load("S/N,EGT,Abgas [K],FF\nA,1,300,2\n", "S/N,T5,FF\nB,5,6\n", columns=columns, units={"EGT": "°C"})
    assert rows(table) == [("A", 1, 26.85, 2), ("B", 1, 5, 6)]


def test_files_agree_on_a_unit_that_the_profile_lacks(load):
    table = load("EGT (degC),FF\n100,1\n", "EGT (K),FF\n373.15,1\n")
    assert (table.records.values[:, 0].tolist(), table.profile.units) == (pytest.approx([100, 100]), {"EGT": "°C"})


def test_labels_and_regimes_in_other_case_are_one_name(load):
    text = "EGT,FF,regime,fault\n1,1,cruise,None\n1,1, Cruise ,\n1,1,cruise,fan\n1,1,,FAN\n1,1,,fan\n"
    records = load(text).records
    assert (records.regimes, records.regime.tolist()) == (["cruise"], [0, 0, 0, -1, -1])
    assert (records.faults, records.fault.tolist()) == (["fan"], [-1, -1, 0, 0, 0])


def test_a_workbook_with_notes_a_title_events_and_numbers_as_text(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "book.xlsx") as book:
        book.add_worksheet("Notes").write_row(0, 0, ["EGT", "is in Celsius"])
        sheet = book.add_worksheet("Data")
        header = ["engine_id", "cycle", "Date", "Time", "EGT", "FF"]
        for i, row in enumerate([["Title"], header, [7, 1, 0, 0, 1.234, "1.250"], [7, 2, 0, 0, 1 / 3e9, "1.250,5"]]):
            sheet.write_row(i + 1, 1, row)
        sheet.write_row(5, 1, [7, "x", None, None, 1, 1])
        for i in (3, 4):
            sheet.write_datetime(i, 3, datetime(2026, 2, 1), book.add_format({"num_format": "dd/mm/yyyy"}))
            sheet.write(i, 4, i / 24, book.add_format({"num_format": "hh:mm"}))
        events = book.add_worksheet("Events")
        events.write_row(0, 0, ["engine_id", "cycle", "event"])
        events.write_row(1, 0, [7, 2, "wash"])
    table = read(tmp_path / "book.xlsx", PROFILE)
    records = table.records
    assert (records.engines, records.event.tolist(), [row.line for row in table.rejected]) == (["7"], [0, 1, 0], [6])
    np.testing.assert_allclose(records.values[[0, 2]], [[1.234, 1250], [1 / 3e9, 1250.5]], rtol=1e-14)
    assert records.stamp[2, 1] == np.datetime64("2026-02-01T04:00", "us").astype(int)


def test_frames_mappings_and_parquet_read_alike(tmp_path):
    frame = pl.DataFrame(OBJECTS)
    frame.write_parquet(tmp_path / "a[1].parquet")
    for source in (frame, frame.lazy(), frame.to_dict(as_series=False), tmp_path / "a[1].parquet"):
        assert rows(read(source, PROFILE)) == EXPECTED


def test_a_pandas_frame_with_a_time_index_and_gaps():
    import pandas as pd

    index = pd.date_range("2026-01-01 01:00", periods=2, tz="Europe/Berlin")
    columns = {"engine_id": [7.0, 7.0], "EGT": pd.array([1, None], "Int64"), "FF": [2, 3], "fault": [None, "fan"]}
    table = read(pd.DataFrame(columns, index), PROFILE)
    assert rows(table) == [("7", ABSENT, 1, 2), ("7", ABSENT, None, 3)]
    assert table.records.stamp[0, 1] == np.datetime64("2026-01-01", "us").astype(int)
    assert table.records.fault.tolist() == [-1, 0]


def test_nasas_files_are_read_as_published(data):
    path, profile = data / "cmapss/test_FD001.txt.gz", load_profile("cmapss")
    records, plain = read(path, profile).records, np.loadtxt(path)
    np.testing.assert_array_equal(records.values, np.hstack([plain[:, 5:], plain[:, 2:5]]))
    np.testing.assert_array_equal(np.array(records.engines, int)[records.engine], plain[:, 0])


@pytest.mark.parametrize(
    ("name", "sensor", "engine", "count", "second"),
    [
        ("bearing/ims_test2.csv", "Bearing 1", "ims_test2", 984, [ABSENT, 1_076_582_559_000_000]),
        ("micro_turbine/ex_1.csv", "el_power", "ex_1", 9920, [ABSENT, 811_069_380]),
        ("hydraulic/cycles.csv.gz", "psa_bar", "cycles", 2205, [2, ABSENT]),
        ("plant_turbine/hourly.csv.gz", "TIT", "hourly", 36_733, [2, ABSENT]),
    ],
)
def test_public_data_needs_only_the_smallest_profile(data, name, sensor, engine, count, second):
    records = read(data / name, Profile(sensors=[sensor])).records
    assert (records.engines, len(records), records.stamp[1].tolist()) == ([engine], count, second)
