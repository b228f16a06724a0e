"""The body of a ResNet, over weights named as timm and torchvision name them."""

from collections.abc import Callable
from functools import cached_property, lru_cache

import numpy as np

from gaspath.models.model_file import Stored
from gaspath.models.transfer import network
from gaspath.models.transfer.network import Tensors, Weights, functional, torch
from gaspath.models.transfer.plots import draw

STAGES = ("layer1", "layer2", "layer3")
"""The fourth stage is left out: it holds most of the weights, and blurs away which sensor a peak belongs to."""
STEPS = 150
_IMAGENET_MEAN, _IMAGENET_SPREAD = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[:, :, None, None]


class ResNet(Stored):
    def __init__(self, weights: Weights) -> None:
        self.weights = weights

    def maps(self, symptom: np.ndarray) -> torch.Tensor:
        """(1, channels, rows, columns): the last stage's response to one symptom's plot."""
        return self._maps(np.asarray(symptom, np.float64).tobytes())

    @cached_property
    def _maps(self) -> Callable[[bytes], torch.Tensor]:
        # The body is frozen, and cross-validation shows it the same plots again and again.
        weights = network.tensors(self.weights)
        return lru_cache(2048)(lambda symptom: _forward(weights, draw(np.frombuffer(symptom))[None]))

    @classmethod
    def trained_on(cls, symptom: np.ndarray, label: np.ndarray, start: "ResNet | None", seed: int = 0) -> "ResNet":
        """A body trained to name another machine's plots: from `start`, or else a small one from nothing."""
        rng = np.random.default_rng(seed)
        body = _untrained(rng) if start is None else start.weights
        features = pool(cls(body).maps(symptom[0])).shape[1]

        def forward(weights: Tensors, rows: np.ndarray) -> torch.Tensor:
            images = np.stack([draw(vector) for vector in symptom[rows]])
            return network.dense(weights, "output", pool(_forward(weights, images, training=True)))

        output = {name: array / 10 for name, array in network.layer("output", (label.max() + 1, features), rng).items()}
        rate = 3e-3 if start is None else 3e-4
        weights = network.train(body | output, forward, label, rng, steps=STEPS, rate=rate, batch=16)
        return cls({name: weights[name] for name in body})


def pool(maps: torch.Tensor) -> torch.Tensor:
    """Each channel's maximum in each column. Pooling across columns too would lose which sensors moved."""
    return maps.amax(dim=2).flatten(1)


def _forward(weights: Tensors, images: np.ndarray, training: bool = False) -> torch.Tensor:
    def convolve(signal: torch.Tensor, name: str, norm: str, stride: int = 1) -> torch.Tensor:
        kernel = weights[f"{name}.weight"]
        signal = functional.conv2d(signal, kernel, stride=stride, padding=kernel.shape[-1] // 2)
        mean, variance, gain, bias = (weights[f"{norm}.{p}"] for p in ("running_mean", "running_var", "weight", "bias"))
        return functional.batch_norm(signal, mean, variance, gain, bias, training)

    signal = ((torch.from_numpy(images) - _IMAGENET_MEAN) / _IMAGENET_SPREAD).contiguous(
        memory_format=torch.channels_last
    )
    signal = functional.max_pool2d(convolve(signal, "conv1", "bn1", 2).relu(), 3, 2, 1)
    for stage in STAGES:
        index = 0
        while f"{(block := f'{stage}.{index}')}.conv1.weight" in weights:
            stride = 2 if index == 0 and stage != STAGES[0] else 1
            shortcut = signal
            if f"{block}.downsample.0.weight" in weights:
                shortcut = convolve(signal, f"{block}.downsample.0", f"{block}.downsample.1", stride)
            # A bottleneck block has three convolutions, and strides in the middle one.
            strides = (1, stride, 1) if f"{block}.conv3.weight" in weights else (stride, 1)
            for i, step in enumerate(strides, 1):
                signal = convolve(signal if i == 1 else signal.relu(), f"{block}.conv{i}", f"{block}.bn{i}", step)
            signal = (signal + shortcut).relu()
            index += 1
    return signal


def _untrained(rng: np.random.Generator) -> Weights:
    """One narrow block a stage: a few thousand plots do not need, and could not train, more."""
    layers: list[tuple[str, str, tuple[int, ...]]] = [("conv1", "bn1", (16, 3, 7, 7))]
    for stage, before, after in zip(STAGES, (16, 16, 32), (16, 32, 64), strict=True):
        layers += [
            (f"{stage}.0.conv1", f"{stage}.0.bn1", (after, before, 3, 3)),
            (f"{stage}.0.conv2", f"{stage}.0.bn2", (after, after, 3, 3)),
            (f"{stage}.0.downsample.0", f"{stage}.0.downsample.1", (after, before, 1, 1)),
        ]
    weights = {}
    for name, norm, shape in layers:
        weights[f"{name}.weight"] = network.layer(name, shape, rng)[f"{name}.weight"]
        for part, value in {"weight": 1, "bias": 0, "running_mean": 0, "running_var": 1}.items():
            weights[f"{norm}.{part}"] = np.full(shape[0], value, np.float32)
    return weights
