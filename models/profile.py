"""What a kind of machine measures."""

import tomllib
from importlib import resources
from pathlib import Path

from pydantic import BaseModel, ConfigDict


class Limit(BaseModel):
    """Bounds on one sensor's raw reading, in the profile's unit. With `regime`, they hold in that regime alone."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    warning: float | None = None
    critical: float | None = None
    warning_low: float | None = None
    critical_low: float | None = None
    regime: str | None = None


class Profile(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    name: str = ""
    conditions: list[str] = []
    sensors: list[str]
    load: str | None = None
    window: int | None = None
    units: dict[str, str] = {}
    limits: dict[str, Limit] = {}

    @property
    def channels(self) -> list[str]:
        """The columns of every array of readings: sensors, then conditions. A load listed as neither is a condition."""
        listed = [*self.sensors, *self.conditions]
        return listed if self.load is None or self.load in listed else [*listed, self.load]

    def conversion(self, target: "Profile") -> tuple[list[float], list[float]]:
        """Per channel, the gain and offset that turn a reading in this profile's unit into the target's."""
        return [1.0] * len(self.channels), [0.0] * len(self.channels)


def load_profile(name_or_path: str | Path) -> Profile:
    built_in = resources.files("gaspath.models") / "profiles" / f"{name_or_path}.toml"
    source = built_in if built_in.is_file() else Path(name_or_path)
    return Profile(**tomllib.loads(source.read_text(encoding="utf-8-sig")))
