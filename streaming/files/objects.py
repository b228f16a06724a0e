"""JSON Lines and data frames, whose columns come with names and types."""

import io
import json
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from typing import Any, TextIO

import msgspec
import numpy as np
import polars as pl

from gaspath.models.errors import InputError
from gaspath.models.profile import Profile, fold
from gaspath.streaming.files.columns import Header, match, no_channels
from gaspath.streaming.files.delimited import text_blocks
from gaspath.streaming.files.sheet import LINE, Sheet, mixed
from gaspath.streaming.files.table import Rejected

_ROWS = 100_000
_LARGEST_ARRAY = 200 << 20


def read_frame(source: str, engine: str, frame: pl.LazyFrame, profile: Profile | None) -> Sheet:
    names = frame.collect_schema().names()
    header = _header(source, names, profile)
    chosen = frame.select(pl.nth(i).alias(role) for role, i in header.roles.items()).with_row_index(LINE, 1)
    return Sheet(source, engine, header, chosen.cast({LINE: pl.Int64}).collect_batches(chunk_size=_ROWS))


def to_polars(frame: Any) -> pl.LazyFrame:
    """A polars frame from a pandas frame or a mapping of columns, without the need for pyarrow."""
    if isinstance(frame, pl.DataFrame | pl.LazyFrame):
        return frame.lazy()
    if isinstance(frame, Mapping):
        return pl.LazyFrame([_column(str(name), np.asarray(cells)) for name, cells in frame.items()])
    if not hasattr(frame, "reset_index"):
        raise InputError(f"Cannot read records from a {type(frame).__name__}. Give a path or a data frame.")
    if frame.index.dtype.kind == "M" and frame.index.name is None and "time" not in frame:
        frame = frame.rename_axis("time")
    if any(name is not None and name not in frame for name in frame.index.names):
        frame = frame.reset_index()
    columns = {}
    for name, cells in frame.items():
        if getattr(cells.dtype, "tz", None):
            columns[str(name)] = pl.Series(cells.dt.tz_convert(None).to_numpy()).dt.replace_time_zone("UTC")
        elif isinstance(cells.dtype, np.dtype) and cells.dtype.kind != "O":
            columns[str(name)] = _column("", cells.to_numpy())
        else:
            columns[str(name)] = _series("", cells.astype(object).where(cells.notna(), None).tolist())
    return pl.LazyFrame(columns)


def read_json(source: str, engine: str, stream: TextIO, start: str, profile: Profile | None) -> Sheet:
    """One object a line, or one array of objects. `start` is the first character."""
    rejected: list[Rejected] = []
    runs = _array(source, stream) if start == "[" else _lines(source, stream)
    spellings: dict[str, str] = {}
    frames = []
    for run in runs:
        objects = [(line, item) for line, item in run if isinstance(item, dict)]
        rejected += [
            Rejected(source, line, "is not a whole JSON object") for line, item in run if not isinstance(item, dict)
        ]
        items = [item for _, item in objects]
        columns: dict[str, list] = {}
        for key in dict.fromkeys(chain.from_iterable(items)):
            if len(spellings) > 5000:
                raise InputError(f"{source} has over 5,000 different keys, the limit. Use one key for each channel.")
            # Lines from different writers may spell one key in different ways.
            rival = spellings.setdefault(fold(key), key)
            name = key if rival != key and any(key in item and rival in item for item in items) else rival
            cells = [item.get(key) for item in items]
            columns[name] = (
                [b if a is None else a for a, b in zip(columns[name], cells, strict=True)] if name in columns else cells
            )
        lines = pl.Series(LINE, [line for line, _ in objects], pl.Int64)
        frames.append(pl.DataFrame([lines, *(_series(name, cells) for name, cells in columns.items())]))
    names = list(dict.fromkeys(name for frame in frames for name in frame.columns[1:]))
    if not names:
        raise InputError(f"{source} holds no JSON objects. Put one flat object on each line.")
    header = _header(source, names, profile)

    def blocks() -> Iterator[pl.DataFrame]:
        while frames:
            frame = frames.pop(0)
            absent = pl.Series([None] * len(frame), dtype=pl.String)
            chosen = {role: frame.get_column(names[i], default=absent) for role, i in header.roles.items()}
            yield pl.DataFrame({LINE: frame[LINE], **chosen})

    return Sheet(source, engine, header, blocks(), rejected)


def _header(source: str, names: list[str], profile: Profile | None) -> Header:
    header = match(source, names, profile)
    if profile and not header.roles.keys() & {*profile.channels, "event"}:
        raise no_channels(source, names, profile)
    return header


def _lines(source: str, stream: TextIO) -> Iterable[list[tuple[int, Any]]]:
    first = 1
    for block in text_blocks(source, stream):
        lines = block.removesuffix("\n").split("\n")
        yield [(number, _decode(line)) for number, line in enumerate(lines, first) if line.strip()]
        first += len(lines)


def _array(source: str, stream: TextIO) -> Iterable[list[tuple[int, Any]]]:
    text = stream.read(_LARGEST_ARRAY)
    if len(text) == _LARGEST_ARRAY:
        raise InputError(f"{source} is a JSON array of over 200 MB, the limit. Put one object on each line.")
    items = _decode(text)
    return [list(enumerate(items, 1))] if isinstance(items, list) else _lines(source, io.StringIO(text))


def _decode(text: str) -> Any:
    try:
        try:
            return msgspec.json.decode(text)
        except msgspec.DecodeError:
            # Python's own writer emits NaN, which strict JSON lacks. Encoding refuses half a surrogate pair.
            item = json.loads(text.rstrip().removesuffix(","))
            json.dumps(item, ensure_ascii=False).encode()
            return item
    except (ValueError, RecursionError):
        return None


def _column(name: str, cells: np.ndarray) -> pl.Series:
    if cells.dtype.kind in "Mm":
        cells = cells.astype(f"{cells.dtype.kind}8[us]")
    return _series(name, cells.tolist()) if cells.dtype.kind == "O" else pl.Series(name, cells)


def _series(name: str, cells: list) -> pl.Series:
    kinds = set(map(type, cells)) - {type(None)}
    if kinds <= {str}:
        return pl.Series(name, cells, pl.String)
    if kinds <= {int, float} and all(-(2**53) < cell < 2**53 for cell in cells if type(cell) is int):
        return pl.Series(name, cells, pl.Float64)
    numbers = pl.Series([cell if type(cell) is float and cell == cell else None for cell in cells], dtype=pl.Float64)
    texts = [
        None if cell is None or cell != cell else "{...}" if isinstance(cell, dict | list) else str(cell)
        for cell in cells
    ]
    return mixed(name, numbers, pl.Series(texts, dtype=pl.String))
