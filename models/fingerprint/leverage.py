"""How far a row's conditions are from those that the baseline was fitted to."""

from typing import NamedTuple

import numpy as np

from gaspath.models.baseline import polynomial_terms
from gaspath.models.compiled import inlined

_UNSEEN = 0.01
"""A combination of terms with less variance than this was, in effect, not varied in training."""


class Leverage(NamedTuple):
    centre: np.ndarray
    scale: np.ndarray
    forms: np.ndarray
    """(2, terms, terms). The first gives the usual leverage. The second measures only what training did not vary,
    such as the curve between two load levels, where the baseline has fitted the conditions' noise."""
    edges: np.ndarray
    """(2,): what the forms reach on training rows."""


def fit_leverage(conditions: np.ndarray, floor: np.ndarray) -> Leverage:
    conditions = conditions[:: len(conditions) // 20_000 + 1]
    low, centre, high = np.quantile(conditions, [0.005, 0.5, 0.995], axis=0).reshape(3, -1)
    scale = np.maximum((high - low) / 5, floor)
    z = (conditions - centre) / scale
    terms = polynomial_terms(z[(np.abs(z) < 10).all(axis=1)])
    values, vectors = np.linalg.eigh(terms.T @ terms / len(terms))
    forms = np.array([(values + _UNSEEN) ** -0.5, 1 / (1 + (values / _UNSEEN) ** 2)])[:, :, None] * vectors.T
    edges = np.quantile(((terms @ forms.transpose(0, 2, 1)) ** 2).sum(axis=2), 0.995, axis=1)
    forms[0] /= np.sqrt(edges[0])
    return Leverage(centre, scale, np.ascontiguousarray(forms), np.array([1.0, edges[1]]))


def usual_jump(conditions: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """(conditions,): a change from one row to the next that is far beyond the usual, such as a new set point."""
    return np.maximum(15 * np.quantile(np.abs(np.diff(conditions, axis=0)), 0.99, axis=0), scale / 2)


@inlined
def jumped(jump: np.ndarray, conditions: np.ndarray, previous: np.ndarray) -> bool:
    """Whether a condition has jumped since `previous`, which is brought up to date."""
    found = False
    for a in range(len(conditions)):
        found |= abs(conditions[a] - previous[a]) > jump[a]
        previous[a] = conditions[a]
    return found


@inlined
def excess_leverage(leverage: Leverage, conditions: np.ndarray, terms: np.ndarray, out: np.ndarray) -> None:
    """Both forms into `out`, (2,): 0 among the training conditions, and growing outside them."""
    terms[0], t = 1.0, 1 + len(conditions)
    for a in range(len(conditions)):
        terms[1 + a] = (conditions[a] - leverage.centre[a]) / leverage.scale[a]
    for a in range(len(conditions)):
        for b in range(a, len(conditions)):
            terms[t] = terms[1 + a] * terms[1 + b]
            t += 1
    for k in range(2):
        total = 0.0
        for a in range(t):
            z = 0.0
            for b in range(t):
                z += leverage.forms[k, a, b] * terms[b]
            total += z * z
        out[k] = max(total - leverage.edges[k], 0.0)
