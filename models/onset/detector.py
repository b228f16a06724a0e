"""Fits the onset detector, with thresholds from engines held out in turn, and runs it."""

import math
from copy import deepcopy

import numpy as np

from gaspath.models.estimator import Estimator
from gaspath.models.gaps import usual_step
from gaspath.models.gmmoc import GMMOC, Mixture
from gaspath.models.onset import memory
from gaspath.models.onset.entries import Entries
from gaspath.models.onset.healthy import Healthy
from gaspath.models.onset.naming import Clues, Namer, gather
from gaspath.models.onset.search import FLOOR, RAMP, Workings
from gaspath.models.onset.signatures import Case, Signatures, find_cases
from gaspath.models.onset.tracking import Marks, Rules, track
from gaspath.models.records import Event
from gaspath.models.stages import LANES, History, Level, Readings, Suspects, Verdicts
from gaspath.models.state import Field, State, new_state
from gaspath.models.thresholds import threshold

_FOLDS = 4
_SHARES = np.array([0.88, 0.1])
"""Of the false-alarm rate, for the search and for GMMOC."""
_CAUTION = 15
"""Records per channel at which the thresholds are doubled; chosen on small simulated fleets."""
_LEAST_SCALE = 1.25
"""A log-likelihood ratio's tail has scale 1. The rest pays for false alarms that outlast the window."""
_FAULT_EVIDENCE, _FAULT_FLIGHTS = (12.0, 6.0), 4
"""A "healthy" engine whose log-likelihood ratio passes these on so many flights has a plain, or faint, fault."""


class OnsetDetector(Estimator):
    _rules: Rules | None = None

    def __init__(self, false_alarm_rate: float = 1e-4, seed: int = 0) -> None:
        self.false_alarm_rate = false_alarm_rate
        self.seed = seed

    @property
    def classes_(self) -> list[str]:
        return self.faults_.classes_

    @property
    def signatures_(self) -> np.ndarray:
        """(classes, features): unit directions in the space of symptoms."""
        return self.faults_.directions_[: len(self.classes_)]

    @property
    def noise_(self) -> np.ndarray:
        return self.healthy_.noise_

    @property
    def envelopes_(self) -> tuple[float, float]:
        warning = float(self.thresholds_[1])
        return warning, 2 * warning - self._outlier_floor()

    def fit(self, history: History) -> "OnsetDetector":
        readings = history.readings
        self.sensors_ = history.sensors
        order = np.argsort(readings.slot, kind="stable")
        self.errors_ = np.asarray(history.errors)
        self.step_ = usual_step(readings.slot, readings.stamp, 0.75)
        # What follows an engine's first fault is not healthy history, whatever its label.
        first_fault = np.full(history.engines, len(order))
        np.minimum.at(first_fault, readings.slot[history.fault >= 0], np.flatnonzero(history.fault >= 0))
        early = np.arange(len(order)) < first_fault[readings.slot]
        healthy = readings.usable & early

        self.healthy_ = Healthy().fit(history, order[healthy[order]])
        cases = find_cases(history, self.healthy_)
        self._learn(history, cases, _rows(readings, early))
        fold = np.random.default_rng(self.seed).permutation(history.engines) % _FOLDS
        parts = [self._without(history, cases, healthy, fold == k) for k in range(min(_FOLDS, history.engines))]
        held_out = [fold[readings.slot] == k for k in range(len(parts))]

        statistics = [
            part._statistics(_rows(readings, early & rows)) for part, rows in zip(parts, held_out, strict=True)
        ]
        # A short history flatters itself: the baseline was fitted to it, and it lacks the rarer conditions.
        caution = 1 + _CAUTION * self.noise_.size / healthy.sum()
        floors = np.array([FLOOR, self._outlier_floor()])
        self.thresholds_ = floors + caution * (self._thresholds(np.concatenate(statistics)) - floors)
        self.namer_ = Namer(self.seed)
        if len(self.classes_) > 1 and all(part.classes_ == self.classes_ for part in parts):
            self._fit_namer(history, parts, [rows & (first_fault[readings.slot] < len(order)) for rows in held_out])
        return self

    def teach(self, history: History) -> None:
        """Add the history's labelled cases. The search's threshold rises as it does on simulated healthy noise."""
        noise = self._noise()
        before = self._statistics(noise)[:, 0]
        self.faults_.learn(find_cases(history, self.healthy_), history.classes, self.healthy_, self.sensors_)
        self._rules = None
        # The far tail of a simulation is too noisy to lower a threshold by.
        level = 1 - max(self.false_alarm_rate, 0.005)
        rise = np.quantile(self._statistics(noise)[:, 0], level) - np.quantile(before, level)
        self.thresholds_ = self.thresholds_ + np.array([max(rise, 0), 0])

    def symptoms(self, history: History) -> np.ndarray:
        """(n, features): on each labelled row, the whitened shift of its case. NaN on the others."""
        symptoms = np.full((len(history.fault), self.noise_.size), np.nan)
        for case in find_cases(history, self.healthy_):
            symptoms[case.rows] = self.healthy_.whiten(case.shift)
        return symptoms

    def fields(self) -> dict[str, Field]:
        blocks, channels = self.noise_.shape
        return memory.fields(blocks, channels, self.sensors_, len(self.faults_.directions_))

    def judge(self, state: State, readings: Readings, trace: bool = False) -> Verdicts:
        marks, entries = self._track(state, readings, self.thresholds_, trace)
        symptom, causes = np.empty((0, self.noise_.size)), np.empty((0, len(self.classes_) + 1))
        if len(entries.row):
            clues = self._clues(entries, readings)
            symptom, causes = clues.symptom, self.namer_.predict_proba(clues)
        head = entries.row, entries.lane, entries.level, entries.revised, entries.onset, entries.shift
        expected, features = (marks.expected, marks.features) if trace else (None, None)
        return Verdicts(marks.score, marks.lane, Suspects(*head, symptom, causes), expected, features, marks.stepped)

    def _learn(self, history: History, cases: list[Case], healthy: Readings) -> None:
        self.faults_ = Signatures(*self.noise_.shape).learn(cases, history.classes, self.healthy_, self.sensors_)
        if not hasattr(self, "gmmoc_"):
            features = self._afresh(healthy, np.full(2, np.inf))[0].features
            features = features[np.isfinite(features[:, 0])]
            if len(features) < 20 * features.shape[1]:
                features = self._afresh(self._noise(), np.full(2, np.inf))[0].features
                features = features[np.isfinite(features[:, 0])]
            # The floor is for channels that were constant in training.
            jitter = np.random.default_rng(self.seed).normal(0, 0.3, (min(len(features), 30_000), features.shape[1]))
            features = features[np.linspace(0, len(features) - 1, len(jitter)).astype(int)]
            self.gmmoc_ = GMMOC().fit(features + jitter * (features.std(axis=0) < 0.25))
        self._rules = None

    def _without(
        self, history: History, cases: list[Case], healthy: np.ndarray, engines: np.ndarray
    ) -> "OnsetDetector":
        """This detector as it would be had it never seen the engines."""
        part, readings = deepcopy(self), history.readings
        rows = np.flatnonzero(healthy & ~engines[readings.slot])
        if len(np.unique(readings.block[rows])) == history.blocks:
            part.healthy_ = Healthy().fit(history, rows[np.argsort(readings.slot[rows], kind="stable")])
        part._learn(history, [case for case in cases if not engines[case.engine]], readings)
        return part

    def _statistics(self, healthy: Readings) -> np.ndarray:
        """(flights, 2): what the search and GMMOC make of each flight's last record."""
        statistics = self._afresh(healthy, np.full(2, np.inf))[0].statistics
        last = _last_of_flights(healthy, np.isfinite(statistics[:, 0]))
        engine, statistics = healthy.slot[last], statistics[last]
        plain, faint = (np.bincount(engine, statistics[:, 0] > level, 1) >= _FAULT_FLIGHTS for level in _FAULT_EVIDENCE)
        if plain.sum() > len(np.unique(engine)) / 4:
            return statistics
        # Faults come in all sizes, so where several are plain, the faint ones are faults too.
        return statistics[~(faint if plain.sum() >= 5 else plain)[engine]]

    def _thresholds(self, statistics: np.ndarray) -> np.ndarray:
        if len(statistics) < 200:
            statistics = np.r_[statistics, self._statistics(self._noise())]
        rates = _SHARES * self.false_alarm_rate
        return np.array([threshold(s, rate, _LEAST_SCALE) for s, rate in zip(statistics.T, rates, strict=True)])

    def _fit_namer(self, history: History, parts: list["OnsetDetector"], held_out: list[np.ndarray]) -> None:
        index = np.array(
            [*(self.classes_.index(name) if name in self.classes_ else -1 for name in history.classes), -1]
        )
        clues, labels, engines = [], [], []
        for part, rows in zip(parts, held_out, strict=True):
            readings = _rows(history.readings, rows)
            marks, entries = part._afresh(readings, self.thresholds_)
            label = index[history.fault[rows]][entries.row]
            closing = np.zeros(len(marks.lane), np.bool_)
            closing[_last_of_flights(readings, readings.usable)] = True
            useful = (label >= 0) & (entries.level != Level.CLEAR) & (closing & (marks.lane >= 0))[entries.row]
            clues.append(part._clues(entries, readings).take(useful))
            labels.append(label[useful])
            engines.append(readings.slot[entries.row][useful])
        self.namer_.fit(Clues(*map(np.concatenate, zip(*clues, strict=True))), *map(np.concatenate, (labels, engines)))

    def _clues(self, entries: Entries, readings: Readings) -> Clues:
        symptom = self.healthy_.whiten(entries.measured)
        errors = np.einsum("bwc,bjc->jbw", self.healthy_.whitener_, self.errors_)
        return gather(symptom, entries.weight, entries.evidence, self.faults_, readings.masked[entries.row], errors)

    def _afresh(self, readings: Readings, thresholds: np.ndarray) -> tuple[Marks, Entries]:
        state = new_state(self.fields(), readings.slot.max(initial=0) + 1)
        return self._track(state, readings, thresholds, trace=True)

    def _track(self, state: State, readings: Readings, thresholds: np.ndarray, trace: bool) -> tuple[Marks, Entries]:
        n, (blocks, channels), count = len(readings.slot), self.noise_.shape, len(self.faults_.directions_)
        widths = (2, channels, blocks * self.sensors_)
        traces = (np.full((n * trace, width), np.nan) for width in widths)
        marks = Marks(np.full(n, np.nan), np.full(n, -1), np.zeros(n, np.bool_), *traces)
        # A row can close every lane, and then open one.
        entries = Entries.room_for(
            min((LANES + 1) * n, 2 * n + LANES * len(state["onset.flown"])), blocks, channels, count
        )
        rules = self._fixed_rules()._replace(search_threshold=thresholds[0], outlier_threshold=thresholds[1])
        remembered = memory.Memory(*(state[f"onset.{name}"] for name in memory.Memory._fields))
        scratch = Workings.of(blocks, channels, count), np.empty((2, channels)), np.empty((blocks, channels))
        track(rules, remembered, readings, *scratch, np.empty(count), marks, entries)
        return marks, entries.filled()

    def _fixed_rules(self) -> Rules:
        if (rules := self._rules) is None:
            # Low enough that nearly every flight which the search would flag gets searched.
            gate = float(np.clip(2.8 + 0.25 * math.log10(0.01 / self.false_alarm_rate), 1.5, 3.4)) ** 2
            directions, mixture = self.faults_.for_search(self.healthy_), self._mixture()
            floor = self._outlier_floor()
            fleet = self.healthy_.drift_, self.errors_, self.step_
            rules = self._rules = Rules(directions, len(self.classes_), *fleet, mixture, gate, 0, floor, 0)
        return rules

    def _mixture(self) -> Mixture:
        if hasattr(self, "gmmoc_"):
            return self.gmmoc_.arrays()
        width = len(self.noise_) * self.sensors_
        return Mixture(np.zeros(1), np.zeros((1, width)), np.eye(width)[None])

    def _outlier_floor(self) -> float:
        return float(-self._mixture().peaks.max())

    def _noise(self, engines: int = 600, flights: int = 6 * RAMP) -> Readings:
        """A simulated healthy fleet that scatters and drifts as the training fleet did."""
        blocks, channels = self.noise_.shape
        slot, flight, block = (index.ravel() for index in np.indices((engines, flights, blocks)))
        noise = self.healthy_.colour(
            np.random.default_rng(self.seed).normal(size=(engines, flights, blocks * channels))
        )
        x = (noise + np.arange(flights)[:, None, None] * self.healthy_.drift_).reshape(-1, channels)
        yes, stamp = np.ones(len(x), np.bool_), np.c_[flight, flight]
        events = np.full(len(x), Event.NONE, np.int8), np.full(len(x), -1, np.int16)
        sound = np.zeros(x.shape, np.bool_)
        return Readings(slot, stamp, flight + 1, block, yes, x, x, sound, *events, ~yes, sound)


def _rows(readings: Readings, chosen: np.ndarray) -> Readings:
    return Readings(*(column[chosen] for column in readings))


def _last_of_flights(readings: Readings, among: np.ndarray) -> np.ndarray:
    rows = np.flatnonzero(among)
    rows = rows[np.argsort(readings.slot[rows], kind="stable")]
    return rows[np.r_[(np.diff(readings.slot[rows]) != 0) | (np.diff(readings.flight[rows]) != 0), True][: len(rows)]]
