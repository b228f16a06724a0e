"""What the classifiers share."""

from abc import ABC, abstractmethod
from typing import Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from gaspath.models.model_file import Stored


class Classifier(ClassifierMixin, BaseEstimator, Stored, ABC):
    """Gives a row the same outputs, to the last bit, in a batch of any size."""

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        X, y = validate_data(self, X, y, dtype=np.float64, order="C")
        check_classification_targets(y)
        classes, labels = np.unique(y, return_inverse=True)
        # A model file cannot hold arrays of objects.
        self.classes_ = np.array(classes.tolist())
        if hasattr(self, "feature_names_in_"):
            self.feature_names_in_: np.ndarray = self.feature_names_in_.astype(str)
        self._learn(X, labels)
        return self

    def decision_function(self, X: np.ndarray) -> np.ndarray:
        """(n, classes), even for two classes. The largest output is the prediction."""
        check_is_fitted(self)
        return self._outputs(validate_data(self, X, dtype=np.float64, order="C", reset=False, ensure_min_samples=0))

    def predict(self, X: np.ndarray) -> np.ndarray:
        best = self.decision_function(X).argmax(axis=1)
        return self.classes_[best]

    @abstractmethod
    def _learn(self, X: np.ndarray, labels: np.ndarray) -> None:
        """`labels` index `classes_`."""

    @abstractmethod
    def _outputs(self, X: np.ndarray) -> np.ndarray: ...


def sample_by_class(X: np.ndarray, labels: np.ndarray, most: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """At most `most` rows of each class as columns, (features, kept), and (classes + 1,) where each class starts."""
    rng = np.random.default_rng(seed)
    chosen = [rng.permutation(np.flatnonzero(labels == label))[:most] for label in range(labels.max() + 1)]
    return np.ascontiguousarray(X[np.concatenate(chosen)].T), np.cumsum([0, *map(len, chosen)])
