"""Tidies the text fields, so that one name typed in two ways stays one name."""

import re
import unicodedata

import polars as pl

from gaspath.models.errors import InputError
from gaspath.models.records import Event
from gaspath.streaming.files.columns import BLANKS

TEXTS = ("engine_id", "regime", "event", "sensor", "comment", "fault", "evolution", "aircraft")
WORDS = {
    **dict.fromkeys(["waterwash", "enginewash", "compressorwash", "corewash"], int(Event.WASH)),
    **dict.fromkeys(["ack", "acknowledged", "acknowledgement", "acknowledgment"], int(Event.ACKNOWLEDGE)),
    "overhaul": int(Event.SHOP_VISIT),
}
"""Other names of events, folded."""

_PADDING = re.compile(r"^[\s\0\ufeff\u200b]+|[\s\0\ufeff\u200b]+$")
_KEPT_AS_TEXT = re.compile(r"""^="(\d+)"$|^'([=+\-@].*)$""", re.DOTALL)


def clean(source: str, cells: pl.Series, lines: pl.Series) -> pl.Series:
    """A categorical column with each distinct cell tidied, and blanks null."""
    changes, name = {}, cells.name
    for cell in cells.drop_nulls().unique().to_list():
        if "\ufffd" in cell and name != "comment":
            raise not_utf8(f"{source}, line {lines.filter(cells == cell)[0]}", cell)
        if (tidy := _tidy(name, cell)) != cell:
            changes[cell] = tidy
    return cells.cast(pl.String).replace(changes).cast(pl.Categorical) if changes else cells


def not_utf8(place: str, text: str) -> InputError:
    return InputError(
        f"{place}: {text[:40]!r} is not UTF-8 text. Save the file as UTF-8, or set `encoding` under [file] in the "
        'profile: Excel\'s plain CSV is often "cp1252".'
    )


def _tidy(name: str, cell: str) -> str | None:
    text = unicodedata.normalize("NFC", _PADDING.sub("", cell))
    if wrapped := _KEPT_AS_TEXT.match(text):
        text = wrapped[1] or wrapped[2]
    if name in ("regime", "event", "evolution"):
        text = unicodedata.normalize("NFKC", text).removesuffix(".")
    if name == "fault" and text == "none":
        return text
    return None if not text or (name not in ("engine_id", "comment") and text.lower() in BLANKS) else text
