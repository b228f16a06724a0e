"""Classification by the mean inverse-square distance to each class's training rows."""

import math

import numpy as np

from gaspath.models.classifiers.base import Classifier, sample_by_class
from gaspath.models.compiled import kernel


class InverseSquare(Classifier):
    """Outputs are the logarithms of those means, over a random sample of at most `rows_per_class` of each class."""

    def __init__(self, rows_per_class: int = 1000, random_state: int = 0) -> None:
        self.rows_per_class = rows_per_class
        self.random_state = random_state

    def _learn(self, X: np.ndarray, labels: np.ndarray) -> None:
        self.references_, self.starts_ = sample_by_class(X, labels, self.rows_per_class, self.random_state)

    def _outputs(self, X: np.ndarray) -> np.ndarray:
        outputs = np.empty((len(X), len(self.classes_)))
        _closeness(X, self.references_, self.starts_, np.empty(np.diff(self.starts_).max()), outputs)
        return outputs


@kernel
def _closeness(X: np.ndarray, references: np.ndarray, starts: np.ndarray, squares: np.ndarray, out: np.ndarray) -> None:
    # Class by class, so that one class's rows stay in the processor's cache.
    for c in range(len(starts) - 1):
        count = starts[c + 1] - starts[c]
        for row in range(len(X)):
            for j in range(count):
                squares[j] = 1e-100  # Keeps an exact match finite.
            for i in range(X.shape[1]):
                value, others = X[row, i], references[i, starts[c] : starts[c + 1]]
                for j in range(count):
                    squares[j] += (value - others[j]) * (value - others[j])
            total = 1e-300
            for j in range(count):
                total += 1.0 / squares[j]
            out[row, c] = math.log(total / count)
