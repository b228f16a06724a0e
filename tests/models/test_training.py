from dataclasses import replace

import numpy as np
import pytest

from gaspath.models.errors import InputError
from gaspath.models.profile import Limit
from gaspath.models.training import fit_monitor
from tests.fleets import TURBOFAN, fleet, run, scaled, story


def test_training_is_repeatable_and_leaves_its_input_alone():
    records = fleet(healthy=30, flights=40)
    values = records.values.copy()
    assert fit_monitor(records, TURBOFAN).model_id == fit_monitor(records, TURBOFAN).model_id
    assert np.array_equal(records.values, values)


def test_takeoff_and_cruise_are_found_where_no_column_names_them():
    def unnamed(records):
        return replace(records, regimes=[], regime=np.full(len(records), -1, np.int16))

    model = fit_monitor(unnamed(fleet(healthy=60, flights=50)), TURBOFAN)
    assert len(model.blocks) == 2
    assert story(run(model, unnamed(scaled(fleet(seed=8), "T48", 1.04, 40))).alerts) == [("raised", "unknown")]


@pytest.mark.parametrize(("engines", "flights"), [(1, 300), (3, 60), (12, 15), (40, 8)])
def test_a_small_history_is_enough_to_catch_a_large_fault_without_crying_wolf(engines, flights):
    model = fit_monitor(fleet(healthy=engines, flights=flights), TURBOFAN)
    alerts = run(model, scaled(fleet(flights=120, seed=8), "T48", 1.06, 90)).alerts
    assert 90 <= alerts[0].cycle <= 95 and alerts[0].evidence[0].sensor == "T48"


@pytest.mark.parametrize(
    ("records", "options", "message"),
    [
        (fleet(flights=10), {}, "20 healthy records"),
        (scaled(fleet(), "Wf", np.nan, 1), {}, "Wf has 0 healthy readings"),
        (fleet(healthy=100, flights=1), {}, "one healthy flight"),
        (fleet(), {"false_alarm_rate": 5}, "like 0.0001"),
        (fleet(), {"diagnoser": "svm"}, "relm-src"),
    ],
)
def test_what_cannot_be_trained_on_is_named(records, options, message):
    with pytest.raises(InputError, match=message):
        fit_monitor(records, TURBOFAN, **options)


@pytest.mark.parametrize(("last", "expected"), [(np.inf, ["raised"]), (190, ["raised", "cleared"])])
def test_a_fault_in_one_engines_own_history_is_not_learnt_as_healthy(last, expected):
    records = scaled(fleet(flights=240), "T48", 1.05, 150, last)
    model = fit_monitor(records, TURBOFAN)
    assert [state for state, _ in story(run(model, records).alerts)] == expected
    assert len(model.notes) == 1 and "from cycle 15" in model.notes[0]


def test_a_limit_for_a_regime_that_the_data_lacks_is_refused():
    profile = TURBOFAN.model_copy(update={"limits": {"T48": Limit(warning=2500, regime="climb")}})
    with pytest.raises(InputError, match="'climb', and the training data has cruise, takeoff"):
        fit_monitor(fleet(healthy=20), profile)
