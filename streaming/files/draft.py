"""Drafts a commented profile from a user's file."""

import json
import re
from dataclasses import dataclass

from gaspath.models.profile import FIELDS, FileOptions, fold
from gaspath.models.units import find_unit
from gaspath.streaming.files.columns import listed, split_unit
from gaspath.streaming.files.formats import Source
from gaspath.streaming.files.survey import Survey, survey

_FILE_HINTS = {
    "decimal": '","  # if 1,234 is a little over one',
    "date_order": '"dmy"  # or "mdy", if 01/02/2026 is in January',
    "time_zone": '"Europe/Berlin"  # of times that give none; otherwise they are UTC',
    "missing": "[-999]  # numbers that stand for no reading",
}


@dataclass
class Draft:
    toml: str
    guesses: list[str]
    """What was guessed, a sentence each."""


def draft_profile(source: Source, options: FileOptions | None = None) -> Draft:
    """Guess the id, the order, the conditions, the sensors and their units from a file's first rows."""
    found = survey(source, options or FileOptions())
    names = _channel_names(found)
    return Draft("\n".join(_toml(found, names)) + "\n", _guesses(found, names))


def _channel_names(found: Survey) -> dict[str, str]:
    """Column -> channel: the column's name without its unit, where that stays distinct."""
    columns = [*found.conditions, *found.sensors]
    bare = {}
    for column in columns:
        base, unit = split_unit(column)
        bare[column] = " ".join((base if column in found.units and find_unit(unit) else column).split())
    taken = [*map(fold, bare.values()), *map(fold, FIELDS)]
    return {column: name if taken.count(fold(name)) == 1 else column for column, name in bare.items()}


def _toml(found: Survey, names: dict[str, str]) -> list[str]:
    lines = [f"# Drafted by `gaspath init` from {_comment(found.source)}. Each line is a guess: check it.", ""]
    lines += ["# What the readings depend on: ambient air, flight state and power setting.", "conditions = ["]
    lines += [f"    {_quoted(names[column])},  # {why}" for column, why in found.conditions.items()]
    lines += [
        "]",
        "",
        "# What is monitored.",
        "sensors = [",
        *(f"    {_quoted(names[c])}," for c in found.sensors),
        "]",
    ]
    lines += [f"# Left out: {_comment(column)} ({why})" for column, why in found.left_out.items()]
    lines += ["", "# For continuous data: the channel that tells steady running from starts, stops and ramps."]
    lines += [f"load = {_quoted(names[found.load])}" if found.load else '# load = "..."']
    lines += ["", "# What the file calls a field or a channel.", "[columns]"]
    lines += [f"{role} = {_quoted(found.fields[role])}" for role in FIELDS if role in found.fields]
    if "engine_id" not in found.fields:
        lines.append('# engine_id = "..."  # without it, each file is one engine, named after the file')
    lines += [f"{_key(name)} = {_quoted(column)}" for column, name in names.items() if name != column]
    lines += ["", "# Alerts and reports speak in these. A file that states other units is converted.", "[units]"]
    for column, name in names.items():
        lines.append(
            f"{_key(name)} = {_quoted(found.units[column])}" if column in found.units else f'# {_key(name)} = ""'
        )
    lines += ["", "# Bounds on raw readings, from the maker's manual. They alert from the first record.", "[limits]"]
    lines += [f"# {_key(names[found.sensors[0]])} = {{ warning = 900, critical = 950 }}", "", "[file]"]
    given = found.options.model_dump(exclude_defaults=True)
    lines += [f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in given.items()]
    return lines + [f"# {key} = {hint}" for key, hint in _FILE_HINTS.items() if key not in given]


def _guesses(found: Survey, names: dict[str, str]) -> list[str]:
    def with_units(columns: list[str]) -> str:
        return listed([f"{names[c]} ({found.units[c]})" if c in found.units else names[c] for c in columns], 60)

    fields = found.fields
    order = [fields[role] for role in ("cycle", "date", "time") if role in fields]
    guesses = [
        f"Engine: {fields.get('engine_id', 'no column found, so each file is one engine')}",
        f"Order: {listed(order) or 'no cycle or time found, so the order of the rows'}",
        *(
            f"{role.capitalize()}: {fields[role]}"
            for role in ("regime", "aircraft", "event", "fault")
            if role in fields
        ),
        f"Conditions: {with_units(list(found.conditions)) or 'none recognised; move ambient and power settings there'}",
        f"Sensors: {with_units(found.sensors)}",
    ]
    if found.load:
        guesses.append(f"Load: {names[found.load]}, so the data is taken as continuous")
    if found.left_out:
        guesses.append(f"Left out: {listed([f'{column} ({why})' for column, why in found.left_out.items()])}")
    return guesses + found.doubts


def _quoted(text: str) -> str:
    """A TOML string, with nothing in it that could drive a terminal."""
    escaped = text.replace("\\", "\\\\").replace('"', '\\"')
    return '"' + "".join(c if c.isprintable() else f"\\U{ord(c):08X}" for c in escaped) + '"'


def _key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else _quoted(name)


def _comment(text: str) -> str:
    return "".join(c if c.isprintable() else " " for c in text)
