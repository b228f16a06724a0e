"""Sparse representation classification (SRC): the class whose training rows best rebuild the signal."""

import math

import numpy as np

from gaspath.models.classifiers.base import Classifier, sample_by_class
from gaspath.models.classifiers.lasso import Workspace, lasso
from gaspath.models.compiled import kernel


class SRC(Classifier):
    """Outputs are minus each class's squared residual. Atoms and signals are scaled to unit length first.

    The dictionary is a random sample of at most `atoms_per_class` rows of each class, which bounds the cost of a row.
    """

    def __init__(self, sparsity: float = 0.1, atoms_per_class: int = 200, random_state: int = 0) -> None:
        self.sparsity = sparsity
        self.atoms_per_class = atoms_per_class
        self.random_state = random_state

    def residuals(self, X: np.ndarray, candidates: np.ndarray) -> np.ndarray:
        """(n, k) squared residuals, each row being coded on the atoms of its own (n, k) `candidates` alone."""
        X, candidates = np.ascontiguousarray(X, np.float64), np.array(candidates, np.int64, order="C")
        known = (candidates >= 0) & (candidates < len(self.classes_))
        if X.shape != (len(candidates), len(self.atoms_)) or not known.all():
            raise ValueError(f"Give each row of {len(self.atoms_)} features a row of indices into `classes_`.")
        features, most = len(self.atoms_), candidates.shape[1] * int(np.diff(self.starts_).max())
        out = np.empty(candidates.shape)
        scratch = np.empty(features), np.empty((features, most)), np.empty(most, np.int64)
        work = Workspace.of(features, most)
        _residuals(X, candidates, self.atoms_, self.starts_, float(self.sparsity), *scratch, work, out)
        return out

    def _learn(self, X: np.ndarray, labels: np.ndarray) -> None:
        atoms, self.starts_ = sample_by_class(X, labels, self.atoms_per_class, self.random_state)
        self.atoms_ = atoms / np.linalg.norm(atoms, axis=0).clip(1e-150)

    def _outputs(self, X: np.ndarray) -> np.ndarray:
        return -self.residuals(X, np.tile(np.arange(len(self.classes_)), (len(X), 1)))


@kernel
def _residuals(
    X: np.ndarray,
    candidates: np.ndarray,
    atoms: np.ndarray,
    starts: np.ndarray,
    sparsity: float,
    signal: np.ndarray,
    chosen: np.ndarray,
    owner: np.ndarray,
    work: Workspace,
    out: np.ndarray,
) -> None:
    for row in range(len(X)):
        length = 1e-300
        for i in range(len(signal)):
            length += X[row, i] * X[row, i]
        for i in range(len(signal)):
            signal[i] = X[row, i] / math.sqrt(length)

        count = 0
        for c in range(candidates.shape[1]):
            for atom in range(starts[candidates[row, c]], starts[candidates[row, c] + 1]):
                for i in range(len(signal)):
                    chosen[i, count] = atoms[i, atom]
                owner[count] = c
                count += 1
        used = lasso(chosen, count, signal, sparsity, work)

        for c in range(candidates.shape[1]):
            out[row, c] = 0.0
            for i in range(len(signal)):
                left = signal[i]
                for k in range(used):
                    if owner[work.active[k]] == c:
                        left -= work.code[k] * chosen[i, work.active[k]]
                out[row, c] += left * left
