"""Bytewax and Quix Streams, each in an environment of its own, and the alerts that their jobs must write."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np

from benchmarks.peers.job import SENSORS, SMOOTHING, Scaling

SHARED = ["msgspec==0.23.0", "numpy==2.4.6"]
PACKAGES = {
    "bytewax": ["bytewax[kafka]==0.21.1", "confluent-kafka==2.16.2", *SHARED],
    "quix": ["quixstreams==3.28.1", "confluent-kafka==2.12.2", *SHARED],
}
"""Neither sends telemetry unless it is configured to. Quix Streams allows no newer confluent-kafka."""


def command(peer):
    """Starts the peer's script. Its environment is made on first use."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "gaspath"
    python, uv = cache / f"peer-{peer}" / "bin" / "python", [sys.executable, "-m", "uv", "--quiet"]
    if not python.exists():
        subprocess.run([*uv, "venv", "--python", sys.executable, python.parents[1]], check=True)
    subprocess.run([*uv, "pip", "install", "--python", python, *PACKAGES[peer]], check=True)
    return [python, Path(__file__).with_name(f"with_{peer}.py")]


def reference(records, profile):
    """The scaling that puts 1% of a simulated fleet's records past the threshold, and which records those are."""
    engines = len(records.engines)
    values = records.values[:, [profile.channels.index(name) for name in SENSORS]].reshape(-1, 2, engines, 7)
    mean, scale = values.mean(axis=(0, 2)), values.std(axis=(0, 2))
    averages, scores = np.zeros((2, engines, 7)), np.empty(values.shape[:3])
    for flight, regime in np.ndindex(values.shape[:2]):
        averages[regime] += SMOOTHING * ((values[flight, regime] - mean[regime]) / scale[regime] - averages[regime])
        scores[flight, regime] = np.abs(averages).max(axis=(0, 2))
    # Half-way between two scores, so that rounding decides nothing.
    levels = np.unique(scores)
    threshold = levels[np.searchsorted(levels, np.quantile(scores, 0.99)) + np.arange(2)].mean()
    alerts = [
        (records.engines[records.engine[row]], int(records.stamp[row, 0]), records.regimes[records.regime[row]])
        for row in np.flatnonzero(scores > threshold)
    ]
    return Scaling(mean.ravel().tolist(), scale.ravel().tolist(), float(threshold)), sorted(alerts)
