import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.mixture import BayesianGaussianMixture

from gaspath.models.errors import InputError
from gaspath.models.records import ABSENT
from gaspath.models.simulator.industrial import simulate_turbine
from gaspath.models.stages import Status
from gaspath.models.state import new_state
from gaspath.models.steady_state import SteadyState


def rows(load, minute=None):
    minute = np.arange(len(load)) if minute is None else minute
    return np.zeros(len(load), np.int64), np.c_[np.full(len(load), ABSENT), minute * 60_000_000], load


def sift(model, *columns):
    return model.sift(new_state(model.fields(), 2), *columns, np.ones(len(columns[0]), bool))


@pytest.fixture(scope="module")
def model():
    return SteadyState().fit(*rows(simulate_turbine(10, levels=(1.0, 0.8))["power"]))


@pytest.fixture(scope="module")
def turbine():
    return simulate_turbine(12, levels=(1.0, 0.6, 0.3), seed=1)


def test_loads_that_training_never_saw_are_steady_and_ramps_and_stops_are_not(model, turbine):
    status, truth = sift(model, *rows(turbine["power"])), turbine["running"]
    assert (status[(truth == "steady") & (turbine["power"] < 9)] == Status.NORMAL).mean() > 0.85
    assert (truth == "off").any()
    assert (status[truth == "off"] == Status.OFF).all()
    assert not (status[truth == "transient"] == Status.NORMAL).any()


def test_agrees_with_the_papers_mixture_fitted_to_each_window(model, turbine):
    load = turbine["power"]
    status = sift(model, *rows(load))

    def is_one_cluster(window):
        # The prior is the noise of steady running, since a window by itself has no scale.
        mixture = BayesianGaussianMixture(
            n_components=3,
            weight_concentration_prior=1e-3,
            covariance_prior=[[0.02]],
            mean_precision_prior=1e-3,
            random_state=0,
        )
        with warnings.catch_warnings(action="ignore"):
            return len(set(mixture.fit_predict(window[:, None]))) == 1

    ends = [end for end in range(60, len(load), 13) if load[end - 59 : end + 1].min() > 0.5]
    for verdict in (Status.NORMAL, Status.TRANSIENT):
        chosen = [end for end in ends if status[end] == verdict]
        chosen = chosen[:: len(chosen) // 30]
        agreed = [is_one_cluster(load[end - 59 : end + 1]) == (verdict == Status.NORMAL) for end in chosen]
        assert np.mean(agreed) >= 0.9


def test_no_window_spans_a_gap(model):
    minute = np.r_[np.arange(100), 500 + np.arange(100)]
    steady = sift(model, *rows(np.full(200, 10.0), minute)) == Status.NORMAL
    assert steady.tolist() == ([False] * 59 + [True] * 41) * 2


def test_a_machine_that_now_reports_slowly_is_still_judged(model):
    assert sift(model, *rows(np.full(100, 10.0), np.arange(100) * 30))[-1] == Status.NORMAL


def test_a_missing_load_costs_only_its_own_row(model):
    load = np.full(100, 10.0)
    load[[70, 80]] = np.nan, np.inf
    assert np.flatnonzero(sift(model, *rows(load))[59:] != Status.NORMAL).tolist() == [11, 21]


def test_hourly_records_get_a_short_window():
    load = simulate_turbine(30, minutes=60)["power"]
    columns = rows(load, np.arange(len(load)) * 60)
    model = SteadyState().fit(*columns)
    assert model.window_ == 4
    assert (sift(model, *columns)[load > 0] == Status.NORMAL).mean() > 0.5


@pytest.mark.parametrize(("load", "message"), [(np.zeros(100), "zero"), (np.tile([0, 5.0], 50), "never ran")])
def test_a_machine_that_never_runs_steadily_is_refused(load, message):
    with pytest.raises(InputError, match=message):
        SteadyState().fit(*rows(load))


@given(cut=st.integers(0, 4000))
def test_batches_and_other_machines_change_nothing(model, turbine, cut):
    _, stamp, load = rows(turbine["power"][:2000])
    mixed = np.tile([0, 1], 2000), np.repeat(stamp, 2, axis=0), np.c_[load, load[::-1]].ravel(), np.ones(4000, bool)
    state = new_state(model.fields(), 2)
    parts = [model.sift(state, *(column[part] for column in mixed)) for part in (slice(cut), slice(cut, None))]
    assert np.array_equal(np.concatenate(parts)[::2], sift(model, *rows(load)))
