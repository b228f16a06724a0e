"""The figures of docs/wear.md, through the whole pipeline."""

import numpy as np
import pytest

from benchmarks import wear as benchmark
from gaspath.models.profile import Limit, load_profile
from gaspath.models.training import fit_monitor
from gaspath.streaming.pipeline import Pipeline


@pytest.mark.parametrize(("name", "most_rmse"), list(zip(benchmark.SETS, [10.5, 10.5, 10.0, 10.8], strict=True)))
def test_remaining_life_on_nasas_test_sets(data, name, most_rmse):
    scores = benchmark.life(data, name, seeds=1)
    assert scores["rmse"] <= most_rmse
    assert 0.85 <= scores["coverage"] <= 0.95


@pytest.mark.parametrize("name", benchmark.SETS)
def test_failures_are_warned_of_without_labels(data, name):
    scores = benchmark.warning(data, name)
    assert scores["median"] >= 80
    assert scores["warned_30"] >= 0.98
    assert scores["deteriorated"] >= 0.9
    assert scores["most_per_engine"] == 1
    assert scores["early"] <= 0.03


@pytest.fixture(scope="module")
def turbofan(data):
    training = benchmark.turbofan(data, "train")
    profile = load_profile("turbofan").model_copy(update={"limits": {"T48": Limit(warning=2600, regime="takeoff")}})
    monitors = [fit_monitor(records, profile) for records in (training, training.take(training.engine % 4 == 0))]
    return *monitors, benchmark.healthy_lives(benchmark.turbofan(data, "lifetime"))


@pytest.mark.parametrize(("factor", "alerts"), [(1, 0), (3, 24)])
def test_only_fast_wear_is_reported_over_a_turbofans_life(turbofan, factor, alerts):
    monitor, _, healthy = turbofan
    result = Pipeline(monitor).process(benchmark.hastened(monitor, healthy, factor))
    assert len(benchmark.raised(result, "deterioration")) == alerts


def test_fast_wear_is_found_in_engines_that_report_one_regime(turbofan):
    monitor, _, healthy = turbofan
    for factor, alerts in ((1, 0), (4, 24)):
        cruise = benchmark.hastened(monitor, healthy, factor).take(healthy.regime == healthy.regimes.index("cruise"))
        pipeline = Pipeline(monitor)
        assert len(benchmark.raised(pipeline.process(cruise), "deterioration")) == alerts
        assert np.nanmedian(pipeline.standings().outlook["wear_rate"]) == pytest.approx(factor, rel=0.25)


def test_a_retrained_model_takes_over_trends_and_margins(turbofan):
    monitor, retrained, healthy = turbofan
    before, after = Pipeline(monitor), Pipeline(retrained)
    before.process(healthy.take(healthy.stamp[:, 0] <= 1000))
    ids, layouts = list(before.fleet.slots), {before.fleet.model_id: before.fleet.layout}
    after.fleet.restore(ids, before.fleet.dump(list(before.fleet.slots.values())), layouts)
    old, new = (p.standings(np.unique(healthy.engine)).outlook for p in (before, after))
    assert new["margin/T48"] == pytest.approx(old["margin/T48"], abs=8)
    assert np.corrcoef(new["wear_rate"], old["wear_rate"])[0, 1] > 0.95
    assert not len(benchmark.raised(after.process(healthy.take(healthy.stamp[:, 0] > 1000)), "deterioration"))
