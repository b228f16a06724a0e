"""Writes a replay's results as they come, so that a long history needs little memory."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import polars as pl

from gaspath.models.stages import Status
from gaspath.streaming.alerts import Alert
from gaspath.streaming.files.writers import open_output, table_writer
from gaspath.streaming.pipeline import Pipeline, Result


@dataclass
class Tally:
    statuses: Counter[str] = field(default_factory=Counter)
    raised: Counter[str] = field(default_factory=Counter)
    """Alerts, by kind."""
    engines: int = 0
    still_open: int = 0

    def lines(self) -> list[str]:
        def parts(counts: Counter[str]) -> str:
            return ", ".join(f"{count:,} {name}" for name, count in counts.most_common() if count) or "none"

        alerts = f"Alerts raised: {parts(self.raised)}" + (f"; {self.still_open:,} still open." if self.raised else ".")
        return [f"{self.statuses.total():,} records of {self.engines:,} engine(s): {parts(self.statuses)}.", alerts]


def write_replay(
    pipeline: Pipeline,
    results: Iterable[Result],
    *,
    assessments: str | Path | None = None,
    alerts: str | Path | None = None,
    report: str | Path | None = None,
    title: str = "Fleet report",
    rejected: Sequence[tuple[str, int, str]] = (),
    leave_out: Sequence[str] = (),
    on_alerts: Callable[[list[Alert]], object] | None = None,
) -> Tally:
    """Consume `results`, which a report needs traced. `leave_out` names columns of the assessments."""
    tally, page = Tally(), None
    if report:
        from gaspath.streaming.report import Report

        page = Report(pipeline, title)
    with ExitStack() as files:
        write = files.enter_context(table_writer(assessments)) if assessments else None
        alert_file = files.enter_context(open_output(alerts)) if alerts else None
        for result in results:
            if write:
                write(result.frame().drop(leave_out))
            if alert_file:
                alert_file.write("".join(f"{a.model_dump_json(ensure_ascii=True)}\n" for a in result.alerts).encode())
            if page:
                page.add(result)
            if on_alerts:
                on_alerts(result.alerts)
            counts = np.bincount(result.status, minlength=len(Status))
            tally.statuses.update({status.name.lower(): int(counts[status]) for status in Status})
            tally.raised.update(alert.kind for alert in result.alerts if alert.state == "raised")
    if page and report:
        page.write(report, rejected)
    tally.engines, tally.still_open = len(pipeline.fleet), sum(map(len, pipeline.fleet.alerts.values()))
    return tally


def write_rejected(rejected: Sequence[tuple[str, int, str]], path: str | Path) -> None:
    with table_writer(path) as write:
        write(
            pl.DataFrame(
                list(map(tuple, rejected)), {"source": pl.String, "line": pl.Int64, "reason": pl.String}, orient="row"
            )
        )
