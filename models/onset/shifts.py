"""Arithmetic on (blocks, channels) shifts, which allocates nothing."""

import numpy as np

from gaspath.models.compiled import routine
from gaspath.models.onset.search import Directions, product


@routine
def squared_size(directions: Directions, shift: np.ndarray) -> float:
    total = 0.0
    for b in range(len(shift)):
        total += product(directions.whitener[b], shift[b], shift[b])
    return total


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
