"""The peers' two jobs, apart from any framework.

Job A keeps each engine's moving average of seven sensors in two regimes, and writes an alert for each record that
leaves one of the 14 averages past a threshold. Job B also runs a 14-1000-19 network on every record's averages.
"""

import argparse
import time
from operator import attrgetter
from pathlib import Path

import msgspec
import numpy as np

SMOOTHING = 0.2
SENSORS = ("Nc", "P24", "Ps30", "T24", "T30", "T48", "Wf")

# The fields that the jobs do not need are skipped, which is the cheapest way to read them.
Record = msgspec.defstruct(
    "Record", [("engine_id", str), ("cycle", int), ("regime", str), *((name, float) for name in SENSORS)], gc=False
)
decode = msgspec.json.Decoder(Record).decode
readings = attrgetter(*SENSORS)

_random = np.random.default_rng(0)
_HIDDEN = _random.standard_normal((14, 1000), np.float32)
_BIAS = _random.standard_normal(1000, np.float32)
_OUTPUT = _random.standard_normal((1000, 19), np.float32)


class Scaling(msgspec.Struct):
    mean: list[float]
    """Of the takeoff sensors, then of the cruise ones."""
    scale: list[float]
    threshold: float


def classify(averages):
    hidden = np.asarray(averages, np.float32) @ _HIDDEN
    hidden += _BIAS
    return (np.tanh(hidden, out=hidden) @ _OUTPUT).argmax(axis=-1)


def alert(record, score, fault):
    return {
        "engine_id": record.engine_id,
        "cycle": record.cycle,
        "regime": record.regime,
        "score": float(score),
        "fault": int(fault),
    }


def arguments():
    parser = argparse.ArgumentParser()
    for name in ("job", "broker", "records", "alerts"):
        parser.add_argument(name)
    parser.add_argument("scaling", type=lambda path: msgspec.json.decode(Path(path).read_bytes(), type=Scaling))
    parser.add_argument("state", type=Path)
    parser.add_argument("--own-source", action="store_true")
    return parser.parse_args()


class Meter:
    """The records that were processed, and the CPU seconds of all threads since `start`."""

    def __init__(self):
        self.records, self.began = 0, None

    def start(self):
        self.began = time.process_time()

    def report(self):
        print(self.records, time.process_time() - self.began)
