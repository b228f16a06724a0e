"""RELM-SRC: the quick network decides, and sparse coding settles its close calls."""

import numpy as np

from gaspath.models.classifiers.base import Classifier
from gaspath.models.classifiers.relm import RELM
from gaspath.models.classifiers.src import SRC


class RELMSRC(Classifier):
    """Where RELM's two largest outputs are within `margin`, SRC chooses among its `top` classes, on their atoms alone.

    Outputs are RELM's. On a close call the `top` largest are dealt out again in SRC's order, so that all rows keep
    one scale. The defaults of `hidden`, `margin` and `top` are the published ones.
    """

    def __init__(
        self,
        hidden: int = 1000,
        gain: float = 1.0,
        margin: float = 0.1,
        top: int = 2,
        sparsity: float = 0.1,
        atoms_per_class: int = 200,
        random_state: int = 0,
    ) -> None:
        self.hidden = hidden
        self.gain = gain
        self.margin = margin
        self.top = top
        self.sparsity = sparsity
        self.atoms_per_class = atoms_per_class
        self.random_state = random_state

    def _learn(self, X: np.ndarray, labels: np.ndarray) -> None:
        self.relm_ = RELM(self.hidden, self.gain, random_state=self.random_state).fit(X, labels)
        self.src_ = SRC(self.sparsity, self.atoms_per_class, self.random_state).fit(X, labels)

    def _outputs(self, X: np.ndarray) -> np.ndarray:
        outputs = self.relm_._outputs(X)
        if len(self.classes_) == 1:
            return outputs
        second, first = np.partition(outputs, -2, axis=1)[:, -2:].T
        close = np.flatnonzero(first - second <= self.margin)
        if len(close):
            candidates = np.argsort(-outputs[close], axis=1, kind="stable")[:, : self.top]
            ranks = np.argsort(self.src_.residuals(X[close], candidates), axis=1, kind="stable")
            outputs[close[:, None], np.take_along_axis(candidates, ranks, axis=1)] = outputs[close[:, None], candidates]
        return outputs
