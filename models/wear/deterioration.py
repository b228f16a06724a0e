"""Finds engines that wear clearly faster than the fleet did in training.

An engine's slope must be at least RATIO times the fleet's, and further from it than noise, the spread between engines
or a step too small for the detector can explain. The recent slope is tested along the fleet's directions of wear,
where it shows soonest; the long one, which has little noise, in every direction.
"""

from typing import NamedTuple

import numpy as np

from gaspath.models.compiled import inlined, kernel
from gaspath.models.model_file import Stored
from gaspath.models.records import Event
from gaspath.models.stages import Finding, Level, Readings
from gaspath.models.state import Field, State
from gaspath.models.wear.age import overhauls
from gaspath.models.wear.fleet import FleetWear
from gaspath.models.wear.trend import LONG, MEMORIES, RECENT, Lines, cut, cut_block, extend, slope_weights, worst_miss

RATIO = 2.0
_CHANCE = 1e-4
"""That noise alone passes one test."""
_SPREADS = 3.0
_MISSED_STEP = 2.0
"""Standard deviations. The detector finds larger steps, once it has _SETTLED flights to compare with."""
_SETTLED = 80
_LIKE_WEAR = 0.5
"""Few faults move the readings the way that the fleet wears, so in that direction the bar is lower by this share."""
_SETTLING = 16
"""Flights that a fault may take to reach its size. They teach no slope."""
_EVERY = (2, 8)
"""Flights between tests, per memory."""
_LEAST_FLIGHTS = 20
_ORDINARY = 0.25
_CALM, _LEANING, _ALERTED = range(3)
_CLEARED = -1


class _Memory(NamedTuple):
    phase: np.ndarray
    flagged_at: np.ndarray
    """The flight at which the present run of flagged rows began, or 0."""
    onset: np.ndarray
    scatter: np.ndarray
    """(blocks,): the variance of the engine's noisiest sensor, less 1, in units of the fleet's."""


class _Test(NamedTuple):
    projector: np.ndarray
    """(memories, blocks, directions, sensors)."""
    directions: np.ndarray
    """(memories,): how many of the projector's rows count."""
    drift: np.ndarray
    """(memories, blocks, directions): each block's part of the fleet's drift."""
    persistence: np.ndarray
    precision: np.ndarray
    worst_miss: np.ndarray
    bars: np.ndarray
    """(memories, 2), both squared: the multiple of the noise, and the spread allowed."""
    drift_error: float
    step: float
    oriented: bool
    armed: bool


class Deterioration(Stored):
    """Keeps every engine's trend, and raises one alert per engine and overhaul. Not `armed`, it raises none."""

    def __init__(self, fleet: FleetWear, sensors: list[str], armed: bool) -> None:
        from scipy.special import chdtri

        self.sensors = sensors
        self.fleet = fleet
        self.armed = armed
        whole = np.eye(fleet.noise_.size) if armed else fleet.directions_
        self.directions_ = np.array([len(fleet.directions_), len(whole)])
        self.projector_ = np.array([np.zeros_like(fleet.projector(whole)), fleet.projector(whole)])
        self.projector_[RECENT, :, : len(fleet.directions_)] = fleet.projector(fleet.directions_)
        self.drift_ = np.einsum("mbks,bs->mbk", self.projector_, fleet.drift_)
        self.bars_ = np.c_[chdtri(self.directions_, _CHANCE), (_SPREADS * fleet.spread_) ** 2]
        self.persistence_ = fleet.persistence_.max(axis=1)

    def fields(self) -> dict[str, Field]:
        return {
            "wear_phase": Field(np.int8),
            "wear_flagged_at": Field(np.int32),
            "wear_onset": Field(np.int64, (2,)),
            "wear_scatter": Field(np.float32, (len(self.persistence_),)),
        }

    def track(
        self, state: State, readings: Readings, flagged: np.ndarray, stepped: np.ndarray, age: np.ndarray
    ) -> list[Finding]:
        fleet, r = self.fleet, readings
        test = _Test(
            self.projector_,
            self.directions_,
            self.drift_,
            self.persistence_,
            fleet.noise_**-2,
            fleet.worst_miss_,
            self.bars_,
            fleet.drift_error_,
            fleet.step_,
            fleet.wears_,
            self.armed,
        )
        n = len(age)
        outcome = np.zeros(n, np.int8)
        # Untouched pages cost nothing, and these are written only on the rare row that raises an alert.
        slopes, onsets = np.empty((n, *fleet.noise_.shape)), np.empty((n, 2), np.int64)
        marks = flagged, stepped
        rows = (r.slot, r.stamp, r.flight, r.block, r.usable, r.corrected, r.event, r.event_channel, *marks, age)
        memory = _Memory(*(state[f"wear_{name}"] for name in _Memory._fields))
        _track(Lines.of(state), memory, test, rows, np.empty((3, self.directions_.max())), outcome, slopes, onsets)
        changed = np.flatnonzero(outcome).tolist()
        return [self._finding(i, outcome[i], slopes[i], onsets[i], age[i], r.lost[i]) for i in changed]

    def _finding(
        self, row: int, outcome: int, slope: np.ndarray, onset: np.ndarray, age: int, lost: np.ndarray
    ) -> Finding:
        finding = Finding(row, "deterioration", "deterioration", Level.CLEAR, (int(onset[0]), int(onset[1])))
        if outcome == _CLEARED:
            finding.detail = "Overhauled or changed, so its wear is followed afresh."
            return finding
        fleet, memory = self.fleet, outcome - 1
        span = int(min(age, 2 * MEMORIES[memory] * fleet.step_))
        size = np.abs(slope) / fleet.noise_ * ~lost[: len(self.sensors)]
        block, size = size.argmax(axis=0), size.max(axis=0)
        telling = [s for s in np.argsort(-size, kind="stable")[:5] if size[s] >= size.max() / 3]
        rate = np.linalg.norm(np.einsum("bks,bs->k", self.projector_[memory], slope))
        pace = f"at {rate / fleet.rate_:.1f} times the fleet's rate" if fleet.wears_ else "faster than the fleet"
        finding.level = Level.WARNING
        finding.evidence = [(int(s), float(slope[block[s], s] * span)) for s in telling]
        signs = ", ".join(f"{self.sensors[s]} {'rising' if shift > 0 else 'falling'}" for s, shift in finding.evidence)
        finding.detail = f"Wearing {pace} over the last {span} cycles: {signs}. Plan a wash or an inspection."
        return finding


@inlined
def _telling(variance: float, step: float) -> bool:
    """Whether a slope rests on enough flights. A block that has only just begun to report would swamp the others."""
    return 0 < variance * step**2 < 12 / _LEAST_FLIGHTS**3


@inlined
def _excess(lines: Lines, e: int, m: int, test: _Test, scatter: np.ndarray, scratch: np.ndarray) -> float:
    """How far the slope is from the fleet's, squared, with 1 the bar. It stays below 1 unless the wear is faster."""
    # Along each direction, over the blocks that the engine reports: its slope, the scaled excess, the fleet's drift.
    k = test.directions[m]
    for j in range(k):
        scratch[0, j] = scratch[1, j] = scratch[2, j] = 0
    noise = loosest = 0.0
    for b in range(len(test.persistence)):
        gain, variance = slope_weights(lines, e, b, m)
        if not _telling(variance, test.step):
            continue
        loosest = max(loosest, variance)
        variance *= test.persistence[b] * max(scatter[e, b], 1)
        noise = max(noise, variance)
        scale = 1 / np.sqrt(test.bars[m, 0] * variance + test.bars[m, 1])
        for j in range(k):
            slope = 0.0
            for s in range(lines.moment.shape[3]):
                slope += test.projector[m, b, j, s] * lines.moment[e, b, m, s]
            slope *= gain
            scratch[0, j] += slope
            scratch[1, j] += (slope - test.drift[m, b, j]) * scale
            scratch[2, j] += test.drift[m, b, j]
    excess = rate = along = fleet = 0.0
    for j in range(k):
        excess += scratch[1, j] ** 2
        rate += scratch[0, j] ** 2
        along += scratch[0, j] * scratch[2, j]
        fleet += scratch[2, j] ** 2
    recovering = test.oriented and along < 0 and 4 * along**2 > rate * fleet
    excess = 0.0 if recovering else min(excess, (rate - k * noise) / (RATIO * (np.sqrt(fleet) + test.drift_error)) ** 2)
    if excess < _ORDINARY:
        return excess
    # A line through n readings has a slope of variance 12 / n³, and a step tilts it by at most 1.5 / n.
    n = (12 / (loosest * test.step**2)) ** (1 / 3)
    tilt = _MISSED_STEP * max(1, _SETTLED / n) * 1.5 / (n * test.step)
    if test.oriented and along > 0:
        tilt *= 1 - _LIKE_WEAR * along**2 / (rate * fleet)
    return min(excess, (rate - 2 * along + fleet) / tilt**2)


@kernel
def _track(
    lines: Lines,
    memory: _Memory,
    test: _Test,
    rows: tuple[np.ndarray, ...],
    scratch: np.ndarray,
    outcome: np.ndarray,
    slopes: np.ndarray,
    onsets: np.ndarray,
) -> None:
    slot, stamp, flight, block, usable, corrected, event, event_channel, flagged, stepped, age = rows
    phase, flagged_at, onset, scatter = memory
    for i in range(len(slot)):
        e = slot[i]
        if overhauls(event[i]):
            cut(lines, e, True)
            if phase[e] == _ALERTED:
                outcome[i], onsets[i, 0], onsets[i, 1] = _CLEARED, onset[e, 0], onset[e, 1]
            phase[e] = _CALM
        elif event[i] == Event.WASH.value or (event[i] == Event.SENSOR_CHANGE.value and event_channel[i] < 0):
            cut(lines, e, False)
        if not usable[i]:
            continue
        if flagged[i]:
            if flagged_at[e] == 0:
                flagged_at[e] = flight[i]
                cut(lines, e, False)
            elif stepped[i] or flight[i] - flagged_at[e] <= _SETTLING:
                cut_block(lines, e, block[i])
        elif flagged_at[e]:
            # A slope learnt under a fault serves the margins, but it may hold a second fault or the repair.
            cut(lines, e, flight[i] - flagged_at[e] > _SETTLING and phase[e] == _CALM)
            flagged_at[e] = 0
        # The detector may flag fast wear first. So a slope that was already leaning is still watched under a flag.
        b, watched = block[i], test.armed and (phase[e] == _LEANING or (phase[e] == _CALM and not flagged[i]))
        miss = worst_miss(lines, e, b, age[i], corrected, i, test.precision) if watched and not flagged[i] else np.nan
        if not np.isnan(miss):
            scatter[e, b] += (miss - test.worst_miss[b] - scatter[e, b]) / min(flight[i], MEMORIES[RECENT])
        extend(lines, e, b, age[i], corrected, i)
        if not watched:
            continue
        worst = 0.0
        for m in range(len(MEMORIES)):
            if flight[i] % _EVERY[m]:
                continue
            excess = _excess(lines, e, m, test, scatter, scratch)
            worst = max(worst, excess)
            if excess > 1 and phase[e] != _ALERTED:
                phase[e], outcome[i] = _ALERTED, m + 1
                onsets[i, 0], onsets[i, 1] = onset[e, 0], onset[e, 1]
                for b in range(slopes.shape[1]):
                    gain, variance = slope_weights(lines, e, b, m)
                    for s in range(slopes.shape[2]):
                        slopes[i, b, s] = lines.moment[e, b, m, s] * gain * _telling(variance, test.step)
        # The onset is the last time that both slopes looked ordinary.
        if worst >= _ORDINARY:
            phase[e] = max(phase[e], _LEANING)
        elif flight[i] % _EVERY[LONG] == 0:
            phase[e], onset[e, 0], onset[e, 1] = _CALM, stamp[i, 0], stamp[i, 1]
