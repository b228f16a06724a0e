from dataclasses import replace

import numpy as np
import pytest

from gaspath.models.records import ABSENT, Event
from tests.fleets import fleet, run, scaled, statuses, with_event

JUDGED = {"warming", "normal"}


def sent(model, rows, cycles=None):
    """Statuses when one engine's rows (two a flight) arrive as listed."""
    records = fleet().take(np.array(rows))
    for position, cycle in (cycles or {}).items():
        records.stamp[position, 0] = cycle
    return statuses(run(model, records))


def test_regimes_come_in_either_order(turbofan_model):
    records = fleet(healthy=1)
    swapped = run(turbofan_model, records.take(np.arange(len(records)) ^ 1))
    assert swapped.score[41::2] == pytest.approx(run(turbofan_model, records).score[41::2])


@pytest.mark.parametrize("again", [99, 98, 90, 3])
def test_a_repeat_is_a_duplicate_however_old(turbofan_model, again):
    assert sent(turbofan_model, [*range(100), again, 100])[-2:] == ["duplicate", "normal"]


def test_a_record_after_a_higher_cycle_is_late_and_its_repeat_a_duplicate(turbofan_model):
    assert sent(turbofan_model, [*range(41), 42, 41, 41, 43])[-3:] == ["late", "duplicate", "normal"]


def test_neither_changes_what_follows(turbofan_model):
    records = fleet()
    plain = run(turbofan_model, records.take(np.r_[:41, 42:160]))
    disturbed = run(turbofan_model, records.take(np.r_[:41, 42:60, 41, 59, 7, 60:160]))
    assert np.array_equal(disturbed.score[-100:], plain.score[-100:])


@pytest.mark.parametrize("position", [0, 1, 40, 41])
@pytest.mark.parametrize("cycle", [500, 2**62])
def test_one_absurd_cycle_makes_nothing_late(turbofan_model, position, cycle):
    assert set(sent(turbofan_model, range(80), {position: cycle})) <= JUDGED


def test_a_real_leap_is_believed_once_flights_follow_it(turbofan_model):
    assert sent(turbofan_model, [*range(20), *range(100, 110), 22])[-1] == "late"


def test_with_times_alone_regimes_still_pair_and_an_absurd_time_makes_nothing_late(turbofan_model):
    records = fleet()
    timed = replace(records, stamp=np.c_[np.full(len(records), ABSENT), records.stamp[:, 1]])
    assert np.array_equal(run(turbofan_model, timed).score, run(turbofan_model, records).score, equal_nan=True)
    timed.stamp[50, 1] *= 2
    assert set(statuses(run(turbofan_model, timed))) <= JUDGED


def test_a_new_engine_counts_its_own_cycles(turbofan_model):
    records = with_event(fleet(), 41, Event.ENGINE_CHANGE)
    records.stamp[80:, 0] -= 40
    assert statuses(run(turbofan_model, records))[80:] == 20 * ["warming"] + 60 * ["normal"]


def test_a_cycle_counter_may_start_again_where_the_time_shows_it(turbofan_model):
    records = fleet()
    records.stamp[80:, 0] -= 40
    assert set(statuses(run(turbofan_model, records))) <= JUDGED


def test_a_run_of_absurd_cycles_makes_nothing_late(turbofan_model):
    assert set(sent(turbofan_model, range(100), {row: 99_999 + row // 2 for row in range(40, 52)})) <= JUDGED


@pytest.mark.parametrize("event", [Event.SHOP_VISIT, Event.ENGINE_CHANGE])
def test_history_that_is_sent_again_with_its_event_changes_nothing(turbofan_model, event):
    records = with_event(scaled(fleet(), "T48", 1.04, 50), 20, event)
    once = np.r_[:60, 61:140]
    again = run(turbofan_model, records.take(np.r_[once, once, 140:160]))
    assert again.alerts == run(turbofan_model, records.take(np.r_[once, 140:160])).alerts != []


def test_an_unknown_regime_is_invalid_and_a_missing_or_capitalised_one_is_not(turbofan_model):
    records = fleet()
    records.regimes = [*(name.upper() for name in records.regimes), "taxi"]
    records.regime[[40, 43]] = 2, -1
    assert statuses(run(turbofan_model, records))[40:44] == ["invalid", "normal", "normal", "normal"]


def test_two_sensors_may_be_changed_at_one_cycle(turbofan_model):
    records = scaled(scaled(fleet(), "T48", 1.03, 40), "T30", 0.98, 40).take(np.r_[:78, 78, 78, 78:160])
    records.values[78:80] = np.nan
    records.event[78:80] = Event.SENSOR_CHANGE
    records.event_channel[78:80] = [turbofan_model.profile.channels.index(name) for name in ("T48", "T30")]
    assert run(turbofan_model, records).alerts == []
