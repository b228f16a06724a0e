import numpy as np
import pytest

from gaspath.models.errors import InputError
from gaspath.models.profile import Limit
from gaspath.streaming.pipeline import Pipeline
from tests.fleets import TURBOFAN, fleet, run, statuses, story

T48 = TURBOFAN.channels.index("T48")


def limited(**bounds):
    return TURBOFAN.model_copy(update={"limits": {"T48": Limit(**bounds)}})


def test_a_limit_alerts_on_the_first_record_escalates_and_clears(turbofan_model):
    records = fleet()
    records.values[[0, 3], T48] = 2510, 2610
    alerts = run(turbofan_model, records, limited(warning=2500, critical=2600)).alerts
    assert [(a.kind, a.state, a.severity, a.cycle) for a in alerts] == [
        ("limit", "raised", "warning", 1),
        ("limit", "updated", "critical", 2),
        ("limit", "cleared", "critical", 7),
    ]
    assert (alerts[0].evidence[0].shift, alerts[1].onset.cycle) == (10, 1)


def test_a_late_record_is_checked_and_a_duplicate_is_not(turbofan_model):
    records = fleet().take(np.r_[:41, 42:60, 59, 41])
    records.values[-2:, T48] = 2700
    result = run(turbofan_model, records, limited(critical=2600))
    assert statuses(result)[-2:] == ["duplicate", "late"]
    assert result.alert_rows == [len(records) - 1]


def test_a_reading_that_keeps_touching_its_limit_does_not_flap(turbofan_model):
    records = fleet(flights=300)
    records.values[::31, T48] = 1500
    assert [state for state, _ in story(run(turbofan_model, records, limited(warning_low=1600)).alerts)] == [
        "raised",
        "cleared",
        "raised",
    ]


def test_a_limit_may_hold_in_one_regime(turbofan_model):
    records = fleet(flights=5)
    result = run(turbofan_model, records, limited(warning=1000, regime="Cruise"))
    assert records.regimes[records.regime[result.alert_rows[0]]] == "cruise"
    with pytest.raises(InputError, match="cruise, takeoff"):
        run(turbofan_model, records, limited(warning=1000, regime="climb"))


def test_a_regime_may_be_spelt_in_other_ways_by_the_records_and_the_limit(turbofan_model):
    records = fleet()
    records.regimes = [name.replace("takeoff", "Take-off") for name in records.regimes]
    records.values[40:42, T48] = 2510
    pipeline = Pipeline(turbofan_model, limited(warning=2500, regime="TAKE OFF"))
    assert story(pipeline.process(records).alerts)[0] == ("raised", "limit")
    assert np.isfinite(pipeline.standings().outlook["margin/T48"]).all()
