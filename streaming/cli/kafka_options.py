"""What the Kafka commands share."""

import logging
import sys
from typing import Annotated

import typer

from gaspath.streaming.cli.terminal import plain

BootstrapServers = Annotated[str, typer.Option(metavar="HOST:PORT", help="Kafka's address; commas between several.")]
TopicPrefix = Annotated[str, typer.Option(help="Names the topics, such as PREFIX.records, and the consumer group.")]
SERVERS = "localhost:9092"
PREFIX = "gaspath"


class _Plain(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        return plain(super().formatMessage(record))


def log_to_stderr() -> None:
    """The clients' own logs stay off: they repeat each retry, and what matters of them comes as our errors."""
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_Plain("%(asctime)s %(levelname)s %(message)s"))
    logger = logging.getLogger("gaspath")
    logger.handlers = [handler]
    logger.setLevel(logging.INFO)
    logging.getLogger("kafka").addHandler(logging.NullHandler())
