"""Finds a table's header, and which of its columns hold the profile's channels and a record's fields."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from gaspath.models.errors import InputError
from gaspath.models.profile import FIELDS, Profile, can_name, fold
from gaspath.models.units import find_unit

HEAD_ROWS = 200
"""The header is looked for in this many rows."""
BLANKS = ["", "-", "--", "---", "–", "—", ".", "?", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "nat", "null", "none"]
"""What people write for no value, in lower case."""

# Names that can mean nothing else. `gaspath init` guesses more freely, since its guesses are shown.
SYNONYMS = {
    "engine_id": ["engine", "esn", "engine serial", "engine serial number", "engine sn", "turbine id", "unit id"],
    "cycle": ["cycles", "cycle number", "csn"],
    "time": ["timestamp", "datetime", "date/time"],
    "comment": ["comments"],
}

_NUMBER = re.compile(r"[-+−(]?[.,]?\d[\d.,\s'’]*(e[-+]?\d+)? ?[-%)]?", re.IGNORECASE)
_NUMBERS = re.compile(r"(?:[,;\t|]-?[\d.]+){4}")
"""A line of data that was split at the wrong separator."""
_LONGEST_UNIT = 22
_BRACKETED = re.compile(r"(.*[^\s(\[])\s*[(\[]([^()\[\]]*)[)\]]", re.DOTALL)
_JOINT = re.compile(r"\s+in\s+|\s*[,/_\s]\s*|(?=°)")


@dataclass
class Header:
    names: list[str]
    roles: dict[str, int]
    """Which column holds each channel and field. Without a profile, every named column, by its name."""
    units: dict[str, str] = field(default_factory=dict)
    """By role, as the file states them."""
    first_row: int = 0
    """Where the data begins."""
    notes: list[str] = field(default_factory=list)


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def split_unit(name: str) -> tuple[str, str]:
    """`EGT (°C)`, `EGT, °C` and `EGT_degC` are all EGT with a unit. Outside brackets, only known units count."""
    if is_bracketed(name) and len(name) < 500 and (bracketed := _BRACKETED.fullmatch(name)):
        return bracketed[1], bracketed[2].strip()
    for joint in _JOINT.finditer(name, max(1, len(name) - _LONGEST_UNIT)):
        if find_unit(name[joint.end() :]):
            return name[: joint.start()], name[joint.end() :].replace("_", " ")
    return name, ""


def is_bracketed(name: str) -> bool:
    return name.endswith((")", "]"))


def match(source: str, names: Sequence[str], profile: Profile | None) -> Header:
    """The roles of these column names. Of rival columns the more exact name wins."""
    names = [name.strip() for name in names]
    if profile is None:
        return Header(names, {name: i for i, name in enumerate(names) if can_name(name) and names.index(name) == i})
    header = Header(names, {})
    known = _Names(profile)
    claims = sorted((*claim, i) for i, name in enumerate(names) for claim in known.claims(name))
    won: dict[str, int] = {}
    for rank, role, unit, i in claims:
        if i in header.roles.values():
            continue
        if role not in won:
            won[role], header.roles[role] = rank, i
            if unit and unit.lower() not in BLANKS:
                header.units[role] = unit
        elif won[role] == rank:
            raise InputError(
                f"{source}: the columns {names[header.roles[role]]!r} and {names[i]!r} could both be {role}. "
                "Rename one, or name the right one under [columns] in the profile."
            )
    return header


def score(rows: Sequence[Sequence[str]], profile: Profile | None) -> tuple[int, int]:
    """How well the likeliest header among these rows fits (0 if there is none), and its index."""
    names = profile and _Names(profile)
    best = (0, 0)
    numeric = [3 * sum(map(is_number, row)) >= max(1, sum(map(bool, row))) for row in rows]
    for i, row in enumerate(rows):
        if profile and names:
            if numeric[i] and not names.exact.keys() & set(row):
                continue
            roles = {
                role
                for cell in row
                if 0 < len(cell) < 500 and not _NUMBERS.search(cell)
                for _, role, _ in names.claims(_unmarked(cell))
            }
            fit = len(roles) if roles & {*profile.channels, "event"} else 0
            if roles >= set(profile.channels) and fit > best[0]:
                return fit, i
        else:
            below = [len(rows[j]) for j in range(i + 1, min(i + 6, len(rows))) if numeric[j]]
            words = {cell for cell in row if any(map(str.isalpha, cell)) and not is_number(cell)}
            heads_data = not numeric[i] and any(len(words) <= width <= len(row) + 1 for width in below)
            fit = len(words) if heads_data and not _holds_units(row) else 0
            if best[0] and all(numeric[i : i + 10]):
                break
        if fit > best[0]:
            best = (fit, i)
    return best


def find_header(source: str, rows: Sequence[Sequence[str]], profile: Profile | None) -> Header:
    """The header among a table's first rows, past any title, with the units that stand under or over it."""
    fit, at = score(rows, profile)
    if not fit:
        return _headerless(source, rows, profile)
    header = match(source, [_unmarked(cell) for cell in rows[at]], profile)
    header.first_row = at + 1
    channels = [i for role, i in header.roles.items() if profile is None or role not in FIELDS]
    if at and _holds_units(_cells(rows[at - 1], channels)):
        _take_units(source, header, rows[at - 1])
    for row in rows[at + 1 : at + 5]:
        readings, filled = _cells(row, channels), [cell for cell in row if cell]
        has_numbers = any(map(is_number, row))
        has_date = len(filled) > 1 and any(re.search(r"\d[-/.:]\d", cell) for cell in filled)
        # The unit of a ratio may be written as 1.
        if any(map(find_unit, readings)) or _holds_units(readings):
            if any(is_number(cell) and cell != "1" for cell in row):
                break
            _take_units(source, header, ["" if cell == "1" else cell for cell in row])
        elif (
            has_numbers
            or has_date
            or any(cell not in BLANKS for cell in _cells(row, [header.roles.get("event", len(row))]))
        ):
            break
        elif any(cell.lower() not in BLANKS for cell in filled):
            header.notes.append(f"{source}, line {header.first_row + 1}: skipped as text under the header.")
        header.first_row += 1
    return header


def no_channels(source: str, names: Sequence[str], profile: Profile) -> InputError:
    return InputError(
        f"{source} has none of the profile's columns ({listed(profile.channels)}). It has {listed(names)}. "
        "Map its names under [columns] in a profile, or, for another type of engine, draft one with `gaspath init`."
    )


def listed(names: Sequence[str], limit: int = 20) -> str:
    names = [name if len(name) < 200 else f"{name[:200]}..." for name in names if name]
    return ", ".join(names[:limit]) + (f" and {len(names) - limit:,} more" if len(names) > limit else "")


class _Names:
    """Every name by which a file may call a role, with its rank: lower is more exact."""

    def __init__(self, profile: Profile) -> None:
        self.profile = profile
        roles = [*FIELDS, *profile.channels]
        aliases = [(alias, role) for role in roles for alias in profile.aliases(role)]
        self.exact = {role: (2, role) for role in roles} | {alias: (0, role) for alias, role in aliases}
        self.folded = {fold(name): (6 + i, role) for role in SYNONYMS for i, name in enumerate(SYNONYMS[role])}
        self.folded |= {fold(name): (rank + 1, role) for name, (rank, role) in self.exact.items()}
        # An alias such as "EGT (°C)" also stands for "EGT" and "EGT (K)".
        self.bare = {
            fold(split_unit(name)[0]): (20, role) for name, (_, role) in self.exact.items() if is_bracketed(name)
        }

    def claims(self, name: str) -> list[tuple[int, str, str]]:
        """(rank, role, stated unit), if the name is one of them."""
        base, unit = split_unit(name)
        if whole := self.exact.get(name) or self.folded.get(fold(name)):
            rank, role = whole
            # Here the ending is part of a name that the profile chose, as in "Bearing C" or "Vibration (left)".
            is_unit = is_bracketed(name) or (rank < 2 and len(unit) > 1)
            overruled = rank >= 2 and role in self.profile.units
            return [(rank, role, unit if role == "time" or (is_unit and find_unit(unit) and not overruled) else "")]
        part = self.folded.get(fold(base)) or self.bare.get(fold(base))
        # "Engine (left)" or "Fault, %" is some other quantity.
        if part and (part[1] not in FIELDS or (is_bracketed(name) and part[0] < 6) or part[1] == "time"):
            return [(part[0] + (30 if find_unit(unit) else 60), part[1], unit)]
        return []


def _unmarked(cell: str) -> str:
    return cell.removeprefix("# ")


def _cells(row: Sequence[str], columns: list[int]) -> list[str]:
    return [row[i] for i in columns if i < len(row)]


def _holds_units(row: Sequence[str]) -> bool:
    filled = [cell for cell in row if cell.lower() not in BLANKS]
    return 2 * sum(bool(find_unit(cell)) or (cell[0] in "([" and is_bracketed(cell)) for cell in filled) > len(filled)


def _take_units(source: str, header: Header, row: Sequence[str]) -> None:
    for role, i in header.roles.items():
        unit = row[i].strip("()[] ") if i < len(row) else ""
        if unit.lower() in BLANKS:
            continue
        in_name, in_row = find_unit(header.units.get(role, "")), find_unit(unit)
        if in_name and in_row and in_name != in_row:
            raise InputError(f"{source}: the column {header.names[i]!r} has the unit {unit} as well. Remove one.")
        if not in_name:
            header.units[role] = unit


def _headerless(source: str, rows: Sequence[Sequence[str]], profile: Profile | None) -> Header:
    filled = [row for row in rows if any(row)]
    if not filled:
        raise InputError(f"{source} is empty. Export it again.")
    widest = max(filled, key=lambda row: sum(bool(cell) and not is_number(cell) for cell in row))
    if not any(map(is_number, widest)) and profile:
        raise no_channels(source, widest, profile)
    if profile and profile.file.header:
        widths = sorted(len(row) for row in filled)
        if widths[len(widths) // 2] != len(profile.file.header):
            raise InputError(
                f"{source} has no header and {widths[len(widths) // 2]} columns, where the profile expects "
                f"{len(profile.file.header)}. Check the file, or `header` under [file] in the profile."
            )
        return match(source, profile.file.header, profile)
    raise InputError(
        f"{source} has no header above numbers in its first {HEAD_ROWS} lines. Add a line of column names, or list "
        "them as `header` under [file] in the profile. For NASA's C-MAPSS files use `--profile cmapss`."
    )
