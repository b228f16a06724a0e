import signal
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from gaspath.models.errors import InputError
from gaspath.streaming.cli.kafka_options import PREFIX, SERVERS, BootstrapServers, TopicPrefix, log_to_stderr
from gaspath.streaming.cli.terminal import note

PORT = 9464


def run(
    model: Annotated[Path, typer.Option(help="A model file from `gaspath train`.")],
    profile: Annotated[str | None, typer.Option(help="Field names, units and limits, if not the model's.")] = None,
    bootstrap_servers: BootstrapServers = SERVERS,
    topic_prefix: TopicPrefix = PREFIX,
    partitions: Annotated[int | None, typer.Option(help="Of topics that have to be created.  [default: 12]")] = None,
    max_engines: Annotated[int, typer.Option(min=1, help="Records of any more become dead letters.")] = 200_000,
    metrics_port: Annotated[int, typer.Option(help="For /metrics, /healthz and /readyz; 0 takes a free one.")] = PORT,
    metrics_host: Annotated[str, typer.Option(help="The address to serve them on.")] = "127.0.0.1",
    metrics_engines: Annotated[int, typer.Option(min=0, help="How many engines get series, worst first.")] = 250,
) -> None:
    """Assess the records topic and write alerts, as one worker of a group."""
    from gaspath.models.monitor import Monitor
    from gaspath.models.profile import load_profile
    from gaspath.streaming.kafka.settings import KafkaSettings
    from gaspath.streaming.kafka.worker import Worker
    from gaspath.streaming.metrics import Metrics
    from gaspath.streaming.metrics_server import serve
    from gaspath.streaming.pipeline import Pipeline

    log_to_stderr()
    settings = KafkaSettings(bootstrap_servers=bootstrap_servers, topic_prefix=topic_prefix, partitions=partitions)
    monitor = Monitor.load(model)
    pipeline = Pipeline(monitor, load_profile(profile).over(monitor.profile) if profile else None, max_engines)
    worker = Worker(pipeline, settings, Metrics(pipeline, metrics_engines))

    def stop(number: int, frame: object) -> None:
        signal.signal(number, signal.SIG_DFL)  # A second one ends it at once, which loses nothing either.
        worker.stop()

    signal.signal(signal.SIGTERM, stop)
    signal.signal(signal.SIGINT, stop)
    with ExitStack() as stack:
        try:
            port = stack.enter_context(serve(worker.metrics, metrics_port, metrics_host))
        except InputError:
            if metrics_port != PORT:
                raise
            port = stack.enter_context(serve(worker.metrics, 0, metrics_host))
            note(f"Port {PORT} is taken, perhaps by another worker. Give each its own --metrics-port.")
        note(f"Metrics are at http://{metrics_host}:{port}/metrics")
        worker.run()
