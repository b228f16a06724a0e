"""Training vectors for the networks, made from a handful of cases and from signatures."""

import numpy as np

from gaspath.models.cases import Cases

PER_CLASS = 48
_SMALLEST, _LARGEST = 4.0, 30.0
"""The range of a made-up fault, in standard deviations."""
_NOISE = 0.2, 1.0
"""A symptom is as noisy as one record when a fault is first seen, and steadier with each record after it."""
_REVERSED = 0.25


def from_signatures(signatures: np.ndarray, rng: np.random.Generator, each: int = PER_CLASS) -> Cases:
    """Faults of assorted sizes along each unit direction. A model keeps no raw cases of the classes it knows."""
    label = np.repeat(np.arange(len(signatures)), each)
    size = np.exp(rng.uniform(np.log(_SMALLEST), np.log(_LARGEST), (len(label), 1)))
    return Cases(_disturbed(size * signatures[label], rng), label, np.full(len(label), -1))


def from_cases(cases: Cases, rng: np.random.Generator, each: int = PER_CLASS) -> Cases:
    """`each` vectors per class: its own (a sample, if it has more), then smaller, larger and noisier copies."""
    rows, copied = [], []
    for label in np.unique(cases.label):
        own = rng.permutation(np.flatnonzero(cases.label == label))
        rows.append(np.resize(own, each))
        copied.append(np.arange(each) >= len(own))
    examples, copy = cases.take(np.concatenate(rows)), np.concatenate(copied)
    examples.symptom[copy] = _disturbed(examples.symptom[copy] * rng.lognormal(0, 0.4, (copy.sum(), 1)), rng)
    return examples


def _disturbed(symptom: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Some are reversed, since a sensor can read high or low, and a few cases may all have read high."""
    sign = np.where(rng.random((len(symptom), 1)) < _REVERSED, -1, 1)
    return sign * symptom + rng.uniform(*_NOISE, (len(symptom), 1)) * rng.normal(size=symptom.shape)
