"""Arithmetic on (blocks, channels) shifts, which allocates nothing."""

import numpy as np

from gaspath.models.compiled import routine
from gaspath.models.onset.search import Directions, product


@routine
def inner(directions: Directions, one: np.ndarray, other: np.ndarray) -> float:
    total = 0.0
    for b in range(len(one)):
        total += product(directions.whitener[b], one[b], other[b])
    return total


@routine
def squared_size(directions: Directions, shift: np.ndarray) -> float:
    return inner(directions, shift, shift)


@routine
def copy_to(source: np.ndarray, target: np.ndarray) -> None:
    for b in range(source.shape[0]):
        for c in range(source.shape[1]):
            target[b, c] = source[b, c]


@routine
def add_to(source: np.ndarray, times: float, target: np.ndarray) -> None:
    for b in range(source.shape[0]):
        for c in range(source.shape[1]):
            target[b, c] += times * source[b, c]
