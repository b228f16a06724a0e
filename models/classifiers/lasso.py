"""The lasso for one signal, solved exactly by following its path down from an empty code.

Atoms of one fault are nearly parallel, so iterative solvers crawl. The path has about as many turns as the signal
has entries.
"""

import math
from typing import NamedTuple

import numpy as np

from gaspath.models.compiled import kernel, routine

_DEPENDENT = 1e-10


class Workspace(NamedTuple):
    """`active` and `code` hold the result: which atoms are used, and how much of each."""

    active: np.ndarray
    code: np.ndarray
    step: np.ndarray
    factor: np.ndarray
    direction: np.ndarray
    correlation: np.ndarray
    slope: np.ndarray
    taken: np.ndarray

    @classmethod
    def of(cls, features: int, atoms: int) -> "Workspace":
        return cls(
            active=np.empty(features + 1, np.int64),
            code=np.empty(features + 1),
            step=np.empty(features + 1),
            factor=np.empty((features + 1, features + 1)),
            direction=np.empty(features),
            correlation=np.empty(atoms),
            slope=np.empty(atoms),
            taken=np.empty(atoms, np.bool_),
        )


@routine
def _correlate(atoms: np.ndarray, count: int, signal: np.ndarray, out: np.ndarray) -> None:
    for j in range(count):
        out[j] = 0.0
    for i in range(len(signal)):
        value = signal[i]
        for j in range(count):
            out[j] += value * atoms[i, j]


@routine
def _extend_factor(atoms: np.ndarray, active: np.ndarray, row: int, factor: np.ndarray) -> bool:
    """Add a row to the Cholesky factor of the active atoms' Gram matrix. False if that atom depends on those before."""
    total = 0.0
    for k in range(row + 1):
        total = 0.0
        for i in range(len(atoms)):
            total += atoms[i, active[row]] * atoms[i, active[k]]
        for m in range(k):
            total -= factor[row, m] * factor[k, m]
        factor[row, k] = total / factor[k, k] if k < row else math.sqrt(abs(total))
    return total > _DEPENDENT


@kernel
def lasso(atoms: np.ndarray, count: int, signal: np.ndarray, penalty: float, work: Workspace) -> int:
    """Minimise |signal - atoms x|² + penalty |x|₁ over the first `count` columns, and return how many are used."""
    active, code, step, factor, direction, correlation, slope, taken = work
    _correlate(atoms, count, signal, correlation)
    level, entering, leaving, used = 0.0, -1, -1, 0
    for j in range(count):
        taken[j] = False
        if abs(correlation[j]) > level:
            level, entering = abs(correlation[j]), j

    for _ in range(20 * len(signal)):
        if level <= penalty / 2:
            break
        if entering >= 0:
            active[used], code[used], taken[entering] = entering, 0.0, True
            if _extend_factor(atoms, active, used, factor) and used < len(signal):
                used += 1

        # The step along which all active correlations shrink alike.
        for k in range(used):
            total = 1.0 if correlation[active[k]] > 0 else -1.0
            for m in range(k):
                total -= factor[k, m] * step[m]
            step[k] = total / factor[k, k]
        for k in range(used - 1, -1, -1):
            for m in range(k + 1, used):
                step[k] -= factor[m, k] * step[m]
            step[k] /= factor[k, k]
        for i in range(len(signal)):
            direction[i] = 0.0
            for k in range(used):
                direction[i] += step[k] * atoms[i, active[k]]
        _correlate(atoms, count, direction, slope)

        # Go as far as the first atom that catches up, or the first coefficient that reaches zero.
        length, entering, leaving = level - penalty / 2, -1, -1
        for j in range(count):
            ahead = correlation[j] - length * slope[j]
            if abs(ahead) > level - length + _DEPENDENT and not taken[j]:
                sign = 1.0 if ahead > 0 else -1.0
                length, entering = max((level - sign * correlation[j]) / (1.0 - sign * slope[j]), 0.0), j
        for k in range(used):
            if code[k] * step[k] < 0 and -code[k] / step[k] < length:
                length, entering, leaving = -code[k] / step[k], -1, k
        for k in range(used):
            code[k] += length * step[k]
        for j in range(count):
            correlation[j] -= length * slope[j]
        level -= length

        if leaving >= 0:
            taken[active[leaving]] = False
            used -= 1
            for k in range(leaving, used):
                active[k], code[k] = active[k + 1], code[k + 1]
                _extend_factor(atoms, active, k, factor)
        elif entering < 0:
            break
    return used
