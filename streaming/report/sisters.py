"""How far an engine has drifted from the others on its aircraft, which fly through the same air."""

from collections import defaultdict
from typing import Any

import numpy as np

from gaspath.streaming.report.buckets import Buckets, Rows
from gaspath.streaming.report.scales import Scales

FLIGHTS = 10
"""The flights averaged for the starting difference, and for the present one."""
MOST_ON_ONE_AIRCRAFT = 30


class Sisters:
    """Engines are matched by time. Without one they are matched by cycle, which must then count the same flights."""

    def __init__(self, aircraft: dict[int, tuple[str, np.ndarray]], corrected: Buckets, scales: Scales) -> None:
        self.aircraft, self.corrected, self.scales = aircraft, corrected, scales
        self._mounted = defaultdict(list)
        for slot, (name, _) in aircraft.items():
            self._mounted[name].append(slot)

    def of(self, slot: int) -> list[int]:
        """A column that names many more engines than an aircraft carries holds its type, so it makes no sisters."""
        mounted = self._mounted[self.aircraft[slot][0]] if slot in self.aircraft else []
        return [other for other in mounted if other != slot] if len(mounted) <= MOST_ON_ONE_AIRCRAFT else []

    def divergence(self, slot: int) -> tuple[list[int], list[np.ndarray]]:
        """The sisters that flew with this engine, and per block (sensors, buckets): it less their mean."""
        flown, blocks = set(), []
        for block in range(len(self.scales.blocks)):
            own = self.corrected.of(slot, block)
            total, count = np.zeros((2, self.scales.sensors, len(own)))
            for other in self.of(slot):
                gap = self._gap(own, self.corrected.of(other, block), slot, other)
                if (known := ~np.isnan(gap)).any():
                    flown.add(other)
                    total, count = total + np.where(known, gap, 0), count + known
            blocks.append(np.divide(total, count, out=np.full_like(total, np.nan), where=count > 0))
        return sorted(flown), blocks if flown else []

    def largest(self, slot: int, divergence: list[np.ndarray]) -> dict[str, Any] | None:
        """The sensor that now diverges most, in standard deviations of a healthy reading."""
        if not divergence:
            return None
        sizes = (self.corrected.of(slot, block).size[::-1] for block in range(len(divergence)))
        now = [_leading_mean(gap[:, ::-1], size) for gap, size in zip(divergence, sizes, strict=True)]
        sigmas = np.nan_to_num(now / self.scales.noise)
        block, sensor = np.unravel_index(np.abs(sigmas).argmax(), sigmas.shape)
        return {"sensor": self.scales.profile.sensors[sensor], "sigmas": round(float(sigmas[block, sensor]), 1)}

    def _gap(self, own: Rows, theirs: Rows, slot: int, other: int) -> np.ndarray:
        sensors = self.scales.sensors
        gap = np.full((sensors, len(own)), np.nan)
        axis = int(not (np.isnan(own.stamp[1]).any() or np.isnan(theirs.stamp[1]).any()))
        x, their_x = own.stamp[axis], theirs.stamp[axis]
        if len(their_x) < 2 or not (np.diff(their_x) >= 0).all():
            return gap
        slack = (their_x[-1] - their_x[0]) / len(their_x) / 2
        since = max(self.aircraft[slot][1][axis], self.aircraft[other][1][axis], their_x[0]) - slack
        together = (x >= since) & (x <= their_x[-1] + slack)
        if together.any():
            at = x[together]
            gap[:, together] = own.mean[:sensors, together] - [np.interp(at, their_x, y) for y in theirs.mean[:sensors]]
        return gap - _leading_mean(gap, own.size)[:, None]


def _leading_mean(gap: np.ndarray, size: np.ndarray) -> np.ndarray:
    """Per sensor, the mean over the first FLIGHTS records that have a value."""
    weight = size * ~np.isnan(gap)
    weight = weight * (weight.cumsum(axis=1) - weight < FLIGHTS)
    with np.errstate(invalid="ignore"):
        return (np.where(weight > 0, gap, 0) * weight).sum(axis=1) / weight.sum(axis=1)
