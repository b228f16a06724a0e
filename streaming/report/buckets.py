"""Histories of any length in bounded memory: neighbouring rows are merged, and their extremes are kept."""

from dataclasses import dataclass, fields

import numpy as np

FEWEST, MOST = 4, 4096
"""Buckets that a series is allowed, whatever its share of the budget."""
RECENT = 16
"""A series' last rows stay unmerged, so that the onset of an alert yet to come is not already blurred."""


@dataclass
class Rows:
    """Buckets of consecutive rows. The last axis of every array counts them."""

    series: np.ndarray
    """(n,) int64."""
    size: np.ndarray
    """(n,) int64: the rows merged into each."""
    stamp: np.ndarray
    """(2, n) float64: their mean cycle and mean time; NaN where they have none."""
    mean: np.ndarray
    """(columns, n) float32; NaN where no row had a value."""
    count: np.ndarray
    """(columns, n) uint32: the rows that had one."""
    low: np.ndarray
    """(spread, n) float32, of the leading columns."""
    high: np.ndarray

    def __len__(self) -> int:
        return len(self.series)

    def __getitem__(self, which: slice | np.ndarray) -> "Rows":
        return Rows(*(getattr(self, f.name)[..., which] for f in fields(self)))


class Buckets:
    """Many series that share a budget of buckets. Series `s` belongs to engine `s // per_engine`."""

    def __init__(self, columns: int, spread: int, budget: int, per_engine: int = 1) -> None:
        self.spread = spread
        self.budget = budget
        self.per_engine = per_engine
        self._parts: list[Rows] = []
        self._merged = self._waiting = 0
        self.add(np.empty(0, np.int64), np.empty((0, 2)), np.empty((0, columns)))

    def add(self, series: np.ndarray, stamp: np.ndarray, values: np.ndarray) -> None:
        """Append rows: `stamp` (n, 2) and `values` (n, columns), both NaN where missing."""
        mean = np.ascontiguousarray(np.clip(values.T, -1e30, 1e30), np.float32)
        count = (~np.isnan(mean)).astype(np.uint32)
        extremes = mean[: self.spread]
        self._parts.append(Rows(series, np.ones(len(series), np.int64), stamp.T, mean, count, extremes, extremes))
        self._waiting += len(series)

    def __len__(self) -> int:
        return self._merged + self._waiting

    @property
    def full(self) -> bool:
        return self._waiting > max(self.budget, self._merged) // 2 or len(self._parts) > 1000

    def merge(self, weight: np.ndarray) -> None:
        """Bring the buckets within the budget, which engines share in proportion to `weight`."""
        parts = self._parts
        series = np.concatenate([part.series for part in parts])
        order = np.argsort(series, kind="stable")
        series, size = series[order], np.concatenate([part.size for part in parts])[order]
        first = bucket_starts(series, size, weight[series // self.per_engine], self.budget)
        total = np.add.reduceat(size, first)

        # Column by column, so that the working copies stay small beside the store.
        def column(name: str, i: int) -> np.ndarray:
            return np.concatenate([getattr(part, name)[i] for part in parts])[order]

        def blank(like: np.ndarray) -> np.ndarray:
            return np.empty((len(like), len(first)), like.dtype)

        like = parts[0]
        rows = Rows(series[first], total, *map(blank, (like.stamp, like.mean, like.count, like.low, like.high)))
        for i in range(2):
            stamp = column("stamp", i)
            rows.stamp[i], _ = _pool(stamp, size * ~np.isnan(stamp), first)
        for i in range(len(rows.mean)):
            rows.mean[i], rows.count[i] = _pool(column("mean", i), column("count", i), first)
        for i in range(self.spread):
            rows.low[i] = np.fmin.reduceat(column("low", i), first)
            rows.high[i] = np.fmax.reduceat(column("high", i), first)
        self._parts, self._merged, self._waiting = [rows], len(rows), 0

    def of(self, engine: int, part: int = 0) -> Rows:
        """One series, as of the last `merge`."""
        rows, series = self._parts[0], engine * self.per_engine + part
        return rows[slice(*rows.series.searchsorted((series, series + 1)))]


def bucket_starts(
    series: np.ndarray, size: np.ndarray, weight: np.ndarray, budget: int, most: int = MOST
) -> np.ndarray:
    """Where the merged buckets begin. Widths are powers of two, so that a later merge never splits an earlier one."""
    heads = np.flatnonzero(np.diff(series, prepend=-1))
    lengths = np.diff(heads, append=len(series))
    total = np.add.reduceat(size, heads)
    allowed = np.clip(budget * weight[heads] / max(weight[heads].sum(), 1), FEWEST, most)
    recent = np.minimum(RECENT, allowed // 4)
    width = 2 ** np.ceil(np.log2(np.maximum((total - recent) / (allowed - recent), 1))).astype(np.int64)
    start = np.cumsum(size) - size
    start -= np.repeat(start[heads], lengths)
    begins = np.diff(start // np.repeat(width, lengths), prepend=-1) != 0
    begins[heads] = True
    return np.flatnonzero(begins | (start >= np.repeat(total - recent, lengths)))


def _pool(mean: np.ndarray, count: np.ndarray, first: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    total = np.add.reduceat(count, first)
    with np.errstate(invalid="ignore"):
        return np.add.reduceat(np.where(count > 0, mean, 0).astype(np.float64) * count, first) / total, total
