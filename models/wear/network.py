"""A committee of small neural networks: trained by scikit-learn, kept as arrays, and evaluated a row at a time."""

from typing import NamedTuple

import numpy as np

from gaspath.models.compiled import inlined, kernel
from gaspath.models.model_file import Stored

_HIDDEN = (32, 16)
_PENALTY = 0.5
_BATCH, _BATCHES_PER_ROUND, _ROUNDS, _ROUNDS_AVERAGED = 256, 50, 24, 12


class Layers(NamedTuple):
    """Each layer is (members, inputs + 1, outputs) float32, with the biases last."""

    scaling: np.ndarray
    """(4, features): least, greatest, mean and inverse standard deviation."""
    first: np.ndarray
    second: np.ndarray
    third: np.ndarray


class Committee(Stored):
    """Each member is trained without one fold, so that `fit_predict` gives honest errors at no further cost."""

    def __init__(self, seed: int = 0) -> None:
        self.seed = seed

    def fit_predict(self, X: np.ndarray, y: np.ndarray, fold: np.ndarray) -> np.ndarray:
        """Returns each row's prediction by the member that never saw its fold."""
        from sklearn.neural_network import MLPRegressor

        self.scaling_ = np.array([X.min(axis=0), X.max(axis=0), X.mean(axis=0), 1 / np.maximum(X.std(axis=0), 1e-3)])
        centre, scale = y.mean(), max(y.std(), 1e-9)
        inputs = ((X - self.scaling_[2]) * self.scaling_[3]).astype(np.float32)
        targets = ((y - centre) / scale).astype(np.float32)
        random = np.random.default_rng(self.seed)
        members, held_out = [], np.empty(len(y))
        for f in np.unique(fold):
            network = MLPRegressor(
                hidden_layer_sizes=_HIDDEN,
                alpha=_PENALTY,
                batch_size=_BATCH,
                learning_rate_init=0.005,
                shuffle=False,
                random_state=int(random.integers(2**31)),
            )
            visited, others = [], np.flatnonzero(fold != f)
            for _ in range(_ROUNDS):
                rows = random.choice(others, _BATCH * _BATCHES_PER_ROUND)
                network.partial_fit(inputs[rows], targets[rows])
                visited.append([np.r_[w, [b]] for w, b in zip(network.coefs_, network.intercepts_, strict=True)])
            # The mean of the late weights is steadier than the last of them.
            layers = [np.mean(layer, axis=0) for layer in zip(*visited[-_ROUNDS_AVERAGED:], strict=True)]
            # The penalty drives idle weights to denormal numbers, which are very slow to multiply.
            layers = [np.where(np.abs(layer) < 1e-6, 0, layer) for layer in layers]
            layers[-1] *= scale
            layers[-1][-1] += centre
            members.append(layers)
            signal = inputs[fold == f]
            for layer in layers[:-1]:
                signal = np.maximum(signal @ layer[:-1] + layer[-1], 0)
            held_out[fold == f] = signal @ layers[-1][:-1, 0] + layers[-1][-1, 0]
        self.layers_ = [np.array(layer, np.float32) for layer in zip(*members, strict=True)]
        return held_out

    def predict(self, X: np.ndarray) -> np.ndarray:
        y = np.empty(len(X))
        signals = np.empty((4, max(X.shape[1], *_HIDDEN)), np.float32)
        _predict(Layers(self.scaling_, *self.layers_), X, signals, y)
        return y


@inlined
def _apply(layer: np.ndarray, member: int, inputs: np.ndarray, outputs: np.ndarray, least: float) -> None:
    bias = layer.shape[1] - 1
    for o in range(layer.shape[2]):
        outputs[o] = layer[member, bias, o]
    for j in range(bias):
        x = inputs[j]
        if x > least:
            for o in range(layer.shape[2]):
                outputs[o] += x * layer[member, j, o]


@kernel
def _predict(layers: Layers, X: np.ndarray, signals: np.ndarray, y: np.ndarray) -> None:
    scaling = layers.scaling
    for i in range(len(X)):
        for j in range(X.shape[1]):
            # Beyond its training range a network's answer is arbitrary.
            signals[0, j] = (min(max(X[i, j], scaling[0, j]), scaling[1, j]) - scaling[2, j]) * scaling[3, j]
        total = 0.0
        for member in range(len(layers.first)):
            _apply(layers.first, member, signals[0], signals[1], -np.inf)
            _apply(layers.second, member, signals[1], signals[2], 0.0)
            _apply(layers.third, member, signals[2], signals[3], 0.0)
            total += signals[3, 0]
        y[i] = total / len(layers.first)
