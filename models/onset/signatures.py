"""Learns each fault's direction and range of sizes from labelled cases, of which one is enough."""

from typing import NamedTuple

import numpy as np

from gaspath.models.model_file import Stored
from gaspath.models.onset.healthy import Healthy
from gaspath.models.onset.search import RAMP, Directions
from gaspath.models.stages import History

_BEFORE, _AFTER = 60, 30
"""Flights on each side of an onset from which a case is measured."""
_MOST_CASES = 300
_UNNAMED_SHARE = 0.05
_MODES = 3


class Case(NamedTuple):
    label: int
    engine: int
    shift: np.ndarray
    """(blocks, channels), in the sensors' units."""
    weight: np.ndarray
    """(blocks,): the records that the shift is worth."""
    rows: np.ndarray


def find_cases(history: History, healthy: Healthy) -> list[Case]:
    """One case per run of a label that follows healthy flights, and one per flight where none went before."""
    readings = history.readings
    rows = np.flatnonzero(readings.usable)
    if not len(rows):
        return []
    rows = rows[np.argsort(readings.slot[rows], kind="stable")]
    engine, label = readings.slot[rows], history.fault[rows]
    edges = np.flatnonzero(np.r_[True, (engine[1:] != engine[:-1]) | (label[1:] != label[:-1]), True])
    cases = []
    for earlier, start, end in zip(np.r_[0, edges[:-2]], edges[:-1], edges[1:], strict=True):
        if start == end or label[start] < 0:
            continue
        faulty, case = rows[start:end], None
        if earlier < start and engine[earlier] == engine[start] and label[earlier] < 0:
            case = _against_own_past(history, healthy, rows[earlier:start], faulty)
        if case is None:
            flights = np.split(faulty, np.flatnonzero(np.diff(readings.flight[faulty])) + 1)
            cases += [_against_fleet(history, healthy, flight) for flight in flights[:_AFTER]]
        else:
            cases.append(case)
    return cases


def _against_own_past(history: History, healthy: Healthy, before: np.ndarray, after: np.ndarray) -> Case | None:
    readings = history.readings
    rows = np.r_[before, after]
    since = readings.flight[rows] - readings.flight[after[0]]
    near = (since >= -_BEFORE) & (since < _AFTER)
    rows, since = rows[near], since[near]
    block = readings.block[rows]
    member = block == np.arange(history.blocks)[:, None]
    x = readings.corrected[rows] - healthy.centre_[block] - since[:, None] * healthy.drift_[block]
    fits = []
    for height in (since >= 0).astype(float), np.clip((since + 1) / RAMP, 0, 1):
        height = height / height.max()
        centred = member * (height - (member @ height / np.maximum(member.sum(axis=1), 1))[:, None])
        weight = (centred**2).sum(axis=1)
        shift = centred @ x / np.maximum(weight, 1e-9)[:, None]
        fits.append(((healthy.whiten(shift * weight[:, None] ** 0.5) ** 2).sum(), shift, weight))
    _, shift, weight = max(fits, key=lambda fit: fit[0])
    if weight.sum() < 0.1:
        return None
    return Case(int(history.fault[after[0]]), int(readings.slot[after[0]]), shift, weight, after)


def _against_fleet(history: History, healthy: Healthy, rows: np.ndarray) -> Case:
    """With no past of its own, the parts of a shift in which engines differ anyway are discounted."""
    readings = history.readings
    shift, weight = np.zeros_like(healthy.centre_), np.zeros(history.blocks)
    block = readings.block[rows]
    shift[block], weight[block] = readings.corrected[rows] - healthy.centre_[block], 0.5
    whitened, read = healthy.whiten(shift), np.repeat(weight > 0, shift.shape[1])
    fault_variance = 4.0
    total = healthy.between_[np.ix_(read, read)] + (fault_variance + 1) * np.eye(read.sum())
    whitened[read] = (fault_variance + 1) * np.linalg.solve(total, whitened[read])
    return Case(int(history.fault[rows[0]]), int(readings.slot[rows[0]]), healthy.colour(whitened), weight, rows)


class Signatures(Stored):
    """Keeps the cases' shifts, so that later cases can join them."""

    def __init__(self, blocks: int, channels: int) -> None:
        self.classes_: list[str] = []
        self.labels_ = np.empty(0, np.int64)
        self.shifts_ = np.empty((0, blocks, channels))
        self.weights_ = np.empty((0, blocks))

    def learn(self, cases: list[Case], names: list[str], healthy: Healthy, sensors: int) -> "Signatures":
        for label in sorted({case.label for case in cases}):
            own = [case for case in cases if case.label == label][:_MOST_CASES]
            if names[label] not in self.classes_:
                self.classes_.append(names[label])
            self.labels_ = np.r_[self.labels_, np.full(len(own), self.classes_.index(names[label]))]
            self.shifts_ = np.r_[self.shifts_, [case.shift for case in own]]
            self.weights_ = np.r_[self.weights_, [case.weight for case in own]]

        whitened, count = healthy.whiten(self.shifts_), len(self.classes_)
        named = [_signature(whitened[self.labels_ == k], self.weights_[self.labels_ == k]) for k in range(count)]
        unnamed = _unnamed(healthy, sensors, [direction for direction, _ in named])
        self.directions_ = np.array([direction for direction, _ in named] + unnamed)
        """(directions, blocks * channels): whitened, of length 1. The classes come first."""
        self.strays_ = np.array([stray for _, (*_, stray) in named])
        """Per class: the variance, along any other axis, of a true fault of size 1 about the learnt direction."""
        share = max(_UNNAMED_SHARE, len(unnamed) / (len(unnamed) + 4 * count)) if unnamed else 0
        priors = [((1 - share) / count, *sizes[:3]) for _, sizes in named]
        self.prior_ = np.array(priors + [(share / len(unnamed), 0.5, 10.0, 0.5) for _ in unnamed])
        return self

    def for_search(self, healthy: Healthy) -> Directions:
        blocks = self.directions_.reshape(len(self.directions_), *healthy.drift_.shape)
        projector = np.ascontiguousarray(np.einsum("bwc,dbw->bcd", healthy.whitener_, blocks))
        information = np.ascontiguousarray((blocks**2).sum(axis=2).T)
        return Directions(healthy.whitener_, projector, information, healthy.colour(self.directions_), self.prior_)


def _signature(shifts: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, tuple[float, float, float, float]]:
    """The line through 0 that best fits whitened shifts (cases, blocks * channels), by alternating least squares.

    Also the least and greatest size, the share of positive faults, and how far faults stray from the line.
    """
    cases, blocks = weights.shape
    x = shifts.reshape(cases, blocks, -1)
    pooled = np.einsum("nb,nbc->nc", weights, x) / np.sqrt(weights.sum(axis=1, keepdims=True))
    line = np.tile(np.linalg.svd(pooled, full_matrices=False)[2][0], (blocks, 1))
    for _ in range(10):
        line /= np.linalg.norm(line)
        information = weights @ (line**2).sum(axis=1) + 1e-12
        size = np.einsum("nb,nbc,bc->n", weights, x, line) / information
        support = size**2 @ weights
        line = np.einsum("n,nb,nbc->bc", size, weights, x) / np.maximum(support, 1e-12)[:, None]
        # A regime without any case is taken to respond like the others.
        line[support < 1e-9] = line[support >= 1e-9].mean(axis=0) if support.max() >= 1e-9 else 1.0
    line /= np.linalg.norm(line)
    if np.median(size) < 0:
        line, size = -line, -size
    greatest = max(np.quantile(np.abs(size), 0.95) * (1 + 2 / cases), 2.0)
    least = min(np.quantile(np.abs(size), 0.05), 0.15 * greatest)
    strength = max(float(size**2 @ information), 1e-9)
    left = np.einsum("nb,nbc->", weights, (x - size[:, None, None] * line) ** 2) / max(line.size - 1, 1)
    stray = (max(left - 1.2 * (cases - 1), 0) + 1) / strength + 0.002 / cases
    return line.ravel(), (least, greatest, ((size > 0).sum() + 0.5) / (cases + 1), stray)


def _unnamed(healthy: Healthy, sensors: int, named: list[np.ndarray]) -> list[np.ndarray]:
    """Shifts that need no label to be expected: an error of one sensor, and the ways in which engines differ most."""
    errors = healthy.whiten(np.eye(healthy.noise_.shape[1])[:sensors, None, :] * healthy.noise_)
    variances, axes = np.linalg.eigh(healthy.between_)
    modes = axes.T[variances > 0.5][-_MODES:]
    chosen: list[np.ndarray] = []
    for direction in (*errors, *modes):
        direction = direction / np.linalg.norm(direction)
        if all(abs(direction @ other) < 0.9 for other in named + chosen):
            chosen.append(direction)
    return chosen
