from typing import Annotated

import typer

from gaspath.streaming.cli.kafka_options import PREFIX, SERVERS, BootstrapServers, TopicPrefix, log_to_stderr
from gaspath.streaming.cli.terminal import alert_line


def alerts(
    past: Annotated[bool, typer.Option("--past/--new", help="Begin with the alerts already in the topic.")] = True,
    follow: Annotated[bool, typer.Option(help="Wait for more, until Ctrl-C.")] = True,
    as_json: Annotated[bool, typer.Option("--json", help="Whole alerts, as JSON Lines.")] = False,
    bootstrap_servers: BootstrapServers = SERVERS,
    topic_prefix: TopicPrefix = PREFIX,
) -> None:
    """Follow the alert topic."""
    from gaspath.streaming.kafka.follow import read_alerts
    from gaspath.streaming.kafka.settings import KafkaSettings

    log_to_stderr()
    settings = KafkaSettings(bootstrap_servers=bootstrap_servers, topic_prefix=topic_prefix)
    for alert in read_alerts(settings, past=past, follow=follow):
        print(alert.model_dump_json(ensure_ascii=True) if as_json else alert_line(alert), flush=True)
