"""A network with one hidden layer, run row by row."""

import math

import numpy as np

from gaspath.models.compiled import kernel, routine


def standardisation(X: np.ndarray) -> tuple[np.ndarray, float]:
    """Each column's mean, and one spread for them all: deviations already share a scale, that of the noise."""
    return X.mean(axis=0), float(np.sqrt(X.var(axis=0).mean())) or 1.0


def on_raw_inputs(layer: np.ndarray, centre: np.ndarray, spread: float) -> np.ndarray:
    """A layer for standardised inputs, rewritten to take them as they come."""
    return np.vstack([layer[:-1] / spread, layer[-1] - centre @ layer[:-1] / spread])


def network_outputs(X: np.ndarray, hidden_layer: np.ndarray, output_layer: np.ndarray, tanh: bool) -> np.ndarray:
    """(n, outputs). Layers are (inputs + 1, units), with the biases last. Hidden units are tanh, or x / (1 + |x|)."""
    outputs = np.empty((len(X), output_layer.shape[1]))
    _forward(X, hidden_layer, output_layer, tanh, np.empty(hidden_layer.shape[1]), outputs)
    return outputs


@routine
def _affine(x: np.ndarray, layer: np.ndarray, out: np.ndarray) -> None:
    for j in range(len(out)):
        out[j] = layer[len(x), j]
    for i in range(len(x)):
        value = x[i]
        for j in range(len(out)):
            out[j] += value * layer[i, j]


@kernel
def _forward(
    X: np.ndarray, hidden_layer: np.ndarray, output_layer: np.ndarray, tanh: bool, hidden: np.ndarray, out: np.ndarray
) -> None:
    for row in range(len(X)):
        _affine(X[row], hidden_layer, hidden)
        if tanh:
            for j in range(len(hidden)):
                hidden[j] = math.tanh(hidden[j])
        else:
            for j in range(len(hidden)):
                hidden[j] /= 1.0 + abs(hidden[j])
        _affine(hidden, output_layer, out[row])
