"""Cycles left from an engine's features, with an interval calibrated on engines that were held out."""

import numpy as np

from gaspath.models.model_file import Stored
from gaspath.models.wear.network import Committee

COVERAGE = 0.9


class Forecast(Stored):
    def __init__(self, horizon: float, seed: int = 0) -> None:
        self.horizon = horizon
        self.seed = seed

    def fit(self, X: np.ndarray, y: np.ndarray, fold: np.ndarray) -> "Forecast":
        """`y` is capped at the horizon. An engine's rows share one `fold`."""
        self.committee_ = Committee(self.seed)
        held_out = np.clip(self.committee_.fit_predict(X, y, fold), 0, self.horizon)
        self.held_out_rmse_ = float(np.sqrt(np.mean((held_out - y) ** 2)))
        self.intervals_ = _intervals(held_out, y, self.horizon)
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        """(n, 3): estimate, low and high, in whole cycles."""
        estimate = np.clip(self.committee_.predict(X), 0, self.horizon)
        knots, below, above = self.intervals_
        low, high = estimate + np.interp(estimate, knots, below), estimate + np.interp(estimate, knots, above)
        return np.clip(np.column_stack([estimate, low, high]).round(), 0, self.horizon)


def _intervals(estimate: np.ndarray, truth: np.ndarray, horizon: float) -> np.ndarray:
    """(3, knots): estimates, and how far below and above them the truth lay on engines that were held out."""
    knots = []
    for rows in np.array_split(np.argsort(estimate), np.clip(len(estimate) // 300, 1, 25)):
        miss = truth[rows] - estimate[rows]
        above = np.quantile(miss, (1 + COVERAGE) / 2)
        if np.mean(truth[rows] == horizon) > (1 - COVERAGE) / 2:
            # An interval that reaches the cap cannot be exceeded, so all of its misses are below.
            above, below = horizon - estimate[rows].min(), np.quantile(miss, 1 - COVERAGE)
        else:
            below = np.quantile(miss, (1 - COVERAGE) / 2)
        knots.append((estimate[rows].mean(), min(below, 0), max(above, 0)))
    return np.array(knots).T
