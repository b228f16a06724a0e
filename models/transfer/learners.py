"""Each method as a function from labelled vectors to a namer, with what it transfers made ready beforehand."""

from collections.abc import Callable
from pathlib import Path
from typing import Protocol

import numpy as np

from gaspath.models.cases import Cases
from gaspath.models.transfer.cnn1d import Cnn1d, Source
from gaspath.models.transfer.examples import from_signatures
from gaspath.models.transfer.image import ImageNamer
from gaspath.models.transfer.pretrained import IMAGENET, load_resnet
from gaspath.models.transfer.resnet import ResNet

_SOURCE_EXAMPLES = 128


class Namer(Protocol):
    def predict_proba(self, symptom: np.ndarray) -> np.ndarray: ...


Learner = Callable[[Cases, int], Namer]
"""Takes training vectors and the number of classes."""


def cnn1d_learner(source: np.ndarray | None, features: int, seed: int = 0) -> Learner:
    """`source` is another machine's signatures. Without it, nothing is transferred."""
    pretrained = None if source is None else Source(*_examples(source, seed), features, seed)
    return lambda cases, classes: Cnn1d(classes, seed).fit(cases.symptom, cases.label, pretrained)


def image_learner(source: np.ndarray | None, weights: str | Path | None = None, seed: int = 0) -> Learner:
    if source is None:
        body = load_resnet(weights or IMAGENET)
    else:
        body = ResNet.trained_on(*_examples(source, seed), load_resnet(weights) if weights else None, seed)
    return lambda cases, classes: ImageNamer(body, classes, seed).fit(cases.symptom, cases.label)


def _examples(signatures: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
    examples = from_signatures(signatures, np.random.default_rng(seed), _SOURCE_EXAMPLES)
    return examples.symptom, examples.label
