"""The jobs on Bytewax: at least once, with recovery snapshots at its default interval of ten seconds."""

import gc
from datetime import timedelta
from itertools import chain

import bytewax.operators as op
import job
import msgspec
import numpy as np
from bytewax.connectors.kafka import KafkaSink, KafkaSinkMessage, KafkaSource
from bytewax.dataflow import Dataflow
from bytewax.inputs import FixedPartitionedSource, StatefulSourcePartition
from bytewax.recovery import RecoveryConfig, init_db_dir
from bytewax.run import cli_main
from confluent_kafka import OFFSET_BEGINNING, Consumer, Message, TopicPartition

BATCH = 4000
"""Per partition. It gives each call of `on_batch` some 60 records."""
CONSUMER = {"fetch.queue.backoff.ms": 10, "queued.min.messages": 2 * BATCH}

options, meter = job.arguments(), job.Meter()
MEAN, SCALE = np.reshape(options.scaling.mean, (2, 7)), np.reshape(options.scaling.scale, (2, 7))
WEIGHT = job.SMOOTHING * np.eye(2)[:, :, None]


class Engine(op.StatefulBatchLogic):
    def __init__(self, averages):
        self.averages = np.zeros((2, 7)) if averages is None else averages

    def on_batch(self, records):
        n = len(records)
        meter.records += n
        values = np.fromiter(chain.from_iterable(map(job.readings, records)), float, 7 * n).reshape(n, 1, 7)
        weight = WEIGHT[np.array([record.regime == "cruise" for record in records], np.intp)]
        # The recurrence in closed form, so that there is no loop over records.
        decay = np.cumprod(1 - weight, axis=0)
        averages = decay * (self.averages + np.cumsum((values - MEAN) / SCALE * (weight / decay), axis=0))
        self.averages = averages[-1].copy()
        averages = averages.reshape(n, 14)
        scores = np.abs(averages).max(axis=1)
        faults = job.classify(averages) if options.job == "B" else np.zeros(n)
        rows = np.flatnonzero(scores > options.scaling.threshold).tolist()
        alerts = [msgspec.json.encode(job.alert(records[row], scores[row], faults[row])) for row in rows]
        return alerts, self.RETAIN

    def snapshot(self):
        return self.averages


class Partition(StatefulSourcePartition):
    def __init__(self, partition, offset):
        self.consumer = _consumer()
        self.end = self.consumer.get_watermark_offsets(TopicPartition(options.records, partition))[1]
        self.offset = OFFSET_BEGINNING if offset is None else offset
        self.consumer.assign([TopicPartition(options.records, partition, self.offset)])

    def next_batch(self):
        if self.offset >= self.end:
            raise StopIteration
        if not (messages := self.consumer.consume(BATCH, 0.001)):
            return []
        self.offset = messages[-1].offset() + 1
        engines = {}
        for record in map(job.decode, map(Message.value, messages)):
            engines.setdefault(record.engine_id, []).append(record)
        return list(engines.items())

    def snapshot(self):
        return self.offset

    def close(self):
        self.consumer.close()


class OwnSource(FixedPartitionedSource):
    """In place of Bytewax's connector. It hands the framework one item per engine and batch, not one per record."""

    def list_parts(self):
        return list(map(str, _consumer().list_topics(options.records).topics[options.records].partitions))

    def build_part(self, step_id, for_part, resume_state):
        return Partition(int(for_part), resume_state)


class GroupedEngine(Engine):
    def on_batch(self, groups):
        return super().on_batch(list(chain.from_iterable(groups)))


def _consumer():
    return Consumer({"bootstrap.servers": options.broker, "group.id": "unused", "enable.auto.commit": False} | CONSUMER)


def keyed(messages):
    return [(record.engine_id, record) for record in map(job.decode, [message.value for message in messages])]


flow = Dataflow("peer")
if options.own_source:
    alerts = op.stateful_batch("engines", op.input("records", flow, OwnSource()), GroupedEngine)
else:
    source = KafkaSource([options.broker], [options.records], tail=False, add_config=CONSUMER, batch_size=BATCH)
    alerts = op.stateful_batch("engines", op.flat_map_batch("decode", op.input("records", flow, source), keyed), Engine)
messages = op.map("messages", alerts, lambda alert: KafkaSinkMessage(*alert))
op.output("alerts", messages, KafkaSink([options.broker], options.alerts))

init_db_dir(options.state, 1)
# Large batches of objects set the collector off all the time, and these make no cycles.
gc.disable()
meter.start()
cli_main(flow, epoch_interval=timedelta(seconds=10), recovery_config=RecoveryConfig(options.state, timedelta(0)))
meter.report()
