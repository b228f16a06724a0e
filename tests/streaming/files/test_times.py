from datetime import datetime

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gaspath.models.errors import InputError
from gaspath.models.profile import Profile
from gaspath.streaming.files import read


def times(table):
    return table.records.stamp[:, 1].astype("datetime64[us]").tolist()


def column(*cells, header="time"):
    return f"{header};EGT;FF\n" + "".join(f"{cell};1;2\n" for cell in cells)


@pytest.mark.parametrize(
    "cell",
    [
        *("2026-03-25T14:05:00Z", "2026-03-25 14:05", "2026-03-25T19:35:00.000+05:30", "2026-03-25 09:05:00 -0500"),
        *("2026/3/25 14:05 UTC", "2026.03.25.14.05.00", "25.03.2026 14:05", "25.03.26 14:05", "25/03/2026 14:05:00"),
        *("3/25/2026 2:05 PM", "3/25/26 2:05:00 p.m.", "25-Mar-26 14:05", "25MAR2026:14:05:00", "25. Mär 2026 14:05"),
        *("March 25th, 2026 2:05pm", "Wed, 25 Mar 2026 14:05:00 GMT", "20260325T140500Z", "20260325140500"),
        *("202603251405", "1774447500", "1774447500000", "1774447500000000000", " 2026-03-25T14:05:00 "),
    ],
)
def test_spellings_of_one_moment(load, cell):
    assert times(load(column(cell))) == [datetime(2026, 3, 25, 14, 5)]


@pytest.mark.parametrize(
    "clock", ["14:05", "2:05:00 PM", "1405", "140500", "14.05.00", "15:05+01:00", "0,586805555556"]
)
@pytest.mark.parametrize("date", ["25.03.2026", "2026-03-25 00:00:00", "20260325", "46106"])
def test_date_and_time_in_two_columns(load, date, clock):
    assert times(load(column(f"{date};{clock}", header="Date;Time"))) == [datetime(2026, 3, 25, 14, 5)]


@given(
    st.lists(st.datetimes(datetime(1971, 1, 1), datetime(2068, 1, 1)), min_size=1, max_size=5, unique=True),
    st.sampled_from([("%d/%m/%Y %H:%M:%S.%f", "dmy"), ("%m/%d/%y %I:%M:%S.%f %p", "mdy"), ("%y-%m-%d %T.%f", "ymd")]),
)
def test_times_come_back_in_the_stated_order(moments, form):
    frame = pl.DataFrame({"time": [moment.strftime(form[0]) for moment in moments], "a": 1})
    assert times(read(frame, Profile(sensors=["a"], file={"date_order": form[1]}))) == sorted(moments)


@pytest.mark.parametrize("cells", [("01/01/2026", "01/02/2026"), ("13/01/2026", "01/13/2026")])
def test_doubtful_dates_name_line_value_and_fix(load, cells):
    with pytest.raises(InputError, match=f"line 3: the date {cells[1]} .*date_order"):
        load(column(*cells))


def test_one_date_settles_the_order_for_its_file_and_the_others(load):
    table = load(column("02/03/2026"), column("02/04/2026", "02/13/2026"))
    assert times(table) == [datetime(2026, 2, 3), datetime(2026, 2, 4), datetime(2026, 2, 13)]


def test_a_number_that_may_be_a_spreadsheet_date_is_not_guessed(load):
    with pytest.raises(InputError, match=r"line 2: the time 46106.5 .*time_unit"):
        load(column("46106.5"))
    assert times(load(column("46106.5"), file={"time_unit": "d"})) == [datetime(2026, 3, 25, 12)]


def test_the_header_may_give_the_unit_of_elapsed_time(load):
    assert times(load(column("1,5", header="Time (h)"))) == [datetime(1970, 1, 1, 1, 30)]


def test_the_hour_that_comes_twice_stays_in_order(load):
    local = [f"2026-10-25 {clock}" for clock in ("01:30", "02:00", "02:30", "02:00", "02:30", "03:00")]
    utc = times(load(column(*local), file={"time_zone": "Europe/Berlin"}))
    assert utc[0] == datetime(2026, 10, 24, 23, 30)
    assert {step.total_seconds() for step in np.diff(utc)} == {1800}


def test_an_impossible_time_rejects_the_row_unless_a_cycle_orders_it(load):
    table = load(column("2026-02-27", "2026-02-30", "soon"))
    assert [(row.line, row.reason) for row in table.rejected] == [
        (3, "the time '2026-02-30' cannot be read"),
        (4, "the time 'soon' cannot be read"),
    ]
    table = load(column("1;2026-02-27", "2;2026-02-30", header="cycle;time"))
    assert (times(table), table.rejected) == ([datetime(2026, 2, 27), None], [])
    assert "line 3" in table.notes[0]


def test_a_number_beside_a_date_needs_its_unit(load):
    text = column("2026-03-01;8,5", "2026-03-02;7,25", header="date;time")
    with pytest.raises(InputError, match=r"line 2: the time 8,5 .*time_unit"):
        load(text)
    assert times(load(text, file={"time_unit": "h"})) == [datetime(2026, 3, 1, 8, 30), datetime(2026, 3, 2, 7, 15)]
