"""Reads numbers as any country writes them, and refuses to guess what 1,234 is."""

from collections import Counter, defaultdict

import polars as pl

from gaspath.models.errors import InputError
from gaspath.models.units import find_unit
from gaspath.streaming.files.columns import BLANKS
from gaspath.streaming.files.sheet import LINE, as_text

_OTHER = {".": ",", ",": "."}
_AMBIGUOUS = r"^[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}$"
_SAMPLE = 200


class Numbers:
    """One table's numbers. A cell such as 1,5 or 1,234.5 shows the decimal mark, for its column and for the rest."""

    def __init__(self, source: str, decimal: str | None, separator: str) -> None:
        self.source, self.decimal, self.separator = source, decimal, separator
        self.shown: dict[str, Counter[str]] = defaultdict(Counter)
        self.units: dict[str, str] = {}
        """Units that cells carry, as in 95%."""

    def parse(self, block: pl.DataFrame, final: bool = False) -> tuple[pl.DataFrame, dict[str, pl.Series]] | None:
        """The columns besides LINE as floats, and a mask of the cells that hold other text.

        None if the decimal mark is not yet known, unless this is the `final` chance.
        """
        columns = [block[name] for name in block.columns if name != LINE]
        texts = {cells.name: _text(cells) for cells in columns if not cells.dtype.is_numeric()}
        for rows in (_SAMPLE, len(block)):
            for name, text in texts.items():
                sample = _tidy(text.head(rows))
                point, comma = (sample.str.contains(_form(mark)) for mark in ".,")
                self.shown[name].update({".": int((point & ~comma).sum()), ",": int((comma & ~point).sum())})
            if self.mark():
                break
        parsed, unread = [], {}
        for cells in columns:
            if cells.name not in texts:
                parsed.append(cells.cast(pl.Float64))
                continue
            text = texts[cells.name]
            # The profile only breaks ties: a model keeps it, and may meet files from another country.
            mark = self.mark(cells.name) or self.mark() or self.decimal
            if mark is None:
                doubtful = _tidy(text).str.contains(_AMBIGUOUS).fill_null(False)
                if doubtful.any() and not final:
                    return None
                mark = self._usual(block[LINE].filter(doubtful), text.filter(doubtful))
            values, unread[cells.name] = self._floats(text, mark)
            parsed.append(
                cells.struct.field("number").fill_null(values).alias(cells.name) if _is_mixed(cells) else values
            )
        return pl.DataFrame(parsed), unread

    def mark(self, column: str | None = None) -> str | None:
        """The decimal mark that most cells of the column, or of the table, have shown."""
        votes = +self.shown[column] if column else sum(self.shown.values(), Counter())
        return votes.most_common(1)[0][0] if votes else None

    def _usual(self, lines: pl.Series, doubtful: pl.Series) -> str:
        """The mark that goes with the separator, unless the doubtful cells have the other one."""
        usual = "," if self.separator == ";" else "."
        odd = doubtful.str.contains(_OTHER[usual], literal=True)
        if odd.any():
            cell = doubtful.filter(odd)[0].strip()
            raise InputError(
                f"{self.source}, line {lines.filter(odd)[0]}: {doubtful.name} is {cell}, which may be "
                f"{cell.replace(',', '.')} or {cell.replace(_OTHER[usual], '')}. "
                'Set decimal = "." or decimal = "," under [file] in the profile.'
            )
        return usual

    def _floats(self, text: pl.Series, mark: str) -> tuple[pl.Series, pl.Series]:
        simple = text if mark == "." else text.str.replace(".", "?", literal=True).str.replace(",", ".", literal=True)
        values = simple.cast(pl.Float64, strict=False)
        unread = values.is_null() & text.is_not_null()
        if not unread.any():
            return values, unread
        rows = unread.arg_true()
        rest = _tidy(text.gather(rows))
        blank = rest.str.to_lowercase().is_in(BLANKS)
        if values.count() == 0:
            rest = self._without_unit(rest, blank)
        found = _convert(rest, mark).fill_null(_convert(rest, _OTHER[mark]))
        return values.scatter(rows, found), unread.scatter(rows, found.is_null() & ~blank)

    def _without_unit(self, text: pl.Series, blank: pl.Series) -> pl.Series:
        endings = text.filter(~blank).str.extract(r"^[-+0-9., ]*[0-9] ?([^0-9 ].*)$").unique()
        if len(endings) != 1 or endings[0] is None or not find_unit(endings[0]):
            return text
        if self.units.setdefault(text.name, endings[0]) != endings[0]:
            return text
        return text.str.strip_suffix(endings[0]).str.strip_chars()


def _is_mixed(cells: pl.Series) -> bool:
    return cells.dtype == pl.Struct({"number": pl.Float64, "text": pl.String})


def _text(cells: pl.Series) -> pl.Series:
    """The cells that are not already numbers."""
    text = as_text(cells)
    return text.set(cells.struct.field("number").is_not_null(), None) if _is_mixed(cells) else text  # type: ignore[arg-type]


def _tidy(text: pl.Series) -> pl.Series:
    """Also turns an accountant's (5) and 5- into -5."""
    text = text.str.normalize("NFKC").str.strip_chars().str.replace("−", "-", literal=True)
    return text.str.replace(r"^\(([0-9., ]+)\)$|^([0-9., ]+)-$", "-$1$2")


def _form(mark: str) -> str:
    grouped = rf"[1-9][0-9]{{0,2}}(?:[{_OTHER[mark]} '’][0-9]{{3}})+"
    return rf"^[-+]?(?:(?:{grouped}|[0-9]+)(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:[eEdD][-+]?[0-9]+)?$"


def _convert(text: pl.Series, mark: str) -> pl.Series:
    bare = text.str.replace_many([_OTHER[mark], " ", "'", "’", mark, "d", "D"], ["", "", "", "", ".", "e", "e"])
    return bare.cast(pl.Float64, strict=False).set(~text.str.contains(_form(mark)), None)
