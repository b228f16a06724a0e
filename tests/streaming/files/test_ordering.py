import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gaspath.models.errors import InputError
from gaspath.models.profile import Profile
from gaspath.models.records import Event
from gaspath.streaming.files import read

FLIGHTS = "engine_id,cycle,time,EGT,FF\n" + "".join(f"A,{i},2026-03-0{i} 08:00,{i},0\n" for i in (1, 2, 3))


def sequence(table):
    """Each row's EGT, or its event."""
    records = table.records
    return [Event(e).name.lower() if e else x for e, x in zip(records.event, records.values[:, 0], strict=True)]


@given(
    st.lists(st.tuples(st.sampled_from("ABC"), st.integers(1, 9), st.booleans()), min_size=1, unique=True), st.data()
)
def test_any_shuffle_and_split_sorts_like_the_naive_way(rows, data):
    frame = pl.DataFrame(
        [(e, c, None if alone else float(c), "wash" if alone else None) for e, c, alone in rows],
        {"engine_id": pl.String, "cycle": pl.Int64, "a": pl.Float64, "event": pl.String},
        orient="row",
    )
    cut = data.draw(st.integers(0, len(rows)))
    records = read([frame[:cut], frame[cut:]], Profile(sensors=["a"]), interleave=data.draw(st.booleans())).records
    got = [
        (records.engines[e], c, bool(v))
        for e, c, v in zip(records.engine, records.stamp[:, 0], records.event, strict=True)
    ]
    assert sorted(got, key=lambda row: row[0]) == sorted(rows, key=lambda row: (row[0], row[1], not row[2]))
    assert (records.values[records.event == 0, 0] == records.stamp[records.event == 0, 0]).all()


def test_rows_in_order_keep_their_places_even_with_an_events_file(load):
    text = "engine_id,cycle,regime,EGT,FF\nB,1,cruise,1,0\nA,1,cruise,2,0\n"
    text += "B,1,takeoff,3,0\nB,2,cruise,4,0\nA,2,cruise,5,0\n"
    assert sequence(load(text)) == [1, 2, 3, 4, 5]
    assert sequence(load("engine_id,cycle,event\nB,2,wash\n", text)) == [1, 2, 3, "wash", 4, 5]


@pytest.mark.parametrize("order", [(3, 2, 1, 0), (2, 3, 0, 1), (1, 2, 0, 3)])
def test_rows_out_of_order_put_takeoff_before_cruise(load, order):
    rows = [f"{i // 2},{['takeoff', 'cruise'][i % 2]},{i},0\n" for i in order]
    assert sequence(load("cycle,regime,EGT,FF\n" + "".join(rows))) == [0, 1, 2, 3]


def test_interleaving_follows_the_fleets_clock():
    frame = pl.DataFrame(
        {"engine_id": list("AABB"), "cycle": [1, 2, 7, 8], "time": [10, 30, 20, 40], "a": [1, 3, 2, 4]}
    )
    assert sequence(read(frame, Profile(sensors=["a"]), interleave=True)) == [1, 2, 3, 4]


@pytest.mark.parametrize(
    ("events", "expected"),
    [
        ("engine_id,date,event\nA,2026-03-02,Water wash\n", [1, "wash", 2, 3]),
        ("engine_id,time,event\nA,2026-03-02 09:00,shop visit\n", [1, 2, "shop_visit", 3]),
        ("engine_id,time,event\nA,2027-01-01,wash\nA,2020-01-01,ack\n", ["acknowledge", 1, 2, 3, "wash"]),
        ("engine_id,event\nA,acknowledge\n", [1, 2, 3, "acknowledge"]),
        ("cycle,event\n3,wash\n3,shop_visit\n", [1, 2, "wash", "shop_visit", 3]),
    ],
)
def test_an_events_file_is_placed_by_cycle_or_time(load, events, expected):
    table = load(FLIGHTS, events)
    assert (sequence(table), table.records.engines, table.rejected) == (expected, ["A"], [])


@pytest.mark.parametrize("step", [1, -1])
def test_an_event_without_a_stamp_stays_between_its_neighbours(load, step):
    rows = ["1,1,0,\n", "2,2,0,\n", ",,,wash\n", "3,3,0,\n"][::step]
    assert sequence(load("cycle,EGT,FF,event\n" + "".join(rows))) == [1, 2, "wash", 3]


def test_an_event_among_unnumbered_rows_takes_no_number(load):
    table = load("EGT,FF,event\n1,0,\n,,wash\n2,0,\n")
    assert (sequence(table), table.records.stamp[[0, 2], 0].tolist()) == ([1, "wash", 2], [1, 2])


def test_cycles_may_restart_at_an_engine_change(load):
    old, new = "8,1,0,\n9,2,0,\n", "1,3,0,\n2,4,0,\n"
    assert sequence(load(f"cycle,EGT,FF,event\n{old},,,engine_change\n{new}")) == [1, 2, "engine_change", 3, 4]
    events = "engine_id,time,event\nA,2026-03-05,engine change\n"
    table = load("engine_id,cycle,time,EGT,FF\nA,1,2026-03-06,4,0\n", events, FLIGHTS)
    assert sequence(table) == [1, 2, 3, "engine_change", 4]


def test_events_carry_their_sensor_and_comment(load):
    events = 'engine_id,cycle,event,sensor,comment\nA,3,acknowledge,,"Seen, thanks"\nA,2,sensor_change,ff,\n'
    records = load(FLIGHTS, events).records
    assert (records.event_channel.tolist(), records.comments) == ([-1, 1, -1, -1, -1], {3: "Seen, thanks"})


def test_an_unknown_event_is_told_and_costs_no_readings(load):
    table = load("cycle,EGT,FF,event\n1,1,0,party\n2,,,party\n")
    assert sequence(table) == [1]
    assert "line 2: the event 'party' is not one of wash" in table.notes[0]
    assert [row.line for row in table.rejected] == [3]


def test_an_event_that_cannot_be_placed_is_rejected(load):
    table = load("engine_id,cycle,EGT,FF\nA,1,1,0\n", "engine_id,date,event\nA,2026-03-02,wash\n")
    assert "give its cycle" in table.rejected[0].reason
    with pytest.raises(InputError, match="which engine"):
        load("engine_id,cycle,EGT,FF\nA,1,1,0\nB,1,1,0\n", "cycle,event\n1,wash\n")


def test_an_event_for_an_engine_without_readings_is_told(load):
    assert "no readings of a" in load(FLIGHTS, "engine_id,cycle,event\na,2,wash\n").notes[-1]


@pytest.mark.parametrize("step", [1, -1])
def test_flights_that_share_a_date_are_spread_over_it_and_a_true_repeat_stays_one(load, step):
    rows = [f"A,2026-03-{20 + i // 6},{['takeoff', 'cruise'][i % 2]},{i},0\n" for i in [*range(12), 11]]
    rows[2] = rows[2].replace("takeoff", "Take-off")
    table = load("engine_id,date,regime,EGT,FF\n" + "".join(rows[::step]))
    assert sequence(table) == [*range(12), 11]
    hours = (table.records.stamp[:, 1] - table.records.stamp[0, 1]) / 3600e6
    assert hours.tolist() == [8 * (i // 2) for i in [*range(12), 11]]
    assert "only to the day" in table.notes[0]


def test_a_rare_corrected_report_keeps_its_time(load):
    rows = [f"2026-03-20 08:{minute:02},{i},0\n" for i, minute in enumerate([*range(40), 39])]
    table = load("time,EGT,FF\n" + "".join(rows))
    assert table.records.stamp[-1, 1] == table.records.stamp[-2, 1] and table.notes == []


def test_files_without_an_id_and_labels_that_sound_healthy_are_told(load):
    notes = " ".join(load(*2 * ["cycle,EGT,FF,fault\n1,1,0,0\n2,1,0,1\n"]).notes)
    assert "an engine each" in notes and "'0' is taken as a class" in notes
