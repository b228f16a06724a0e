"""Training and replay, on files, data frames or `Records`."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from gaspath.models.monitor import Monitor
from gaspath.models.profile import Profile, load_profile
from gaspath.models.records import Records
from gaspath.streaming.alerts import Alert
from gaspath.streaming.files import Rejected, Source, Table, read
from gaspath.streaming.pipeline import Pipeline, Result

CHUNK = 50_000
_log = logging.getLogger("gaspath")


@dataclass
class Replay:
    assessments: pl.DataFrame
    alerts: list[Alert]
    rejected: list[Rejected]
    """The rows that could not be read, each with its place and the reason."""
    pipeline: Pipeline
    """Holds the engines' state, so it can go on with later records."""


def as_profile(profile: Profile | str | Path) -> Profile:
    return profile if isinstance(profile, Profile) else load_profile(profile)


def as_monitor(model: Monitor | str | Path) -> Monitor:
    return model if isinstance(model, Monitor) else Monitor.load(model)


def as_table(data: Source | Records, profile: Profile) -> Table:
    return Table(data, profile) if isinstance(data, Records) else read(data, profile)


def train(data: Source | Records, profile: Profile | str | Path, **options: Any) -> Monitor:
    """Fit a model. The options are those of `gaspath.models.training.fit_monitor`."""
    from gaspath.models.training import fit_monitor

    table = as_table(data, as_profile(profile))
    table.tell(_log.warning)
    monitor = fit_monitor(table.records, table.profile, **options)
    for note in monitor.notes:
        _log.warning("%s", note)
    return monitor


def stream(
    pipeline: Pipeline, records: Records, trace: bool = False, progress: Callable[[str, float], None] | None = None
) -> Iterator[Result]:
    """Run the records through the pipeline in chunks, so that memory stays bounded."""
    size = max(CHUNK, len(records.engines))
    for start in range(0, max(len(records), 1), size):
        if progress:
            progress("Diagnosing", start / max(len(records), 1))
        yield pipeline.process(records.take(slice(start, start + size)), trace)


def replay(data: Source | Records, model: Monitor | str | Path, profile: Profile | str | Path | None = None) -> Replay:
    """Diagnose history from fresh state. `profile` may give other columns, units and limits than the model's."""
    pipeline = Pipeline(as_monitor(model), None if profile is None else as_profile(profile))
    table = as_table(data, pipeline.profile)
    table.tell(_log.warning)
    frames, alerts = [], []
    for result in stream(pipeline, table.records):
        frames.append(result.frame())
        alerts += result.alerts
    return Replay(pl.concat(frames), alerts, table.rejected, pipeline)
