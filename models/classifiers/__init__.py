"""Classifiers that name a fault from a vector of deviations. Each is a scikit-learn estimator."""

from gaspath.models.classifiers.base import Classifier
from gaspath.models.classifiers.inverse_square import InverseSquare
from gaspath.models.classifiers.mlp import MLP
from gaspath.models.classifiers.relm import RELM
from gaspath.models.classifiers.relm_src import RELMSRC
from gaspath.models.classifiers.src import SRC

__all__ = ["MLP", "RELM", "RELMSRC", "SRC", "Classifier", "InverseSquare"]
