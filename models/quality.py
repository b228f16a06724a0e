"""Masks readings that say nothing about the engine, and corrects the rest with the baseline."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from gaspath.models.baseline import Baseline, Surface, correct
from gaspath.models.compiled import inlined, kernel, routine
from gaspath.models.covariance import ordinary_distance, robust_covariance, whitener
from gaspath.models.filling import Scratch, fill, whiten
from gaspath.models.jumps import JUMP, NONE, SEVERAL, Row, culprit, is_backed, leans, least_jump, outlasts_spikes
from gaspath.models.model_file import Stored
from gaspath.models.records import Event
from gaspath.models.stages import Readings, Status
from gaspath.models.state import Field, Meaning, State

FOREIGN = 20.0
"""Fleet standard deviations from the baseline at which a new engine is taken to be of another type."""
SETTLING = 20
"""Records over which a new sensor is trimmed to agree with the others."""
_RATE, _CATCH_UP = 0.2, 0.6
_FIRST_TRIES, _PASSING = 7, 2


class Flaw(IntEnum):
    NONE = 0
    MISSING = 1
    STUCK = 2
    IMPLAUSIBLE = 3
    WILD = 4


class _Standing(IntEnum):
    NEW = 0
    REFUSED = 1
    MEMBER = 2


class _Bounds(NamedTuple):
    whiteners: np.ndarray
    """(2, blocks, channels, channels): about the fleet, and about an engine's recent readings."""
    jumps: np.ndarray
    """(2, blocks, channels, channels): per channel, the whitened unit direction in which its error moves a record."""
    band: np.ndarray
    """(2, blocks, channels): plausible distance from the reference, before and after a channel has read well."""
    stuck_run: np.ndarray
    patience: np.ndarray
    telling: np.ndarray
    astray: np.ndarray
    continuous: bool
    load: int
    foreign: float
    ordinary: float
    jump: float


class _Memory(NamedTuple):
    recent: np.ndarray
    taken: np.ndarray
    tries: np.ndarray
    previous: np.ndarray
    repeats: np.ndarray
    residual: np.ndarray
    proven: np.ndarray
    trim: np.ndarray
    settling: np.ndarray
    outage: np.ndarray
    unrest: np.ndarray
    standing: np.ndarray
    spikes: np.ndarray


class Quality(Stored):
    """A reading is masked when it is missing, repeats itself exactly, is implausible, or jumps alone and once."""

    def __init__(self, continuous: bool = False, load: int = -1) -> None:
        self.continuous = continuous
        self.load = load
        """The channel of the load, if it is a condition."""

    def fit(self, baseline: Baseline, slot: np.ndarray, regime: np.ndarray, values: np.ndarray) -> "Quality":
        """From healthy records in each engine's order."""
        sensors, floor = baseline.coefficients_.shape[2], baseline.noise_floor_
        block = baseline.block_of_[regime]
        corrected = baseline.transform(values[:, sensors:], values[:, :sensors], regime)
        fleet, engine, repeated, absent = [], [], [], []
        for b, reference in enumerate(baseline.reference_):
            rows = np.flatnonzero(block == b)
            rows = rows[np.argsort(slot[rows], kind="stable")]
            x, raw, owner = corrected[rows], values[rows], slot[rows]
            fleet.append(robust_covariance(x - reference, floor))
            steps = (x[5:] - x[:-5])[owner[5:] == owner[:-5]]
            engine.append(robust_covariance(steps / 2**0.5, floor) if len(steps) > 20 else fleet[-1].copy())
            # Conditions can move far without any sensor's deviation following, so they must not fill one in.
            engine[-1][:sensors, sensors:] = engine[-1][sensors:, :sensors] = 0
            repeated.append((raw[1:] == raw[:-1])[owner[1:] == owner[:-1]])
            absent.append(np.isnan(raw[1:])[owner[1:] == owner[:-1]])
        self.whiteners_ = np.array([[whitener(c) for c in kind] for kind in (fleet, engine)])
        jumps = np.einsum("kbwc,bjc->kbjw", self.whiteners_, baseline.error_directions())
        self.jumps_ = np.ascontiguousarray(jumps / np.linalg.norm(jumps, axis=-1, keepdims=True))

        sd, size = np.sqrt(np.diagonal(fleet, axis1=1, axis2=2)), np.abs(baseline.reference_)
        first, later = np.maximum(10 * sd, 0.1 * size), np.maximum(25 * sd, 0.3 * size)
        if not self.continuous:
            later = np.where(0.3 * size > 8 * sd, 0.3 * size, later)
        # A running machine's vibration can truly grow tenfold; a gas path's snapshots cannot.
        self.band_ = np.array([later, np.full_like(later, np.inf)] if self.continuous else [first, later])
        self.band_[:, :, sensors:][1] = np.inf

        share = (np.concatenate(repeated).sum(axis=0) + 0.5) / (sum(map(len, repeated)) + 1)
        still = (baseline.scatter_ < 1.5 * floor).any(axis=0)
        self.stuck_run_ = np.where(still, np.inf, np.ceil(np.log(0.02) / np.log(share)))
        self.astray_ = baseline.scatter_ * (10 if len(baseline.scatter_) > len(fleet) else np.inf)
        self.telling_ = ~still[:sensors] | still[:sensors].all()
        self.patience_ = np.array([_patience(r & ~still | a) for r, a in zip(repeated, absent, strict=True)])
        return self

    def fields(self) -> dict[str, Field]:
        shape = blocks, channels = self.patience_.shape
        return {
            "quality.recent": Field(np.float32, shape, 0, Meaning.READING),
            "quality.taken": Field(np.int8, (blocks,)),
            "quality.tries": Field(np.int8, (blocks,)),
            "quality.previous": Field(np.float32, shape, np.nan),
            "quality.repeats": Field(np.uint16, shape),
            "quality.residual": Field(np.float32, shape, 0, Meaning.DERIVED),
            "quality.proven": Field(np.bool_, shape),
            "quality.trim": Field(np.float32, shape),
            "quality.settling": Field(np.int8, shape),
            "quality.outage": Field(np.int16, shape),
            "quality.standing": Field(np.int8),
            "quality.spikes": Field(np.float32, (2 + blocks,)),
            "quality.unrest": Field(np.float32, (channels if self.continuous else 0,)),
        }

    def check(
        self,
        state: State,
        baseline: Baseline,
        readings: Readings,
        regime: np.ndarray,
        far: np.ndarray,
        trusted: np.ndarray,
        status: np.ndarray,
    ) -> np.ndarray:
        """Complete `readings` in place on the rows whose status is NORMAL, and return each cell's `Flaw`.

        Rows that cannot be judged get another status. `far` marks conditions outside the row's regime. `trusted`
        rows are labelled faults, which are believed however odd they are.
        """
        flaws = np.zeros(readings.values.shape, np.int8)
        channels = self.patience_.shape[1]
        foreign = np.inf if self.continuous else FOREIGN**2 + channels
        jump = least_jump(len(self.patience_))
        fitted = self.whiteners_, self.jumps_, self.band_, self.stuck_run_, self.patience_, self.telling_, self.astray_
        bounds = _Bounds(*fitted, self.continuous, self.load, foreign, ordinary_distance(channels), jump)
        memory = _Memory(*(state[f"quality.{name}"] for name in _Memory._fields))
        scratch = Scratch.of(channels)
        rows = np.empty((4, channels))
        _check(baseline.surface(), bounds, memory, readings, regime, far, trusted, status, flaws, scratch, rows)
        return flaws


def _patience(unread: np.ndarray) -> np.ndarray:
    """Per column of (n, channels): a run of unread records too long for a working sensor."""
    share = (unread.sum(axis=0) + 0.5) / (len(unread) + 1)
    runs = [np.diff(np.flatnonzero(np.r_[True, ~column, True])) - 1 for column in unread.T]
    longest = np.array([np.quantile(run, 0.9999) for run in runs])
    return np.clip(np.maximum(np.log(1e-9) / np.log(share), 3 * longest), 8, 30_000).astype(np.int64)


@kernel
def _check(
    surface: Surface,
    bounds: _Bounds,
    memory: _Memory,
    readings: Readings,
    regime: np.ndarray,
    far: np.ndarray,
    trusted: np.ndarray,
    status: np.ndarray,
    flaws: np.ndarray,
    scratch: Scratch,
    rows: np.ndarray,
) -> None:
    sensors, channels = surface.coefficients.shape[2], flaws.shape[1]
    raw, centre, residual, before = rows[0], rows[1], rows[2], rows[3]
    for i in range(len(status)):
        s, b, r = readings.slot[i], readings.block[i], regime[i]
        if readings.event[i] != Event.NONE:
            _apply_event(memory, s, readings.event[i], readings.event_channel[i])
        if status[i] != Status.NORMAL:
            continue
        values, corrected, masked, flaw = readings.values[i], readings.corrected[i], readings.masked[i], flaws[i]
        started = int(memory.taken[s, b] > 0)
        whitener, any_masked = bounds.whiteners[started, b], False
        for c in range(channels):
            raw[c] = values[c]
            run = bounds.stuck_run[c]
            # A sensor that is constant within a regime gives itself away by not following the regime.
            if run == np.inf and c < sensors and abs(raw[c] - surface.coefficients[r, 0, c]) > bounds.astray[r, c]:
                run = 1.0
            flaw[c] = _reading_flaw(memory, s, b, c, raw[c], run)
            if far[i, c] and not bounds.continuous and flaw[c] == Flaw.NONE:
                flaw[c], status[i] = Flaw.IMPLAUSIBLE, Status.TRANSIENT
            masked[c] = flaw[c] != Flaw.NONE or memory.settling[s, b, c] > 0
            any_masked |= masked[c]
            values[c] -= memory.trim[s, b, c]
            centre[c] = memory.recent[s, b, c] if started else surface.reference[r, c]
        if status[i] != Status.NORMAL:
            continue

        if any_masked:
            length = fill(surface, r, whitener, centre, masked, values, corrected, residual, scratch)
        else:
            correct(surface, r, values, corrected)
            length = whiten(whitener, corrected, centre, residual)
        if not trusted[i]:
            # At a load that training never saw, nobody knows what is plausible.
            implausible, uncharted = 0, bounds.load >= sensors and far[i, bounds.load]
            for c in range(0 if uncharted else channels):
                # A settling channel is filled, so its own reading is put back for the test.
                distance = (
                    corrected[c] - surface.reference[r, c] + (raw[c] - values[c]) * surface.gain[r, c] * masked[c]
                )
                if flaw[c] == Flaw.NONE and not abs(distance) <= bounds.band[int(memory.proven[s, b, c]), b, c]:
                    flaw[c], masked[c] = Flaw.IMPLAUSIBLE, True
                    implausible += 1
            if implausible:
                length = fill(surface, r, whitener, centre, masked, values, corrected, residual, scratch)
            if 2 * implausible >= sensors or not length < np.inf:
                status[i] = Status.INVALID
                continue

            channel = NONE
            for c in range(channels):
                before[c] = residual[c]
            # The mean of few records is itself uncertain.
            least = bounds.jump * (2 if memory.taken[s, b] == 1 else 1.4 if memory.taken[s, b] == 2 else 1) ** 0.5
            jumps = length > least**2 + channels / 2
            backed = jumps and is_backed(memory.residual[s], residual, length)
            returns = jumps and leans(memory.residual[s, b], residual, length, -1.0)
            believed = backed if bounds.continuous else outlasts_spikes(memory.spikes[s], b, jumps, backed, returns)
            if jumps and not believed:
                row, errors = Row(centre, masked, values, corrected, residual), bounds.jumps[started, b]
                channel = culprit(surface, r, whitener, errors, row, length, least, bounds.ordinary, scratch)
                if channel >= 0 and not _is_restless(memory.unrest[s], channel, length):
                    masked[channel], flaw[channel], readings.doubted[i] = True, Flaw.WILD, True
                length = fill(surface, r, whitener, centre, masked, values, corrected, residual, scratch)
            for c in range(channels):
                memory.residual[s, b, c] = before[c]
            for c in range(memory.unrest.shape[1]):
                memory.unrest[s, c] *= 0.99

            if _is_foreign(bounds, memory, s, length):
                status[i] = Status.INVALID
                continue
            if channel == SEVERAL and started and not bounds.continuous and length > least**2 + channels:
                status[i] = Status.TRANSIENT
                continue

        told, passing = False, False
        for c in range(channels):
            told |= c < sensors and bounds.telling[c] and flaw[c] == Flaw.NONE
            outage = min(memory.outage[s, b, c] + 1, bounds.patience[b, c]) if flaw[c] != Flaw.NONE else 0
            memory.outage[s, b, c] = outage
            passing |= 0 < outage <= _PASSING
            readings.lost[i, c] = outage > _PASSING
        if not told:
            status[i] = Status.INVALID
        elif passing and not started and not trusted[i] and memory.tries[s, b] < _FIRST_TRIES:
            # A filled cell would start this engine off at the fleet's level instead of its own.
            memory.tries[s, b] += 1
            status[i] = Status.WARMING
        else:
            readings.usable[i], memory.standing[s] = True, _Standing.MEMBER.value
            rate = max(1 / (memory.taken[s, b] + 1), _CATCH_UP if length > bounds.ordinary else _RATE)
            for c in range(channels):
                memory.recent[s, b, c] = centre[c] + rate * (corrected[c] - centre[c])
                if masked[c]:
                    lost = not started or memory.outage[s, b, c] == bounds.patience[b, c]
                    # A running machine drifts by nature, so a fill that has gone stale is nothing to trim to.
                    _settle(memory, s, b, c, flaw[c], raw[c] - values[c], lost and not bounds.continuous)
                else:
                    memory.proven[s, b, c] = True
            memory.taken[s, b] = min(memory.taken[s, b] + 1, 100)


@inlined
def _reading_flaw(memory: _Memory, s: int, b: int, c: int, value: float, stuck_run: float) -> Flaw:
    if not abs(value) < 1e30:
        return Flaw.MISSING
    repeated = np.float32(value) == memory.previous[s, b, c]
    memory.previous[s, b, c] = value
    memory.repeats[s, b, c] = min(memory.repeats[s, b, c] + 1, 65535) if repeated else 0
    return Flaw.STUCK if memory.repeats[s, b, c] >= stuck_run else Flaw.NONE


@inlined
def _is_foreign(bounds: _Bounds, memory: _Memory, s: int, length: float) -> bool:
    """Whether a newcomer is too far from the fleet. Once refused, it must come clearly nearer to be let in."""
    if memory.standing[s] != _Standing.MEMBER:
        bar = bounds.foreign * (0.5 if memory.standing[s] == _Standing.REFUSED else 1.0)
        memory.standing[s] = (_Standing.REFUSED if length > bar else _Standing.NEW).value
    return memory.standing[s] == _Standing.REFUSED


@routine
def _is_restless(unrest: np.ndarray, channel: int, length: float) -> bool:
    """On continuous data, jumps that keep coming are a growing scatter, which is itself a symptom."""
    if not len(unrest):
        return False
    unrest[channel] += 1
    return unrest[channel] > 3 and length < (10 * JUMP) ** 2


@routine
def _settle(memory: _Memory, s: int, b: int, c: int, flaw: int, surplus: float, lost: bool) -> None:
    """A lost channel that reads well again is trimmed, over SETTLING records, to what the others implied."""
    if lost:
        memory.settling[s, b, c] = SETTLING
    elif flaw == Flaw.NONE:
        memory.trim[s, b, c] += (surplus - memory.trim[s, b, c]) / (SETTLING - memory.settling[s, b, c] + 1)
        memory.settling[s, b, c] -= 1


@routine
def _apply_event(memory: _Memory, s: int, event: int, channel: int) -> None:
    if event == Event.ACKNOWLEDGE:
        return
    if event == Event.ENGINE_CHANGE:
        memory.standing[s] = _Standing.NEW.value
    for b in range(memory.taken.shape[1]):
        if event == Event.SENSOR_CHANGE and channel >= 0:
            memory.settling[s, b, channel] = SETTLING
            continue
        memory.taken[s, b], memory.tries[s, b] = 0, 0
        for c in range(memory.trim.shape[2]):
            memory.trim[s, b, c], memory.settling[s, b, c], memory.residual[s, b, c] = 0, 0, 0
