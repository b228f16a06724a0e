"""Writing records and events to the records topic."""

import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager

import msgspec
import numpy as np
import polars as pl

from gaspath.models.errors import InputError
from gaspath.models.profile import Profile
from gaspath.models.records import ABSENT, Event, Records
from gaspath.streaming.kafka.client import Writer, client
from gaspath.streaming.kafka.cluster import Cluster
from gaspath.streaming.kafka.decoding import EVENTS, MAX_COMMENT, MAX_NAME, event_named
from gaspath.streaming.kafka.locate import locate
from gaspath.streaming.kafka.settings import KafkaSettings
from gaspath.streaming.kafka.topics import existing_topic, partition_of, records_topic

CHUNK = 20_000


def publish(
    records: Records,
    profile: Profile,
    settings: KafkaSettings | None = None,
    speed: float | None = None,
    progress: Callable[[str, float], None] | None = None,
) -> None:
    """Send the rows in their order. With `speed`, that many seconds of their times pass each second."""
    settings = settings or KafkaSettings()
    due = np.zeros(len(records)) if speed is None else _schedule(records, speed)
    with closing(Cluster(settings)) as cluster:
        topic = records_topic(cluster)
    with _writer(settings) as writer:
        name, send = settings.records, writer.send
        keys = [engine.encode() for engine in records.engines]
        partitions = [partition_of(key, topic) for key in keys]
        began = time.monotonic()
        for start in range(0, len(records), CHUNK):
            chunk = records.take(slice(start, start + CHUNK))
            rows = zip(chunk.engine.tolist(), encode(chunk, profile), due[start : start + CHUNK].tolist(), strict=True)
            for row, (engine, value, at) in enumerate(rows, start):
                if progress and (speed or row == start):
                    progress("Publishing", row / len(records))
                if at and (wait := began + at - time.monotonic()) > 0:
                    time.sleep(wait)
                send(name, keys[engine], value, partitions[engine])


def send_event(
    engine_id: str,
    kind: str,
    settings: KafkaSettings | None = None,
    *,
    sensor: str | None = None,
    comment: str | None = None,
    partition: int | None = None,
) -> None:
    """The engine must have sent a record. With `partition`, the event goes there without that check."""
    settings = settings or KafkaSettings()
    event, engine_id = event_named(kind), engine_id.strip()
    if not (0 < len(engine_id) <= MAX_NAME and engine_id.isprintable()):
        raise InputError(f"An engine id has 1 to {MAX_NAME} printable characters.")
    if sensor and event != Event.SENSOR_CHANGE:
        raise InputError("Only a sensor_change names a sensor. Leave --sensor out.")
    if len(comment or "") > MAX_COMMENT:
        raise InputError(f"The comment is longer than {MAX_COMMENT} characters. Shorten it.")
    fields = {"engine_id": engine_id, "event": event.name.lower(), "sensor": sensor, "comment": comment}
    value = msgspec.json.encode({name: text for name, text in fields.items() if text})
    with closing(Cluster(settings)) as cluster:
        topic = existing_topic(cluster, settings.records)
        if partition is None:
            partition = locate(cluster, topic, engine_id)
        elif not 0 <= partition < topic.partitions:
            raise InputError(f"{settings.records} has partitions 0 to {topic.partitions - 1}.")
    with _writer(settings) as writer:
        writer.send(settings.records, engine_id.encode(), value, partition)


def encode(records: Records, profile: Profile) -> list[bytes]:
    """One JSON object per row. Labels stay behind: they are never an input to diagnosis."""

    def named(names: list[str], index: np.ndarray) -> pl.Series:
        return pl.Series(names, dtype=pl.String).gather(pl.Series(index.astype(np.int64)).replace(-1, None))

    columns = {
        "engine_id": named(records.engines, records.engine),
        "cycle": pl.Series(records.stamp[:, 0]).replace(ABSENT, None),
        "time": pl.Series(records.stamp[:, 1].astype("datetime64[us]")).dt.strftime("%Y-%m-%dT%H:%M:%S%.fZ"),
        "regime": named(records.regimes, records.regime),
        "event": named(list(EVENTS), records.event - 1),
        "sensor": named(profile.channels, records.event_channel),
    }
    if records.comments:
        columns["comment"] = pl.Series([records.comments.get(row) for row in range(len(records))], dtype=pl.String)
    given = {name: column for name, column in columns.items() if column.count()}
    frame = pl.DataFrame(given | dict(zip(profile.channels, records.values.T, strict=True)))
    return frame.write_ndjson().encode().splitlines()


def _schedule(records: Records, speed: float) -> np.ndarray:
    """Seconds from the start at which each row is due."""
    times = records.stamp[:, 1]
    if not 0 < speed < np.inf:
        raise InputError("--speed must be above 0: 60 plays a minute of history each second.")
    if (times == ABSENT).all():
        raise InputError("--speed paces records by their times, and these have none. Leave it out.")
    first = times[times != ABSENT].min()
    return (np.maximum(times, first) - first) / 1e6 / speed


@contextmanager
def _writer(settings: KafkaSettings) -> Iterator[Writer]:
    with closing(client(settings).Writer(settings)) as writer:
        yield writer
        writer.flush()
