"""What the time charts draw: corrected trends per block, and each engine's score, limited channels and life."""

from typing import Any

import numpy as np

from gaspath.models.limits import regime_of
from gaspath.streaming.pipeline import Pipeline, Result
from gaspath.streaming.report.buckets import Buckets, Rows
from gaspath.streaming.report.packing import Packer, step_below
from gaspath.streaming.report.scales import Scales

CELLS = 4_000_000
"""Buckets times sensors, over the whole fleet."""
_TIME_STEPS = np.array([1, 1000, 60_000, 3_600_000])


class Trends:
    def __init__(self, pipeline: Pipeline, scales: Scales) -> None:
        self.scales = scales
        profile, monitor = pipeline.profile, pipeline.monitor
        sensors, blocks = scales.sensors, len(scales.blocks)
        self._recorded = [name for name in profile.channels if name in profile.limits or name == profile.load]
        self._channels = np.array([profile.channels.index(name) for name in self._recorded], np.int64)
        regimes = {name: regime_of(limit, monitor.regimes) for name, limit in profile.limits.items()}
        self._only_in = np.array([regimes.get(name, -1) for name in self._recorded], np.int64)
        self._recorded_steps = step_below((monitor.detector.noise_.min(axis=0) * scales.gain)[self._channels] / 8)
        self._has_life = monitor.wear.life_ is not None
        spread = 1 + len(self._recorded)
        self.corrected = Buckets(2 * sensors, sensors, CELLS // sensors, blocks)
        """Each sensor's corrected reading, then each one's expected value."""
        self._overall = Buckets(spread + 3 * self._has_life, spread, CELLS // max(sensors * blocks, 4 * spread, 10))
        """The score's logarithm, the recorded channels, then remaining life."""

    def add(self, result: Result, stamp: np.ndarray, in_order: np.ndarray) -> None:
        readings, expected = result.readings, result.verdicts.expected
        assert expected is not None
        rows = np.flatnonzero(readings.usable)
        corrected = self.scales.convert(np.where(readings.masked[rows], np.nan, readings.corrected[rows]))
        series = result.slot[rows] * len(self.scales.blocks) + readings.block[rows]
        self.corrected.add(series, stamp[rows], np.hstack([corrected, self.scales.convert(expected[rows])]))

        rows = np.flatnonzero(in_order & ~np.isnan(stamp).all(axis=1))
        applies = (self._only_in < 0) | (self._only_in == result.regime[rows, None])
        recorded = np.where(applies, result.records.values[np.ix_(rows, self._channels)], np.nan)
        life = [] if result.remaining is None else [result.remaining[rows]]
        score = np.log10(np.maximum(result.score[rows], 0.01))
        self._overall.add(result.slot[rows], stamp[rows], np.column_stack([score, recorded, *life]))

    @property
    def stores(self) -> list[Buckets]:
        return [self.corrected, self._overall]

    def recorded(self) -> list[dict[str, Any]]:
        """The channels that are also drawn as recorded, because limits hold for raw readings."""
        limits = {name: limit.model_dump(exclude_none=True) for name, limit in self.scales.profile.limits.items()}
        regimes = {name: bounds.pop("regime", None) for name, bounds in limits.items()}
        return [
            {"name": name, "unit": self.scales.unit(name), "regime": regimes.get(name), "bounds": limits.get(name, {})}
            for name in self._recorded
        ]

    def axis(self, slot: int, continuous: bool) -> int:
        """0 for cycles, 1 for time. Time serves continuous data, and an engine whose cycle count started again."""
        cycle, time = self._overall.of(slot).stamp
        if np.isnan(time).all():
            return 0
        return int(
            bool(np.isnan(cycle).any() or (continuous and not np.isnan(time).any()) or (np.diff(cycle) < 0).any())
        )

    def describe(self, slot: int, axis: int, divergence: list[np.ndarray], packer: Packer) -> dict[str, Any]:
        sensors, trends = self.scales.sensors, []
        for block, steps in enumerate(self.scales.steps):
            rows = self.corrected.of(slot, block)
            shown = _shown(rows.stamp[axis])
            rows = rows[shown]
            lines = _lines(rows, slice(0, sensors), axis, steps, packer)
            lines |= {"size": packer.lines(rows.size[None], 1), "expected": packer.lines(rows.mean[sensors:], steps)}
            if divergence:
                lines["divergence"] = packer.lines(divergence[block][:, shown], 2 * steps)
            trends.append(lines)
        rows = self._overall.of(slot)
        rows, spread = rows[_shown(rows.stamp[axis])], self._overall.spread
        overall = _lines(rows, slice(1, spread), axis, self._recorded_steps, packer)
        overall |= {"score": packer.lines(rows.high[:1], 0.005), "remaining": packer.lines(rows.mean[spread:], 1)}
        return {"trends": trends, "overall": overall}


def _shown(x: np.ndarray) -> np.ndarray | slice:
    """The buckets that no later one precedes: not a wild leap ahead, nor the time before a count started again."""
    shown = x <= np.fmin.accumulate(x[::-1])[::-1]
    return slice(None) if shown.all() else shown


def _lines(rows: Rows, columns: slice, axis: int, steps: np.ndarray, packer: Packer) -> dict[str, Any]:
    x, mean = rows.stamp[axis], rows.mean[columns]
    step = 1
    if axis == 1 and len(x) > 1:
        step = _TIME_STEPS[max(_TIME_STEPS.searchsorted((x[-1] - x[0]) / rows.size.sum() / 30) - 1, 0)]
    return {
        "x": packer.lines(x[None], step),
        "mean": packer.lines(mean, steps),
        "below": packer.lines(mean - rows.low[columns], steps),
        "above": packer.lines(rows.high[columns] - mean, steps),
    }
