"""A table as a format hands it over: its columns found, its cells not yet understood."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import polars as pl

from gaspath.streaming.files.columns import Header
from gaspath.streaming.files.table import Rejected

LINE = "\0line"
"""The column of line numbers, under a name that no channel has."""


@dataclass
class Sheet:
    source: str
    """For messages."""
    engine: str
    """The engine's id, if no column gives one."""
    header: Header
    blocks: Iterable[pl.DataFrame]
    """Runs of rows, with LINE and a column per role. They can be gone through once.

    A column that mixes text with true numbers is a struct: `text` for every cell, and `number` for those.
    """
    rejected: list[Rejected] = field(default_factory=list)
    """Grows as the blocks are read."""
    separator: str = ""
    is_spreadsheet: bool = False


def as_text(cells: pl.Series) -> pl.Series:
    """The cells as they would be typed, so that an id stored as 7.0 is 7."""
    if cells.dtype == pl.Struct and cells.struct.fields == ["number", "text"]:
        return cells.struct.field("text").alias(cells.name)
    if cells.dtype.is_float():
        return cells.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    if cells.dtype.is_nested() or cells.dtype in (pl.Object, pl.Duration):
        return pl.Series(cells.name, [None if cell is None else str(cell) for cell in cells.to_list()], pl.String)
    return cells.cast(pl.String, strict=False)


def mixed(name: str, numbers: pl.Series, texts: pl.Series) -> pl.Series:
    return pl.DataFrame({"number": numbers, "text": texts}).to_struct(name)
