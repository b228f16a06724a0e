"""The order of one machine's features that makes its symptoms look most like another's."""

from itertools import combinations

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

SAMPLE = 96
STARTS = 8
SWEEPS = 4


def least_mmd_order(source: np.ndarray, target: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The order of `target`'s columns with the least maximum mean discrepancy from `source` that a search finds.

    Both are (rows, features). With a Gaussian kernel, reordering changes only the MMD's cross term, the mean
    kernel between the two sets, so that is what is maximised. There are too many orders to try them all.
    """
    source, target = (rng.permutation(rows)[:SAMPLE] for rows in (source, target))
    width = np.sqrt(max(np.median(cdist(source, target, "sqeuclidean")), 1e-12))
    source, target = source / width, target / width
    starts = [_assign(source, target, rng.permutation(source.shape[1])) for _ in range(STARTS)]
    return _swap(source, target, max(starts, key=lambda order: _kernel(source, target[:, order]).sum()))


def _kernel(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    return np.exp(-cdist(source, target, "sqeuclidean"))


def _assign(source: np.ndarray, target: np.ndarray, order: np.ndarray) -> np.ndarray:
    """The cross term is convex in the permutation matrix, so the best assignment for its gradient never lowers it."""
    for _ in range(SWEEPS):
        order = linear_sum_assignment(source.T @ _kernel(source, target[:, order]) @ target, maximize=True)[1]
    return order


def _swap(source: np.ndarray, target: np.ndarray, order: np.ndarray) -> np.ndarray:
    kernel = _kernel(source, target[:, order])
    for _ in range(SWEEPS):
        before = order.copy()
        for i, j in combinations(range(len(order)), 2):
            change = np.outer(source[:, i] - source[:, j], target[:, order[j]] - target[:, order[i]])
            swapped = kernel * np.exp(2 * change)
            if swapped.sum() > kernel.sum():
                kernel, order[[i, j]] = swapped, order[[j, i]]
        if np.array_equal(order, before):
            break
    return order
