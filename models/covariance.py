"""Covariances that wild values and stray faults do not inflate."""

import numpy as np

_MAD_TO_SD = 1.4826


def robust_sd(x: np.ndarray) -> np.ndarray:
    """Per column of residuals (n, d), skipping NaN. A coarse channel, whose median is 0, gets it from its tail."""
    size = np.abs(x)
    size[:, np.isnan(size).all(axis=0)] = 0
    middle, edge = np.nanquantile(size, [0.5, 0.95], axis=0).reshape(2, -1)
    return np.maximum(_MAD_TO_SD * middle, edge / 3)


def robust_covariance(residuals: np.ndarray, floor: np.ndarray) -> np.ndarray:
    """(d, d) from residuals about zero (n, d), leaving out rows far from the rest. `floor` (d,) keeps it regular."""
    d = residuals.shape[1]
    rows = residuals[:: max(1, len(residuals) // 50_000)]
    if not len(rows):
        return np.diag(floor**2)
    rows = np.where(np.abs(rows) > 8 * (robust_sd(rows) + floor), np.nan, rows)
    complete = ~np.isnan(rows).any(axis=1)
    rows = rows[complete] if complete.sum() >= min(20 * d, len(rows) / 2) else np.nan_to_num(rows)
    kept = rows
    for _ in range(3):
        covariance = kept.T @ kept / len(kept)
        # Correlations estimated from few rows per channel make ordinary rows look far out.
        shrinkage = (d / (d + len(kept))) ** 2
        covariance = (1 - shrinkage) * covariance + np.diag(shrinkage * np.diag(covariance) + floor**2)
        distance = ((rows @ whitener(covariance).T) ** 2).sum(axis=1)
        kept = rows[distance <= max(ordinary_distance(d), np.quantile(distance, 0.9))]
    return covariance


def whitener(covariance: np.ndarray) -> np.ndarray:
    """Lower-triangular W with W·covariance·Wᵀ = I. Its leading rows whiten the leading channels by themselves."""
    sd = np.sqrt(np.diag(covariance))
    return np.ascontiguousarray(np.tril(np.linalg.inv(np.linalg.cholesky(covariance / np.outer(sd, sd)))) / sd)


def ordinary_distance(d: int) -> float:
    """A squared Mahalanobis distance in d dimensions that about one Gaussian row in 100,000 exceeds."""
    return float(chi_square_quantile(np.array(d), 4.3))


def chi_square_quantile(freedom: np.ndarray, score: float) -> np.ndarray:
    """As far out as the standard `score`, by Wilson and Hilferty's approximation."""
    return freedom * (1 - 2 / (9 * freedom) + score * (2 / (9 * freedom)) ** 0.5) ** 3
