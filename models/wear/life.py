"""Remaining life, learnt from histories that end in failure.

An engine's past is summed up by running means of its corrected readings over several spans. Seen along the main
directions of wear, they tell where it started, which way it is going, how far it has come and how fast.
"""

import numpy as np

from gaspath.models.compiled import kernel
from gaspath.models.errors import InputError
from gaspath.models.model_file import Stored
from gaspath.models.records import Event
from gaspath.models.stages import History, Readings
from gaspath.models.state import Field, Meaning, State, new_state
from gaspath.models.wear.age import ages_in, overhauls
from gaspath.models.wear.fleet import FleetWear
from gaspath.models.wear.network import Committee

COVERAGE = 0.9
_HORIZON = 125
"""Cycles, for lives of about 200. Wear does not show earlier than that, so longer lives are capped."""
_SPANS = (3.3, 8.3, 20.0, 50.0, np.inf, 30.0)
"""Cycles, at that horizon. The last mean stops at its span, and is the engine's starting level."""
_MEANS = len(_SPANS)
_NOW, _START = 1, _MEANS - 1
_DIRECTIONS = 4
_FOLDS = 5
_LEAST_LIVES = 3
_LATE_JOINERS = 0.5
_MOST_ROWS = 200_000


class RemainingLife(Stored):
    """Estimates are capped at `horizon_` cycles, which then means "that many or more"."""

    def __init__(self, seed: int = 0) -> None:
        self.seed = seed

    def fit(self, lives: History, fleet: FleetWear, reference: np.ndarray) -> "RemainingLife":
        readings, age = lives.readings, ages_in(lives)
        rows = _last_lives(readings, lives.engines)
        engines, engine = np.unique(readings.slot[rows], return_inverse=True)
        if len(engines) < _LEAST_LIVES:
            raise InputError(
                f"Remaining life needs at least {_LEAST_LIVES} histories that end in failure, and the data has "
                f"{len(engines)}. Add engines, or train without --run-to-failure."
            )
        length = np.zeros(len(engines))
        np.maximum.at(length, engine, age[rows])
        first = length.copy()
        np.minimum.at(first, engine, age[rows])
        stretch = 2.0 ** np.round(np.log2(max(np.median(length - first), 1) / 200))
        self.horizon_ = float(_HORIZON * stretch)
        self.spans_ = np.maximum(np.array(_SPANS) * stretch / fleet.step_, 1)
        self.reference_ = np.ascontiguousarray(reference)
        self.projector_ = _main_directions(lives, rows, fleet, reference)

        # Copies of some lives lack their beginning, as does an engine that was in service before it was monitored.
        random = np.random.default_rng(self.seed)
        joins = np.where(random.random(len(engines)) < _LATE_JOINERS, random.uniform(first, length), np.inf)
        late = age[rows] >= joins[engine]
        slot = np.r_[engine, len(engines) + engine[late]]
        rows, engine = np.r_[rows, rows[late]], np.r_[engine, engine[late]]
        features = self._features(
            new_state(self.fields(), 2 * len(engines)),
            (slot, readings.block[rows], readings.usable[rows], readings.corrected[rows], np.zeros(len(rows), np.int8)),
            age[rows],
        )
        kept = random.permutation(len(rows))[:_MOST_ROWS]
        truth = np.minimum(length[engine] - age[rows], self.horizon_)[kept]
        fold = random.permutation(len(engines))[engine[kept]] % _FOLDS
        self.committee_ = Committee(self.seed)
        held_out = np.clip(self.committee_.fit_predict(features[kept], truth, fold), 0, self.horizon_)
        whole = slot[kept] < len(engines)
        self.held_out_rmse_ = float(np.sqrt(np.mean((held_out - truth)[whole] ** 2)))
        self.intervals_ = _intervals(held_out[whole], truth[whole], self.horizon_)
        return self

    def fields(self) -> dict[str, Field]:
        blocks, channels = self.reference_.shape
        return {
            "life_means": Field(np.float32, (_MEANS, blocks, channels), np.nan, Meaning.READING),
            "life_readings": Field(np.int32, (blocks,)),
        }

    def track(self, state: State, readings: Readings, age: np.ndarray) -> np.ndarray:
        """(n, 3): estimate, low and high. A row that is not usable repeats the engine's latest; NaN if it has none."""
        r = readings
        return self._estimate(self._features(state, (r.slot, r.block, r.usable, r.corrected, r.event), age))

    def outlook(self, state: State, slots: np.ndarray, age: np.ndarray) -> np.ndarray:
        n = len(slots)
        idle = (slots, slots, np.zeros(n, np.bool_), np.empty((0, 0)), np.zeros(n, np.int8))
        return self._estimate(self._features(state, idle, age))

    def _features(self, state: State, rows: tuple[np.ndarray, ...], age: np.ndarray) -> np.ndarray:
        k = self.projector_.shape[1]
        features = np.empty((len(age), 3 * k + 2 * _START + 2))
        memory = state["life_means"], state["life_readings"]
        _summarise(memory, self.spans_, self.reference_, self.projector_, rows, age, np.empty((_MEANS, k)), features)
        return features

    def _estimate(self, features: np.ndarray) -> np.ndarray:
        estimate = np.clip(self.committee_.predict(features), 0, self.horizon_)
        estimate[np.isinf(features[:, -1])] = np.nan
        knots, below, above = self.intervals_
        low, high = estimate + np.interp(estimate, knots, below), estimate + np.interp(estimate, knots, above)
        # Life is counted in whole cycles.
        return np.clip(np.c_[estimate, low, high].round(), 0, self.horizon_)


def _last_lives(readings: Readings, engines: int) -> np.ndarray:
    """The usable rows since each engine's last overhaul. What came before it did not end in failure."""
    overhauled = np.flatnonzero((readings.event == Event.SHOP_VISIT) | (readings.event == Event.ENGINE_CHANGE))
    rows = np.flatnonzero(readings.usable)
    end, start = np.zeros((2, engines), np.int64)
    np.maximum.at(end, readings.slot[rows], rows)
    overhauled = overhauled[overhauled <= end[readings.slot[overhauled]]]
    np.maximum.at(start, readings.slot[overhauled], overhauled)
    return rows[rows >= start[readings.slot[rows]]]


def _main_directions(lives: History, rows: np.ndarray, fleet: FleetWear, reference: np.ndarray) -> np.ndarray:
    """The projector on the principal components of whole flights."""
    readings, sensors = lives.readings, lives.sensors
    flight = np.unique(readings.slot[rows] << 32 | readings.flight[rows], return_inverse=True)[1]
    block = readings.block[rows]
    deviations = np.zeros((flight.max() + 1, lives.blocks, sensors))
    deviations[flight, block] = readings.corrected[rows, :sensors] - reference[block, :sensors]
    whitened = fleet.whiten(deviations)
    variance, directions = np.linalg.eigh(whitened.T @ whitened / len(whitened))
    count = np.clip((variance > 1.2).sum(), 1, _DIRECTIONS)
    return fleet.projector(directions.T[::-1][:count])


def _intervals(estimate: np.ndarray, truth: np.ndarray, horizon: float) -> np.ndarray:
    """(3, knots): estimates, and how far below and above them the truth lay on engines that were held out."""
    knots = []
    for rows in np.array_split(np.argsort(estimate), np.clip(len(estimate) // 300, 1, 25)):
        miss = truth[rows] - estimate[rows]
        above = np.quantile(miss, (1 + COVERAGE) / 2)
        if np.mean(truth[rows] == horizon) > (1 - COVERAGE) / 2:
            # An interval that reaches the cap cannot be exceeded, so all of its misses are below.
            above, below = horizon - estimate[rows].min(), np.quantile(miss, 1 - COVERAGE)
        else:
            below = np.quantile(miss, (1 - COVERAGE) / 2)
        knots.append((estimate[rows].mean(), min(below, 0), max(above, 0)))
    return np.array(knots).T


@kernel
def _summarise(
    memory: tuple[np.ndarray, ...],
    spans: np.ndarray,
    reference: np.ndarray,
    projector: np.ndarray,
    rows: tuple[np.ndarray, ...],
    age: np.ndarray,
    position: np.ndarray,
    features: np.ndarray,
) -> None:
    slot, block, usable, corrected, event = rows
    means, readings = memory
    blocks, k, sensors = projector.shape
    for i in range(len(slot)):
        e = slot[i]
        if overhauls(event[i]):
            for b in range(blocks):
                readings[e, b] = 0
        if usable[i]:
            b = block[i]
            readings[e, b] += 1
            n = readings[e, b]
            for m in range(_MEANS if n <= spans[_START] else _START):
                share = 1 / min(n, spans[m])
                for s in range(sensors):
                    mean = means[e, m, b, s]
                    means[e, m, b, s] = corrected[i, s] if n == 1 else mean + share * (corrected[i, s] - mean)
        seen = 0
        for m in range(_MEANS):
            for j in range(k):
                total = 0.0
                for b in range(blocks):
                    seen = max(seen, readings[e, b])
                    for s in range(sensors if readings[e, b] else 0):
                        total += projector[b, j, s] * (means[e, m, b, s] - reference[b, s])
                position[m, j] = total

        # The 1 keeps the heading near zero until the engine has moved by more than its noise.
        travelled = 1.0
        for j in range(k):
            travelled += (position[_NOW, j] - position[_START, j]) ** 2
        for j in range(k):
            features[i, j], features[i, k + j] = position[_NOW, j], position[_START, j]
            features[i, 2 * k + j] = (position[_NOW, j] - position[_START, j]) / np.sqrt(travelled)
        before = 0.0
        for m in range(_START - 1, -1, -1):
            along = 0.0
            for j in range(k):
                along += (position[m, j] - position[_START, j]) * features[i, 2 * k + j]
            # Wear grows exponentially, so time to failure goes with the logarithm.
            features[i, 3 * k + 2 * m] = _signed_log(along)
            features[i, 3 * k + 2 * m + 1] = _signed_log(2 * (along - before))
            before = along
        features[i, -2], features[i, -1] = age[i], np.log(seen)


@kernel
def _signed_log(x: float) -> float:
    return np.copysign(np.log(abs(x) + np.sqrt(x * x + 1)), x)
