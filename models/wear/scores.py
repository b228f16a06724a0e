"""Scores for remaining life and for early warning. `engine` numbers each row's engine from 0."""

import numpy as np


def true_remaining(engine: np.ndarray, cycle: np.ndarray, left: np.ndarray | None = None) -> np.ndarray:
    """Per row, the cycles until failure: at each engine's last cycle, or `left[engine]` cycles after it."""
    last = np.full(engine.max(initial=0) + 1, np.iinfo(np.int64).min)
    np.maximum.at(last, engine, cycle)
    return (last[engine] - cycle + (0 if left is None else left[engine])).astype(np.float64)


def life_scores(remaining: np.ndarray, truth: np.ndarray, engine: np.ndarray, horizon: float) -> dict[str, float]:
    """Score estimates and their intervals (n, 3) against the true life, capped at `horizon` unless the name says not.

    `rmse_error` is the standard error of `rmse` over samples of engines. `nasa_score` is a sum over the rows, and
    punishes a late estimate more than an early one (Saxena et al. 2008). Rows without an estimate are left out.
    """
    known = np.isfinite(remaining[:, 0])
    (estimate, low, high), truth = remaining[known].T, truth[known]
    engine = np.unique(engine[known], return_inverse=True)[1]
    capped = np.minimum(truth, horizon)
    miss = estimate - capped
    squares, rows = np.bincount(engine, miss**2), np.bincount(engine)
    samples = np.random.default_rng(0).integers(len(rows), size=(500, len(rows)))
    return {
        "rmse": float(np.sqrt(np.mean(miss**2))),
        "rmse_error": float(np.sqrt(squares[samples].sum(axis=1) / rows[samples].sum(axis=1)).std()),
        "rmse_uncapped": float(np.sqrt(np.mean((estimate - truth) ** 2))),
        "nasa_score": float(np.expm1(np.minimum(np.where(miss < 0, -miss / 13, miss / 10), 500)).sum()),
        "coverage": float(np.mean((low <= capped) & (capped <= high))),
        "width": float(np.mean(high - low)),
        "engines": len(rows),
    }


def warning_leads(engine: np.ndarray, cycle: np.ndarray, alert_rows: np.ndarray) -> np.ndarray:
    """Per engine that ran to failure, the cycles from its first alert to its last cycle; 0 if it had none."""
    leads = np.zeros(engine.max(initial=0) + 1)
    alert_rows = np.asarray(alert_rows, np.int64)
    np.maximum.at(leads, engine[alert_rows], true_remaining(engine, cycle)[alert_rows])
    return leads[np.unique(engine)]


def lead_scores(leads: np.ndarray) -> dict[str, float]:
    """The median lead, and the share of engines that had 30 cycles or more."""
    return {"median": float(np.median(leads)), "warned_30": float(np.mean(leads >= 30)), "engines": len(leads)}
