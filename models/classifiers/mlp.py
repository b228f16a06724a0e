"""A multi-layer perceptron (MLP), trained by resilient back-propagation, which scikit-learn's lacks."""

import numpy as np

from gaspath.models.classifiers.base import Classifier
from gaspath.models.classifiers.network import network_outputs, on_raw_inputs, standardisation

_CHUNK = 2048


class MLP(Classifier):
    """One tanh hidden layer and logistic outputs, fitted to targets of 0 and 1 by cross-entropy.

    The papers use squared error. Its slope vanishes on a confident mistake, so a sensor fault, which comes with
    either sign, is learnt with one sign only.
    `decision_function` gives the outputs before the logistic function, where they do not saturate.
    """

    def __init__(self, hidden: int = 40, epochs: int = 300, random_state: int = 0) -> None:
        self.hidden = hidden
        self.epochs = epochs
        self.random_state = random_state

    def _learn(self, X: np.ndarray, labels: np.ndarray) -> None:
        centre, spread = standardisation(X)
        inputs = ((X - centre) / spread).astype(np.float32)
        targets = np.eye(len(self.classes_), dtype=np.float32)[labels]
        rng = np.random.default_rng(self.random_state)
        shapes = (X.shape[1] + 1, self.hidden), (self.hidden + 1, len(self.classes_))
        layers = [rng.normal(0, shape[0] ** -0.5, shape).astype(np.float32) for shape in shapes]
        # Each output starts at its class's odds, which saves the epochs that finding them would take.
        layers[1][-1] = np.log(targets.sum(axis=0) / ((1 - targets).sum(axis=0) + 1))
        steps = [np.full_like(layer, 0.02) for layer in layers]
        signs = [np.zeros_like(layer) for layer in layers]
        for _ in range(self.epochs):
            for layer, step, last, slope in zip(layers, steps, signs, gradients(inputs, targets, *layers), strict=True):
                resilient_step(layer, step, last, slope)
        self.hidden_layer_ = on_raw_inputs(layers[0].astype(np.float64), centre, spread)
        self.output_layer_ = layers[1].astype(np.float64)

    def _outputs(self, X: np.ndarray) -> np.ndarray:
        return network_outputs(X, self.hidden_layer_, self.output_layer_, tanh=True)


def gradients(
    X: np.ndarray, targets: np.ndarray, hidden_layer: np.ndarray, output_layer: np.ndarray
) -> list[np.ndarray]:
    """Of the summed cross-entropy, for each layer. Layers are (inputs + 1, units), with the biases last."""
    slopes = [np.zeros_like(hidden_layer), np.zeros_like(output_layer)]
    for start in range(0, len(X), _CHUNK):
        rows = X[start : start + _CHUNK]
        hidden = np.tanh(rows @ hidden_layer[:-1] + hidden_layer[-1])
        outputs = 0.5 + 0.5 * np.tanh(0.5 * (hidden @ output_layer[:-1] + output_layer[-1]))
        output_error = outputs - targets[start : start + _CHUNK]
        hidden_error = output_error @ output_layer[:-1].T * (1 - hidden * hidden)
        for slope, below, error in zip(slopes, (rows, hidden), (hidden_error, output_error), strict=True):
            slope[:-1] += below.T @ error
            slope[-1] += error.sum(axis=0)
    return slopes


def resilient_step(weights: np.ndarray, step: np.ndarray, last_sign: np.ndarray, slope: np.ndarray) -> None:
    """In place: a weight's step grows while its slope keeps its sign. On a flip it halves, and the weight waits."""
    sign = np.sign(slope)
    agreement = sign * last_sign
    np.clip(step * np.select([agreement > 0, agreement < 0], [1.2, 0.5], 1.0), 1e-6, 0.1, out=step)
    last_sign[:] = np.where(agreement < 0, 0, sign)
    weights -= last_sign * step
