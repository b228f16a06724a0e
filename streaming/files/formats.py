"""Opens a source in whichever format it has."""

import gzip
import io
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

import fastexcel
import polars as pl

from gaspath.models.errors import InputError
from gaspath.models.profile import FileOptions, Profile
from gaspath.streaming.files.delimited import read_delimited
from gaspath.streaming.files.objects import read_frame, read_json, to_polars
from gaspath.streaming.files.sheet import Sheet
from gaspath.streaming.files.spreadsheet import read_workbook

Source = Any
"""A path, a polars or pandas frame, or a mapping of columns."""

_JSON = re.compile(r"(?:\s*(?://|#|```).*\n)*\s*(\{|\[(?=\s*[{\]]))")


@contextmanager
def open_sheets(source: Source, profile: Profile | None, options: FileOptions) -> Iterator[list[Sheet]]:
    """The source's tables, to be read inside the `with`. The content decides the format, not the name."""
    if not isinstance(source, str | PathLike):
        yield [read_frame("the data frame", "engine", to_polars(source), profile)]
        return
    path = Path(source)
    name = str(path).encode(errors="replace").decode()
    engine = Path(re.sub(r"(?i)\.gz$", "", name)).stem
    try:
        with path.open("rb") as file:
            magic = file.peek(4)[:4]
            if magic == b"PAR1":
                yield [read_frame(name, engine, pl.scan_parquet(path.absolute(), glob=False), profile)]
            elif magic in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
                yield read_workbook(path, engine, profile, options.sheet)
            else:
                content: Any = gzip.GzipFile(fileobj=file) if magic[:2] == b"\x1f\x8b" else file
                encoding = options.encoding or "utf-8-sig"
                start = _JSON.match(content.peek(4096).decode(encoding, "replace"))
                # A byte that does not decode matters only in a cell that is used, and is refused there.
                text = io.TextIOWrapper(content, encoding, errors="replace")
                if start:
                    yield [read_json(name, engine, text, start[1], profile)]
                else:
                    yield [read_delimited(name, engine, text, profile)]
    except IsADirectoryError:
        raise InputError(f"{name} is a folder. Name the files in it, as in {name}/*.csv.") from None
    except (
        gzip.BadGzipFile,
        EOFError,
        zlib.error,
        UnicodeError,
        pl.exceptions.ComputeError,
        fastexcel.FastExcelError,
    ) as error:
        reason = str(error).split("\n")[0][:200]
        raise InputError(
            f"{name} is damaged, cut short or in an unknown format ({reason}). Export it again."
        ) from error
    except OSError as error:
        raise InputError(f"Cannot read {name}: {error.strerror or error}. Check the path.") from error
