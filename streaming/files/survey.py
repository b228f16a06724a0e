"""Looks at a file that has no profile yet, and guesses what each column is."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from importlib import resources

import polars as pl

from gaspath.models.errors import InputError
from gaspath.models.profile import FIELDS, FileOptions, built_in_profiles, fold, load_profile
from gaspath.models.units import find_unit
from gaspath.streaming.files.columns import is_bracketed, is_number, split_unit
from gaspath.streaming.files.formats import Source, open_sheets
from gaspath.streaming.files.numbers import Numbers
from gaspath.streaming.files.ordering import PHASES
from gaspath.streaming.files.sheet import LINE, Sheet, as_text
from gaspath.streaming.files.times import AmbiguousDates, Times, is_blank, is_clock
from gaspath.streaming.files.words import not_utf8

_ROWS = 20_000
_GUESSES = json.loads((resources.files("gaspath.models") / "profiles" / "guesses.json").read_text(encoding="utf-8"))


@dataclass
class Survey:
    """Every column goes by its name in the file."""

    source: str
    options: FileOptions
    fields: dict[str, str] = field(default_factory=dict)
    """Field -> column."""
    conditions: dict[str, str] = field(default_factory=dict)
    """Column -> why it was taken for a condition."""
    sensors: list[str] = field(default_factory=list)
    load: str | None = None
    units: dict[str, str] = field(default_factory=dict)
    left_out: dict[str, str] = field(default_factory=dict)
    """Column -> why."""
    doubts: list[str] = field(default_factory=list)


def survey(source: Source, options: FileOptions) -> Survey:
    with open_sheets(source, None, options) as sheets:
        sheet = max(sheets, key=lambda sheet: len(sheet.header.roles))
        blocks: list[pl.DataFrame] = []
        for block in sheet.blocks:
            blocks.append(block.select(LINE, *(as_text(cells) for cells in block.drop(LINE))))
            if sum(map(len, blocks)) >= _ROWS:
                break
    if not sum(map(len, blocks)):
        raise InputError(f"There are no records in {sheet.source}. Export it again.")
    frame = pl.concat(blocks).head(_ROWS)
    found = Survey(sheet.source, options)
    filled = {cells.name: cells.filter(~is_blank(cells)).str.strip_chars() for cells in frame.drop(LINE)}
    numeric = [name for name, cells in filled.items() if _share(cells, _is_reading) > 0.5]
    _find_fields(found, filled, numeric)
    step = _check_times(found, sheet, frame)
    candidates = [name for name in numeric if name not in found.fields.values()]
    reader = Numbers(sheet.source, options.decimal or (None if sheet.separator else "."), sheet.separator)
    parsed = reader.parse(pl.DataFrame([frame[name] for name in (LINE, *candidates)]), final=True)
    assert parsed
    engine = frame[found.fields["engine_id"]] if "engine_id" in found.fields else None
    for name in filled:
        if name in candidates and (reason := _not_measured(parsed[0][name].fill_nan(None), engine)):
            found.left_out[name] = reason
        elif name not in candidates and name not in found.fields.values():
            found.left_out[name] = "text" if len(filled[name]) else "empty"
    channels = [name for name in candidates if name not in found.left_out]
    if not channels:
        raise InputError(f"{sheet.source} has no column of numbers that vary. Give a file with more history.")
    if garbled := [name for name in (*channels, *found.fields.values()) if "\ufffd" in name]:
        raise not_utf8(sheet.source, garbled[0])
    found.units = _units(channels, sheet.header.units | reader.units)
    _find_conditions(found, channels, continuous="regime" not in found.fields and (step is None or step <= 3600))
    return found


def _words(name: str) -> str:
    base, unit = split_unit(name)
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z][a-z]|ID|No)", " ", base if is_bracketed(name) or find_unit(unit) else name)
    return " ".join(re.findall(r"[^\W_]+", spaced.lower()))


def _first(patterns: list[str], names: list[str]) -> str | None:
    return next((name for pattern in patterns for name in names if re.search(pattern, _words(name))), None)


def _share(cells: pl.Series, test: Callable[[str], object]) -> float:
    sample = cells.head(200).to_list()
    return sum(bool(test(cell)) for cell in sample) / max(len(sample), 1)


def _is_date(cell: str) -> bool:
    return re.match(r"(\w{3,9},? )?(\d{1,4}|[^\W\d]{3,9})[-/. ]+(\d\d?|[^\W\d]{3,9})[-/., ]+\d\d", cell) is not None


def _is_reading(cell: str) -> bool:
    number, unit = split_unit(cell)
    return (is_number(cell) or (is_number(number) and bool(find_unit(unit)))) and not re.match(r"\d+\.\d\d?\.\d", cell)


def _find_fields(found: Survey, filled: dict[str, pl.Series], numeric: list[str]) -> None:
    def free() -> list[str]:
        return [name for name in filled if name not in found.fields.values()]

    dated = [name for name, cells in filled.items() if name not in numeric and _share(cells, _is_date) > 0.5]
    clocks = [name for name, cells in filled.items() if is_clock(cells)]
    for role, patterns in _GUESSES["fields"].items():
        names = free()
        if role in ("date", "time"):
            names = [
                name for name in names if name in (*dated, *clocks) or (name in numeric and " " not in _words(name))
            ]
        elif role == "cycle":
            names = [name for name in names if name in numeric and _counts(filled[name], _words(name))]
        elif role == "regime":
            names = [name for name in names if filled[name].n_unique() <= 32]
        exact = [name for name in filled if fold(name) == fold(role) and name in free()]
        if column := exact[0] if exact else _first(patterns, names):
            found.fields[role] = column
    # What the names did not tell, the cells may.
    if not set(dated) & set(found.fields.values()) and dated and "date" not in found.fields:
        found.fields["date" if "time" in found.fields or clocks else "time"] = dated[0]
    if "date" in found.fields and "time" not in found.fields and (left := [n for n in clocks if n in free()]):
        found.fields["time"] = left[0]
    texts = [name for name in free() if name not in (*numeric, *dated, *clocks) and len(filled[name])]
    for name in texts:
        if "regime" not in found.fields and _share(filled[name], lambda cell: fold(cell) in PHASES) > 0.5:
            found.fields["regime"] = name
    rows = max(map(len, filled.values()))
    for name in texts:
        repeats = len(filled[name]) > 0.95 * rows and 3 * filled[name].n_unique() <= rows
        if (
            "engine_id" not in found.fields
            and name in free()
            and repeats
            and _share(filled[name], re.compile(r"\d").search) > 0.9
        ):
            found.fields["engine_id"] = name
    if "engine_id" not in found.fields and "aircraft" in found.fields:
        found.doubts.append(
            "There is an aircraft but no engine id. If the file holds several engines, name its column."
        )


def _counts(cells: pl.Series, words: str) -> bool:
    """An airline's flight number repeats and jumps about; a count of flights mostly moves by one."""
    numbers = cells.cast(pl.Float64, strict=False).drop_nulls()
    steps = numbers.unique().sort().diff().drop_nulls()
    return "cyc" in words or "csn" in words or (len(steps) > 8 and bool(2 * (steps == 1).sum() > len(steps)))


def _check_times(found: Survey, sheet: Sheet, frame: pl.DataFrame) -> float | None:
    """Settle the order of day and month if it can be, and return the usual step in seconds."""
    time, date = (frame[found.fields[role]] if role in found.fields else None for role in ("time", "date"))
    if time is None and date is None:
        return None
    unit = "" if time is None else sheet.header.units.get(time.name) or split_unit(time.name)[1]

    def parse(**options: str) -> pl.Series:
        times = Times(sheet.source, found.options.model_copy(update=options), frame[LINE], unit, sheet.is_spreadsheet)
        return times.parse(time, date, []).drop_nulls().unique().sort()

    try:
        times = parse()
    except AmbiguousDates:
        readings = {order: parse(date_order=order) for order in ("dmy", "mdy")}
        spans = {order: times[-1] - times[0] if len(times) else 0 for order, times in readings.items()}
        order, other = sorted(spans, key=lambda order: spans[order])
        times = readings[order]
        if 3 * spans[order] < spans[other] and len(times) == len(readings[other]):
            found.options = found.options.model_copy(update={"date_order": order})
            first = "day" if order == "dmy" else "month"
            found.doubts.append(f"The dates are taken as {first} first, as they would otherwise leap by months.")
        else:
            found.doubts.append("The dates may be day first or month first: set date_order under [file].")
    return times.diff().median() / 1e6 if len(times) > 1 else None  # type: ignore[operator,return-value]


def _not_measured(values: pl.Series, engine: pl.Series | None) -> str | None:
    if re.search(_GUESSES["not_measured"], _words(values.name)) or fold(values.name) in FIELDS:
        return "its name is not a measurement's"
    if values.drop_nulls().n_unique() <= 1 and values.count() > 1 and not _is_condition(values.name):
        return "constant"
    frame = pl.DataFrame({"value": values, "engine": engine if engine is not None else 0}).drop_nulls("value")
    steps = frame.select(pl.col("value").diff().over("engine")).to_series().drop_nulls()
    if (
        len(steps) >= 20 * frame["engine"].n_unique()
        and ((steps >= 0).all() or (steps <= 0).all())
        and 2 * (steps != 0).sum() >= len(steps)
    ):
        return "a counter"
    return None


def _is_condition(name: str) -> bool:
    return any(_first(patterns, [name]) for patterns in [*_GUESSES["conditions"].values(), [_GUESSES["commands"]]])


def _units(channels: list[str], stated: dict[str, str]) -> dict[str, str]:
    units = {}
    stems = [name[:-1] for name in channels]
    for name in channels:
        unit = split_unit(name)[1]
        # "Bearing C" beside "Bearing B" is no temperature.
        is_label = len(unit) == 1 and not is_bracketed(name) and stems.count(name[:-1]) > 1
        if name in stated or (find_unit(unit) and not is_label):
            unit = stated.get(name, unit)
            known = find_unit(unit)
            units[name] = known.symbol if known else unit
    return units


def _find_conditions(found: Survey, channels: list[str], continuous: bool) -> None:
    by_name = {fold(split_unit(name)[0] if name in found.units else name): name for name in channels}
    for profile in map(load_profile, built_in_profiles()):
        if {fold(name) for name in profile.channels} == by_name.keys():
            found.conditions = {
                by_name[fold(name)]: f"as in the built-in profile {profile.name}" for name in profile.conditions
            }
            found.load = by_name[fold(profile.load)] if profile.load else None
            break
    else:
        for quantity, patterns in _GUESSES["conditions"].items():
            if column := _first(patterns, [name for name in channels if name not in found.conditions]):
                found.conditions[column] = quantity
                if quantity == "load" and continuous:
                    found.load = column
        found.conditions |= {name: "a command" for name in channels if re.search(_GUESSES["commands"], _words(name))}
        if len(found.conditions) == len(channels):
            del found.conditions[found.load or channels[-1]]
    found.sensors = [name for name in channels if name not in found.conditions]
