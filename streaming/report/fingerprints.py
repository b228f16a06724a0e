"""A sample of each engine's features inside the GMMOC's envelopes, and the patterns that its anomalies fall into."""

from typing import Any

import numpy as np

from gaspath.models.fingerprint import FingerprintDetector
from gaspath.models.monitor import Monitor
from gaspath.models.patterns import group_patterns
from gaspath.streaming.pipeline import Result
from gaspath.streaming.report.buckets import bucket_starts
from gaspath.streaming.report.packing import Packer

CELLS = 2_500_000
MOST_POINTS = 1500
VIEWS = 4


class Fingerprints:
    """Each bucket of rows is stood for by its worst flagged row, or else by its first."""

    def __init__(self, monitor: Monitor) -> None:
        detector: Any = monitor.detector
        self._mixture, self._envelopes = detector.gmmoc_, np.asarray(detector.envelopes_, float)
        self._windowed = isinstance(detector, FingerprintDetector)
        features, profile = self._mixture.means_.shape[1], monitor.profile
        self._labels = [f"{name} {what}" for what in ("level", "scatter") for name in profile.sensors]
        """Of a windowed detector's features."""
        self.budget = CELLS // max(features, 16)
        empty = np.empty(0, np.int64)
        self._parts = [(empty, empty, np.empty(0), np.empty((0, 2)), np.empty((0, features), np.float32))]
        self._waiting = 0

    def add(self, result: Result, stamp: np.ndarray) -> None:
        features = result.verdicts.features
        assert features is not None
        rows = np.flatnonzero(np.isfinite(features).all(axis=1))
        alarm = np.where(result.verdicts.lane[rows] >= 0, np.fmax(result.score[rows], 1), 0)
        points = features[rows].clip(-1e9, 1e9).astype(np.float32)
        self._parts.append((result.slot[rows], np.ones(len(rows), np.int64), alarm, stamp[rows], points))
        self._waiting += len(rows)

    def __len__(self) -> int:
        return sum(len(part[0]) for part in self._parts)

    @property
    def full(self) -> bool:
        return self._waiting > self.budget or len(self._parts) > 1000

    def merge(self, weight: np.ndarray) -> None:
        slot, size, alarm, stamp, points = map(np.concatenate, zip(*self._parts, strict=True))
        order = np.argsort(slot, kind="stable")
        first = bucket_starts(slot[order], size[order], weight[slot[order]], self.budget, MOST_POINTS)
        bucket = np.repeat(np.arange(len(first)), np.diff(first, append=len(order)))
        chosen = order[np.lexsort((-alarm[order], bucket))[first]]
        self._parts = [
            (slot[chosen], np.add.reduceat(size[order], first), alarm[chosen], stamp[chosen], points[chosen])
        ]
        self._waiting = 0

    def describe(self, slot: int, axis: int, in_full: bool, packer: Packer) -> dict[str, Any] | None:
        """As of the last `merge`. `in_full` adds views and patterns, which take room and time."""
        rows = slice(*self._parts[0][0].searchsorted((slot, slot + 1)))
        _, size, alarm, stamp, points = (column[rows] for column in self._parts[0])
        if not len(points):
            return None
        flagged, pattern, patterns = alarm > 0, np.zeros(len(points), np.int64), []
        if self._windowed and in_full and flagged.any():
            pattern[flagged] = group_patterns(points[flagged])
            members = (flagged & (pattern == p) for p in range(pattern.max() + 1))
            patterns = [self._pattern(m, points, stamp[:, axis], size[m].sum() / size[flagged].sum()) for m in members]
        planes = (
            self._sensor_planes(points[flagged] if flagged.any() else points)
            if self._windowed
            else [self._widest_plane(points)]
        )
        views = [self._view(labels, plane, points, packer) for labels, plane in planes[: VIEWS if in_full else 1]]
        classes = packer.lines(np.array([flagged, pattern]), 1)
        return {"windowed": self._windowed, "views": views, "classes": classes, "patterns": patterns}

    def _sensor_planes(self, points: np.ndarray) -> list[tuple[list[str], np.ndarray]]:
        """A sensor's level and scatter, for the sensors that moved most."""
        level, scatter = np.abs(points).mean(axis=0).reshape(2, -1)
        pairs = [[s, len(level) + s] for s in np.argsort(-np.hypot(level, scatter))[:VIEWS].tolist()]
        features = np.arange(len(self._labels))
        return [([self._labels[f] for f in pair], 1.0 * np.equal.outer(pair, features)) for pair in pairs]

    def _widest_plane(self, points: np.ndarray) -> tuple[list[str], np.ndarray]:
        """Snapshot features are whitened mixtures of sensors, so the view turns to where the engine went furthest."""
        whitener = self._mixture.whiteners_[0]
        rest = (points - self._mixture.means_[0]) @ whitener.T
        directions = []
        for _ in range(2):
            furthest = rest[np.einsum("ij,ij->i", rest, rest).argmax()]
            directions.append(furthest / max(float(np.linalg.norm(furthest)), 1e-9))
            rest = rest - np.outer(rest @ directions[-1], directions[-1])
        return ["furthest excursion", "furthest across it"], np.array(directions) @ whitener

    def _view(self, labels: list[str], plane: np.ndarray, points: np.ndarray, packer: Packer) -> dict[str, Any]:
        """An envelope is drawn as its shadow on the plane, (2, features), so a point outside it is truly outside."""
        mixture, ellipses = self._mixture, []
        for peak, mean, covariance in zip(mixture.peaks_, mixture.means_, mixture.covariances_, strict=True):
            (a, b), (_, c) = (plane @ covariance @ plane.T + 1e-9 * np.eye(2)).tolist()
            root = a**0.5, b / a**0.5, max(c - b * b / a, 0) ** 0.5
            radii = np.sqrt(2 * np.maximum(self._envelopes + peak, 0))
            shape = {"centre": plane @ mean, "root": root, "radii": radii}
            ellipses.append({name: np.round(values, 3).tolist() for name, values in shape.items()})
        return {"labels": labels, "points": packer.lines(plane @ points.T, 0.05), "ellipses": ellipses}

    def _pattern(self, member: np.ndarray, points: np.ndarray, x: np.ndarray, share: float) -> dict[str, Any]:
        centre = np.median(points[member], axis=0)
        size = np.abs(centre)
        signs = [(self._labels[f], float(centre[f])) for f in np.argsort(-size)[:3] if size[f] >= size.max() / 3]
        spells = np.count_nonzero(np.diff(member.astype(int), prepend=0) > 0)
        first, last = x[member][[0, -1]].tolist()
        return {"signs": signs, "first": first, "last": last, "spells": int(spells), "share": float(share)}
