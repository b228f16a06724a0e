"""Reading the alert topic."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import count

from pydantic import ValidationError

from gaspath.streaming.alerts import Alert
from gaspath.streaming.kafka.client import Batch, client
from gaspath.streaming.kafka.cluster import Cluster
from gaspath.streaming.kafka.scan import scan
from gaspath.streaming.kafka.settings import KafkaSettings
from gaspath.streaming.kafka.topics import alerts_topic, existing_topic

log = logging.getLogger(__name__)


def read_alerts(settings: KafkaSettings | None = None, *, past: bool = True, follow: bool = False) -> Iterator[Alert]:
    """The committed alerts that the topic holds, if `past`; then, if `follow`, each new one for ever."""
    settings = settings or KafkaSettings()
    topic = settings.alerts
    with closing(Cluster(settings)) as cluster:
        partitions = range((alerts_topic(cluster) if follow else existing_topic(cluster, topic)).partitions)
        ends = cluster.ends(topic, partitions, stable=True)
        starts = cluster.starts(topic, partitions) if past else ends
    if follow:
        with closing(client(settings).Reader(settings, topic, starts, False)) as reader:
            yield from _parsed(reader.poll(0.1, 1000) for _ in count())
    else:
        yield from _parsed(scan(settings, topic, starts, ends))


def _parsed(batches: Iterable[Batch]) -> Iterator[Alert]:
    for batch in batches:
        for row, value in enumerate(batch.values):
            try:
                alert = Alert.model_validate_json(value or b"")
            except ValidationError:
                log.warning("Skipping partition %d, offset %d, which is not an alert.", *batch.message(row)[:2])
            else:
                yield alert
