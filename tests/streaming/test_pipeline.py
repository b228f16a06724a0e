from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.robustness import damaged
from gaspath.models.errors import InputError
from gaspath.models.records import Event
from gaspath.models.stages import Status
from gaspath.models.training import fit_monitor
from gaspath.streaming.pipeline import Pipeline
from tests.fleets import TURBOFAN, fleet, run, scaled, story, with_event

BUSY = damaged(fleet(healthy=3, per_fault=1, flights=70, wash_every=45, severity=(0.3, 1)), seed=0)


def handed_over(old, model):
    new, ids = Pipeline(model), list(old.fleet.slots)
    new.fleet.restore(ids, old.fleet.dump(list(old.fleet.slots.values())), {old.fleet.model_id: old.fleet.layout})
    return new


@settings(max_examples=15)
@given(st.lists(st.integers(0, len(BUSY)), max_size=8), st.booleans())
def test_cutting_batches_and_restarting_change_no_bit(turbofan_model, cuts, restart):
    whole, pipeline, parts = Pipeline(turbofan_model), Pipeline(turbofan_model), []
    expected = whole.process(BUSY)
    for rows in np.split(np.arange(len(BUSY)), sorted(cuts)):
        parts.append(pipeline.process(BUSY.take(rows)))
        pipeline = handed_over(pipeline, turbofan_model) if restart else pipeline
    assert np.array_equal(np.concatenate([part.score for part in parts]), expected.score, equal_nan=True)
    assert np.array_equal(np.concatenate([part.cause for part in parts]), expected.cause)
    assert [alert for part in parts for alert in part.alerts] == expected.alerts != []
    assert pipeline.fleet.dump(pipeline.fleet.find(BUSY.engines)) == whole.fleet.dump(whole.fleet.find(BUSY.engines))


def test_an_engine_is_judged_without_regard_to_the_others(turbofan_model):
    rows = BUSY.engine == BUSY.engine[BUSY.fault >= 0][0]
    alone, together = run(turbofan_model, BUSY.take(rows)), run(turbofan_model, BUSY)
    assert np.array_equal(alone.score, together.score[rows], equal_nan=True)
    assert alone.alerts == [a for a in together.alerts if a.engine_id == alone.alerts[0].engine_id]


def test_the_records_are_left_as_they_were(turbofan_model):
    values, events = BUSY.values.copy(), BUSY.event.copy()
    run(turbofan_model, BUSY)
    assert np.array_equal(BUSY.values, values, equal_nan=True) and np.array_equal(BUSY.event, events)


def test_assessments_name_a_fault_only_where_flagged_and_score_only_where_judged(turbofan_model):
    frame = run(turbofan_model, BUSY).frame()
    assert frame.columns == ["engine_id", "cycle", "time", "regime", "status", "score", "fault"]
    flagged = frame["status"].is_in(["fault", "anomaly"])
    assert (frame["fault"].is_not_null() == flagged).all() and flagged.any()
    assert ((frame["score"].fill_null(0) > 1) == flagged).all()
    assert (frame["score"].is_not_null() == (flagged | (frame["status"] == "normal"))).all()


def test_at_the_cap_new_engines_are_refused_and_known_ones_are_untouched(turbofan_model):
    capped, free = Pipeline(turbofan_model, max_engines=4), Pipeline(turbofan_model)
    result, expected = capped.process(BUSY), free.process(BUSY)
    kept = result.slot >= 0
    assert len(capped.fleet) == 4 and (result.status[~kept] == Status.INVALID).all()
    assert np.array_equal(result.score[kept], expected.score[kept], equal_nan=True)
    assert capped.fleet.dump(range(4)) == free.fleet.dump(range(4))


def test_a_dropped_engines_slot_starts_afresh(turbofan_model):
    pipeline = Pipeline(turbofan_model)
    first = pipeline.process(BUSY)
    pipeline.fleet.drop(list(pipeline.fleet.slots.values()))
    assert pipeline.process(BUSY).alerts == first.alerts


def test_an_acknowledgement_is_a_revision_and_lasts(turbofan_model):
    records = with_event(scaled(fleet(), "T48", 1.025, 40, 70), 50, Event.ACKNOWLEDGE, comment="borescope booked")
    alerts = run(turbofan_model, records).alerts
    assert [state for state, _ in story(alerts)] == ["raised", "acknowledged", "cleared"]
    assert (alerts[-1].acknowledged, alerts[-1].comment) == (True, "borescope booked")


def test_alerts_speak_in_the_units_of_the_profile_given(turbofan_model):
    records = scaled(fleet(), "T48", 1.04, 40)
    celsius = TURBOFAN.model_copy(update={"units": TURBOFAN.units | {"T48": "°C"}})
    theirs = run(turbofan_model, scaled(records, "T48", 1 / 1.8, 1, offset=-273.15), celsius).alerts[-1].evidence[0]
    assert theirs.unit == "°C"
    assert theirs.shift == pytest.approx(run(turbofan_model, records).alerts[-1].evidence[0].shift / 1.8, rel=0.01)


def test_a_retrained_model_keeps_open_alerts_and_raises_no_false_ones(turbofan_model):
    other = fleet(healthy=200, per_fault=4, flights=50, seed=11, faults=["hpt", "T48_sensor", "fan"])
    # Another season's flights, so that the reference conditions differ.
    warm = other.values[:, TURBOFAN.channels.index("T2")]
    retrained = fit_monitor(other.take(warm > np.where(warm > 480, 515, 436)), TURBOFAN)
    records = fleet(healthy=40, flights=150)
    faulty = records.engine < 3
    records = replace(
        records, values=np.where(faulty[:, None], scaled(records, "T48", 1.04, 40, 110).values, records.values)
    )
    old = Pipeline(turbofan_model)
    before = old.process(records.take(records.stamp[:, 0] <= 80)).alerts
    after = handed_over(old, retrained).process(records.take(records.stamp[:, 0] > 80))
    assert story(after.alerts) == 3 * [("cleared", "T48_sensor")]
    assert {a.id for a in after.alerts} == {a.id for a in before} and all(a.cycle > 110 for a in after.alerts)
    assert after.frame()["fault"].drop_nulls().unique().to_list() == ["T48_sensor"]


def test_state_from_another_profile_or_format_is_refused(turbofan_model):
    old = Pipeline(turbofan_model)
    old.process(BUSY)
    records = fleet(healthy=30, flights=40)
    fewer = TURBOFAN.model_copy(update={"sensors": TURBOFAN.sensors[1:]})
    with pytest.raises(InputError, match="other sensors"):
        handed_over(old, fit_monitor(replace(records, values=records.values[:, 1:].copy()), fewer))
    value = old.fleet.dump([0])[0]
    for spoilt, message in [(b"GP\2\0" + value[4:], "Upgrade"), (value[:100], "cut short"), (b"{}", "not written")]:
        with pytest.raises(InputError, match=message):
            Pipeline(turbofan_model).fleet.restore(["E"], [spoilt], {})
