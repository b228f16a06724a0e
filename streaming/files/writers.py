"""Writes tables and alerts. A file appears whole or not at all, and users' text stays text in a spreadsheet."""

import gzip
import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

import polars as pl

from gaspath.models.errors import InputError
from gaspath.models.profile import Profile
from gaspath.streaming.files.formats import open_sheets

_ENDINGS = (".csv", ".tsv", ".parquet", ".jsonl")
_FORMULA = r"^\s*[=+\-@＝＋－＠]|^[\t\r]"
_NUMBER = r"^[-+]?[0-9]*\.?[0-9]+$"
# A spreadsheet that expects semicolons or tabs starts a new cell at them, whatever the quotes.
_FORMULA_INSIDE = r"([;\t\r\n][\s\"]*)([=+\-@])"


def check_outputs(outputs: Iterable[str | Path | None], inputs: Iterable[Any], profile: Profile) -> None:
    """Refuse, before any work, an output that would overwrite an input, another output or any file of records."""
    taken = [Path(path) for path in inputs if isinstance(path, str | os.PathLike)]
    for path in (Path(path) for path in outputs if path is not None):
        if path.is_dir() or not path.parent.is_dir():
            reason = "it is a folder" if path.is_dir() else f"there is no folder {path.parent}"
            raise InputError(f"Cannot write {path}: {reason}. Choose another place.")
        if _is_stream(path):
            continue
        for other in taken:
            if path.resolve() == other.resolve() or (path.exists() and other.exists() and path.samefile(other)):
                raise InputError(f"Writing {path} would overwrite a file that this command uses. Choose another name.")
        if path.exists() and path.suffix.lower() not in (".html", ".htm") and _holds_records(path, profile):
            raise InputError(f"Writing {path} would overwrite the records or events in it. Choose another name.")
        taken.append(path)


def _holds_records(path: Path, profile: Profile) -> bool:
    """As the first of `--report *.csv` does."""
    with suppress(InputError), open_sheets(path, profile, profile.file) as sheets:
        columns = {name for sheet in sheets for name in sheet.header.roles}
        return {"engine_id", "event"} <= columns or 2 * len(columns & set(profile.sensors)) > len(profile.sensors)
    return False


@contextmanager
def open_output(path: str | Path) -> Iterator[IO[bytes]]:
    """A file that takes its name only once it is complete. A name ending in .gz is compressed."""
    path = Path(path)
    final = path if _is_stream(path) else path.resolve()
    draft = final if _is_stream(path) else final.with_name(f".{final.name[:100]}.{os.getpid()}")
    try:
        with draft.open("ab" if draft == final else "wb") as file:
            if draft != final and final.exists():
                draft.chmod(final.stat().st_mode)
            if path.suffix.lower() == ".gz":
                with gzip.GzipFile("", "wb", 4, file, mtime=0) as packed:
                    yield packed  # type: ignore[misc]
            else:
                yield file
        if draft != final:
            draft.replace(final)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}. Choose another place.") from error
    finally:
        if draft != final:
            draft.unlink(missing_ok=True)


@contextmanager
def table_writer(path: str | Path) -> Iterator[Callable[[pl.DataFrame], None]]:
    """Yields a function that appends a frame. The name's ending gives the format."""
    ending = Path(re.sub(r"\.gz$", "", str(path).lower())).suffix or ".csv"
    if ending not in _ENDINGS or str(path).lower().endswith(".parquet.gz"):
        raise InputError(f"Cannot write {path}: end its name in .csv, .csv.gz, .tsv, .jsonl or .parquet.")
    frames: list[pl.DataFrame] = []
    with open_output(path) as file:

        def write(frame: pl.DataFrame) -> None:
            if ending == ".jsonl":
                _with_text_times(frame).write_ndjson(file)
            elif ending != ".parquet":
                separator = "\t" if ending == ".tsv" else ","
                _as_text(_with_text_times(frame)).write_csv(file, include_header=not frames, separator=separator)
            frames.append(frame if ending == ".parquet" else frame.clear())

        yield write
        if ending == ".parquet" and frames:
            pl.concat(frames, how="vertical_relaxed").write_parquet(file)


def write_records(frame: pl.DataFrame, path: str | Path) -> None:
    """Write a frame as CSV, TSV or JSON Lines, each gzipped if the name says so, or as Parquet."""
    with table_writer(path) as write:
        write(frame)


def _is_stream(path: Path) -> bool:
    return str(path) in ("/dev/stdout", "/dev/stderr") or (path.exists() and not path.is_file())


def _with_text_times(frame: pl.DataFrame) -> pl.DataFrame:
    columns = []
    for times in (column for column in frame if column.dtype == pl.Datetime):
        utc = times.dt.epoch("us").cast(pl.Datetime("us"))
        distinct = utc.unique()
        text = distinct.dt.to_string("%Y-%m-%dT%H:%M:%S%.fZ")
        columns.append(utc.replace_strict(distinct, text, return_dtype=pl.String))
    return frame.with_columns(columns)


def _as_text(frame: pl.DataFrame) -> pl.DataFrame:
    """An apostrophe goes before whatever a spreadsheet would run as a formula."""
    columns = []
    for cells in (column for column in frame if column.dtype in (pl.String, pl.Categorical, pl.Enum)):
        distinct = cells.unique().cast(pl.String)
        risky = distinct.filter(
            distinct.str.contains(f"{_FORMULA}|{_FORMULA_INSIDE}") & ~distinct.str.contains(_NUMBER)
        )
        if len(risky):
            safe = risky.str.replace_all(_FORMULA_INSIDE, "$1'$2").str.replace(f"({_FORMULA})", "'$1")
            columns.append(cells.cast(pl.String).replace(risky, safe))
    return frame.with_columns(columns)
