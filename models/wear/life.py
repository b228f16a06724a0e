"""Remaining life, learnt from histories that end in failure.

An engine's past is summed up by running means of its corrected readings over several spans. Seen along the main
directions of wear, they tell where it started, which way it is going, how far it has come and how fast.
"""

import numpy as np

from gaspath.models.compiled import inlined, kernel
from gaspath.models.errors import InputError
from gaspath.models.model_file import Stored
from gaspath.models.records import Event
from gaspath.models.stages import History, Readings
from gaspath.models.state import Field, Meaning, State, new_state
from gaspath.models.wear.age import ages_in, overhauls
from gaspath.models.wear.fleet import FleetWear
from gaspath.models.wear.forecast import Forecast

_HORIZON = 125
"""Cycles, for lives of about 200. Wear does not show earlier than that, so longer lives are capped."""
_SPANS = (3.3, 8.3, 20.0, 50.0, np.inf, 30.0)
"""Cycles, at that horizon. The last mean stops at its span, and is the engine's starting level."""
_MEANS = len(_SPANS)
_NOW, _START = 1, _MEANS - 1
_DIRECTIONS = 4
_FOLDS = 5
_LEAST_LIVES = 3
_LATE_COPIES = 3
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
        self.horizon_ = float(np.ceil(_HORIZON * stretch))
        self.spans_ = np.maximum(np.array(_SPANS) * stretch / fleet.step_, 1)
        self.reference_ = np.ascontiguousarray(reference)
        self.projector_ = _main_directions(lives, rows, fleet, reference)

        random = np.random.default_rng(self.seed)
        fold = random.permutation(len(engines))[engine] % _FOLDS
        truth = np.minimum(length[engine] - age[rows], self.horizon_)

        def learn(chosen: np.ndarray, slot: np.ndarray) -> Forecast:
            at, state = rows[chosen], new_state(self.fields(), slot.max() + 1)
            columns = slot, readings.block[at], readings.usable[at], readings.corrected[at], np.zeros(len(at), np.int8)
            features, _ = self._features(state, columns, age[at])
            kept = random.permutation(len(at))[:_MOST_ROWS]
            return Forecast(self.horizon_, self.seed).fit(features[kept], truth[chosen[kept]], fold[chosen[kept]])

        # An engine that was in service before it was monitored has no known starting level. It gets a forecast of
        # its own, taught on copies of the lives that lack their beginning.
        self.latest_start_ = float(first.max() + self.horizon_ / 10)
        joins = random.uniform(first, length, (_LATE_COPIES, len(engines)))
        copy, late = np.nonzero(age[rows] >= joins[:, engine])
        self.forecasts_ = [learn(np.arange(len(rows)), engine), learn(late, copy * len(engines) + engine[late])]
        return self

    def fields(self) -> dict[str, Field]:
        blocks, channels = self.reference_.shape
        return {
            "life_means": Field(np.float32, (_MEANS, blocks, channels), np.nan, Meaning.READING),
            "life_readings": Field(np.int32, (blocks,)),
            "life_joined": Field(np.int64),
        }

    def track(self, state: State, readings: Readings, age: np.ndarray) -> np.ndarray:
        """(n, 3): estimate, low and high. A row that is not usable repeats the engine's latest; NaN if it has none."""
        r = readings
        return self._estimate(*self._features(state, (r.slot, r.block, r.usable, r.corrected, r.event), age))

    def outlook(self, state: State, slots: np.ndarray, age: np.ndarray) -> np.ndarray:
        n = len(slots)
        idle = (slots, slots, np.zeros(n, np.bool_), np.empty((0, 0)), np.zeros(n, np.int8))
        return self._estimate(*self._features(state, idle, age))

    def _features(self, state: State, rows: tuple[np.ndarray, ...], age: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's features, and the age at which its engine was first seen: 0 if it has not been."""
        k = self.projector_.shape[1]
        features, joined = np.empty((len(age), 3 * k + 2 * _START + 2)), np.empty(len(age), np.int64)
        memory = state["life_means"], state["life_readings"], state["life_joined"]
        model = self.spans_, self.reference_, self.projector_
        _summarise(memory, model, rows, age, np.empty((_MEANS, k)), features, joined)
        return features, joined

    def _estimate(self, features: np.ndarray, joined: np.ndarray) -> np.ndarray:
        remaining, late = np.full((len(joined), 3), np.nan), joined > self.latest_start_
        for forecast, rows in zip(self.forecasts_, ((joined > 0) & ~late, late), strict=True):
            if rows.any():
                remaining[rows] = forecast.predict(features[rows])
        return remaining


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


@kernel
def _summarise(
    memory: tuple[np.ndarray, ...],
    model: tuple[np.ndarray, ...],
    rows: tuple[np.ndarray, ...],
    age: np.ndarray,
    position: np.ndarray,
    features: np.ndarray,
    joined: np.ndarray,
) -> None:
    slot, block, usable, corrected, event = rows
    means, readings, joined_at = memory
    spans, reference, projector = model
    blocks, k, sensors = projector.shape
    for i in range(len(slot)):
        e = slot[i]
        if overhauls(event[i]):
            joined_at[e] = 0
            for b in range(blocks):
                readings[e, b] = 0
        if usable[i]:
            b = block[i]
            if joined_at[e] == 0:
                joined_at[e] = max(age[i], 1)
            readings[e, b] += 1
            n = readings[e, b]
            for m in range(_MEANS if n <= spans[_START] else _START):
                share = 1 / min(n, spans[m])
                for s in range(sensors):
                    mean = means[e, m, b, s]
                    means[e, m, b, s] = corrected[i, s] if n == 1 else mean + share * (corrected[i, s] - mean)
        joined[i], seen = joined_at[e], 0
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


@inlined
def _signed_log(x: float) -> float:
    return np.copysign(np.log(abs(x) + np.sqrt(x * x + 1)), x)
