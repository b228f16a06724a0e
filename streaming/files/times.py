"""Reads times as any country writes them, and refuses to guess what 01/02/2026 is."""

import re
from dataclasses import dataclass

import polars as pl

from gaspath.models.errors import InputError
from gaspath.models.profile import FileOptions
from gaspath.streaming.files.columns import BLANKS

_MICROSECONDS = {"d": 86_400e6, "h": 3_600e6, "min": 60e6, "s": 1e6, "ms": 1e3, "us": 1.0, "ns": 1e-3}
_SPELT = {"days": "d", "hours": "h", "hr": "h", "hrs": "h", "minutes": "min", "sec": "s", "seconds": "s", "µs": "us"}
_SERIAL_OF_1970 = 25_569
_YEAR_1000 = -354_285
_EARLIEST, _LATEST = -62_135_596_800 * 10**6, 253_402_300_799 * 10**6
_MONTHS = [
    *("jan january", "feb february", "mar march mär mrz", "apr april", "may mai", "jun june", "jul july"),
    *("aug august", "sep sept september", "oct october okt", "nov november", "dec december dez"),
]
_MONTH = {name: number for number, names in enumerate(_MONTHS, 1) for name in names.split()}
_CLOCK = (
    r"(?P<h>\d{1,2})(?:[:.h_-](?P<m>\d\d?)(?:[:._-](?P<s>\d\d?)(?:[.,:](?P<f>\d+))?)?)?\s*(?:(?P<half>[ap])\.?m\.?)?"
)
_ZONE = r"\s*(?P<utc>z|utc|gmt)?\s*(?:(?P<sign>[-+])(?P<zh>\d\d?):?(?P<zm>\d\d)?)?"
_DATE = r"(?P<a>\d{1,4}|\pL{3,9})(?P<mark>[-/._ ]+)(?P<b>\d{1,2}|\pL{3,9})[-/._, ]+(?P<c>\d{1,4})"
_REWRITES = [
    (r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? +", ""),
    (r"(\d)(?:st|nd|rd|th)\b", "$1"),
    (r"^(\d{1,2})(\pL{3})(\d{2,4})", "$1-$2-$3"),
    (r"^(\d{4})(\d\d)(\d\d)(?:[t _]?(\d\d)(\d\d)(\d\d)?)", "$1-$2-$3 $4:$5:$6"),
    (r"^(\d{4})(\d\d)(\d\d)\b", "$1-$2-$3"),
    (r":(z?)$", "$1"),
]
_QUICK = ["%Y-%m-%dT%H:%M:%SZ", "%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%S", "%Y-%m-%dT%H:%M:%S%.f%#z", "%Y-%m-%d"]


class AmbiguousDates(InputError):
    pass


@dataclass
class Times:
    """One table's times."""

    source: str
    options: FileOptions
    lines: pl.Series
    unit: str = ""
    """As the header states it."""
    serial: bool = False
    """Whether a number may be taken for a spreadsheet's date without asking."""
    shown_order: str | None = None
    """The order of day and month, once the dates have shown it."""

    def parse(self, time: pl.Series | None, date: pl.Series | None, series: list[pl.Series]) -> pl.Series:
        """Microseconds since 1970 UTC; null where blank or unreadable. `series` tells engines and regimes apart."""
        if date is not None and time is not None and not self._unit():
            time = _spelt_as_clock(time)
        if date is not None and time is not None and is_clock(time):
            local, offset = self._instants(date, True)
            clock = _clock(time)
            local = local - local % 86_400_000_000 + clock["local"].set(is_blank(time), 0)
            offset = clock["offset"].fill_null(offset)
        elif date is not None and time is not None and (elapsed := _elapsed(time)) is not None:
            local, offset = self._instants(date, True)
            if not self._unit() and local.drop_nulls().n_unique() > 1:
                row = elapsed.is_not_null().arg_true()[0]
                raise InputError(
                    f"{self.source}, line {self.lines[row]}: the time {time[row]} stands beside a date, but has no "
                    'unit. Set time_unit = "h", "min" or "s" under [file] in the profile.'
                )
            local += (elapsed * _MICROSECONDS[self._unit() or "s"]).round().cast(pl.Int64, strict=False)
        elif time is not None and time.count():
            local, offset = self._instants(time, self.serial)
        else:
            local, offset = self._instants(time if date is None else date, True)  # type: ignore[arg-type]
        local = local.set(~local.is_between(_EARLIEST, _LATEST).fill_null(True), None)
        zone = self.options.time_zone
        if zone and offset.has_nulls() and self.unit.upper() not in ("UTC", "GMT", "Z"):
            # When the clocks go back an hour comes twice, and so does each of its times.
            first = pl.DataFrame({str(i): s for i, s in enumerate([local, *series])}).to_struct().is_first_distinct()
            which = first.replace_strict({True: "earliest", False: "latest"})
            zoned = (
                pl.lit(local)
                .cast(pl.Datetime("us"))
                .dt.replace_time_zone(zone, ambiguous=pl.lit(which), non_existent="null")
            )
            return (local - offset).fill_null(pl.select(zoned.dt.epoch("us")).to_series())
        return local - offset.fill_null(0)

    def _instants(self, cells: pl.Series, serial: bool) -> tuple[pl.Series, pl.Series]:
        """The time as written, and its offset from UTC where it gives one."""
        unstated = pl.repeat(None, len(cells), dtype=pl.Int64, eager=True)
        utc = unstated.fill_null(0)
        if cells.dtype in (pl.Datetime, pl.Date):
            return cells.dt.epoch("us"), utc if getattr(cells.dtype, "time_zone", None) else unstated
        if cells.dtype == pl.Duration:
            return cells.dt.total_microseconds(), utc
        text = cells.cast(pl.String)
        first = text.drop_nulls().head(1)
        for form in _QUICK:
            if first.str.to_datetime(form, strict=False).count():
                quick = text.str.to_datetime(form, strict=False, cache=False)
                if quick.count() == text.count() and quick.dt.epoch("d").gt(_YEAR_1000).all():
                    return quick.dt.epoch("us"), utc if form[-1] in "zZ" else unstated
        text = _tidy(text)
        numbers = text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
        compact = text.drop_nulls().str.contains(r"^(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d(\d{4}|\d{6})?$").mean() or 0
        if 2 * numbers.count() > text.count() and (compact < 0.9 or self._unit()):  # type: ignore[operator]
            local, is_date = self._numbers(numbers, text, serial)
            return local, unstated if is_date else utc
        if is_clock(text):
            elapsed = _clock(text)["local"]
            # Without a date, a clock that passes midnight cannot be put in order.
            return (unstated if elapsed.drop_nulls().diff().abs().gt(12 * 3_600e6).any() else elapsed), utc
        distinct = text.drop_nulls().unique(maintain_order=True)
        dates = self._dates(distinct, text)
        return tuple(
            text.replace_strict(distinct, dates[part], default=None, return_dtype=pl.Int64)
            for part in ("local", "offset")
        )  # type: ignore[return-value]

    def _unit(self) -> str | None:
        stated = _SPELT.get(self.unit.lower(), self.unit.lower())
        return stated if stated in _MICROSECONDS else self.options.time_unit

    def _numbers(self, numbers: pl.Series, text: pl.Series, serial: bool) -> tuple[pl.Series, bool]:
        unit = self._unit()
        # The years 1990 to 2060.
        could_be_dates = bool(numbers.drop_nulls().is_between(32_874, 58_441).mean() > 0.9)  # type: ignore[operator]
        if could_be_dates and (unit == "d" or (unit is None and serial)):
            return ((numbers - _SERIAL_OF_1970) * 86_400e3).round().cast(pl.Int64, strict=False).clip(
                -(2**52), 2**52
            ) * 1000, True
        if could_be_dates and unit is None:
            row = numbers.is_not_null().arg_true()[0]
            raise InputError(
                f"{self.source}, line {self.lines[row]}: the time {text[row]} may be a spreadsheet's date or a count "
                'of seconds. Set time_unit = "d" or time_unit = "s" under [file] in the profile.'
            )
        size = float(numbers.abs().median() or 0)  # type: ignore[arg-type]
        unit = unit or ("s" if size < 1e11 else "ms" if size < 1e14 else "us" if size < 1e17 else "ns")
        if unit == "ns":
            return text.cast(pl.Int64, strict=False).fill_null(numbers.cast(pl.Int64, strict=False)) // 1000, False
        return (numbers * _MICROSECONDS[unit]).round().cast(pl.Int64, strict=False), False

    def _dates(self, distinct: pl.Series, text: pl.Series) -> pl.DataFrame:
        spelt = distinct
        for pattern, replacement in _REWRITES:
            spelt = spelt.str.replace(pattern, replacement)
        parts = spelt.str.extract_groups(rf"^{_DATE}(?:[t ,_.:-]+{_CLOCK})?{_ZONE}$").struct.unnest()
        orders = [self.options.date_order] if self.options.date_order else ["dmy", "mdy"]
        if (
            not self.options.date_order
            and parts.select(
                (
                    (pl.col("c").str.len_chars() == 2)
                    & (pl.col("a").str.len_chars() == 2)
                    & (pl.col("mark") == "-")
                    & pl.col("b").str.contains(r"\d")
                ).any()
            ).item()
        ):
            orders.append("ymd")
        readings = {order: parts.select(_day(order) + _time_of_day()).to_series() for order in orders}
        most = max(reading.count() for reading in readings.values())
        order, *rivals = [order for order in orders if readings[order].count() == most]
        if not rivals and len(orders) > 1:
            self.shown_order = order
        for other in orders:
            # Either both orders fit every date, or each fits some that the other does not.
            differs = readings[other].ne_missing(readings[order]) & readings[other].is_not_null()
            if (differs if other in rivals else differs & readings[order].is_null()).any():
                row = text.eq(distinct.filter(differs)[0]).arg_true()[0]
                raise AmbiguousDates(
                    f"{self.source}, line {self.lines[row]}: the date {text[row]} can be read in more than one way. "
                    'Set date_order = "dmy" (day first), "mdy" (month first) or "ymd" under [file] in the profile.'
                )
        return parts.select(local=readings[order], offset=_offset())


def _tidy(text: pl.Series) -> pl.Series:
    text = text.str.normalize("NFKC").str.strip_chars().str.to_lowercase()
    return text.set(text.is_in(BLANKS).fill_null(False), None)  # type: ignore[arg-type]


def is_blank(cells: pl.Series) -> pl.Series:
    return _tidy(cells).is_null() if cells.dtype == pl.String else cells.is_null()


def _number(name: str) -> pl.Expr:
    return pl.col(name).cast(pl.Int64, strict=False)


def _day(order: str) -> pl.Expr:
    """Midnight of the date, where the text leaves the order open taking it as `order`."""
    named = {part: pl.col(part).replace_strict(_MONTH, default=None, return_dtype=pl.Int64) for part in "ab"}
    a, b, c = named["a"].fill_null(_number("a")), named["b"].fill_null(_number("b")), _number("c")
    year_first = (_number("a").is_not_null() & (pl.col("a").str.len_chars() == 4)) | (
        (order == "ymd") & named["a"].is_null() & (pl.col("c").str.len_chars() <= 2)
    )
    # No country puts the month first between dots.
    month_first = named["a"].is_not_null() | ((order == "mdy") & named["b"].is_null() & (pl.col("mark") != "."))
    year = pl.when(year_first).then(a).otherwise(c)
    year = pl.when(year < 70).then(year + 2000).when(year < 100).then(year + 1900).when(year > 1000).then(year)
    month = pl.when(~year_first & month_first).then(a).otherwise(b)
    day = pl.when(year_first).then(c).when(month_first).then(b).otherwise(a)
    return pl.concat_str(year, month, day, separator="-").str.to_date("%Y-%m-%d", strict=False).dt.epoch("us")


def _time_of_day() -> pl.Expr:
    hour, minute, second = (_number(part).fill_null(0) for part in "hms")
    valid = (hour <= 24) & (minute < 60) & (second <= 60)
    hour = (
        pl.when(pl.col("half").is_null()).then(hour).otherwise(hour % 12 + 12 * (pl.col("half") == "p").cast(pl.Int64))
    )
    fraction = pl.col("f").str.pad_end(6, "0").str.head(6).cast(pl.Int64, strict=False).fill_null(0)
    return pl.when(valid).then(((hour * 60 + minute) * 60 + second) * 1_000_000 + fraction)


def _offset() -> pl.Expr:
    size = (_number("zh") * 60 + _number("zm").fill_null(0)) * 60_000_000
    return (
        pl.when(pl.col("sign") == "-")
        .then(-size)
        .when(pl.col("sign") == "+")
        .then(size)
        .when(pl.col("utc").is_not_null())
        .then(0)
    )


def _spelt_as_clock(cells: pl.Series) -> pl.Series:
    """Beside a date, 0815, 08.15.00, hours from 0 to 24 and a share of a day are times of day too."""
    if cells.dtype == pl.Duration:
        return cells.dt.total_nanoseconds().cast(pl.Time, strict=False)
    if cells.dtype != pl.String:
        return cells
    text = cells.str.strip_chars()
    numbers = text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    if 2 * numbers.count() <= text.count():
        return text.str.replace(r"^(\d\d?)[.h](\d\d)(\.\d\d)?$", "$1:$2$3")
    largest: float = numbers.max()  # type: ignore[assignment]
    whole = (numbers % 1 == 0).all()
    if largest < 1 and not whole:
        return ((numbers * 86_400e3).round() * 1e6).cast(pl.Int64, strict=False).cast(pl.Time, strict=False)
    if not whole:
        return (
            text.str.replace(r"^(\d\d?)\.([0-5]\d)$", "$1:$2")
            if text.str.contains(r"^\d\d?\.[0-5]\d$").all()
            else cells
        )
    if largest <= 24 and text.str.len_chars().le(2).all():
        return text + ":00"
    digits = 4 if largest <= 2400 and text.str.len_chars().le(4).all() else 6
    if largest > 240_000 or (numbers % 100 >= 60).any():
        return cells
    return text.str.zfill(digits).str.pad_end(6, "0").str.replace(r"^(..)(..)", "$1:$2:")


def _elapsed(cells: pl.Series) -> pl.Series | None:
    """The cells as numbers, if they count from the start of a day."""
    if cells.dtype != pl.String:
        return None
    numbers = cells.str.strip_chars().str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    return numbers if 2 * numbers.is_between(0, 86_400).sum() > cells.count() else None


def _clock_text(cells: pl.Series) -> pl.Series:
    # A spreadsheet keeps a time of day as a moment of its day zero.
    text = cells.dt.to_string() if cells.dtype == pl.Duration else cells.cast(pl.String)
    return _tidy(text).str.replace(r"^(1899-12-3[01]|190[04]-01-01|1903-12-31) ", "")


def is_clock(cells: pl.Series) -> bool:
    sample = _clock_text(cells.drop_nulls().head(200)).drop_nulls()
    return 2 * sum(map(bool, map(re.compile(r"\d\d?:\d\d|\d\d? ?[ap]m").match, sample))) > len(sample)


def _clock(cells: pl.Series) -> pl.DataFrame:
    parts = _clock_text(cells).str.extract_groups(rf"^{_CLOCK}{_ZONE}$").struct.unnest()
    return parts.select(local=pl.when(pl.col("h").is_not_null()).then(_time_of_day()), offset=_offset())
