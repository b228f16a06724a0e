"""The published diagnoser: one classifier, with a healthy class, on each engine's smoothed deviations.

An engine's level is fixed between maintenance events, as published, so in time its wear is flagged too.
"""

from collections.abc import Callable, Iterator
from itertools import pairwise

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax
from sklearn.base import clone

from gaspath.models import smoothing
from gaspath.models.classifiers import MLP, RELM, RELMSRC, Classifier, InverseSquare
from gaspath.models.compiled import kernel
from gaspath.models.covariance import robust_sd
from gaspath.models.errors import InputError
from gaspath.models.gmmoc import GMMOC
from gaspath.models.model_file import Stored
from gaspath.models.records import Event
from gaspath.models.scoring import HEALTHY, last_of_each_flight
from gaspath.models.stages import WARM_UP, Detector, History, Level, Readings, Suspects, Verdicts
from gaspath.models.state import Field, State, new_state
from gaspath.models.thresholds import threshold

FOLDS = 3
LEAST_FLIGHTS = 30
MOST_FLIGHTS = 200_000
CALM_FLIGHTS = 12
"""In a row without a flag, they clear an alert."""
CRITICAL_SHIFT = 6.0
"""Standard deviations of a healthy reading."""
_SETTLED = 10
"""Flights into an alert at which the average has caught up with the fault, and the evidence is worth revising."""
_NO_ENTRY = -1

_EPISODE = {
    "smoothed.open_for": Field(np.int64),
    "smoothed.flags": Field(np.int64),
    "smoothed.flight": Field(np.int64),
    "smoothed.onset": Field(np.int64, (2,)),
}


class SmoothedDiagnoser(Stored):
    """Flags a flight when the best fault's output leads the healthy class's by more than a threshold.

    Trained without fault labels, it flags what a GMMOC of the same features finds unlikely, as `unknown`.
    """

    def __init__(self, classifier: Classifier, false_alarm_rate: float = 1e-4) -> None:
        self.classifier = classifier
        self.false_alarm_rate = false_alarm_rate

    def fit(self, history: History) -> "SmoothedDiagnoser":
        self.classes_, self.sensors_ = list(history.classes), history.sensors
        X, y, engine = self._learn_features(history)
        healthy = y == HEALTHY
        if healthy.sum() < LEAST_FLIGHTS:
            raise InputError(
                f"This diagnoser needs {LEAST_FLIGHTS} healthy flights after each engine's first {WARM_UP}, and the "
                f"data has {healthy.sum()}. Give longer histories."
            )
        self.model_ = self._fitted(X, y)
        # Too few engines are cut into stretches instead, since neighbouring flights share their average.
        many = len(np.unique(engine[healthy])) >= FOLDS
        rank = np.where(healthy, np.cumsum(healthy) / (healthy.sum() + 1), np.cumsum(~healthy) / ((~healthy).sum() + 1))
        fold = np.unique(engine, return_inverse=True)[1] % FOLDS if many else (rank * FOLDS).astype(int)
        margin, outputs = np.empty(len(y)), np.empty((len(y), len(self.classes_) + 1))
        for held in fold == np.arange(FOLDS)[:, None]:
            alike = healthy[~held].sum() > 1 and healthy[~held].all() == healthy.all()
            margin[held], outputs[held] = self._assess(
                self._fitted(X[~held], y[~held]) if alike else self.model_, X[held]
            )

        self.threshold_ = threshold(margin[healthy], self.false_alarm_rate)
        if not healthy.all():
            # A classifier's margins need not fall off smoothly: close calls bunch them, so the fitted tail must not
            # undercut the count, and they saturate, so it must not lie beyond the faults' reach.
            counted = np.quantile(margin[healthy], 1 - self.false_alarm_rate)
            self.threshold_ = max(counted, min(self.threshold_, np.median(margin[~healthy])))
        self.span_ = max(self.threshold_ - np.median(margin[healthy]), 1e-9)
        caught = ~healthy & (margin > self.threshold_)
        self.sharpness_ = _sharpness(outputs[caught], y[caught])
        return self

    def fields(self) -> dict[str, Field]:
        return smoothing.fields(len(self.noise_), self.sensors_) | _EPISODE

    def judge(self, state: State, readings: Readings, trace: bool = False) -> Verdicts:
        n, (blocks, channels) = len(readings.slot), self.noise_.shape
        noise = self.noise_[:, : self.sensors_]
        score, expected = np.full(n, np.nan), np.full((n if trace else 0, channels), np.nan)
        entries = []
        for run in _runs_between_events(readings):
            if run.start < n and self._apply_event(state, readings, run.start):
                entries.append(self._clearing(state, readings, run.start))
            rows, features, levels = smoothing.smooth(state, readings, run, noise)
            X = features.reshape(len(rows), noise.size)
            margin, outputs = self._assess(self.model_, X)
            score[rows] = 1 + (margin - self.threshold_) / self.span_
            if trace:
                expected[rows] = np.c_[levels, readings.corrected[rows, self.sensors_ :]]

            level, revised = np.full(len(rows), _NO_ENTRY, np.int8), np.zeros(len(rows), np.bool_)
            onset = np.empty((len(rows), 2), np.int64)
            columns = readings.slot, readings.flight, readings.stamp, score
            _debounce(*(state[name] for name in _EPISODE), *columns, rows, level, revised, onset)  # type: ignore[call-arg]
            level[(level == Level.WARNING) & (np.abs(X).max(axis=1) > CRITICAL_SHIFT)] = Level.CRITICAL
            kept = np.flatnonzero(level != _NO_ENTRY)
            shift = np.zeros((len(kept), blocks, channels))
            shift[:, :, : self.sensors_] = features[kept] * noise
            causes = np.exp(log_softmax(self.sharpness_ * outputs[kept], axis=1))
            lane = np.zeros(len(kept), np.int64)
            entries.append(Suspects(rows[kept], lane, level[kept], revised[kept], onset[kept], shift, X[kept], causes))
        suspects = Suspects(*(np.concatenate(parts) for parts in zip(*entries, strict=True) if parts[0] is not None))
        return Verdicts(score, np.where(score > 1, 0, -1), suspects, expected if trace else None)

    def _learn_features(self, history: History) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Sets `noise_`. Returns each training flight's features, label and engine."""
        readings, sensors = history.readings, history.sensors
        state = new_state(smoothing.fields(history.blocks, sensors) | _EPISODE, history.engines)
        healthy = readings.usable & (history.fault == HEALTHY)
        # An engine that is faulty from its start has no level of its own, and takes the fleet's.
        unhealthy_start = readings.slot[readings.usable & ~healthy & (readings.flight <= WARM_UP)]
        fleet = np.array(
            [readings.corrected[healthy & (readings.block == b)].mean(axis=0) for b in range(history.blocks)]
        )
        state["smoothing.level"][unhealthy_start] = fleet[:, :sensors]
        state["smoothing.learnt_from"][unhealthy_start] = WARM_UP

        self.noise_ = np.empty_like(history.noise_floor)
        for b, floor in enumerate(history.noise_floor):
            rows = np.flatnonzero(healthy & (readings.block == b))
            rows = rows[np.argsort(readings.slot[rows], kind="stable")]
            # Differences between an engine's neighbouring readings leave out its level and its wear.
            steps = np.diff(readings.corrected[rows], axis=0)[np.diff(readings.slot[rows]) == 0]
            self.noise_[b] = np.hypot(robust_sd(steps) / np.sqrt(2) if len(steps) else 0, floor)

        parts = []
        for run in _runs_between_events(readings):
            self._apply_event(state, readings, run.start)
            parts.append(smoothing.smooth(state, readings, run, self.noise_[:, :sensors])[:2])
        rows, features = map(np.concatenate, zip(*parts, strict=True))
        last = last_of_each_flight(readings.slot[rows], readings.flight[rows], readings.usable[rows])
        last = last[:: len(last) // MOST_FLIGHTS + 1]
        X = features[last].reshape(len(last), history.blocks * sensors)
        return X, history.fault[rows[last]].astype(np.int64), readings.slot[rows[last]]

    def _fitted(self, X: np.ndarray, y: np.ndarray) -> Classifier | GMMOC:
        if (y != HEALTHY).any():
            return clone(self.classifier).fit(X, y)
        # A channel that hardly moves is given the scatter of averaged noise, or one step of its rounding would alarm.
        lacking = np.maximum(smoothing.SMOOTHING / (2 - smoothing.SMOOTHING) - X.var(axis=0), 0)
        return GMMOC().fit(X + np.sqrt(lacking) * np.random.default_rng(0).standard_normal(X.shape))

    def _assess(self, model: Classifier | GMMOC, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's margin, and (n, classes + 1) outputs for the causes: -inf for those that the model cannot name."""
        causes = np.full((len(X), len(self.classes_) + 1), -np.inf)
        if isinstance(model, GMMOC):
            causes[:, -1] = 0
            return -model.score_samples(X), causes
        outputs = model.decision_function(X)
        causes[:, model.classes_[1:]] = outputs[:, 1:]
        return outputs[:, 1:].max(axis=1) - outputs[:, 0], causes

    def _apply_event(self, state: State, readings: Readings, row: int) -> bool:
        """Re-base the engine, unless that would hide a fault that the work did not mend. True if its alert ends."""
        slot, event, channel = int(readings.slot[row]), readings.event[row], readings.event_channel[row]
        is_open = bool(state["smoothed.open_for"][slot])
        if event == Event.SENSOR_CHANGE and 0 <= channel < self.sensors_:
            state["smoothing.level"][slot, :, channel] += is_open * state["smoothing.average"][slot, :, channel]
            state["smoothing.average"][slot, :, channel] *= not is_open
            return False
        if event in (Event.NONE, Event.ACKNOWLEDGE) or (event == Event.WASH and is_open):
            return False
        smoothing.restart(state, slot)
        state["smoothed.open_for"][slot] = state["smoothed.flags"][slot] = 0
        return is_open

    def _clearing(self, state: State, readings: Readings, row: int) -> Suspects:
        return Suspects(
            row=np.array([row]),
            lane=np.zeros(1, np.int64),
            level=np.full(1, Level.CLEAR, np.int8),
            revised=np.zeros(1, np.bool_),
            onset=state["smoothed.onset"][[readings.slot[row]]],
            shift=np.zeros((1, *self.noise_.shape)),
            symptom=np.zeros((1, len(self.noise_) * self.sensors_)),
            causes=np.eye(len(self.classes_) + 1)[-1:],
        )


DIAGNOSERS: dict[str, Callable[[float, int], Detector]] = {
    "relm-src": lambda rate, seed: SmoothedDiagnoser(RELMSRC(random_state=seed), rate),
    "relm": lambda rate, seed: SmoothedDiagnoser(RELM(random_state=seed), rate),
    "mlp": lambda rate, seed: SmoothedDiagnoser(MLP(random_state=seed), rate),
    "inverse-square": lambda rate, seed: SmoothedDiagnoser(InverseSquare(random_state=seed), rate),
}
"""Each takes the false-alarm rate and a seed."""


def _runs_between_events(readings: Readings) -> Iterator[slice]:
    """What an event does depends on the verdicts before it, so each one starts a run of rows."""
    starts = 1 + np.flatnonzero((readings.event[1:] != Event.NONE) & (readings.event[1:] != Event.ACKNOWLEDGE))
    return (slice(start, stop) for start, stop in pairwise([0, *starts.tolist(), len(readings.event)]))


def _sharpness(outputs: np.ndarray, truth: np.ndarray) -> float:
    """The factor under which a softmax of held-out outputs gives the true causes the most probability."""
    nameable = np.flatnonzero(np.isfinite(outputs[np.arange(len(truth)), truth]))
    if not len(nameable):
        return 1.0

    def surprise(log_factor: float) -> float:
        return -log_softmax(np.exp(log_factor) * outputs[nameable], axis=1)[
            np.arange(len(nameable)), truth[nameable]
        ].mean()

    return float(np.exp(minimize_scalar(surprise, bounds=(-3, 3), options={"xatol": 0.02}).x))


@kernel
def _debounce(
    open_for: np.ndarray,
    flags: np.ndarray,
    latest_flight: np.ndarray,
    began: np.ndarray,
    slot: np.ndarray,
    flight: np.ndarray,
    stamp: np.ndarray,
    score: np.ndarray,
    rows: np.ndarray,
    level: np.ndarray,
    revised: np.ndarray,
    onset: np.ndarray,
) -> None:
    """Two flagged flights in three open an alert. `flags` has a bit for each recent flight, the lowest for this one."""
    for j in range(len(rows)):
        i = rows[j]
        s = slot[i]
        if flight[i] != latest_flight[s]:
            latest_flight[s] = flight[i]
            flags[s] = (flags[s] << 1) & ((1 << CALM_FLIGHTS) - 1)
            open_for[s] += open_for[s] > 0
            revised[j] = open_for[s] == _SETTLED
        flagged = score[i] > 1
        if flagged and open_for[s] == 0:
            if flags[s] & 0b110:
                open_for[s] = 1
            elif not flags[s] & 1:
                began[s, 0], began[s, 1] = stamp[i, 0], stamp[i, 1]
        flags[s] = flags[s] & ~1 | flagged
        onset[j, 0], onset[j, 1] = began[s, 0], began[s, 1]
        if flagged:
            level[j] = Level.WARNING.value if open_for[s] else Level.SUSPECT.value
        elif open_for[s] and flags[s] == 0:
            open_for[s], level[j] = 0, Level.CLEAR.value
