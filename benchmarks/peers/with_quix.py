"""The jobs on Quix Streams: exactly once, with RocksDB state, a changelog and its default five-second commits."""

import gc
from array import array

import job
from quixstreams import Application
from quixstreams.models.serializers import Deserializer

options, meter = job.arguments(), job.Meter()
scaling = options.scaling
FRESH = bytes(8 * 14)
PLACES = {
    regime: [(i, scaling.mean[i], job.SMOOTHING / scaling.scale[i]) for i in range(first, first + 7)]
    for regime, first in (("takeoff", 0), ("cruise", 7))
}
KEPT = 1 - job.SMOOTHING


class Records(Deserializer):
    def __call__(self, value, ctx):
        return job.decode(value)


def assess(record, state):
    """Quix Streams hands over one record at a time, and for that plain Python is faster than NumPy."""
    if not meter.records:
        meter.start()
    meter.records += 1
    averages = array("d", state.get_bytes("averages", FRESH))
    for (i, mean, gain), value in zip(PLACES[record.regime], job.readings(record), strict=True):
        averages[i] = KEPT * averages[i] + (value - mean) * gain
    state.set_bytes("averages", averages.tobytes())
    score = max(map(abs, averages))
    fault = job.classify(averages) if options.job == "B" else 0
    return (job.alert(record, score, fault),) if score > scaling.threshold else ()


app = Application(
    options.broker,
    consumer_group=options.alerts,
    auto_offset_reset="earliest",
    processing_guarantee="exactly-once",
    state_dir=options.state,
    consumer_extra_config={"fetch.queue.backoff.ms": 10},
    loglevel="WARNING",
)
records = app.dataframe(app.topic(options.records, value_deserializer=Records()))
records.apply(assess, stateful=True, expand=True).to_topic(app.topic(options.alerts))
gc.disable()
app.run()
meter.report()
