import os
import sys
from collections.abc import Iterator
from contextlib import nullcontext
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gaspath.models.errors import InputError
from gaspath.streaming.cli.kafka_options import PREFIX, SERVERS, BootstrapServers, TopicPrefix, log_to_stderr
from gaspath.streaming.cli.terminal import alert_line, note, progress

if TYPE_CHECKING:
    from gaspath.streaming.alerts import Alert


def replay(
    model: Annotated[Path, typer.Option(help="From `gaspath train`.")],
    data: Annotated[list[Path] | None, typer.Argument(help="Files of records and of events, in any order.")] = None,
    assessments: Annotated[
        Path | None, typer.Option(help="Write a verdict per record: .csv, .jsonl, .parquet.")
    ] = None,
    alerts: Annotated[Path | None, typer.Option(help="Write the alerts, as JSON Lines.")] = None,
    report: Annotated[Path | None, typer.Option(help="Write the fleet report, one HTML file.")] = None,
    rejected: Annotated[Path | None, typer.Option(help="Write each rejected row's line and reason: .csv.")] = None,
    profile: Annotated[str | None, typer.Option(help="Other columns, units or limits than the model's.")] = None,
    from_topic: Annotated[bool, typer.Option("--from-topic", help="Read the records topic, not files.")] = False,
    since: Annotated[str | None, typer.Option(help="With --from-topic: from this time, as 2026-03-01T08:00Z.")] = None,
    until: Annotated[str | None, typer.Option(help="With --from-topic: up to this time.")] = None,
    bootstrap_servers: BootstrapServers = SERVERS,
    topic_prefix: TopicPrefix = PREFIX,
) -> None:
    """Diagnose history, from files or a stretch of the records topic."""
    if bool(data) == from_topic:
        raise InputError("Give either the files to replay or --from-topic.")
    if (since or until) and not from_topic:
        raise InputError("--since and --until choose a stretch of a topic. Files are replayed whole: leave them out.")
    from gaspath.models.records import ABSENT
    from gaspath.streaming.api import as_monitor, as_profile, stream
    from gaspath.streaming.files import Rejected, check_outputs, read
    from gaspath.streaming.files.replay_files import write_rejected, write_replay
    from gaspath.streaming.files.table import tell_rejected
    from gaspath.streaming.pipeline import Pipeline, Result

    outputs = [assessments, alerts, report, rejected]
    monitor = as_monitor(model)
    pipeline = Pipeline(monitor, as_profile(profile) if profile else None)
    check_outputs(outputs, [*(data or []), model, profile], pipeline.profile)
    trace = report is not None
    refused: list[Rejected] = []

    def topic_results() -> Iterator[Result]:
        from gaspath.streaming.kafka.history import read_topic
        from gaspath.streaming.kafka.settings import KafkaSettings

        log_to_stderr()
        settings = KafkaSettings(bootstrap_servers=bootstrap_servers, topic_prefix=topic_prefix)
        for records, bad in read_topic(settings, pipeline.profile, _time("--since", since), _time("--until", until)):
            refused.extend(Rejected(*row) for row in bad)
            yield pipeline.process(records, trace)

    title, unused = f"{topic_prefix}.records", []
    if data:
        with progress() as step:
            step("Reading", 0)
            table = read(data, pipeline.profile)
        table.tell(note)
        if table.profile != pipeline.profile:
            pipeline = Pipeline(monitor, table.profile)
        title, refused = data[0].name + (f" and {len(data) - 1} more" if data[1:] else ""), table.rejected
        stamps = zip(("cycle", "time"), table.records.stamp.T, strict=True)
        unused = [name for name, stamp in stamps if (stamp == ABSENT).all()]
    # A bar would be torn by the alerts that scroll past it.
    with nullcontext() if sys.stdout.isatty() else progress() as bar:
        tally = write_replay(
            pipeline,
            stream(pipeline, table.records, trace, bar) if data else topic_results(),
            assessments=assessments,
            alerts=alerts,
            report=report,
            title=title,
            rejected=refused,
            leave_out=unused,
            on_alerts=_show,
        )
    if rejected:
        write_rejected(refused, rejected)
    if not data:
        tell_rejected(refused, tally.statuses.total(), note, place="offset")
    for line in tally.lines():
        note(line)
    if data and refused:
        note(f"{len(refused):,} more row(s) were rejected, as listed above.")
    if any(outputs):
        note(f"Wrote {', '.join(str(path) for path in outputs if path)}.")


def _show(alerts: "list[Alert]") -> None:
    text = "".join(f"{alert_line(alert)}\n" for alert in alerts)
    try:
        print(text.encode(sys.stdout.encoding, "backslashreplace").decode(sys.stdout.encoding), end="", flush=True)
    except BrokenPipeError:
        # `| head` has seen enough, but the files are still wanted.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _time(option: str, text: str | None) -> datetime | None:
    try:
        return datetime.fromisoformat(text) if text else None
    except ValueError:
        raise InputError(f"{option} {text} is not a time. Write it as 2026-03-01 or 2026-03-01T08:00Z.") from None
