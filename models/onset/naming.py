"""Names a shift: each class's likelihood, joined with RELM-SRC's opinion of the shift, or `unknown`."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from gaspath.models.covariance import chi_square_quantile
from gaspath.models.model_file import Stored
from gaspath.models.onset.search import ONE_SIDED
from gaspath.models.onset.signatures import Signatures

if TYPE_CHECKING:
    from gaspath.models.classifiers import RELMSRC

_UNKNOWN_SHARE, _UNKNOWN_SCORE = 0.004, 2.65
"""Of the flights of known faults, how many may be called unknown, and that share as a standard score."""
_UNKNOWN_SLOPE = 30.0
"""Log odds per unit of misfit. At half of it, `unknown` takes probability from causes that are right."""
_LEAST_ENGINES = 20
"""Per class, for RELM-SRC to learn from."""
_LEAST_WEIGHT = 0.02
_LONGEST = 6.0
_MOST_ROWS = 6000


class Clues(NamedTuple):
    """What is known of m suspect rows."""

    symptom: np.ndarray
    """(m, features): the whitened shift."""
    evidence: np.ndarray
    """(m, classes): log-likelihood ratios."""
    misfit: np.ndarray
    """(m,): the chi-square of what the best-fitting class leaves unexplained, over that of a rare healthy flight."""

    def take(self, rows: np.ndarray) -> "Clues":
        return Clues(*(column[rows] for column in self))


def gather(
    symptom: np.ndarray,
    weight: np.ndarray,
    evidence: np.ndarray,
    faults: Signatures,
    masked: np.ndarray,
    errors: np.ndarray,
) -> Clues:
    """`weight` (m, blocks) is the records that the symptom is worth.

    A `masked` (m, channels) channel cannot show its part of a fault, so its whitened direction in `errors`
    (channels, blocks, channels) is left out of the misfit.
    """
    lines = faults.directions_[: len(faults.classes_)]
    precision = np.repeat(weight, symptom.shape[1] // weight.shape[1], axis=1)
    both = np.concatenate([symptom[:, None], np.broadcast_to(lines, (len(symptom), *lines.shape))], axis=1)
    by_block = both.reshape(*both.shape[:2], *errors.shape[1:])
    for channel in np.flatnonzero(masked.any(axis=0)):
        error, rows = errors[channel], by_block[masked[:, channel]]
        share = (rows * error).sum(axis=-1, keepdims=True) / (error**2).sum(axis=-1, keepdims=True)
        by_block[masked[:, channel]] = rows - share * error
    shown, shown_lines = both[:, 0], both[:, 1:]
    length = (precision * shown**2).sum(axis=1)
    score = ((precision * shown)[:, None] * shown_lines).sum(axis=2)
    explained = score**2 / ((precision[:, None] * shown_lines**2).sum(axis=2) + 1e-12)
    explained[(score < 0) & (faults.prior_[: len(lines), 3] >= ONE_SIDED)] = 0
    misfit = ((length[:, None] - explained) / (1 + faults.strays_ * explained)).min(axis=1, initial=np.inf)
    freedom = np.maximum((precision > 0).sum(axis=1) - masked.sum(axis=1) * (weight > 0).sum(axis=1) - 1, 1)
    return Clues(symptom, evidence[:, : len(lines)], misfit / chi_square_quantile(freedom, _UNKNOWN_SCORE))


class Namer(Stored):
    """Until `fit`, the likelihoods alone, tempered for the error in a learnt direction."""

    def __init__(self, seed: int = 0) -> None:
        self.seed = seed
        self.sharpness_, self.softening_, self.opinion_weight_ = 0.9, 0.005, 0.0
        self.misfit_limit_ = 1.15
        self.classifier_: RELMSRC | None = None

    def fit(self, clues: Clues, label: np.ndarray, engine: np.ndarray) -> "Namer":
        """From flagged rows of engines that the signatures were not learnt from."""
        from scipy.optimize import minimize

        engines_per_class = np.bincount(np.unique(np.c_[label, engine], axis=0)[:, 0], minlength=1)
        if len(engines_per_class) < 2 or np.median(engines_per_class) < _LEAST_ENGINES:
            return self
        self.misfit_limit_ = float(np.clip(np.quantile(clues.misfit, 1 - _UNKNOWN_SHARE), 1, 2))
        rows = np.random.default_rng(self.seed).permutation(len(label))[: 2 * _MOST_ROWS]
        learn, weigh = rows[engine[rows] % 2 == 0], rows[engine[rows] % 2 == 1]
        if not (len(learn) and len(weigh)):
            return self
        self._learn_shifts(clues.symptom[learn], label[learn])
        held_out, truth = clues.take(weigh), label[weigh]
        opinion = self._opinion(held_out)

        def loss(logs: np.ndarray) -> float:
            self.sharpness_, self.softening_, self.opinion_weight_ = np.exp(logs).tolist()
            return float(-np.log(self._classes(held_out, opinion)[np.arange(len(truth)), truth] + 1e-4).mean())

        loss(minimize(loss, np.log([0.9, 0.005, 0.5]), method="Nelder-Mead", options={"maxfev": 80}).x)
        if self.opinion_weight_ < _LEAST_WEIGHT:
            # Faults that keep to straight lines are named best by the likelihoods alone.
            self.classifier_ = None
        else:
            self._learn_shifts(clues.symptom[rows], label[rows])
        return self

    def predict_proba(self, clues: Clues) -> np.ndarray:
        """(m, classes + 1); the last column is `unknown`."""
        if not clues.evidence.size:
            return np.ones((len(clues.symptom), clues.evidence.shape[1] + 1))
        known = self._classes(clues, self._opinion(clues))
        unknown = 1 / (1 + np.exp(_UNKNOWN_SLOPE * (1 - clues.misfit / self.misfit_limit_)))
        return np.c_[known * (1 - unknown[:, None]), unknown]

    def _learn_shifts(self, symptom: np.ndarray, label: np.ndarray) -> None:
        from gaspath.models.classifiers import RELMSRC

        self.classifier_ = RELMSRC(hidden=200, atoms_per_class=30, random_state=self.seed).fit(_bounded(symptom), label)

    def _opinion(self, clues: Clues) -> np.ndarray:
        """How far RELM-SRC puts each class behind its favourite. Classes taught since it was fitted are not behind."""
        behind = np.zeros_like(clues.evidence)
        if self.classifier_ is not None:
            outputs = self.classifier_._outputs(_bounded(clues.symptom))
            behind[:, self.classifier_.classes_] = outputs - outputs.max(axis=1, keepdims=True)
        return behind

    def _classes(self, clues: Clues, opinion: np.ndarray) -> np.ndarray:
        # The stronger the evidence, the more of the gap between two classes is the error in their directions.
        strength = np.maximum(clues.evidence.max(axis=1, keepdims=True), 0)
        tempered = clues.evidence * self.sharpness_ / (1 + self.softening_ * strength)
        logits = tempered + self.opinion_weight_ * opinion
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True)


def _bounded(symptom: np.ndarray) -> np.ndarray:
    """A large shift is named by its direction alone."""
    return symptom * (_LONGEST / np.maximum(np.sqrt((symptom**2).sum(axis=1, keepdims=True)), _LONGEST))
