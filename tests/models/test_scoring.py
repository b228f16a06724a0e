import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import cohen_kappa_score

from gaspath.models.records import Evolution
from gaspath.models.scoring import HEALTHY, UNJUDGED, UNKNOWN, last_of_each_flight, score_flights

CLASSES = ["fan", "hpc", "hpt"]


def fleet(seed, engines=40, flights=50):
    """(engines, flights) truth, verdicts and evolution."""
    rng = np.random.default_rng(seed)
    faulty = np.arange(flights) >= rng.integers(10, 45, (engines, 1))
    truth = np.where(faulty, np.arange(engines)[:, None] % 4 - 1, HEALTHY)
    evolution = (truth >= 0) * (1 + np.arange(engines)[:, None] // 4 % 2)
    verdict = np.where(rng.random(truth.shape) < 0.5, truth, HEALTHY)
    return truth, np.where(rng.random(truth.shape) < 0.1, rng.integers(-2, 3, truth.shape), verdict), evolution


def score(truth, verdict, evolution=None, **options):
    """Engines are interleaved, as in a stream."""
    engine = np.tile(np.arange(len(truth)), truth.shape[1])
    evolution = None if evolution is None else evolution.T.ravel()
    return score_flights(engine, truth.T.ravel(), verdict.T.ravel(), CLASSES, evolution, **options)


def naive(truth, verdict, evolution, kind, window):
    healthy, faulty, to_detect, to_name = [], [], [], []
    for t, v, e in zip(truth, verdict, evolution, strict=True):
        healthy += [(t[i], v[i]) for i in range(10, len(t)) if t[i] == HEALTHY]
        if kind in e:
            scored = [(t[i], v[i]) for i in np.flatnonzero(t >= 0)[:window]]
            faulty += scored
            to_detect += [i for i, (_, said) in enumerate(scored) if said != HEALTHY][:1]
            to_name += [i for i, (true, said) in enumerate(scored) if said == true][:1]
    return [
        np.mean([said != HEALTHY for _, said in faulty]),
        np.mean([said != HEALTHY for _, said in healthy]),
        np.mean([said == true for true, said in faulty]),
        np.mean([said not in (true, HEALTHY) for true, said in faulty]),
        np.mean(to_detect),
        np.mean(to_name),
        cohen_kappa_score(*zip(*healthy, *faulty, strict=True)),
        np.mean([said == true for true, said in healthy + faulty]),
    ]


@given(st.integers(0, 1000))
def test_metrics_match_their_definitions(seed):
    flights = fleet(seed)
    scores = score(*flights, resamples=0)
    abrupt, rapid = naive(*flights, Evolution.ABRUPT, 10), naive(*flights, Evolution.RAPID, 15)
    assert scores.by_evolution["abrupt"] == pytest.approx(abrupt)
    assert scores.by_evolution["rapid"] == pytest.approx(rapid)
    assert scores.overall == pytest.approx(np.mean([abrupt, rapid], axis=0))


def test_classes_and_the_matrix_show_what_is_confused():
    truth, _, evolution = fleet(0)
    scores = score(truth, np.select([truth == 0, truth == 1], [2, UNKNOWN], truth), evolution)
    assert [(m.tpr, m.ccr, m.mcr) for m in scores.by_class.values()] == [(1, 0, 1), (1, 0, 1), (1, 1, 0)]
    assert scores.diagnoses["fan"] == {"none": 0, "fan": 0, "hpc": 0, "hpt": 1, "unknown": 0}
    assert scores.diagnoses["hpc"]["unknown"] == scores.diagnoses["none"]["none"] == 1


def test_the_interval_resamples_engines_not_flights():
    truth = np.where(np.arange(50) >= 10, 0, HEALTHY) * np.ones((100, 1), int)
    scores = score(truth, np.where(np.arange(100)[:, None] % 2, truth, HEALTHY))
    assert scores.overall.tpr == 0.5
    assert (scores.low.tpr, scores.high.tpr) == pytest.approx((0.4, 0.6), abs=0.021)


def test_without_evolution_a_fault_is_scored_throughout():
    truth, verdict, _ = fleet(1)
    scores = score(truth, verdict)
    assert list(scores.by_evolution) == ["unstated"]
    assert scores.overall.tpr == pytest.approx(np.mean(verdict[truth >= 0] != HEALTHY))


@pytest.mark.parametrize("flights", [0, 5, 20])
def test_figures_that_need_faults_are_null_without_any(flights):
    truth = np.full((2, flights), HEALTHY)
    verdict = np.where(np.arange(flights) == 15, UNKNOWN, truth)
    overall = json.loads(json.dumps(score(truth, verdict).as_dict(), allow_nan=False))["overall"]
    assert overall["tpr"] is overall["kappa"] is None
    assert overall["fpr"] == (0.1 if flights == 20 else None)


def test_flights_not_judged_earn_no_credit():
    truth = np.array([[HEALTHY] * 14 + [0] * 2])
    verdict = np.array([[UNJUDGED] * 12 + [HEALTHY, 1, UNJUDGED, 0]])
    scores = score(truth, verdict)
    assert (scores.overall.fpr, scores.overall.tpr, scores.unjudged_flights) == (0.5, 0.5, 3)


def test_a_flight_is_scored_on_its_last_judged_record():
    engine, cycle = np.array([1, 0, 0, 0, 0, 1]), np.array([1, 1, 1, 2, 2, 1])
    judged = np.array([False, True, True, True, False, False])
    assert last_of_each_flight(engine, cycle, judged).tolist() == [2, 3, 5]
