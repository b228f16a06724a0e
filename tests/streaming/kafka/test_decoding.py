import json
from datetime import datetime

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gaspath.models.profile import Profile
from gaspath.models.records import ABSENT, Event, Records
from gaspath.streaming.kafka.decoding import MAX_BYTES, Decoder
from gaspath.streaming.kafka.publish import encode

PROFILE = Profile(sensors=["T48", "fuel flow"], conditions=["Pamb"], columns={"T48": "EGT", "engine_id": "esn"})
GOOD = b'{"engine_id": "A", "cycle": 1, "T48": 900.5, "fuel flow": 2, "Pamb": 14.7}'


def decode(*values, keys=None, profile=PROFILE):
    values = [json.dumps(value).encode() if isinstance(value, dict) else value for value in values]
    return Decoder(profile).decode(values, lambda: keys or [None] * len(values))


def record(**fields):
    return json.loads(GOOD) | fields


BAD = {
    "null value": (None, "no value"),
    "empty": (b"", "no value"),
    "cut short": (GOOD[:-9], "not valid JSON"),
    "binary": (b"\x00\xff\xfe\x01", "not valid JSON"),
    "two objects": (GOOD + GOOD, "not valid JSON"),
    "array": (b"[1, 2]", "Expected `object`"),
    "json null": (b"null", "Expected `object`"),
    "deep": (b'{"x":' + b"[" * 100_000 + b"]" * 100_000 + b"}", "nested too deeply"),
    "huge cycle": (record(cycle=10**400), "cycle"),
    "huge reading": (record(T48=10**400), "T48"),
    "huge exponent": (GOOD.replace(b"900.5", b"1e999"), "T48"),
    "infinite": (record(T48=float("inf")), "infinite"),
    "fractional cycle": (record(cycle=1.5), "cycle"),
    "text reading": (record(T48="hot"), "T48"),
    "nested reading": (record(T48={"value": 1}), "T48"),
    "bad time": (record(time="yesterday"), "time"),
    "oversized": (record(padding="x" * MAX_BYTES), "limit"),
    "long id": (record(engine_id="x" * 257), "engine_id"),
    "half a character": (record(engine_id="\ud800"), "surrogate"),
    "no id": (record(engine_id=None), "no engine_id"),
    "no order": (record(cycle=None), "neither a cycle nor a time"),
    "no readings": ({"engine_id": "A", "cycle": 1, "t48": 1}, "no reading of T48"),
    "unknown event": (record(event="party"), "Unknown event"),
    "unknown sensor": (record(event="sensor_change", sensor="T99"), "Unknown sensor"),
}


@pytest.mark.parametrize(("value", "reason"), BAD.values(), ids=BAD)
def test_a_bad_message_is_rejected_with_its_reason_and_its_neighbours_are_untouched(value, reason):
    records, rows, rejected = decode(record(T48=1), value, record(engine_id="B", cycle=2, event="wash", comment="ok"))
    assert list(rejected) == [1]
    assert reason in rejected[1]
    assert rows.tolist() == [0, 2]
    assert [records.engines[i] for i in records.engine] == records.engines == ["A", "B"]
    assert records.values.tolist() == [[1, 2, 14.7], [900.5, 2, 14.7]]
    assert records.comments == {1: "ok"}


@pytest.mark.parametrize(
    "value",
    [
        record(cycle=1.0, T48="900.5"),
        record(cycle="1", regime="", event=None, other=float("nan"), sensor=[1], comment={"a": 1}),
        record(time="", event="None", engine_id=" A "),
        {"esn": "A", "cycle": 1, "EGT": 900.5, "fuel flow": 2, "Pamb": 14.7},
        b"\xef\xbb\xbf" + GOOD,
    ],
)
def test_a_message_as_producers_really_write_it_reads_like_a_clean_one(value):
    records, _, rejected = decode(value)
    assert not rejected
    assert (records.engines, records.regime.tolist(), records.event.tolist()) == (["A"], [-1], [0])
    assert records.stamp.tolist() == [[1, ABSENT]]
    assert records.values.tolist() == [[900.5, 2, 14.7]]


@pytest.mark.parametrize("missing", [None, float("nan"), "", -999])
def test_a_missing_reading_is_nan(missing):
    profile = Profile(**PROFILE.model_dump() | {"file": {"missing": [-999]}})
    np.testing.assert_array_equal(decode(record(T48=missing), profile=profile).records.values, [[np.nan, 2, 14.7]])


def test_readings_that_are_all_null_reach_the_pipeline_as_they_do_from_a_file():
    assert not decode({"engine_id": "A", "cycle": 1, "T48": None}).rejected


def test_the_key_names_the_engine_only_where_the_body_does_not():
    values = record(engine_id=None), record(), record(engine_id=0), record(engine_id=None)
    records, _, rejected = decode(*values, keys=["Ö1".encode(), b"other", b"other", b"\xff"])
    assert records.engines == ["Ö1", "A", "0"]
    assert list(rejected) == [3]


def test_a_time_without_a_zone_is_utc():
    times = "2027-01-02T08:15:00Z", "2027-01-02 08:15:00", "2027-01-02T09:15:00+01:00", 1798877700, None
    stamps = decode(*(record(time=time) for time in times)).records.stamp[:, 1]
    assert stamps.tolist() == [1798877700 * 10**6] * 4 + [ABSENT]


@pytest.mark.parametrize("copies", [1, 15, 16, 2**16])
@pytest.mark.parametrize(
    "time",
    [
        "2027-01-02T08:15:00Z",
        "2027-01-02T08:15:00.25Z",
        "2027-01-02T08:15:00",
        "1969-12-31T23:59:59Z",
        "2107-01-01T00:00:00Z",
    ],
)
def test_a_time_reads_the_same_in_a_batch_of_any_size(time, copies):
    stamps = decode(*[json.dumps(record(time=time)).encode()] * copies).records.stamp[:, 1]
    assert stamps.tolist() == [np.datetime64(time.rstrip("Z"), "us").astype(int)] * copies


@pytest.mark.parametrize("time", ["0001-01-01T00:00:00+14:00", "9999-12-31T23:59:59-14:00"])
def test_a_time_at_the_end_of_the_calendar_does_not_stop_the_batch(time):
    stamps = decode(record(time="1970-01-01T00:00:01Z"), record(time=time)).records.stamp[:, 1]
    assert stamps.tolist() == [10**6, datetime.fromisoformat(time).timestamp() * 10**6]


def test_a_batch_may_mix_a_channels_names():
    messages = record(T48=1), record(T48=None, EGT=2), record(T48=3, EGT=4), record(T48=None)
    np.testing.assert_array_equal(decode(*messages).records.values[:, 0], [1, 2, 3, np.nan])


def test_an_event_may_stand_alone_and_name_a_sensor():
    records, _, rejected = decode({"engine_id": "A", "event": "Sensor change", "sensor": "EGT", "comment": "new probe"})
    assert not rejected
    assert (records.event[0], records.event_channel[0], records.comments) == (Event.SENSOR_CHANGE, 0, {0: "new probe"})


ROW = st.tuples(
    st.text(st.characters(codec="utf-8", min_codepoint=1)).map(str.strip).filter(bool),
    st.integers(-(2**53), 2**53),
    st.integers(-(10**15), 8 * 10**15),
    st.sampled_from(["", "cruise", "takeoff"]),
    st.tuples(st.floats(allow_infinity=False), st.floats(allow_infinity=False), st.floats(allow_infinity=False)),
    st.sampled_from(Event),
)


@given(st.lists(ROW, min_size=1))
def test_what_is_published_decodes_to_the_same_bits(rows):
    engines, cycles, times, regimes, values, events = map(np.array, zip(*rows, strict=True))
    sent = Records.of(values, engines, cycles, times.astype("datetime64[us]"), regimes)
    sent.event[:] = events
    got, _, rejected = decode(*encode(sent, PROFILE))
    assert not rejected
    assert got.engines == engines.tolist()
    assert [[*got.regimes, ""][i] for i in got.regime] == regimes.tolist()
    for column in ("stamp", "values", "event"):
        np.testing.assert_array_equal(getattr(got, column), getattr(sent, column))


JSON = st.recursive(st.none() | st.booleans() | st.integers() | st.floats() | st.text(), st.lists, max_leaves=3)
KEYS = st.sampled_from(["engine_id", "cycle", "time", "regime", "event", "sensor", "comment", "T48", "EGT"])


@given(st.lists(st.binary() | st.dictionaries(KEYS, JSON, max_size=2).map(lambda fields: record(**fields))))
def test_every_message_becomes_a_record_or_a_reason(values):
    records, rows, rejected = decode(*values)
    assert sorted([*rows.tolist(), *rejected]) == list(range(len(values)))
    assert len(records) == len(rows)
