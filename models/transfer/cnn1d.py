"""A one-dimensional convolutional network, pre-trained on another machine's faults and fine-tuned on this one's."""

from functools import cached_property

import numpy as np

from gaspath.models.model_file import Stored
from gaspath.models.transfer import network
from gaspath.models.transfer.alignment import least_mmd_order
from gaspath.models.transfer.mrmr import select_features
from gaspath.models.transfer.network import Tensors, Weights, functional, torch
from gaspath.models.transfer.plots import zoom

CONVOLUTIONS = {"first": (16, 1, 4), "second": (32, 16, 6), "third": (64, 32, 8)}
"""(filters, channels in, kernel size), as in the paper."""
STEPS = 200
MAX_FEATURES = 128
"""Aligning costs the square of the number of features."""


class Cnn1d(Stored):
    """Names symptoms. `columns_` are the features that it reads, in the order that it reads them."""

    def __init__(self, classes: int, seed: int = 0) -> None:
        self.classes = classes
        self.seed = seed

    def fit(self, symptom: np.ndarray, label: np.ndarray, source: "Source | None" = None) -> "Cnn1d":
        """Without a source it learns from these cases alone, on every feature."""
        rng = np.random.default_rng(self.seed)
        self.columns_ = np.arange(symptom.shape[1])
        if source is not None:
            chosen = select_features(zoom(symptom), label, source.inputs.shape[1])
            self.columns_ = chosen[least_mmd_order(source.inputs, zoom(symptom[:, chosen]), rng)]
        start = {} if source is None else source.convolutions
        self.weights_ = _fit(zoom(symptom[:, self.columns_]), label, self.classes, start, rng)
        vars(self).pop("_tensors", None)
        return self

    def predict_proba(self, symptom: np.ndarray) -> np.ndarray:
        def logits(vector: np.ndarray) -> torch.Tensor:
            return _forward(self._tensors, zoom(vector[None, self.columns_]))

        return network.probabilities(logits, symptom, self.classes)

    @cached_property
    def _tensors(self) -> Tensors:
        return network.tensors(self.weights_)


class Source:
    """Convolutions trained on another machine's faults, on no more features than the target machine has."""

    def __init__(self, symptom: np.ndarray, label: np.ndarray, target_features: int, seed: int = 0) -> None:
        count = min(symptom.shape[1], target_features, MAX_FEATURES)
        self.inputs = zoom(symptom[:, np.sort(select_features(zoom(symptom), label, count))])
        weights = _fit(self.inputs, label, label.max() + 1, {}, np.random.default_rng(seed))
        self.convolutions = {name: array for name, array in weights.items() if name.split(".")[0] in CONVOLUTIONS}


def _fit(inputs: np.ndarray, label: np.ndarray, classes: int, start: Weights, rng: np.random.Generator) -> Weights:
    weights = network.layer("output", (classes, CONVOLUTIONS["third"][0] * ((inputs.shape[1] + 1) // 2)), rng)
    for name, shape in CONVOLUTIONS.items():
        weights |= network.layer(name, shape, rng)
    return network.train(weights | start, lambda w, rows: _forward(w, inputs[rows]), label, rng, steps=STEPS, rate=3e-3)


def _forward(weights: Tensors, inputs: np.ndarray) -> torch.Tensor:
    signal = torch.tensor(inputs, dtype=torch.float32)[:, None]
    for name, (_, _, kernel) in CONVOLUTIONS.items():
        causal = functional.pad(signal, (kernel - 1, 0))
        signal = functional.conv1d(causal, weights[f"{name}.weight"], weights[f"{name}.bias"]).relu()
    return network.dense(weights, "output", functional.max_pool1d(signal, 2, ceil_mode=True).flatten(1))
