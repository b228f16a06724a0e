"""CSV and its kin. A regular block of lines goes through polars, and any other through Python's `csv`."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice
from typing import TextIO

import numpy as np
import polars as pl

from gaspath.models.errors import InputError
from gaspath.models.profile import FIELDS, Profile
from gaspath.streaming.files.columns import HEAD_ROWS, Header, find_header, is_number, score
from gaspath.streaming.files.sheet import LINE, Sheet
from gaspath.streaming.files.table import Rejected

BLOCK = 4 << 20
"""Characters read at a time, and the longest line."""
_LINES_IN_A_CELL = 200
# A file of one column fits them all, and any comma in it is then a decimal comma.
_SEPARATORS = [";", "\t", ",", "|", " "]

Row = tuple[int, list[str]]


def text_blocks(source: str, stream: TextIO) -> Iterator[str]:
    """Runs of whole lines, which end outside quotes."""
    while block := stream.read(BLOCK):
        rest = [stream.readline(BLOCK)]
        if len(rest[0]) == BLOCK:
            raise InputError(f"{source} has a line of over {BLOCK >> 20} MB, the limit. Put one record on each line.")
        quotes = rest[0].count('"') + (block.count('"') if '"' in block else 0)
        while quotes % 2 and len(rest) < _LINES_IN_A_CELL:
            rest.append(stream.readline(BLOCK))
            quotes += rest[-1].count('"')
        yield block + "".join(rest)


def read_delimited(source: str, engine: str, stream: TextIO, profile: Profile | None) -> Sheet:
    blocks = text_blocks(source, stream)
    first = next(blocks, "")
    # All that an export in a Windows encoding usually loses is the degree signs of its units.
    lines = [re.sub("\ufffd(?= ?[CFRK]\\b)", "°", line) for line in first.split("\n", HEAD_ROWS)[:HEAD_ROWS]]
    if first[:200].count("\0") > 20 or first[:200].count("\ufffd") > 20:
        raise InputError(
            f"{source} is not UTF-8 text. Save it as CSV UTF-8, or set `encoding` under [file] in the profile: "
            'Excel\'s "Unicode Text" is "utf-16".'
        )
    sample = "".join(lines)
    heads = {separator: _head(lines, separator) for separator in _SEPARATORS if separator in sample + ";"}
    fits = {separator: score([cells for _, cells in rows], profile)[0] for separator, rows in heads.items()}
    # Without a header, the separator is the one that gives the most numbers.
    numbers = {key: sum(is_number(cell) for _, cells in rows[-20:] for cell in cells) for key, rows in heads.items()}
    named = [key for key in heads if fits[key] > 1 and numbers[key] and key != " "] or list(heads)
    separator = max(named, key=lambda key: (fits[key], 0 if fits[key] else numbers[key]))
    rows = heads[separator]
    header = find_header(source, [cells for _, cells in rows], profile)
    skipped = rows[header.first_row][0] if header.first_row < len(rows) else len(lines)
    body = "".join(first.split("\n", skipped)[skipped:])
    sheet = Sheet(source, engine, header, [], separator=separator)
    sheet.blocks = _frames(sheet, chain([body], blocks), skipped + 1, profile)
    return sheet


def _head(lines: list[str], separator: str) -> list[Row]:
    if separator == " ":
        lines = [line.replace("\t", " ").strip() for line in lines]
    return [(i, [cell.strip() for cell in cells or []]) for i, cells in _split(lines, separator)]


def _split(lines: list[str], separator: str) -> Iterator[tuple[int, list[str] | None]]:
    """Each row's first line, from 0, and its cells. A quote that never closes costs that one line: None."""
    at = 0
    while at < len(lines):
        line = lines[at]
        if '"' not in line:
            yield at, line.split() if separator == " " else line.split(separator)
            at += 1
            continue
        following = (lines[i] + "\n" for i in range(at, min(len(lines), at + _LINES_IN_A_CELL)))
        reader = csv.reader(following, delimiter=separator, skipinitialspace=True, strict=line.count('"') % 2 == 1)
        try:
            cells = next(reader)
        except csv.Error:
            cells = None
        yield at, cells
        at += 1 if cells is None else reader.line_num


def _frames(sheet: Sheet, blocks: Iterator[str], line: int, profile: Profile | None) -> Iterator[pl.DataFrame]:
    header = sheet.header
    text_types: list[type[pl.DataType]] = [pl.String] * len(header.names)
    number_types = list(text_types)
    for role, i in header.roles.items():
        if role not in FIELDS or role == "cycle":
            number_types[i] = pl.Float64
    # Where 1.234 may be a thousand and more, the text is needed to tell.
    decimal = profile and (profile.file.decimal or ("," if sheet.separator == ";" else "."))
    schemas = [number_types, text_types] if decimal == "." else [text_types]
    for text in blocks:
        if not text:
            continue
        frame = None
        if text.endswith("\n"):
            frame = _regular(text, sheet.separator, schemas)
        elif (tail := _tail(text)) and (frame := _regular(text[:tail], sheet.separator, schemas)) is not None:
            yield _roles(frame, header, line)
            text, line, frame = text[tail:], line + len(frame), None
        yield _irregular(sheet, text, line) if frame is None else _roles(frame, header, line)
        line += text.count("\n") if frame is None else len(frame)


def _tail(text: str) -> int:
    """Where the last few hundred lines begin: enough to judge whether the very last is whole."""
    return text.rfind("\n", 0, max(0, len(text) - 100_000)) + 1


def _regular(text: str, separator: str, schemas: list[list]) -> pl.DataFrame | None:
    """The block, if each line is one row with every cell."""
    if separator == " ":
        if '"' in text:
            return None
        text, separator = "\n".join("\t".join(line.split()) for line in text.split("\n")), "\t"
    content = text.encode()
    octets = np.frombuffer(content, np.uint8)
    for types in schemas:
        try:
            schema = {str(i): kind for i, kind in enumerate(types)}
            frame = pl.read_csv(content, has_header=False, separator=separator, schema=schema)
        except pl.exceptions.PolarsError:
            continue
        # Polars refuses a long row but pads a short one, which leaves fewer separators than cells.
        separators = np.count_nonzero(octets == ord(separator))
        if '"' in text:
            texts = [column for column in frame if column.dtype == pl.String]
            if any(column.str.contains('"', literal=True).any() for column in texts):
                return None
            separators -= sum(int(column.str.count_matches(separator, literal=True).sum()) for column in texts)
        whole = separators == len(frame) * (frame.width - 1) and np.count_nonzero(octets == ord("\n")) == len(frame)
        return frame if whole else None
    return None


def _roles(frame: pl.DataFrame, header: Header, line: int) -> pl.DataFrame:
    columns = {role: frame.to_series(i) for role, i in header.roles.items()}
    return pl.DataFrame({LINE: np.arange(line, line + len(frame)), **columns})


def _irregular(sheet: Sheet, text: str, line: int) -> pl.DataFrame:
    header, lines = sheet.header, text.split("\n")
    width = len(header.names)
    rows: list[Row] = []
    for at, cells in _split(lines, sheet.separator):
        if cells is None:
            sheet.rejected.append(Rejected(sheet.source, line + at, "a quote opens and does not close"))
        elif "".join(cells).strip():
            rows.append((line + at, cells))
    # Some exports leave out the empty cells at the end of a row. That is safe where they are usually empty.
    filled = Counter(i for _, cells in islice(rows, 1000) for i, cell in enumerate(cells) if cell.strip())
    needed = max((i + 1 for i, count in filled.items() if i < width and 2 * count >= min(len(rows), 1000)), default=0)
    needed = max(needed, *(i + 1 for role, i in header.roles.items() if role not in FIELDS), 0)
    event = header.roles.get("event", width)
    kept: list[Row] = []
    for number, cells in rows:
        if len(cells) < needed and not (event < len(cells) and cells[event].strip()):
            reason = f"has {len(cells)} of the header's {width} cells: {sheet.separator.join(cells)[:60]!r}"
        elif len(cells) > width and "".join(cells[width:]).strip():
            reason = f"has {len(cells)} cells, the header {width}; put a cell with {sheet.separator!r} in quotes"
        elif number == line + len(lines) - 1 and _is_cut(cells, [other for _, other in kept], header):
            reason = f"the file ends in the middle of a cell, at {cells[-1][:60]!r}; if it is whole, end the line"
        else:
            kept.append((number, cells + [""] * (width - len(cells))))
            continue
        sheet.rejected.append(Rejected(sheet.source, number, reason))
    columns = {role: pl.Series([cells[i] for _, cells in kept], dtype=pl.String) for role, i in header.roles.items()}
    return pl.DataFrame({LINE: pl.Series([number for number, _ in kept], dtype=pl.Int64), **columns})


def _is_cut(cells: list[str], earlier: list[list[str]], header: Header) -> bool:
    """Whether the last cell of a file without a final line end looks like the start of a longer one."""
    i, last = len(cells) - 1, cells[-1].strip()
    others = Counter(row[i].strip() for row in earlier if i < len(row))
    if i not in header.roles.values() or len(earlier) < 5 or last in others:
        return False
    if i == header.roles.get("engine_id") or not is_number(last):
        usual = [other for other, count in others.items() if count > 2 or not last]
        return i != header.roles.get("comment") and any(other.startswith(last) for other in usual)

    def whole_digits(cell: str) -> int:
        return len(re.split("[.,]", cell.lstrip("+-"))[0])

    numbers = [other for other in others if is_number(other)]
    shortest = min(map(len, numbers), default=0)
    return len(last) + 2 <= shortest or (len(last) < shortest and whole_digits(last) < min(map(whole_digits, numbers)))
