"""Excel and OpenDocument workbooks."""

from pathlib import Path

import fastexcel
import numpy as np
import polars as pl

from gaspath.models.errors import InputError
from gaspath.models.profile import Profile
from gaspath.streaming.files.columns import HEAD_ROWS, find_header, listed, score
from gaspath.streaming.files.sheet import LINE, Sheet, mixed


def read_workbook(path: Path, engine: str, profile: Profile | None, chosen: str | None) -> list[Sheet]:
    """Every visible sheet that holds records or events. With several, each one's name is its default engine."""
    book = fastexcel.read_excel(path)
    if chosen is not None and chosen not in book.sheet_names:
        raise InputError(f"{path} has no sheet {chosen!r}. Set `sheet` to one of {listed(book.sheet_names)}.")

    def load(name: str, kind: "fastexcel.DType") -> fastexcel.ExcelSheet:
        return book.load_sheet(name, header_row=None, skip_rows=0, dtypes=kind)

    loaded = [load(name, "string") for name in book.sheet_names if chosen in (None, name)]
    texts = {sheet.name: sheet.to_polars() for sheet in loaded if chosen or sheet.visible == "visible"}
    heads = {
        name: [[(cell or "").strip() for cell in row] for row in text.head(HEAD_ROWS).iter_rows()]
        for name, text in texts.items()
    }
    fits = {name: score(rows, profile)[0] for name, rows in heads.items()}
    if not fits:
        raise InputError(f"{path} has no visible sheet. Name one as `sheet` under [file] in the profile.")
    # A sheet of notes or limits may name a channel or two without holding records.
    names = [
        name for name, fit in fits.items() if 2 * fit > max(fits.values()) or (fit > 1 and _has_events(heads[name]))
    ]
    names = names or [max(texts, key=lambda name: len(texts[name]))]
    several = sum(not _has_events(heads[name]) or fits[name] == max(fits.values()) for name in names) > 1
    sheets = []
    for name in names:
        source = f"{path} [{name}]" if len(book.sheet_names) > 1 else str(path)
        header = find_header(source, heads[name], profile)
        # As text a number keeps nine decimals, and as a float the text "1.234" passes for a number. Only
        # true numbers have a truth value.
        floats, truths = load(name, "float").to_polars(), load(name, "boolean").to_polars()
        columns = {}
        for role, i in header.roles.items():
            text = texts[name].to_series(i)
            is_text = truths.to_series(i).is_null() | text.is_in(["true", "false"]).fill_null(False)
            columns[role] = mixed(role, floats.to_series(i).set(is_text, None), text)
        frame = pl.DataFrame({LINE: np.arange(1, len(texts[name]) + 1), **columns})[header.first_row :]
        sheets.append(Sheet(source, name if several else engine, header, [frame], is_spreadsheet=True))
    if others := [name for name in book.sheet_names if name not in names and (name not in texts or len(texts[name]))]:
        sheets[0].header.notes.append(f"{path}: read the sheet {listed(names)}, and not {listed(others)}.")
    return sheets


def _has_events(rows: list[list[str]]) -> bool:
    return any(cell.lower() == "event" for row in rows[:20] for cell in row)
