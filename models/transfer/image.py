"""Naming a fault from the look of its plot: a new head on a frozen ResNet."""

import io
from functools import cached_property

import numpy as np

from gaspath.models.model_file import Stored
from gaspath.models.transfer import network
from gaspath.models.transfer.network import Tensors, functional, torch
from gaspath.models.transfer.plots import draw
from gaspath.models.transfer.resnet import ResNet, pool

HIDDEN = 256
STEPS = 200
PICTURE_SCALE = 3


class ImageNamer(Stored):
    def __init__(self, body: ResNet, classes: int, seed: int = 0) -> None:
        self.body = body
        self.classes = classes
        self.seed = seed

    def fit(self, symptom: np.ndarray, label: np.ndarray) -> "ImageNamer":
        rng = np.random.default_rng(self.seed)
        features = np.concatenate([pool(self.body.maps(vector)).numpy() for vector in symptom])
        # One scale for all features: a scale each would blow up those that a handful of cases happen not to move.
        self.centre_, self.scale_ = features.mean(axis=0), float(np.sqrt(features.var(axis=0).mean())) or 1.0
        start = network.layer("hidden", (HIDDEN, features.shape[1]), rng)
        start |= network.layer("output", (self.classes, HIDDEN), rng)
        start["hidden.weight"] /= 10
        inputs = torch.from_numpy(features)
        self.head_ = network.train(
            start, lambda w, rows: self._head(w, inputs[rows]), label, rng, steps=STEPS, rate=1e-3
        )
        vars(self).pop("_tensors", None)
        return self

    def predict_proba(self, symptom: np.ndarray) -> np.ndarray:
        return network.probabilities(lambda vector: self._logits(self.body.maps(vector)), symptom, self.classes)

    def attention(self, symptom: np.ndarray, cause: int | None = None) -> np.ndarray:
        """Grad-CAM: (rows, columns) from 0 to 1, how much each part of one symptom's plot spoke for the cause.

        The head tells columns apart, so gradients are averaged within a column, not over the whole map.
        """
        maps = self.body.maps(symptom).clone().requires_grad_()
        logits = self._logits(maps)[0]
        chosen = logits.max() if cause is None else logits[cause]
        (gradient,) = torch.autograd.grad(chosen - logits.mean(), maps)
        heat = (gradient.mean(dim=2, keepdim=True) * maps).sum(dim=1)[0].relu().detach().numpy()
        return heat / (heat.max() or 1)

    def grad_cam(self, symptom: np.ndarray, cause: int | None = None) -> bytes:
        """A PNG of the plot in grey, tinted red by `attention`."""
        from PIL import Image

        grey = draw(symptom, PICTURE_SCALE).mean(axis=0)
        coarse = torch.from_numpy(self.attention(symptom, cause))[None, None]
        heat = functional.interpolate(coarse, grey.shape, mode="bilinear")[0, 0].numpy()
        colour = (0.25 + 0.75 * grey)[..., None] * (1 - heat[..., None] * np.array([0, 0.8, 0.85]))
        picture = io.BytesIO()
        Image.fromarray((255 * colour).round().astype(np.uint8)).save(picture, "PNG")
        return picture.getvalue()

    def _logits(self, maps: torch.Tensor) -> torch.Tensor:
        return self._head(self._tensors, pool(maps))

    def _head(self, weights: Tensors, features: torch.Tensor) -> torch.Tensor:
        standard = (features - torch.from_numpy(self.centre_)) / self.scale_
        return network.dense(weights, "output", network.dense(weights, "hidden", standard).relu())

    @cached_property
    def _tensors(self) -> Tensors:
        return network.tensors(self.head_)
