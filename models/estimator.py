"""scikit-learn's estimator conventions, without importing scikit-learn, which would add a second to every start."""

import inspect
from typing import Any, Self

from gaspath.models.model_file import Stored


class Estimator(Stored):
    """Works with `sklearn.base.clone`, pipelines and searches. `__init__` must store its arguments unchanged."""

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {name: getattr(self, name) for name in inspect.signature(type(self)).parameters}

    def set_params(self, **params: Any) -> Self:
        if unknown := params.keys() - self.get_params().keys():
            raise ValueError(f"{type(self).__name__} has no parameter {min(unknown)!r}; it has {[*self.get_params()]}.")
        vars(self).update(params)
        return self

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{name}={value!r}' for name, value in self.get_params().items())})"

    def __sklearn_tags__(self) -> Any:
        from sklearn.base import BaseEstimator

        return BaseEstimator().__sklearn_tags__()
