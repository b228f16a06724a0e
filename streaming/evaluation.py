"""Scores a model on records whose truth is known, by running them through the pipeline."""

import logging
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from gaspath.models.episodes import UNKNOWN as UNKNOWN_NAME
from gaspath.models.errors import InputError
from gaspath.models.monitor import Monitor
from gaspath.models.profile import Profile
from gaspath.models.records import ABSENT, Records
from gaspath.models.scoring import HEALTHY, UNJUDGED, UNKNOWN, Scores, last_of_each_flight, score_flights
from gaspath.models.stages import Status
from gaspath.models.wear import lead_scores, life_scores, true_remaining, warning_leads
from gaspath.streaming.api import as_monitor, as_profile, as_table, stream
from gaspath.streaming.files import Source
from gaspath.streaming.pipeline import Pipeline

_WARNINGS = ("fault", "anomaly", "deterioration")
"""The kinds of alert that count as warning of a failure."""


@dataclass
class Evaluation:
    scores: Scores | None
    """None for engines on their way to failure whose flights have no labels: those cannot count as healthy."""
    alerts: dict[str, int]
    """Alerts raised, by kind."""
    alerts_while_healthy: int | None
    life: dict[str, float] | None
    """From `life_scores`, if the model estimates remaining life and the truth was given."""
    warning: dict[str, float] | None
    """From `lead_scores`, for histories that end in failure."""

    def as_dict(self) -> dict[str, Any]:
        """Ready for JSON, with the overall metrics at the top level."""
        scores = self.scores.as_dict() if self.scores else {}
        rest = {name: value for name, value in vars(self).items() if name != "scores"}
        return scores.pop("overall", {}) | scores | rest


def evaluate(
    data: Source | Records,
    model: Monitor | str | Path,
    profile: Profile | str | Path | None = None,
    *,
    run_to_failure: bool = False,
    remaining: Sequence[float] | np.ndarray | str | Path | None = None,
    progress: Callable[[str, float], None] | None = None,
) -> Evaluation:
    """Score the verdicts on `data` against its `fault` column; without one, every flight counts as healthy.

    With `run_to_failure`, each history ends in failure, and remaining life is scored on every flight.
    `remaining` gives instead the cycles left after each engine's last record, where alone it is then scored: numbers
    or a file of them, in the order of the engines' ids (2 before 10).
    """
    monitor = as_monitor(model)
    pipeline = Pipeline(monitor, None if profile is None else as_profile(profile))
    if remaining is not None and run_to_failure:
        raise InputError("Histories either end in failure or have cycles left. Give --run-to-failure or --remaining.")
    if remaining is not None and monitor.wear.life_ is None:
        raise InputError("This model does not estimate remaining life. Train one with --run-to-failure.")
    table = as_table(data, pipeline.profile)
    table.tell(logging.getLogger("gaspath").warning)
    records = table.records
    if not len(records):
        raise InputError("There are no records to score. Check the files.")
    left = None if remaining is None else _cycles_left(remaining, records.engines)

    parts, estimates, kinds, alert_rows, done = [], [], [], [], 0
    for result in stream(pipeline, records, progress=progress):
        parts.append((result.status, result.cause, result.readings.flight))
        if result.remaining is not None:
            estimates.append(result.remaining)
        for alert, row in zip(result.alerts, result.alert_rows, strict=True):
            if alert.state == "raised":
                kinds.append(alert.kind)
                alert_rows.append(done + row)
        done += len(result.records)
    status, cause, flight = map(np.concatenate, zip(*parts, strict=True))
    raised = np.array(alert_rows, np.int64)

    judged = np.isin(status, [Status.NORMAL, Status.ANOMALY, Status.FAULT])
    rows = np.flatnonzero(~np.isin(status, [Status.LATE, Status.DUPLICATE]) & np.isfinite(records.values).any(axis=1))
    rows = rows[last_of_each_flight(records.engine[rows], flight[rows], judged[rows])]
    evaluation = Evaluation(None, dict(Counter(kinds)), None, None, None)

    failing = run_to_failure or left is not None
    if records.fault is not None or not failing:
        classes, truth = _truth(records, monitor.classes)
        verdict = np.select(
            [status == Status.FAULT, status == Status.ANOMALY, judged], [cause, UNKNOWN, HEALTHY], UNJUDGED
        )
        evolution = None if records.evolution is None else records.evolution[rows]
        evaluation.scores = score_flights(records.engine[rows], truth[rows], verdict[rows], classes, evolution)
        evaluation.alerts_while_healthy = int((truth[raised] == HEALTHY).sum())

    cycle = records.stamp[:, 0] if (records.stamp[rows, 0] != ABSENT).all() else flight
    if run_to_failure:
        warnings = raised[np.isin(kinds, _WARNINGS) & (cycle[raised] != ABSENT)]
        evaluation.warning = lead_scores(warning_leads(records.engine, cycle, warnings))
    if failing and monitor.wear.life_ is not None:
        life, engine = np.concatenate(estimates)[rows], records.engine[rows]
        if left is not None:
            life[np.append(engine[1:] == engine[:-1], False)] = np.nan
        if np.isfinite(life).any():
            horizon = monitor.wear.life_.horizon_
            evaluation.life = life_scores(life, true_remaining(engine, cycle[rows], left), engine, horizon)
    return evaluation


def _truth(records: Records, known: list[str]) -> tuple[list[str], np.ndarray]:
    """The model's classes followed by those that only the records have, and each row's index into them."""
    classes = list(dict.fromkeys([*known, *records.faults]))
    labels = np.full(len(records), HEALTHY) if records.fault is None else records.fault
    truth = np.array([*map(classes.index, records.faults), HEALTHY])[labels]
    return [f"{name} (as labelled)" if name == UNKNOWN_NAME else name for name in classes], truth


def _cycles_left(given: Sequence[float] | np.ndarray | str | Path, engines: list[str]) -> np.ndarray:
    """By engine index."""
    source = str(given) if isinstance(given, str | Path) else "`remaining`"
    try:
        # As a Path, since NumPy would fetch a string that looks like an address.
        numbers = np.loadtxt(Path(given), ndmin=1, encoding="utf-8-sig") if isinstance(given, str | Path) else given
        numbers = np.asarray(numbers, np.float64)
    except (OSError, EOFError, ValueError) as error:
        raise InputError(f"Cannot read {source}: {error} Give a file with one number a line.") from error
    if numbers.shape != (len(engines),) or not (np.isfinite(numbers) & (numbers >= 0)).all():
        raise InputError(
            f"{source} has {numbers.size} values, and the data has {len(engines)} engines. "
            "Give one number, 0 or more, for each engine, in the order of their ids."
        )
    padded = [re.sub(r"\d+", lambda digits: digits[0].zfill(20), name) for name in engines]
    return numbers[np.argsort(np.argsort(padded))]
