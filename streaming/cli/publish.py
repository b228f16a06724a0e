from pathlib import Path
from typing import Annotated

import typer

from gaspath.models.errors import InputError
from gaspath.streaming.cli.kafka_options import PREFIX, SERVERS, BootstrapServers, TopicPrefix, log_to_stderr
from gaspath.streaming.cli.terminal import note, progress


def publish(
    data: Annotated[list[Path], typer.Argument(help="Files of records or events.")],
    model: Annotated[Path, typer.Option(help="The model whose profile says what to read.")],
    profile: Annotated[str | None, typer.Option(help="Column names and units, if not the model's.")] = None,
    speed: Annotated[float | None, typer.Option(help="Pace by the records' times: 60 is a minute a second.")] = None,
    bootstrap_servers: BootstrapServers = SERVERS,
    topic_prefix: TopicPrefix = PREFIX,
    partitions: Annotated[int | None, typer.Option(help="If the topic has to be created.  [default: 12]")] = None,
) -> None:
    """Send files to the records topic."""
    from gaspath.models.monitor import Monitor
    from gaspath.models.profile import load_profile
    from gaspath.streaming.files import read
    from gaspath.streaming.kafka import publish as kafka
    from gaspath.streaming.kafka.settings import KafkaSettings

    log_to_stderr()
    settings = KafkaSettings(bootstrap_servers=bootstrap_servers, topic_prefix=topic_prefix, partitions=partitions)
    trained = Monitor.load(model).profile
    columns = load_profile(profile).over(trained) if profile else trained
    table = read(data, columns, interleave=True)
    if table.numbered:
        raise InputError(
            f"{table.numbered[0]} has no cycle or time, so a worker would take its rows for repeats of earlier ones. "
            "Add either column."
        )
    table.tell(note)
    if columns.conversion(trained) != trained.conversion(trained):
        note("The readings stay in this profile's units. Give `gaspath run` the same --profile.")
    with progress() as report:
        kafka.publish(table.records, columns, settings, speed, report)
    print(f"Published {len(table.records):,} records to {settings.records}.")
