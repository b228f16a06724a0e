"""Names a fault by the directions in which it moves the whitened readings.

Many faults of a running plant swing to and fro, so a class is a few weighted axes and not one arrow. An episode is
matched row by row, and its name is the class that explains most of what is there beyond the noise.
"""

import math
from typing import NamedTuple

import numpy as np

from gaspath.models.compiled import kernel
from gaspath.models.model_file import Stored

AXES = 4
_HALF_WEIGHT = 0.15
"""An axis that carries this share of a class's rows counts half."""
_TEMPERATURE = 0.02


class Classes(NamedTuple):
    axes: np.ndarray
    """(classes, AXES, sensors). The first is the unit signature, and the others are shortened by their weights."""
    weights: np.ndarray
    """(classes,): the sum of the axes' squared lengths, which is what they pick up of pure noise."""
    leans: np.ndarray
    """(classes,): from 0 for rows on both sides of the signature, to 1 for a steady shift."""
    sureness: np.ndarray
    """(classes,): how well the lean is known."""
    least_match: float
    """The share of an episode that a class must explain to be likelier than `unknown`."""
    surplus: np.ndarray
    """(classes,): how much more than that it must explain for being better known."""


class Signatures(Stored):
    """Keeps sums, so that cases can be added to a class at any time."""

    def __init__(self, sensors: int) -> None:
        self.names: list[str] = []
        self.rows = np.zeros(0)
        self.sums = np.zeros((0, sensors))
        self.products = np.zeros((0, sensors, sensors))
        self.axes = np.zeros((0, AXES, sensors))
        self.leans = np.zeros(0)

    def add(self, name: str, symptoms: np.ndarray) -> None:
        """`symptoms`: (n, sensors) whitened deviations of rows with this fault."""
        if name not in self.names:
            self.names = [*self.names, name]
            for kept in ("rows", "sums", "products", "axes", "leans"):
                array = getattr(self, kept)
                setattr(self, kept, np.concatenate([array, np.zeros((1, *array.shape[1:]))]))
        k, sensors = self.names.index(name), symptoms.shape[1]
        # Large rows count alike, and rows lost in the noise count little.
        weight = 1 / ((symptoms**2).sum(axis=1) + sensors)
        shrunk = symptoms * np.sqrt(weight)[:, None]
        self.rows[k] += len(symptoms)
        self.sums[k] += shrunk.sum(axis=0)
        self.products[k] += shrunk.T @ shrunk - weight.sum() * np.eye(sensors)

        values, vectors = np.linalg.eigh(self.products[k] / self.rows[k])
        values, vectors = np.maximum(values[::-1][:AXES], 0), vectors.T[::-1][:AXES]
        values[0] = max(values[0], 1e-9)
        weights = values / (values + _HALF_WEIGHT * values.sum())
        along = vectors[0] @ self.sums[k] / self.rows[k]
        self.axes[k, : len(values)] = math.copysign(1, along) * vectors * np.sqrt(weights / weights[0])[:, None]
        self.leans[k] = min(abs(along) / np.sqrt(values[0]), 1.0)

    def arrays(self) -> Classes:
        # With few sensors, unrelated directions agree more by chance.
        least_match = min(0.15 + 2.5 / self.axes.shape[2], 0.6)
        weights, sureness = (self.axes**2).sum(axis=(1, 2)), self.rows / (self.rows + 10)
        return Classes(self.axes, weights, self.leans, sureness, least_match, 0.2 * (1 - self.rows**-0.5))


@kernel
def accumulate(classes: Classes, z: np.ndarray, keep: float, tally: np.ndarray) -> None:
    """Add a whitened row to an episode's `tally`, (classes + 1, 3), of which the share `keep` is kept.

    A class's entries are the energy that it explains, and the row's signed and squared parts along its signature.
    The last row holds the energy that there is to explain, and the number of rows.
    """
    length = 0.0
    for j in range(len(z)):
        length += z[j] * z[j]
    weight = 1 / (length + len(z))
    for k in range(len(classes.axes)):
        explained, along = -classes.weights[k], 0.0
        for a in range(AXES - 1, -1, -1):
            along = 0.0
            for j in range(len(z)):
                along += classes.axes[k, a, j] * z[j]
            explained += along * along
        tally[k, 0] = keep * tally[k, 0] + weight * explained
        tally[k, 1] = keep * tally[k, 1] + math.sqrt(weight) * along
        tally[k, 2] = keep * tally[k, 2] + weight * along * along
    tally[-1, 0] = keep * tally[-1, 0] + weight * (length - len(z))
    tally[-1, 1] = keep * tally[-1, 1] + 1


@kernel
def name(classes: Classes, tally: np.ndarray, causes: np.ndarray) -> int:
    """Fill `causes`, (classes + 1,), with probabilities, and return the likeliest. The last is `unknown`."""
    best, unknown, rows = 0, len(causes) - 1, tally[-1, 1]
    for k in range(len(classes.axes)):
        lean = tally[k, 1] / math.sqrt(tally[k, 2] * rows + 1e-12)
        opposed = (min(lean, 0.0) * classes.leans[k]) ** 4
        unlike = classes.sureness[k] * ((classes.leans[k] - lean) / 2) ** 2
        causes[k] = tally[k, 0] / max(tally[-1, 0], 0.02 * rows + 1e-12) * (1 - max(opposed, unlike))
        if causes[k] > causes[best]:
            best = k
    causes[unknown] = classes.least_match + (classes.surplus[best] if unknown else 0.0)
    best = best if causes[best] > causes[unknown] else unknown
    top, total = causes[best], 0.0
    for k in range(len(causes)):
        causes[k] = math.exp((causes[k] - top) / _TEMPERATURE)
        total += causes[k]
    for k in range(len(causes)):
        causes[k] /= total
    return best
