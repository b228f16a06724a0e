"""Feature selection by minimum redundancy and maximum relevance (mRMR), in its form for continuous features."""

import numpy as np


def select_features(symptom: np.ndarray, label: np.ndarray, count: int) -> np.ndarray:
    """The `count` best columns of (n, features), the best first.

    Relevance is the correlation ratio with the label, and redundancy the mean absolute correlation with the
    columns already chosen. Mutual information cannot be estimated from a handful of cases.
    """
    centred = symptom - symptom.mean(axis=0)
    unit = centred / np.maximum(np.linalg.norm(centred, axis=0), 1e-12)
    members = label == np.unique(label)[:, None]
    relevance = np.sqrt(((members @ unit) ** 2 / members.sum(axis=1, keepdims=True)).sum(axis=0))
    correlation = np.abs(unit.T @ unit)
    chosen = [int(relevance.argmax())]
    while len(chosen) < count:
        merit = relevance - correlation[chosen].mean(axis=0)
        merit[chosen] = -np.inf
        chosen.append(int(merit.argmax()))
    return np.array(chosen)
