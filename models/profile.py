"""What a kind of machine measures."""

import difflib
import re
import tomllib
import unicodedata
from importlib import resources
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from gaspath.models.errors import InputError
from gaspath.models.units import conversion

FIELDS = (
    "engine_id",
    "cycle",
    "time",
    "date",
    "regime",
    "event",
    "sensor",
    "comment",
    "fault",
    "evolution",
    "aircraft",
)
"""What a record may hold besides its channels."""
MAX_CHANNELS = 1000


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Limit(_Section):
    """Bounds on one sensor's raw reading, in the profile's unit. With `regime`, they hold in that regime alone."""

    warning: float | None = None
    critical: float | None = None
    warning_low: float | None = None
    critical_low: float | None = None
    regime: str | None = None

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        bounds = [b for b in (self.critical_low, self.warning_low, self.warning, self.critical) if b is not None]
        if not bounds:
            raise ValueError("give at least one of warning, critical, warning_low and critical_low")
        if any(low > high for low, high in pairwise(bounds)):
            raise ValueError("the bounds must rise in the order critical_low, warning_low, warning, critical")
        return self


class FileOptions(_Section):
    """What a file cannot always say for itself."""

    decimal: Literal[".", ","] | None = None
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    time_unit: Literal["d", "h", "min", "s", "ms", "us", "ns"] | None = None
    """Of a time that is a plain number."""
    time_zone: str | None = None
    """Of a time that gives none."""
    encoding: str | None = None
    sheet: str | None = None
    header: list[str] = []
    """The column names of a file that has no header."""
    missing: list[float] = []
    """Numbers that stand for no reading, such as -999."""

    @model_validator(mode="after")
    def _known(self) -> Self:
        try:
            "".encode(self.encoding or "utf-8")
        except LookupError:
            raise ValueError(f"unknown encoding {self.encoding!r}; an example is 'cp1252'") from None
        try:
            if self.time_zone is not None:
                ZoneInfo(self.time_zone)
        except (LookupError, ValueError, OSError):
            raise ValueError(f"unknown time_zone {self.time_zone!r}; an example is 'Europe/Berlin'") from None
        return self


class Profile(_Section):
    name: str = ""
    conditions: list[str] = []
    sensors: list[str]
    load: str | None = None
    window: Annotated[int, Field(ge=1, le=10_000)] | None = None
    units: dict[str, str] = {}
    limits: dict[str, Limit] = {}
    columns: dict[str, str | list[str]] = {}
    """What files call a channel or one of FIELDS."""
    rated: dict[str, Annotated[float, Field(gt=0)]] = {}
    """The rpm at 100%, for a speed that is given both ways."""
    file: FileOptions = FileOptions()

    @property
    def channels(self) -> list[str]:
        """The columns of every array of readings: sensors, then conditions. A load listed as neither is a condition."""
        listed = [*self.sensors, *self.conditions]
        return listed if self.load is None or self.load in listed else [*listed, self.load]

    def aliases(self, name: str) -> list[str]:
        """The other names that the profile gives to a channel or field."""
        given = self.columns.get(name, [])
        return [given] if isinstance(given, str) else given

    def conversion(self, target: "Profile") -> tuple[list[float], list[float]]:
        """Per channel, the gain and offset that turn a reading in this profile's unit into the target's."""
        gains, offsets = [], []
        for channel in self.channels:
            rated = self.rated.get(channel, target.rated.get(channel))
            try:
                gain, offset = conversion(self.units.get(channel, ""), target.units.get(channel, ""), rated)
            except InputError as error:
                raise InputError(f"{channel}: {error}. Correct the profile, or train on data in that unit.") from None
            gains.append(gain)
            offsets.append(offset)
        return gains, offsets

    def over(self, trained: "Profile") -> "Profile":
        """This profile's columns, units and limits on the channels of a model's profile, in the model's order."""
        if foreign := [channel for channel in self.channels if channel not in trained.channels]:
            raise InputError(
                f"The profile has channels that the model lacks: {', '.join(foreign)}. The model's are "
                f"{', '.join(trained.channels)}. Use those names and map yours to them under [columns], or, "
                "if this is another type of engine, train a model for it."
            )
        units = {**trained.units, **self.units}
        rated = {**trained.rated, **self.rated}
        columns = {**trained.columns, **self.columns}
        file = trained.file.model_copy(update=self.file.model_dump(exclude_defaults=True))
        merged = trained.model_copy(update={"units": units, "rated": rated, "columns": columns, "file": file})
        gains, offsets = trained.conversion(merged)
        limits = {}
        for channel, limit in trained.limits.items():
            i = trained.channels.index(channel)
            moved = {key: bound * gains[i] + offsets[i] for key, bound in limit if isinstance(bound, float)}
            limits[channel] = limit.model_copy(update=moved)
        return merged.model_copy(update={"limits": {**limits, **self.limits}})

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        channels = self.channels
        if not self.sensors:
            raise ValueError("sensors is empty; list at least one column to monitor")
        if len(channels) > MAX_CHANNELS:
            raise ValueError(f"{len(channels)} channels are more than the limit of {MAX_CHANNELS}; list fewer")
        for channel in channels:
            if channels.count(channel) > 1:
                raise ValueError(f"{channel!r} is listed twice; a channel is either a sensor or a condition")
            if not can_name(channel) or channel in FIELDS:
                raise ValueError(f"{channel!r} cannot name a channel; choose another name and map it under [columns]")
        for section in ("units", "limits", "rated", "columns"):
            known = [*channels, *FIELDS] if section == "columns" else channels
            for name in getattr(self, section):
                if name not in known:
                    raise ValueError(f"[{section}] names {name!r}, which is no sensor or condition{_hint(name, known)}")
        owners: dict[str, str] = {}
        for name in self.columns:
            for alias in self.aliases(name):
                if owners.setdefault(alias, name) != name:
                    raise ValueError(f"[columns] gives {alias!r} to both {owners[alias]} and {name}; keep one")
        return self


def can_name(name: str) -> bool:
    """Whether a column can go by this name. Data frames take `*` and `^...$` for patterns."""
    return re.fullmatch(r"\s*|\*|\^.*\$", name, re.DOTALL) is None


def fold(name: str) -> str:
    """A column's name without what people vary: letter case, spacing and joining marks."""
    return re.sub(r"[\s_\-\ufeff\u200b]+", "", unicodedata.normalize("NFKC", name).casefold())


def built_in_profiles() -> list[str]:
    folder = resources.files("gaspath.models") / "profiles"
    return sorted(file.name.removesuffix(".toml") for file in folder.iterdir() if file.name.endswith(".toml"))


def load_profile(name_or_path: str | Path) -> Profile:
    """A built-in profile by name, or a TOML file."""
    built_in = resources.files("gaspath.models") / "profiles" / f"{name_or_path}.toml"
    source = built_in if name_or_path in built_in_profiles() else Path(name_or_path)
    try:
        return Profile(**tomllib.loads(source.read_text(encoding="utf-8-sig")))
    except OSError as error:
        raise InputError(
            f"Cannot read the profile {name_or_path}: {error.strerror}. Give a TOML file, which `gaspath init` drafts, "
            f"or one of {', '.join(built_in_profiles())}."
        ) from None
    except UnicodeDecodeError:
        raise InputError(
            f"The profile {name_or_path} is not UTF-8. Save it as UTF-8, or use `gaspath init --out`."
        ) from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(
            f'The profile {name_or_path} is not valid TOML: {error}. Put text, and names with spaces, in "quotes".'
        ) from None
    except ValidationError as error:
        problems = "\n".join(_explain(e["loc"], e["type"], e["msg"]) for e in error.errors()[:10])
        raise InputError(f"In the profile {name_or_path}, {problems}") from None


def _explain(place: tuple[int | str, ...], kind: str, message: str) -> str:
    where = ".".join(map(str, place))
    if kind == "extra_forbidden":
        sections: dict[int | str, type[BaseModel]] = {"limits": Limit, "file": FileOptions}
        section = sections.get(place[0], Profile)
        return f"{where} is not a setting{_hint(str(place[-1]), list(section.model_fields))}."
    if kind == "missing":
        return f'{where} is missing; add {where} = ["..."] above the first [section].'
    if kind == "model_type" and place[0] == "limits":
        return f"{where} must be a table, such as {{ warning = 900, critical = 950 }}."
    return f"{where}{': ' if where else ''}{message.removeprefix('Value error, ')}."


def _hint(name: str, known: list[str]) -> str:
    close = [k for k in known if fold(k) == fold(name)] or difflib.get_close_matches(name, known, 1)
    return f"; did you mean {close[0]!r}" if close else f"; choose from {', '.join(known)}"
