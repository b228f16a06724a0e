"""Whether transfer helped: the same cases, held out whole, named with it and without it."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gaspath.models.cases import Cases, nearest_direction

LEAST_CASES = 6
"""In classes that have two or more, since one must be left to learn from."""
FOLDS = 3
_MOST_CASES = 30
"""Tested, per class."""

Contender = Callable[[Cases, np.ndarray], np.ndarray]
"""Learns from the vectors, and returns the class of each symptom."""


class Comparison(NamedTuple):
    cases: int
    accuracy: dict[str, float]
    """The share of each held-out case's vectors that were named rightly, averaged over the cases."""
    winner: str
    """Of equals, the one listed last, which is the simplest."""
    clear: bool
    """Whether the gap between transfer and the best of the rest is more than two standard errors."""


def compare(transfer: dict[str, Contender], examples: Cases, cases: Cases, classes: int) -> Comparison | None:
    """`transfer` holds the networks, the one with transfer first. `examples` are training vectors made from `cases`.

    None if there are too few cases.
    """
    fold = np.full(cases.case.max() + 1, -1)
    for label in np.unique(cases.label):
        own = np.unique(cases.case[cases.label == label])[:_MOST_CASES]
        if len(own) > 1:
            fold[own] = (np.arange(len(own)) + label) % FOLDS
    tested = np.flatnonzero(fold >= 0)
    if len(tested) < LEAST_CASES:
        return None

    signatures = examples.take(examples.case < 0)
    right = {name: np.zeros(len(cases.label)) for name in (*transfer, "nearest direction")}
    for k in np.unique(fold[tested]):
        held = fold[cases.case] == k
        training = examples.take(~np.isin(examples.case, cases.case[held]))
        verdicts = [contender(training, cases.symptom[held]) for contender in transfer.values()]
        verdicts.append(nearest_direction(cases.take(~held).joined(signatures), cases.symptom[held], classes))
        for hits, verdict in zip(right.values(), verdicts, strict=True):
            hits[held] = verdict == cases.label[held]

    by_case = np.array([(np.bincount(cases.case, hits) / np.bincount(cases.case))[tested] for hits in right.values()])
    accuracy = dict(zip(right, by_case.mean(axis=1).tolist(), strict=True))
    lead = by_case[0] - max(by_case[1:], key=np.mean)
    clear = abs(lead.mean()) > 2 * lead.std(ddof=1) / np.sqrt(len(lead))
    return Comparison(len(tested), accuracy, max(reversed(accuracy), key=accuracy.__getitem__), bool(clear))
