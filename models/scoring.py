"""The ProDiMES metrics: how well verdicts on flights match the truth.

An engine's first ten flights are not scored. Flights before an onset count as healthy. An abrupt fault is scored for
its first 10 flights, a rapid one for 15, and one of unstated evolution for as long as it lasts.
"""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

import numpy as np

from gaspath.models.records import Evolution
from gaspath.models.stages import WARM_UP

HEALTHY, UNKNOWN, UNJUDGED = -1, -2, -3
"""Verdicts other than an index into the classes."""
SCORED_FLIGHTS = {Evolution.ABRUPT: 10, Evolution.RAPID: 15, Evolution.UNSTATED: np.inf}


class Metrics(NamedTuple):
    """Shares are from 0 to 1, and latencies in flights. What cannot be computed is NaN."""

    tpr: float
    """Faulty flights with any fault verdict, `unknown` included."""
    fpr: float
    """Healthy flights with any fault verdict."""
    ccr: float
    """Faulty flights with the right verdict."""
    mcr: float
    """Faulty flights with another fault's name, or `unknown`."""
    detection_latency: float
    """Flights before the first detection, over the faults detected."""
    classification_latency: float
    """Flights before the first right verdict, over the faults that got one."""
    kappa: float
    mean_accuracy: float
    """Scored flights, healthy or not, with the right verdict."""


@dataclass
class Scores:
    engines: int
    healthy_flights: int
    faulty_flights: int
    false_alarms: int
    unjudged_flights: int
    """Healthy ones are left out of every figure. Faulty ones count as missed."""
    overall: Metrics
    """The mean over `by_evolution`."""
    low: Metrics
    high: Metrics
    """The 95% interval of `overall`, from resampling engines."""
    by_evolution: dict[str, Metrics]
    by_class: dict[str, Metrics]
    diagnoses: dict[str, dict[str, float]]
    """The diagnosis probability matrix: for each true class, the share of its flights that got each verdict."""

    def as_dict(self) -> dict[str, Any]:
        """Ready for JSON: NaN becomes None."""
        return _plain(asdict(self))


def last_of_each_flight(engine: np.ndarray, order: np.ndarray, judged: np.ndarray) -> np.ndarray:
    """The rows to score, by engine and then flight: the last that was judged of those sharing an engine and `order`."""
    rows = np.lexsort((judged, order, engine))
    return rows[np.roll(_changes(engine[rows]) | _changes(order[rows]), -1)]


def score_flights(
    engine: np.ndarray,
    truth: np.ndarray,
    verdict: np.ndarray,
    classes: Sequence[str],
    evolution: np.ndarray | None = None,
    resamples: int = 500,
    seed: int = 0,
) -> Scores:
    """Score one row per flight. Each engine's flights are in order, from its first; engines may be interleaved.

    `truth` is an index into `classes` or HEALTHY. `verdict` may also be UNKNOWN or UNJUDGED.
    """
    flights = _scored_flights(engine, truth, verdict, np.zeros(len(truth), int) if evolution is None else evolution)
    names = ["unknown", "none", *classes]
    healthy = flights.truth == HEALTHY
    kinds = [kind for kind in SCORED_FLIGHTS if (~healthy & (flights.evolution == kind)).any()]
    groups = [~healthy & (flights.evolution == kind) for kind in kinds]
    engines = int(flights.engine.max(initial=-1)) + 1

    def totals(rows: np.ndarray) -> np.ndarray:
        return _tally(flights, rows, np.zeros_like(flights.engine), 1, len(names))[0]

    healthy_totals = totals(healthy)

    def mean_of(faulty_groups: list[np.ndarray]) -> Metrics:
        return _metrics(np.array([healthy_totals + totals(rows) for rows in faulty_groups] or [healthy_totals]))

    by_engine = np.stack(
        [_tally(flights, healthy | rows, flights.engine, engines, len(names)) for rows in groups or [healthy]]
    )
    low, high = _interval(by_engine, resamples, seed)
    present = np.unique(flights.truth)
    return Scores(
        engines=engines,
        healthy_flights=int(healthy.sum()),
        faulty_flights=int((~healthy).sum()),
        false_alarms=int((flights.verdict[healthy] != HEALTHY).sum()),
        unjudged_flights=flights.unjudged,
        overall=mean_of(groups),
        low=low,
        high=high,
        by_evolution={kind.name.lower(): mean_of([rows]) for kind, rows in zip(kinds, groups, strict=True)},
        by_class={classes[c]: mean_of([rows & (flights.truth == c) for rows in groups]) for c in present[present >= 0]},
        diagnoses={names[c - UNKNOWN]: _shares(flights.verdict[flights.truth == c] - UNKNOWN, names) for c in present},
    )


class _Flights(NamedTuple):
    engine: np.ndarray
    truth: np.ndarray
    verdict: np.ndarray
    evolution: np.ndarray
    episode: np.ndarray
    age: np.ndarray
    """Flights since the onset."""
    unjudged: int


def _changes(column: np.ndarray) -> np.ndarray:
    changed = np.ones(len(column), bool)
    changed[1:] = column[1:] != column[:-1]
    return changed


def _run_starts(starts: np.ndarray) -> np.ndarray:
    return np.maximum.accumulate(np.where(starts, np.arange(len(starts)), 0))


def _scored_flights(engine: np.ndarray, truth: np.ndarray, verdict: np.ndarray, evolution: np.ndarray) -> _Flights:
    order = np.argsort(engine, kind="stable")
    truth, verdict, evolution = (np.asarray(column, np.int64)[order] for column in (truth, verdict, evolution))
    new_engine = _changes(np.asarray(engine)[order])
    position = np.arange(len(order))
    episode = _run_starts(new_engine | _changes(truth))
    evolution = evolution[episode]
    window = np.array([SCORED_FLIGHTS[kind] for kind in Evolution])[evolution]
    due = (position - _run_starts(new_engine) >= WARM_UP) & ((truth == HEALTHY) | (position - episode < window))
    unjudged = verdict == UNJUDGED
    kept = due & ~(unjudged & (truth == HEALTHY))
    return _Flights(
        engine=np.unique(np.cumsum(new_engine)[kept], return_inverse=True)[1],
        truth=truth[kept],
        verdict=np.where(unjudged, HEALTHY, verdict)[kept],
        evolution=evolution[kept],
        episode=episode[kept],
        age=(position - episode)[kept],
        unjudged=int((due & unjudged).sum()),
    )


def _tally(flights: _Flights, rows: np.ndarray, group: np.ndarray, groups: int, labels: int) -> np.ndarray:
    """(groups, 7 + 2 * labels): counts that add up over engines, and from which `_metrics` follow."""
    group, truth, verdict = group[rows], flights.truth[rows], flights.verdict[rows]
    episode, age = flights.episode[rows], flights.age[rows]
    faulty, flagged = truth != HEALTHY, verdict != HEALTHY
    detected, named = faulty & flagged, faulty & (verdict == truth)
    sums = [np.bincount(group, hits, groups) for hits in (~faulty & flagged, detected, named)]
    for hits in (detected, named):
        first = np.flatnonzero(hits)[_changes(episode[hits])]
        sums += [np.bincount(group[first], minlength=groups), np.bincount(group[first], age[first], groups)]
    margins = [np.bincount(group * labels + side - UNKNOWN, minlength=groups * labels) for side in (truth, verdict)]
    return np.column_stack([*sums, *(margin.reshape(groups, labels) for margin in margins)]).astype(float)


def _metrics(tallies: np.ndarray) -> Metrics:
    """The mean over the rows of (evolutions, counts) that have any faulty flights."""
    false, detected, named, found, wait_to_find, identified, wait_to_identify = tallies[:, :7].T
    truths, verdicts = np.split(tallies[:, 7:], 2, axis=1)
    total, healthy = truths.sum(axis=1), truths[:, HEALTHY - UNKNOWN]
    faulty = total - healthy
    with np.errstate(invalid="ignore", divide="ignore"):
        accuracy = (healthy - false + named) / total
        chance = (truths * verdicts).sum(axis=1) / total**2
        kappa = np.where(faulty > 0, (accuracy - chance) / (1 - chance), np.nan)
        rates = [detected / faulty, false / healthy, named / faulty, (detected - named) / faulty]
        table = np.array([*rates, wait_to_find / found, wait_to_identify / identified, kappa, accuracy])
        table = table[:, faulty > 0] if faulty.any() else table
        return Metrics(*(np.nansum(table, axis=1) / np.isfinite(table).sum(axis=1)).tolist())


def _interval(by_engine: np.ndarray, resamples: int, seed: int) -> tuple[Metrics, Metrics]:
    """Whole engines are drawn, since the flights of one are far from independent. One engine gives no interval."""
    engines = by_engine.shape[1]
    rng = np.random.default_rng(seed)
    draws = np.array([
        _metrics(np.bincount(rng.integers(engines, size=engines), minlength=engines).astype(float) @ by_engine)
        for _ in range(resamples if engines > 1 else 0)
    ]).reshape(-1, len(Metrics._fields))  # fmt: skip
    known = [column[np.isfinite(column)] for column in draws.T]
    low, high = np.transpose([np.quantile(c, [0.025, 0.975]) if len(c) else [np.nan, np.nan] for c in known]).tolist()
    return Metrics(*low), Metrics(*high)


def _shares(labels: np.ndarray, names: list[str]) -> dict[str, float]:
    shares = (np.bincount(labels, minlength=len(names)) / len(labels)).tolist()
    return {names[i]: shares[i] for i in [*range(1, len(names)), 0]}


def _plain(value: Any) -> Any:
    if isinstance(value, Metrics):
        value = value._asdict()
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return None if isinstance(value, float) and np.isnan(value) else value
