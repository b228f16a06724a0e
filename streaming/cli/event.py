from typing import Annotated

import typer

from gaspath.streaming.cli.kafka_options import PREFIX, SERVERS, BootstrapServers, TopicPrefix, log_to_stderr
from gaspath.streaming.cli.terminal import plain


def event(
    engine: Annotated[str, typer.Argument(help="The engine's id.")],
    kind: Annotated[str, typer.Argument(help="wash, shop_visit, sensor_change, engine_change or acknowledge.")],
    sensor: Annotated[str | None, typer.Option(help="The sensor that was changed.")] = None,
    comment: Annotated[str | None, typer.Option(help="An acknowledged alert carries it.")] = None,
    partition: Annotated[int | None, typer.Option(help="Send there, without looking for the engine.")] = None,
    bootstrap_servers: BootstrapServers = SERVERS,
    topic_prefix: TopicPrefix = PREFIX,
) -> None:
    """Tell the workers of a wash, a shop visit or a change, or acknowledge an engine's alerts."""
    from gaspath.streaming.kafka.publish import send_event
    from gaspath.streaming.kafka.settings import KafkaSettings

    log_to_stderr()
    settings = KafkaSettings(bootstrap_servers=bootstrap_servers, topic_prefix=topic_prefix)
    send_event(engine, kind, settings, sensor=sensor, comment=comment, partition=partition)
    print(plain(f"Sent {kind} for {engine} to {settings.records}."))
