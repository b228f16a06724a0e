"""Trains and runs the fingerprint detector."""

from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np

from gaspath.models.baseline import polynomial_terms
from gaspath.models.covariance import robust_sd
from gaspath.models.errors import InputError
from gaspath.models.estimator import Estimator
from gaspath.models.fingerprint import lanes, level, stream
from gaspath.models.fingerprint.features import Scaling, sensor_whitener
from gaspath.models.fingerprint.leverage import Leverage, fit_leverage, usual_jump
from gaspath.models.fingerprint.signatures import Signatures
from gaspath.models.gaps import usual_step
from gaspath.models.gmmoc import Mixture
from gaspath.models.stages import LANES, History, Readings, Suspects, Verdicts
from gaspath.models.state import Field, State, new_state

WINDOW = 24
"""Rows, unless the history is too short for it."""
LEAST_FLEET = 5
_SHORTEST_FLIGHT = 20 * 60e6
_MISFIT = 0.01
"""The share of its own correction by which the baseline is taken to err, just outside the training conditions."""
_GUESS = 0.15
"""Likewise where training gave it nothing to go by."""


def is_continuous(history: History) -> bool:
    """Whether the rows are samples of a running machine, and not a fleet's snapshots of separate flights."""
    readings, rows = history.readings, _healthy_rows(history)
    slot, x = readings.slot[rows], readings.corrected[rows, : history.sensors]
    if history.blocks > 1:
        return False
    cycles, microseconds = usual_step(slot, readings.stamp[rows])
    if len(np.unique(slot)) < LEAST_FLEET or (np.isnan(cycles) and microseconds < _SHORTEST_FLIGHT):
        return True
    # Differences leave out each engine's level and nearly all of its wear.
    near, far = ((x[lag:] - x[:-lag])[slot[lag:] == slot[:-lag]] for lag in (1, 5))
    return len(far) > 100 and bool((np.abs(far).mean(axis=0) > 1.25 * np.abs(near).mean(axis=0)).mean() >= 0.25)


class FingerprintDetector(Estimator):
    def __init__(self, false_alarm_rate: float, window: int | None = None, seed: int = 0) -> None:
        self.false_alarm_rate = false_alarm_rate
        self.window = window
        self.seed = seed

    @property
    def classes_(self) -> list[str]:
        return self.taught_.names

    @property
    def signatures_(self) -> np.ndarray:
        """(classes, sensors): unit directions in the space of `symptoms`."""
        return self.taught_.axes[:, 0]

    @property
    def envelopes_(self) -> np.ndarray:
        return np.array([1, lanes.CRITICAL_SCORE]) * self.warning_ / 2 - self.gmmoc_.peaks_[0]

    def fit(self, history: History) -> "FingerprintDetector":
        rows, sensors = _healthy_rows(history), history.sensors
        self._fit_level(history, rows)
        expected = self._trace(history).expected
        rows = rows[np.isfinite(expected[rows, 0])]
        if len(rows) < max(4 * self.window_, 20):
            raise InputError(
                f"Only {len(rows)} healthy, steady rows complete a window of {self.window_} without a gap. Training "
                f"needs {max(4 * self.window_, 20)}. Give more history, or set a shorter `window` in the profile."
            )
        deviations = history.readings.corrected[rows, :sensors] - expected[rows, :sensors]
        self._fit_noise(history, rows, deviations)
        self._fit_envelope(history, rows, deviations)
        self.teach(history)
        return self

    def teach(self, history: History) -> None:
        """Add the history's faulty rows to their classes, new or known. Detection does not change."""
        faulty = history.readings.usable & (history.fault >= 0)
        if faulty.any():
            symptoms = self.symptoms(history)
            for label in np.unique(history.fault[faulty]):
                self.taught_.add(history.classes[label], symptoms[faulty & (history.fault == label)])

    def symptoms(self, history: History) -> np.ndarray:
        """(n, sensors): each row's whitened deviation, or NaN if it is not usable.

        A faulty row is set against its machine's last healthy level or, without one, the level in training.
        """
        readings, sensors = history.readings, history.sensors
        order = np.argsort(readings.slot, kind="stable")
        expected, slot = self._trace(history).expected[order, :sensors], readings.slot[order]
        first = np.diff(slot, prepend=-1) != 0
        expected[first] = self.anchor_
        latest = np.maximum.accumulate(np.where(np.isfinite(expected[:, 0]), np.arange(len(order)), 0))
        symptoms = np.empty((len(order), sensors))
        symptoms[order] = (readings.corrected[order, :sensors] - expected[latest]) @ self.whitener_.T
        symptoms[~readings.usable] = np.nan
        return symptoms

    def fields(self) -> dict[str, Field]:
        sensors, room = len(self.anchor_), max(WINDOW, self.window_)
        own = level.fields(sensors) | lanes.fields(sensors)
        own |= stream.fields(sensors, self.noise_.shape[1] - sensors, room, len(self.classes_))
        return {f"fingerprint.{name}": field for name, field in own.items()}

    def judge(self, state: State, readings: Readings, trace: bool = False) -> Verdicts:
        envelope = self._envelope(self.gmmoc_.arrays(), self.warning_, self.ordinary_)
        results, entries = self._run(state, readings, envelope, trace)
        marks, shift, scattered, symptom, causes = (column[: entries.used[0]] for column in entries[:-1])
        row, lane, severity, revised = marks.T[:4].copy()
        news = row, lane, severity.astype(np.int8), revised > 0, marks[:, 4:]
        suspects = Suspects(*news, shift, symptom, causes, scattered=scattered)
        if not trace:
            return Verdicts(results.score, results.lane, suspects)
        judged, sensors = np.isfinite(results.score), len(self.anchor_)
        results.expected[judged, sensors:] = readings.corrected[judged, sensors:]
        return Verdicts(results.score, results.lane, suspects, results.expected, results.features)

    def _fit_level(self, history: History, rows: np.ndarray) -> None:
        """The window and how levels are followed. Later steps' attributes get values that let `_trace` run."""
        readings, sensors, floor = history.readings, history.sensors, history.noise_floor[0]
        if len(rows) < 20:
            raise InputError(f"Only {len(rows)} rows are healthy, steady and readable. Give more history.")
        x, longest = readings.corrected[rows, :sensors], int(np.bincount(readings.slot[rows]).max())
        self.window_ = max(self.window or min(WINDOW, len(rows) // 10, longest // 3), 4)
        # Training then holds about ten independent looks at how far readings stray from the level.
        self.memory_ = int(np.clip(longest // 10, 2 * self.window_, 100 * self.window_))
        self.step_ = usual_step(readings.slot, readings.stamp)
        self.anchor_ = x.clip(*np.quantile(x, [0.01, 0.99], axis=0)).mean(axis=0)
        sd = np.hypot(robust_sd(x - self.anchor_), floor[:sensors])
        self.drifts_ = level.drifts_by_nature(x.clip(self.anchor_ - 5 * sd, self.anchor_ + 5 * sd), sd)
        self.bound_ = np.where(self.drifts_, level.DRIFTING_BOUND, level.STEADY_BOUND) * sd
        self.leverage_ = list(fit_leverage(readings.values[rows, sensors:], floor[sensors:]))
        self.jump_ = usual_jump(readings.values[rows, sensors:], self.leverage_[1])

        self.noise_, self.wander_ = np.r_[sd, floor[sensors:]][None], sd
        self.doubt_, self.whitener_ = np.zeros((2 + len(floor) - sensors, sensors)), np.eye(sensors)
        self.scaling_ = [np.zeros(sensors), np.ones(2 * sensors), np.ones(sensors), np.ones(sensors)]
        self.taught_ = Signatures(sensors)

    def _fit_noise(self, history: History, rows: np.ndarray, deviations: np.ndarray) -> None:
        floor, conditions = history.noise_floor[0], history.readings.corrected[rows, history.sensors :]
        self.noise_ = np.hypot(robust_sd(np.c_[deviations, conditions - np.median(conditions, axis=0)]), floor)[None]
        span = max(self.window_ // 2, 1)
        means = deviations[: len(rows) // span * span].reshape(-1, span, history.sensors).mean(axis=1)
        self.wander_ = np.hypot(robust_sd(means), floor[: history.sensors])

    def _fit_envelope(self, history: History, rows: np.ndarray, deviations: np.ndarray) -> None:
        """Fit to all the rows. Then score each block with a baseline, whitener and fingerprint fitted to the others."""
        # It needs SciPy, which a replay should not wait for.
        from gaspath.models.fingerprint.envelope import FOLDS, Fingerprint, fit_fingerprint, margin, warning_distance

        sensors, floor, window = history.sensors, history.noise_floor[0], self.window_
        rng, position, distances = np.random.default_rng(self.seed), np.arange(len(rows)), []

        def fit_part(part: FingerprintDetector, history: History, kept: np.ndarray) -> tuple[Fingerprint, np.ndarray]:
            part.whitener_ = sensor_whitener(deviations[kept], floor[:sensors])
            moments = part._trace(history).moments[rows]
            judged = moments[kept][np.isfinite(moments[kept, 0])]
            return fit_fingerprint(judged, part._whitened_size(floor[:sensors]), window, rng), moments

        fingerprint, moments = fit_part(self, history, position)
        self.scaling_, self.gmmoc_ = list(fingerprint.scaling), fingerprint.gmmoc
        self._fit_doubt(history, rows)
        allowance = margin(moments[:, :sensors], window)

        for held in np.array_split(position, FOLDS):
            kept = position[(position <= held[0] - window) | (position >= held[-1] + window)]
            part = copy(self)
            part.leverage_ = list(fit_leverage(history.readings.values[rows[kept], sensors:], floor[sensors:]))
            fingerprint, moments = fit_part(part, self._as_if_fitted_to(history, rows, rows[kept]), kept)
            distances.append(fingerprint.distances(moments[held][np.isfinite(moments[held, 0])], rng))
        held_out = np.concatenate(distances)
        if len(held_out) < 2 * window:
            raise InputError(
                "The conditions never repeat in the training data, so no part of it can check the rest. Give more "
                "history, or take conditions that only grow, such as running hours, out of the profile."
            )
        self.warning_ = warning_distance(held_out, self.false_alarm_rate, window, 2 * sensors, allowance)
        self.ordinary_ = min(float(np.quantile(held_out, 0.9)) / self.warning_, 0.9)

    def _fit_doubt(self, history: History, rows: np.ndarray) -> None:
        """The baseline errs by chance, since slow noise passes for an effect of the conditions, and by misfit."""
        readings, sensors, leverage = history.readings, history.sensors, Leverage(*self.leverage_)
        corrected = readings.corrected[rows, :sensors]
        correction, means = readings.values[rows, :sensors] - corrected, level.block_means(corrected)
        chance = robust_sd(means) * np.sqrt(leverage.forms.shape[1] / len(means))
        outside, unseen = np.hypot(chance, _MISFIT * correction.std(axis=0)), _GUESS * correction.std(axis=0)
        z = ((readings.values[rows, sensors:] - leverage.centre) / leverage.scale).clip(-10, 10)
        effects = np.linalg.lstsq(np.c_[z, np.ones(len(z))], correction)[0][:-1]
        errors = np.vstack([self._whitened_size(outside), self._whitened_size(unseen), 2 * effects @ self.whitener_.T])
        self.doubt_ = (errors / self.scaling_[1][:sensors]) ** 2

    def _as_if_fitted_to(self, history: History, rows: np.ndarray, kept: np.ndarray) -> History:
        """The history as a baseline fitted to `kept`, and not to all `rows`, would have corrected it."""
        readings, sensors, (centre, scale) = history.readings, history.sensors, self.leverage_[:2]
        if not len(centre):
            return history
        terms = polynomial_terms(np.nan_to_num((readings.values[:, sensors:] - centre) / scale).clip(-10, 10))

        def coefficients(chosen: np.ndarray) -> np.ndarray:
            reach = 6 * self.noise_[0, :sensors]
            left = (readings.corrected[chosen, :sensors] - self.anchor_).clip(-reach, reach)
            gram = terms[chosen].T @ terms[chosen] + 1e-8 * len(chosen) * np.eye(terms.shape[1])
            return np.linalg.solve(gram, terms[chosen].T @ left)

        corrected = readings.corrected.copy()
        corrected[:, :sensors] -= terms @ (coefficients(kept) - coefficients(rows))
        return replace(history, readings=readings._replace(corrected=corrected))

    def _whitened_size(self, errors: np.ndarray) -> np.ndarray:
        """The standard deviations that independent errors in the sensors have after whitening."""
        return np.linalg.norm(self.whitener_ * errors, axis=1)

    def _envelope(self, mixture: Mixture, warning: float, ordinary: float) -> lanes.Envelope:
        return lanes.Envelope(mixture, warning, ordinary, self.window_, max(self.window_, self.memory_ // 16))

    def _trace(self, history: History) -> stream.Results:
        """The healthy rows' levels and moments, from fresh state and with an envelope that flags nothing."""
        features = 2 * history.sensors
        envelope = self._envelope(Mixture(np.zeros(1), np.zeros((1, features)), np.eye(features)[None]), np.inf, 1.0)
        readings = history.readings._replace(usable=history.readings.usable & (history.fault < 0))
        return self._run(new_state(self.fields(), history.engines), readings, envelope, True)[0]

    def _run(
        self, state: State, readings: Readings, envelope: lanes.Envelope, trace: bool
    ) -> tuple[stream.Results, stream.Entries]:
        (n, channels), sensors = readings.corrected.shape, len(self.anchor_)
        noise, leverage = self.noise_[0, :sensors], Leverage(*self.leverage_)
        following = level.Following(
            self.anchor_, self.bound_, self.drifts_, noise, self.wander_, self.memory_, self.window_
        )
        fitted = self.doubt_, self.jump_, self.whitener_, Scaling(*self.scaling_)
        rule = stream.Rule(following, leverage, *fitted, envelope, self.taught_.arrays(), self.step_)
        kept: list[Any] = [
            part(*(state[f"fingerprint.{name}"] for name in part._fields))
            for part in (level.Levels, lanes.Lanes, stream.Memory)
        ]
        traces = (np.full((n if trace else 1, width), np.nan) for width in (channels, 2 * sensors, 2 * sensors))
        results = stream.Results(np.full(n, np.nan), np.full(n, -1), *traces)
        # Pages that are never written cost nothing.
        room = 1 + (LANES * n if np.isfinite(envelope.warning) else 0)
        entries = stream.Entries(
            np.empty((room, 6), np.int64),
            np.zeros((room, 1, channels)),
            np.zeros((room, channels), np.bool_),
            np.zeros((room, sensors)),
            np.zeros((room, len(self.classes_) + 1)),
            np.zeros(1, np.int64),
        )
        rows = stream.Rows(*(np.ascontiguousarray(getattr(readings, name)) for name in stream.Rows._fields))
        scratch = np.empty((6, max(2 * sensors, leverage.forms.shape[1])))
        stream.run(rule, kept[0], kept[1], kept[2], rows, results, entries, scratch)
        return results, entries


def _healthy_rows(history: History) -> np.ndarray:
    """Indices, machine by machine."""
    rows = np.flatnonzero(history.readings.usable & (history.fault < 0))
    return rows[np.argsort(history.readings.slot[rows], kind="stable")]
