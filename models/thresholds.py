"""From a false-alarm rate to a threshold."""

import numpy as np

_TAIL = 200
"""Scores that the tail is fitted to. With fewer than this above the threshold, counting them is too noisy."""
_COUNTABLE = 20
"""With this many above it, the count is good enough to overrule a fit that would flag more."""


def threshold(scores: np.ndarray, rate: float, least_scale: float = 0.0) -> float:
    """The score that a share `rate` of healthy data exceeds, from held-out healthy `scores`.

    Past the reach of the data, the largest scores are taken to fall off exponentially, as log-likelihood ratios
    and squared Mahalanobis distances do. The scale of that tail comes from a quantile, so that a few unlabelled
    faults among the scores do not blunt the detector. Where theory bounds it from below, give `least_scale`.
    """
    scores = scores[np.isfinite(scores)]
    tail = min(_TAIL / len(scores), 0.1)
    if rate >= tail:
        return float(np.quantile(scores, 1 - rate))
    start, upper = np.quantile(scores, [1 - tail, 1 - tail / 4])
    fitted = start + max((upper - start) / np.log(4), least_scale) * np.log(tail / rate)
    return float(max(fitted, np.quantile(scores, 1 - rate)) if rate * len(scores) >= _COUNTABLE else fitted)
