"""The regularised extreme learning machine (RELM): a random hidden layer, and ridge regression on its outputs."""

import numpy as np

from gaspath.models.classifiers.base import Classifier
from gaspath.models.classifiers.network import network_outputs, on_raw_inputs, standardisation

PENALTIES = np.logspace(-4, 3, 8)
_CHUNK = 2048


class RELM(Classifier):
    """Outputs aim at 1 for the true class and -1 for the others.

    The penalty is the one of `PENALTIES` with the least leave-one-out error, in closed form, on up to `max_left_out`
    evenly spaced rows. Hidden outputs are formed a chunk at a time, so memory does not grow with the rows.
    The hidden units' sigmoid is x / (1 + |x|), which needs no exponential; `gain` is the spread of their inputs.
    """

    def __init__(self, hidden: int = 1000, gain: float = 1.0, max_left_out: int = 8192, random_state: int = 0) -> None:
        self.hidden = hidden
        self.gain = gain
        self.max_left_out = max_left_out
        self.random_state = random_state

    def _learn(self, X: np.ndarray, labels: np.ndarray) -> None:
        layer = np.random.default_rng(self.random_state).normal(0, self.gain, (X.shape[1] + 1, self.hidden))
        layer[:-1] /= np.sqrt(X.shape[1])
        self.hidden_layer_ = on_raw_inputs(layer, *standardisation(X))
        targets = 2 * np.eye(len(self.classes_)) - 1

        gram, moments = np.zeros((self.hidden + 1, self.hidden + 1)), np.zeros((self.hidden + 1, len(targets)))
        for start in range(0, len(X), _CHUNK):
            H = self._hidden_outputs(X[start : start + _CHUNK])
            gram += H.T @ H
            moments += H.T @ targets[labels[start : start + _CHUNK]]
        strengths, axes = np.linalg.eigh(gram)
        inverses = 1 / (strengths.clip(0) + PENALTIES[:, None])
        solutions = inverses[:, :, None] * (axes.T @ moments)

        left_out = np.linspace(0, len(X) - 1, min(len(X), self.max_left_out)).round().astype(int)
        self.errors_ = np.zeros(len(PENALTIES))
        for rows in np.array_split(left_out, len(left_out) // _CHUNK + 1):
            rotated = self._hidden_outputs(X[rows]) @ axes
            leverage = inverses @ (rotated**2).T
            residuals = (targets[labels[rows]] - rotated @ solutions) / (1 - leverage)[:, :, None]
            self.errors_ += (residuals**2).sum(axis=(1, 2)) / len(left_out)
        best = self.errors_.argmin()
        self.penalty_ = float(PENALTIES[best])
        self.output_layer_ = axes @ solutions[best]

    def _hidden_outputs(self, X: np.ndarray) -> np.ndarray:
        """(n, hidden + 1), with a last column of ones."""
        H = np.ones((len(X), self.hidden + 1))
        inputs = X @ self.hidden_layer_[:-1]
        inputs += self.hidden_layer_[-1]
        H[:, :-1] += np.abs(inputs)
        np.divide(inputs, H[:, :-1], out=H[:, :-1])
        return H

    def _outputs(self, X: np.ndarray) -> np.ndarray:
        return network_outputs(X, self.hidden_layer_, self.output_layer_, tanh=False)
