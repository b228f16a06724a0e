"""Confirmed faults as labelled symptom vectors, and which of their classes look alike."""

from typing import NamedTuple

import numpy as np

from gaspath.models.order import LEAP
from gaspath.models.records import ABSENT
from gaspath.models.stages import History

ALIKE_DEGREES = 18.0
MIXED_UP_SHARE = 0.5
_ROWS_PER_CASE = 8
_OPPOSITE = 0.9
"""Many faults go either way, so a case pointing against a direction matches it nearly as well."""


class Cases(NamedTuple):
    """Symptom vectors. Those of one case are far from independent, so cases are held out whole."""

    symptom: np.ndarray
    """(m, features)."""
    label: np.ndarray
    """(m,) into the model's classes."""
    case: np.ndarray
    """(m,) the case's number; -1 for a vector made up from a signature."""

    def take(self, rows: np.ndarray) -> "Cases":
        return Cases(*(column[rows] for column in self))

    def joined(self, other: "Cases") -> "Cases":
        return Cases(*map(np.concatenate, zip(self, other, strict=True)))


class LookAlike(NamedTuple):
    first: str
    second: str
    degrees: float
    """The angle between the lines of their signatures."""
    mixed_up: int
    """How many of their cases, each left out in turn, lie nearer to the other class than to any."""


def find_cases(history: History, symptom: np.ndarray, label: np.ndarray, steps: np.ndarray) -> Cases:
    """A case is one machine's unbroken run of one label. A few of its clearer rows stand for it.

    `symptom` and `label` are per row of the history, and `steps` is the usual step in cycles and in time.
    """
    order = np.argsort(history.readings.slot, kind="stable")
    order = order[history.readings.usable[order]]
    stamp = np.where(history.readings.stamp == ABSENT, np.nan, history.readings.stamp)[order]
    ends = (np.diff(history.readings.slot[order]) != 0) | (np.diff(label[order]) != 0)
    ends |= (np.diff(stamp, axis=0) > LEAP * steps).any(axis=1)
    measured = (label >= 0) & np.isfinite(symptom).all(axis=1)
    chosen = []
    for run in np.split(order, np.flatnonzero(ends) + 1):
        if len(rows := run[measured[run]]):
            rows = rows[np.sort(np.unique(symptom[rows], axis=0, return_index=True)[1])]
            if len(rows) > _ROWS_PER_CASE:
                size = np.linalg.norm(symptom[rows], axis=1)
                rows = rows[size >= np.quantile(size, 0.25)]
                rows = rows[np.unique(np.linspace(0, len(rows) - 1, _ROWS_PER_CASE).astype(int))]
            chosen.append(rows)
    rows = np.concatenate([np.empty(0, int), *chosen])
    return Cases(symptom[rows], label[rows], np.repeat(np.arange(len(chosen)), [len(c) for c in chosen]))


def nearest_direction(known: Cases, symptom: np.ndarray, classes: int) -> np.ndarray:
    """The class of each symptom, by the line through each class's known vectors."""
    lines = np.array([_line(_unit(known.symptom[known.label == k])) for k in range(classes)])
    return _agreement(symptom, lines).argmax(axis=1)


def look_alikes(cases: Cases, signatures: np.ndarray, names: list[str]) -> list[LookAlike]:
    """Pairs, with a class of `cases` in them, whose signatures nearly agree or whose cases pass for each other."""
    mixed, tried = np.zeros((len(names), len(names)), int), np.zeros(len(names), int)
    for label in np.unique(cases.label):
        own = cases.take(cases.label == label)
        numbers, unit = np.unique(own.case), _unit(own.symptom)
        for case in numbers[:50] if len(numbers) > 1 else []:
            lines = signatures.copy()
            lines[label] = _line(unit[own.case != case])
            mixed[label, _agreement(unit[own.case == case], lines).sum(axis=0).argmax()] += 1
            tried[label] += 1
    cosine = signatures @ signatures.T
    # One stray case says more about that case than about the two classes.
    often = (mixed >= MIXED_UP_SHARE * tried[:, None]) & (mixed + mixed.T > 1) & (mixed > 0)
    taught = np.isin(np.arange(len(names)), cases.label)
    alike = (often | often.T | (cosine > np.cos(np.radians(ALIKE_DEGREES)))) & (taught | taught[:, None])
    degrees = np.degrees(np.arccos(np.minimum(np.abs(cosine), 1)))
    pairs = [
        LookAlike(names[a], names[b], float(degrees[a, b]), int(mixed[a, b] + mixed[b, a]))
        for a, b in np.argwhere(np.triu(alike, 1))
    ]
    return sorted(pairs, key=lambda pair: pair.degrees)


def _unit(symptom: np.ndarray) -> np.ndarray:
    return symptom / np.maximum(np.linalg.norm(symptom, axis=1, keepdims=True), 1e-12)


def _line(unit: np.ndarray) -> np.ndarray:
    """The vectors' principal axis, pointing as most of them do. Zero if there are none."""
    if not len(unit):
        return np.zeros(unit.shape[1])
    line = np.linalg.svd(unit, full_matrices=False)[2][0]
    return line if (unit @ line).sum() >= 0 else -line


def _agreement(symptom: np.ndarray, lines: np.ndarray) -> np.ndarray:
    along = symptom @ lines.T
    return np.maximum(along, -_OPPOSITE * along)
