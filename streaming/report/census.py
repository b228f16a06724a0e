"""Counts per engine: what became of its records, which readings were masked, and where it was last seen."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gaspath.models.records import ABSENT
from gaspath.models.stages import Status
from gaspath.models.state import Field, new_state
from gaspath.streaming.pipeline import Result

MOST_REJECTED = 1000
_LONGEST_TEXT = 500


def clipped(text: str) -> str:
    return text if len(text) <= _LONGEST_TEXT else text[:_LONGEST_TEXT] + "…"


class Census:
    """A stamp here is (cycle, time in milliseconds) as floats, NaN where absent."""

    def __init__(self, channels: list[str]) -> None:
        self.channels = channels
        self.statuses = np.zeros(len(Status), np.int64)
        self.checked = 0
        self.period = np.full(2, np.nan)
        self.aircraft: dict[int, tuple[str, np.ndarray]] = {}
        """By slot: the aircraft that the engine was last on, and its first stamp there."""
        self._fields = {
            "statuses": Field(np.int64, (len(Status),)),
            "masked": Field(np.int64, (len(channels),)),
            "last": Field(np.float64, (2,), np.nan),
        }
        self.engines = new_state(self._fields, 0)

    def add(self, result: Result, stamp: np.ndarray, in_order: np.ndarray) -> np.ndarray:
        """Returns the stamps with their gaps filled: an event that has none lies just after its engine's last."""
        slot, status, known = result.slot, result.status, result.slot >= 0
        if (missing := slot.max(initial=0) + 1 - len(self.engines["last"])) > 0:
            more = new_state(self._fields, missing)
            self.engines = {name: np.concatenate([rows, more[name]]) for name, rows in self.engines.items()}
        self.statuses += np.bincount(status, minlength=len(Status))
        np.add.at(self.engines["statuses"], (slot[known], status[known]), 1)
        checked = in_order & (status != Status.OFF)
        self.checked += int(checked.sum())
        rows, channels = np.nonzero((result.readings.masked | np.isnan(result.records.values)) & checked[:, None])
        np.add.at(self.engines["masked"], (slot[rows], channels), 1)
        times = np.r_[stamp[in_order, 1], self.period]
        self.period = np.array([np.fmin.reduce(times), np.fmax.reduce(times)])

        order = np.flatnonzero(in_order)
        order = order[np.argsort(slot[order], kind="stable")]
        filled = self._fill(slot, stamp, order)
        if result.records.installed_on is not None:
            self._install(result.records.aircraft, result.records.installed_on, slot, filled, order)
        return filled

    def _fill(self, slot: np.ndarray, stamp: np.ndarray, order: np.ndarray) -> np.ndarray:
        filled, owner = stamp.copy(), slot[order]
        for column, last in zip(filled.T, self.engines["last"].T, strict=True):
            values = column[order]
            given = ~np.isnan(values)
            source = np.maximum.accumulate(np.where(given, np.arange(len(order)), -1))
            before = np.where((source >= 0) & (owner[source] == owner), values[source], last[owner])
            column[order] = np.where(given, values, before + 0.5)
            last[owner] = before
        return filled

    def _install(
        self, names: list[str], installed_on: np.ndarray, slot: np.ndarray, stamp: np.ndarray, order: np.ndarray
    ) -> None:
        order = order[installed_on[order] >= 0]
        moves = (np.diff(slot[order], prepend=-1) != 0) | (np.diff(installed_on[order], prepend=-1) != 0)
        for row in order[moves].tolist():
            engine, name = int(slot[row]), names[installed_on[row]]
            if engine not in self.aircraft or self.aircraft[engine][0] != name:
                self.aircraft[engine] = name, stamp[row].copy()

    def of(self, slot: int) -> dict[str, Any]:
        statuses, masked = self.engines["statuses"][slot].tolist(), self.engines["masked"][slot].tolist()
        return {
            "records": sum(statuses),
            "statuses": [(status.name.lower(), n) for status, n in zip(Status, statuses, strict=True) if n],
            "masked": [(name, n) for name, n in zip(self.channels, masked, strict=True) if n],
        }

    def summary(self, ranked: np.ndarray, rejected: Sequence[tuple[str, int, str]]) -> dict[str, Any]:
        """The fleet's data quality. Engines are named by their place in `ranked`, from 1."""
        masked = [
            {
                "sensor": name,
                "cells": int(cells.sum()),
                "engines": int(np.count_nonzero(cells)),
                "worst": [(i + 1, int(cells[i])) for i in np.argsort(-cells, kind="stable")[:3].tolist() if cells[i]],
            }
            for name, cells in zip(self.channels, self.engines["masked"][ranked].T, strict=True)
            if cells.any()
        ]
        rows = [(clipped(source), str(line), clipped(reason)) for source, line, reason in rejected[:MOST_REJECTED]]
        return {
            "statuses": {status.name.lower(): int(self.statuses[status]) for status in Status},
            "checked": self.checked,
            "masked": sorted(masked, key=lambda entry: -entry["cells"]),  # type: ignore[operator]
            "rejected": {"count": len(rejected), "rows": rows},
        }


def float_stamps(stamp: np.ndarray) -> np.ndarray:
    return np.where(stamp == ABSENT, np.nan, stamp / (1, 1000))
