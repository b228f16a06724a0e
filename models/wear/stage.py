"""The monitor's wear stage."""

from collections.abc import Mapping, Sequence

import numpy as np

from gaspath.models.baseline import Baseline
from gaspath.models.fingerprint import is_continuous
from gaspath.models.model_file import Stored
from gaspath.models.profile import Limit, Profile
from gaspath.models.stages import Finding, History, Readings
from gaspath.models.state import Field, State
from gaspath.models.wear import age, deterioration, trend
from gaspath.models.wear.fleet import FleetWear
from gaspath.models.wear.index import wear_index
from gaspath.models.wear.life import RemainingLife
from gaspath.models.wear.margin import Margins

_LEAST_FLEET = 5
"""Engines with a history long enough for a slope, for "faster than the fleet" to mean something."""


class Wear(Stored):
    """Deterioration alerts, margins to limits and, if it was taught, remaining life."""

    def __init__(self, profile: Profile, seed: int = 0) -> None:
        self.profile = profile
        self.seed = seed

    def fit(self, history: History, baseline: Baseline, to_failure: History | None = None) -> "Wear":
        """`history` shows ordinary wear. `to_failure` holds whole lives, each ending in a failure."""
        fleet = FleetWear().fit(history)
        self.reference_ = baseline.reference_
        armed = self.profile.load is None and fleet.engines_ >= _LEAST_FLEET and not is_continuous(history)
        self.deterioration_ = deterioration.Deterioration(fleet, self.profile.sensors, armed)
        self.margins_ = Margins(fleet).fit(history, baseline)
        self.life_ = None if to_failure is None else RemainingLife(self.seed).fit(to_failure, fleet, self.reference_)
        return self

    def fields(self) -> dict[str, Field]:
        blocks, channels = self.reference_.shape
        lines = trend.fields(blocks, channels, len(self.profile.sensors))
        return age.FIELDS | lines | self.deterioration_.fields() | (self.life_.fields() if self.life_ else {})

    def track(
        self, state: State, readings: Readings, flagged: np.ndarray, stepped: np.ndarray | None = None
    ) -> tuple[list[Finding], np.ndarray | None]:
        """`flagged` and `stepped` are the detector's marks. Returns the findings, and each row's remaining life."""
        stepped = np.zeros_like(flagged) if stepped is None else stepped
        ages = age.ages(state, readings)
        findings = self.deterioration_.track(state, readings, flagged | stepped, stepped, ages)
        return findings, self.life_.track(state, readings, ages) if self.life_ else None

    def outlook(
        self, state: State, slots: np.ndarray, limits: Mapping[str, Limit] | None = None, regimes: Sequence[str] = ()
    ) -> dict[str, np.ndarray]:
        """One value per engine under each name, NaN where it is not known. docs/wear.md lists the names.

        `limits`, in the model's units, replace the profile's. `regimes` names the baseline's regimes.
        """
        sensors, slots = self.profile.sensors, np.ascontiguousarray(slots, np.int64)
        trends = [trend.trends(state, slots, block) for block in range(len(self.reference_))]
        fleet, index = self.deterioration_.fleet, tuple(np.full((2, len(slots)), np.nan))
        if self.deterioration_.armed and fleet.wears_:
            index = wear_index(fleet, trends, self.reference_[:, : len(sensors)])
        outlook = dict(zip(("wear", "wear_rate"), index, strict=True))
        pace = self.margins_.pace(trends)
        for sensor, limit in (self.profile.limits if limits is None else limits).items():
            if sensor in sensors:
                names = [f"margin{part}/{sensor}" for part in ("", "_cycles", "_cycles_low", "_cycles_high")]
                margins = self.margins_.outlook(trends, pace, sensors.index(sensor), limit, regimes)
                outlook.update(zip(names, margins, strict=True))
        if self.life_:
            names = ["remaining_cycles", "remaining_cycles_low", "remaining_cycles_high"]
            outlook.update(zip(names, self.life_.outlook(state, slots, age.present(state, slots)).T, strict=True))
        return outlook
