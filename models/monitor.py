"""The monitor: every stage chained over per-engine state, for training and the stream alike."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gaspath.models import episodes, model_file, order, outages
from gaspath.models.baseline import Baseline
from gaspath.models.errors import InputError
from gaspath.models.model_file import Stored
from gaspath.models.profile import Profile
from gaspath.models.quality import Quality
from gaspath.models.records import ABSENT, Records
from gaspath.models.regimes import RegimeFilter, named_regimes
from gaspath.models.stages import Detector, Finding, History, Readings, Status, Verdicts
from gaspath.models.state import Field, State, new_state
from gaspath.models.steady_state import SteadyState
from gaspath.models.wear import Wear


class Screened(NamedTuple):
    """Per row. The status is NORMAL on rows that are in order and steady."""

    status: np.ndarray
    regime: np.ndarray
    far: np.ndarray
    flight: np.ndarray
    event: np.ndarray


@dataclass
class Judgement:
    status: np.ndarray
    """(n,) `Status`."""
    score: np.ndarray
    """(n,): above 1 is flagged. NaN where not judged."""
    cause: np.ndarray
    """(n,) into the monitor's classes; -1 for none or unknown."""
    regime: np.ndarray
    """(n,) into the monitor's regimes, or -1."""
    remaining: np.ndarray | None
    """(n, 3): remaining cycles and their 90% interval, if the model has learnt them."""
    findings: list[Finding]
    readings: Readings
    verdicts: Verdicts


class Monitor(Stored):
    """Made by `training.fit_monitor`."""

    profile: Profile
    false_alarm_rate: float
    diagnoser: str
    regimes: list[str]
    regimes_are_named: bool
    regime_filter: RegimeFilter
    block_of: np.ndarray
    """Each regime's block."""
    steps: np.ndarray
    """The usual step from one flight to the next, in cycles and in microseconds."""
    steady: SteadyState | None
    baseline: Baseline
    quality: Quality
    detector: Detector
    namer: Any
    """None, or an object whose `predict_proba(symptom)` names faults in the detector's place."""
    wear: Wear
    baseline_rms: dict[str, float]
    """Per sensor, the baseline's error on engines (or, for one machine, rows) held out from its fit."""
    notes: list[str]
    """What training left out or assumed."""

    @property
    def classes(self) -> list[str]:
        return self.detector.classes_

    @property
    def blocks(self) -> list[str]:
        return self.regimes if self.block_of.any() else [""]

    @property
    def model_id(self) -> str:
        """A digest of the whole model as it now is. It takes milliseconds, so keep it rather than ask per batch."""
        return model_file.checksum(self)[:16]

    def save(self, path: str | Path) -> None:
        model_file.save(self, path)

    @staticmethod
    def load(path: str | Path) -> "Monitor":
        monitor = model_file.load(path)
        if not isinstance(monitor, Monitor):
            raise InputError(f"{path} holds one estimator, not a whole model. Make one with `gaspath train`.")
        return monitor

    def screening_fields(self) -> dict[str, Field]:
        return order.FIELDS | (self.steady.fields() if self.steady else {})

    def fields(self) -> dict[str, Field]:
        front = self.screening_fields() | self.quality.fields() | outages.fields(*self.baseline.reference_.shape)
        return front | self.detector.fields() | episodes.FIELDS | self.wear.fields()

    def process(self, state: State, slot: np.ndarray, records: Records, trace: bool = False) -> Judgement:
        """Judge a batch, and bring the `state` rows that `slot` names up to date."""
        screened = self.screen(state, slot, records)
        status = screened.status.copy()
        readings, flaws = self._read(state, slot, records, screened, np.zeros(len(slot), np.bool_), status)

        refused = self._refused(records, screened, status)
        columns = records, screened.regime, flaws, readings.usable
        findings = [
            outages.describe(change, self.profile, self.regimes, self.baseline, *columns)
            for change in outages.find(state, readings, flaws, refused, self.quality.patience_, status)
        ]

        verdicts = self.detector.judge(state, readings, trace)
        suspects, flagged = verdicts.suspects, verdicts.lane >= 0
        if self.namer is not None and len(suspects.row):
            # A network cannot say "none of these", so the detector's share for `unknown` stands.
            suspects.causes[:, :-1] = self.namer.predict_proba(suspects.symptom)[:, :-1] * (1 - suspects.causes[:, -1:])
        grace = 0 if self.quality.continuous else episodes.GRACE
        noise = self.detector.noise_[:, : len(self.profile.sensors)]
        cause, episode_findings = episodes.follow(state, readings, verdicts, self.classes, noise, grace)
        wear_findings, remaining = self.wear.track(state, readings, flagged, verdicts.stepped)

        status[readings.usable & np.isnan(verdicts.score)] = Status.WARMING
        status[flagged] = np.where(cause[flagged] >= 0, Status.FAULT, Status.ANOMALY)
        findings += episode_findings + wear_findings
        return Judgement(status, verdicts.score, cause, screened.regime, remaining, findings, readings, verdicts)

    def history(self, records: Records) -> History:
        """Labelled records as a detector learns from them: through the stages before it, from fresh state."""
        state = new_state(self.screening_fields() | self.quality.fields(), len(records.engines))
        slot = records.engine.astype(np.int64)
        fault = np.full(len(slot), -1, np.int16) if records.fault is None else records.fault
        screened = self.screen(state, slot, records)
        # Rows labelled faulty from an engine's start have no past to be checked against.
        first_healthy = np.full(len(records.engines), len(slot))
        np.minimum.at(first_healthy, slot[fault < 0], np.flatnonzero(fault < 0))
        trusted = np.arange(len(slot)) < first_healthy[slot]
        readings, _ = self._read(state, slot, records, screened, trusted, screened.status)
        floor = np.tile(self.baseline.noise_floor_, (len(self.blocks), 1))
        sizes = len(records.engines), len(self.profile.sensors), len(self.blocks)
        return History(readings, *sizes, records.faults, fault, floor, self.baseline.error_directions())

    def screen(self, state: State, slot: np.ndarray, records: Records) -> Screened:
        """Regime, order and steady state."""
        regime, foreign = np.full(len(slot), -1), np.zeros(len(slot), np.bool_)
        if self.regimes_are_named and records.regimes:
            regime = named_regimes(records, self.regimes)
            foreign = (regime < 0) & (records.regime >= 0)
        far = self.regime_filter.locate(records.values, regime)
        regime[foreign] = -1
        status, flight, event = order.order(state, slot, records, regime, self.block_of, self.steps)
        if self.steady is not None:
            live = status == Status.NORMAL
            steadiness = self.steady.sift(state, slot, records.stamp, self._load(records), live)
            status = np.where(live, steadiness, status).astype(np.int8)
        return Screened(status, regime, far, flight, event)

    def _refused(self, records: Records, screened: Screened, status: np.ndarray) -> np.ndarray:
        """The rows that went unjudged through a fault of the data, which in a run deserves an alert."""
        refused, aside = status == Status.INVALID, np.flatnonzero(status == Status.TRANSIENT)
        refused[aside] = np.isnan(self._load(records)[aside]) if self.steady else screened.far[aside].any(axis=1)
        return refused & ((records.stamp[:, 0] != ABSENT) | (records.stamp[:, 1] != ABSENT))

    def _load(self, records: Records) -> np.ndarray:
        return np.ascontiguousarray(records.values[:, self.profile.channels.index(str(self.profile.load))])

    def _read(
        self,
        state: State,
        slot: np.ndarray,
        records: Records,
        screened: Screened,
        trusted: np.ndarray,
        status: np.ndarray,
    ) -> tuple[Readings, np.ndarray]:
        """Quality and the baseline."""
        shape = records.values.shape
        readings = Readings(
            slot=slot,
            stamp=records.stamp,
            flight=screened.flight,
            block=self.block_of[screened.regime],
            usable=np.zeros(len(slot), np.bool_),
            values=records.values.copy(),
            corrected=np.zeros(shape),
            masked=np.zeros(shape, np.bool_),
            event=screened.event,
            event_channel=records.event_channel,
            doubted=np.zeros(len(slot), np.bool_),
            lost=np.zeros(shape, np.bool_),
        )
        flaws = self.quality.check(state, self.baseline, readings, screened.regime, screened.far, trusted, status)
        return readings, flaws
