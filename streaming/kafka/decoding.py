"""JSON messages to columns. A bad message is set aside with its reason, and its neighbours are untouched."""

import json
import struct
from collections import defaultdict
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from functools import reduce
from itertools import count
from operator import attrgetter, iadd
from typing import Annotated, Any, NamedTuple

import msgspec
import numpy as np

from gaspath.models.errors import InputError
from gaspath.models.profile import Profile, fold
from gaspath.models.records import ABSENT, Event, Records

MAX_BYTES = 256 << 10
MAX_NAME = 256
MAX_COMMENT = 2000
MAX_CYCLE = 2**53
EVENTS = {event.name.lower(): event for event in Event if event}

_Text = Annotated[str, msgspec.Meta(max_length=MAX_NAME)]
_Integer = Annotated[int, msgspec.Meta(ge=-MAX_CYCLE, le=MAX_CYCLE)]
FIELDS: dict[str, Any] = {
    "engine_id": _Text | Annotated[int, msgspec.Meta(ge=ABSENT, le=-ABSENT - 1)],
    "cycle": _Integer,
    "time": datetime,
    "regime": _Text | _Integer,
    "event": _Text,
    # These two mean something only beside an event. Elsewhere they are another field to ignore.
    "sensor": msgspec.Raw,
    "comment": msgspec.Raw,
}
_EPOCH, _NAIVE_EPOCH = datetime(1970, 1, 1, tzinfo=UTC), datetime(1970, 1, 1)
_WHOLE_SECONDS = np.dtype([("tag", "S2"), ("seconds", ">u4")])
_BAD = (msgspec.MsgspecError, ValueError, TypeError, OverflowError, RecursionError)


def event_named(name: str) -> Event:
    for known, event in EVENTS.items():
        if fold(known) == fold(name):
            return event
    raise InputError(f"Unknown event {name!r}. Use one of {', '.join(EVENTS)}.")


class Decoded(NamedTuple):
    records: Records
    rows: np.ndarray
    """Each record's place among the messages."""
    rejected: dict[int, str]
    """The reasons, by place among the messages."""


class Decoder:
    """Reads a channel or field under its own name, or else under a name that the profile's `columns` gives it."""

    def __init__(self, profile: Profile) -> None:
        self._channels = profile.channels
        self._missing = profile.file.missing
        types = FIELDS | dict.fromkeys(self._channels, float)
        owners = {name: name for name in types} | {alias: name for name in types for alias in profile.aliases(name)}
        # A channel's name need not be an identifier, so the attributes are numbered.
        rename = {f"f{i}": key for i, key in enumerate(owners)}
        self._owners = owners
        self._places = {name: [i for i, owner in enumerate(owners.values()) if owner == name] for name in types}
        fields = [
            (attribute, types[name] if types[name] is msgspec.Raw else types[name] | None, None)
            for attribute, name in zip(rename, owners.values(), strict=True)
        ]
        self._struct: Any = msgspec.defstruct("Record", fields, rename=rename, gc=False)
        self._strict = msgspec.json.Decoder(self._struct).decode
        self._lenient = msgspec.json.Decoder(self._struct, strict=False).decode
        readings = [key for key, name in owners.items() if name not in FIELDS]
        self._reading_keys = {json.dumps(key, ensure_ascii=a).encode() for key in readings for a in (True, False)}

    def decode(self, values: Sequence[bytes | None], keys: Callable[[], Sequence[bytes | None]]) -> Decoded:
        rejected: dict[int, str] = {}
        # Every message's fields in one list, whose slices are columns: three times as fast as reading attributes.
        cells: list[Any] = reduce(iadd, map(msgspec.structs.astuple, self._structs(values, rejected)), [])
        n = len(values)
        regimes, regime = self._regimes(cells)
        records = Records(
            engines=self._engines(cells, keys, rejected),
            engine=np.arange(n, dtype=np.int32),
            stamp=np.column_stack([self._cycles(cells), self._times(cells)]),
            values=self._values(cells),
            regimes=regimes,
            regime=regime,
            event=np.zeros(n, np.int8),
            event_channel=np.full(n, -1, np.int16),
        )
        self._add_events(cells, records, rejected)
        self._check(values, records, rejected)
        if not rejected:
            return Decoded(records, records.engine, rejected)
        rows = np.delete(records.engine, list(rejected))
        kept = records.take(rows)
        kept.engines, kept.engine = [records.engines[row] for row in rows.tolist()], records.engine[: len(rows)]
        return Decoded(kept, rows, dict(sorted(rejected.items())))

    def _structs(self, values: Sequence[Any], rejected: dict[int, str]) -> list[Any]:
        """One per message; an empty one for a message that is rejected."""
        try:
            if max(map(len, values), default=0) <= MAX_BYTES:
                return list(map(self._strict, values))
        except _BAD:
            pass
        structs = []
        for row, value in enumerate(values):
            try:
                structs.append(self._one(value))
            except _BAD as error:
                rejected[row] = "The JSON is nested too deeply." if isinstance(error, RecursionError) else str(error)
                structs.append(self._struct())
        return structs

    def _one(self, value: bytes | None) -> Any:
        if not value:
            raise ValueError("The message has no value. Send a JSON object.")
        if len(value) > MAX_BYTES:
            raise ValueError(f"The message has {len(value)} bytes, and the limit is {MAX_BYTES}.")
        try:
            return self._lenient(value)  # It also takes numbers in quotes, 42.0 as a cycle, and Unix time.
        except (msgspec.DecodeError, UnicodeDecodeError):
            pass
        # Python and pandas write a missing reading as NaN, and what was once a CSV file has it as "".
        try:
            parsed = json.loads(value, parse_float=msgspec.Raw, parse_constant=_constant)
        except ValueError as error:
            raise ValueError(f"The message is not valid JSON: {error}") from None
        if isinstance(parsed, dict):
            parsed = {key: item for key, item in parsed.items() if key in self._owners and item != ""}
        return self._lenient(msgspec.json.encode(parsed))

    def _column(self, cells: list[Any], name: str) -> list[Any]:
        width = len(self._owners)
        column, *others = [cells[i::width] for i in self._places[name]] or [[None] * (len(cells) // width)]
        for other in others:
            if column[:1] == [None] and column.count(None) == len(column):
                column = other
            elif other.count(None) < len(other):
                column = [b if a is None else a for a, b in zip(column, other, strict=True)]
        return column

    def _engines(
        self, cells: list[Any], keys: Callable[[], Sequence[bytes | None]], rejected: dict[int, str]
    ) -> list[str]:
        ids = self._column(cells, "engine_id")
        if not all(ids):
            for row, key in enumerate(keys()):
                if ids[row] in (None, ""):
                    ids[row] = name = (key or b"").decode(errors="surrogateescape")
                    if len(name) > MAX_NAME or not name.isprintable():
                        ids[row] = ""
        try:
            names = list(map(str.strip, ids))
        except TypeError:
            names = [str(engine).strip() for engine in ids]
        if not all(names):
            for row in [row for row, name in enumerate(names) if not name]:
                rejected.setdefault(row, "There is no engine_id, and no text key to stand in for it.")
        return names

    def _cycles(self, cells: list[Any]) -> np.ndarray:
        cycles = self._column(cells, "cycle")
        try:
            return _packed(cycles, "q")
        except struct.error:
            return np.array([ABSENT if cycle is None else cycle for cycle in cycles], np.int64)

    def _times(self, cells: list[Any]) -> np.ndarray:
        times = self._column(cells, "time")
        if not any(times):
            return np.full(len(times), ABSENT)
        if (whole := _whole_seconds(times)) is not None:
            return whole * 10**6
        # A double holds seconds to better than half a microsecond until the year 2242.
        if all(times) and all(map(attrgetter("tzinfo"), times)):
            seconds = np.fromiter(map(datetime.timestamp, times), np.float64, len(times))
        else:
            seconds = np.array(
                [(t - (_EPOCH if t.tzinfo else _NAIVE_EPOCH)).total_seconds() if t else np.nan for t in times]
            )
        whole = np.floor(np.nan_to_num(seconds))
        micro = whole.astype(np.int64) * 10**6 + np.rint(np.nan_to_num(seconds - whole) * 1e6).astype(np.int64)
        return np.where(np.isnan(seconds), ABSENT, micro)

    def _regimes(self, cells: list[Any]) -> tuple[list[str], np.ndarray]:
        seen: defaultdict[Any, int] = defaultdict(count().__next__)
        places = _packed(list(map(seen.__getitem__, self._column(cells, "regime"))), "q")
        names: dict[str, int] = {}
        index = [-1 if given in (None, "") else names.setdefault(str(given), len(names)) for given in seen]
        return list(names), np.array(index, np.int16)[places]

    def _values(self, cells: list[Any]) -> np.ndarray:
        values = np.empty((len(cells) // len(self._owners), len(self._channels)))
        for channel, name in enumerate(self._channels):
            readings = self._column(cells, name)
            try:
                values[:, channel] = _packed(readings, "d")
            except struct.error:
                values[:, channel] = readings  # None becomes NaN.
        if self._missing:
            values[np.isin(values, self._missing)] = np.nan
        return values

    def _add_events(self, cells: list[Any], records: Records, rejected: dict[int, str]) -> None:
        events = self._column(cells, "event")
        if not any(events):
            return
        for row in [row for row, event in enumerate(events) if event and fold(event) not in ("", "none")]:
            try:
                records.event[row] = event_named(events[row])
                if comment := self._text(cells, row, "comment"):
                    records.comments[row] = comment[:MAX_COMMENT]
                if records.event[row] == Event.SENSOR_CHANGE and (sensor := self._text(cells, row, "sensor")):
                    if self._owners.get(sensor) not in self._channels:
                        raise ValueError(f"Unknown sensor {sensor[:50]!r}. Use one of {', '.join(self._channels)}.")
                    records.event_channel[row] = self._channels.index(self._owners[sensor])
            except _BAD as error:
                rejected.setdefault(row, str(error))

    def _text(self, cells: list[Any], row: int, name: str) -> str:
        (raw,) = self._column(cells[row * len(self._owners) : (row + 1) * len(self._owners)], name)
        text = None if raw is None else msgspec.json.decode(raw)
        return "" if text is None else str(text)

    def _check(self, messages: Sequence[Any], records: Records, rejected: dict[int, str]) -> None:
        unordered = (records.stamp[:, 0] == ABSENT) & (records.stamp[:, 1] == ABSENT)
        if np.isfinite(records.values).all() and not unordered.any():
            return
        empty = np.isnan(records.values).all(axis=1)
        # Readings that are all null are an outage, which the pipeline reports. None at all is another kind of message.
        foreign = empty & (records.event == 0)
        for row in np.flatnonzero(foreign & ~unordered).tolist():
            foreign[row] = not any(key in messages[row] for key in self._reading_keys)
        problems = {
            "A reading is infinite. Send null for a missing one.": np.isinf(records.values).any(axis=1),
            "There is neither a cycle nor a time to order the record by.": unordered & ~empty,
            f"There is no event, and no reading of {', '.join(self._channels)}.": foreign,
        }
        for reason, rows in problems.items():
            for row in np.flatnonzero(rows).tolist():
                rejected.setdefault(row, reason)


def _packed(numbers: list[Any], code: str) -> np.ndarray:
    """Several times as fast as NumPy's conversion of a list. None raises struct.error."""
    return np.frombuffer(struct.Struct(f"{len(numbers)}{code}").pack(*numbers), code)


def _whole_seconds(times: list[Any]) -> np.ndarray | None:
    """Since 1970, if all are zoned and whole. MessagePack writes those in 32 bits, ten times as fast as timestamp()."""
    array_header = 1 if len(times) < 2**4 else 3 if len(times) < 2**16 else 5
    try:
        packed = msgspec.msgpack.encode(times)[array_header:]
    except OverflowError:  # In UTC it is before the year 1 or after 9999.
        return None
    if len(packed) != _WHOLE_SECONDS.itemsize * len(times):
        return None
    given = np.frombuffer(packed, _WHOLE_SECONDS)
    return given["seconds"].astype(np.int64) if (given["tag"] == b"\xd6\xff").all() else None


def _constant(name: str) -> str | None:
    return None if name == "NaN" else name
