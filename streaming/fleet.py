"""The state store: each engine's row of the state arrays, its open alerts, and their stored form."""

import json
import struct
from collections.abc import Sequence

import numpy as np
from pydantic import TypeAdapter

from gaspath.models.errors import InputError
from gaspath.models.handover import describe, take_over
from gaspath.models.monitor import Monitor
from gaspath.models.state import Field, State
from gaspath.streaming.alerts import Alert

FORMAT_VERSION = 1
_HEADER = struct.Struct("<2sH16s")
"""b"GP", the format version and the model's id. The packed row follows, then any open alerts as JSON."""
_OPEN_ALERTS = TypeAdapter(dict[str, Alert])


class Fleet:
    def __init__(self, monitor: Monitor, fields: dict[str, Field], max_engines: int) -> None:
        self.monitor, self.fields, self.max_engines = monitor, fields, max_engines
        self.model_id = monitor.model_id
        self.slots: dict[str, int] = {}
        self.ids: list[str | None] = []
        """By slot; None where the slot is free."""
        self.state: State = {name: np.empty((0, *f.shape), f.dtype) for name, f in fields.items()}
        self.alerts: dict[int, dict[str, Alert]] = {}
        """Open alerts, by slot and topic."""
        columns = [(name, np.dtype(f.dtype).newbyteorder("<").str, f.shape) for name, f in fields.items()]
        self.layout = json.dumps({"format": FORMAT_VERSION, "columns": columns, **describe(monitor)}).encode()
        """What another model needs in order to read the rows that this one writes."""
        self._row = np.dtype(columns)
        self._free: list[int] = []

    def __len__(self) -> int:
        return len(self.slots)

    def find(self, ids: Sequence[str], capped: bool = True) -> np.ndarray:
        """Each engine's slot. A new engine gets a fresh one, or -1 at the cap: none is ever evicted."""
        try:
            return np.fromiter(map(self.slots.__getitem__, ids), np.int64, len(ids))
        except KeyError:
            new = [engine for engine in dict.fromkeys(ids) if engine not in self.slots]
            self._admit(new[: max(0, self.max_engines - len(self))] if capped else new)
            return np.array([self.slots.get(engine, -1) for engine in ids], np.int64)

    def drop(self, slots: Sequence[int] | np.ndarray) -> None:
        for slot in map(int, slots):
            if (engine := self.ids[slot]) is not None:
                del self.slots[engine]
                self.ids[slot] = None
                self.alerts.pop(slot, None)
                self._free.append(slot)

    def dump(self, slots: Sequence[int] | np.ndarray) -> list[bytes]:
        slots = np.asarray(slots, np.int64)
        header = _HEADER.pack(b"GP", FORMAT_VERSION, self.model_id.encode())
        packed = np.empty(len(slots), [("header", f"V{_HEADER.size}"), ("row", self._row)])
        packed["header"] = header
        for name, column in self.state.items():
            packed["row"][name] = column[slots]
        values = packed.view(f"V{packed.itemsize}").tolist()
        if self.alerts:
            for i, slot in enumerate(slots.tolist()):
                if slot in self.alerts:
                    values[i] += _OPEN_ALERTS.dump_json(self.alerts[slot])
        return values

    def restore(self, ids: Sequence[str], values: Sequence[bytes], layouts: dict[str, bytes]) -> None:
        """Take back what `dump` gave, under this model or one whose `layout` is given. The last of an engine wins."""
        by_model: dict[bytes, dict[str, bytes]] = {}
        for engine, value in dict(zip(ids, values, strict=True)).items():
            by_model.setdefault(value[: _HEADER.size], {})[engine] = value
        for header, stored in by_model.items():
            layout = self._layout_of(header, next(iter(stored)), layouts)
            row = np.dtype([(name, kind, tuple(shape)) for name, kind, shape in layout["columns"]])
            end = _HEADER.size + row.itemsize
            if short := [engine for engine, value in stored.items() if len(value) < end]:
                raise InputError(f"The stored state of engine {short[0]!r} is cut short. Restore the state topic.")
            rows = np.frombuffer(b"".join([value[_HEADER.size : end] for value in stored.values()]), row)
            columns = {name: rows[name] for name in row.names or ()}
            if not header.endswith(self.model_id.encode()):
                columns = take_over(self.monitor, self.fields, columns, layout)
            # Stored engines are never turned away: that would lose their open alerts.
            slots = self.find(list(stored), capped=False)
            for name, field in self.fields.items():
                self.state[name][slots] = columns.get(name, field.fill)
            for slot, value in zip(slots.tolist(), stored.values(), strict=True):
                self.alerts.pop(slot, None)
                if len(value) > end:
                    self.alerts[slot] = _OPEN_ALERTS.validate_json(value[end:])

    def _layout_of(self, header: bytes, engine: str, layouts: dict[str, bytes]) -> dict:
        if len(header) < _HEADER.size or not header.startswith(b"GP"):
            raise InputError(f"The state of engine {engine!r} was not written by gaspath. Use another topic prefix.")
        _, version, model_id = _HEADER.unpack(header)
        if version != FORMAT_VERSION:
            raise InputError(
                f"The state of engine {engine!r} has format {version}, and this gaspath reads format "
                f"{FORMAT_VERSION}. Upgrade gaspath."
            )
        writer = model_id.decode(errors="replace")
        if layout := layouts.get(writer, self.layout if writer == self.model_id else None):
            return json.loads(layout)
        raise InputError(
            f"The state of engine {engine!r} is from model {writer}, whose layout is lost. Run that model."
        )

    def _admit(self, engines: list[str]) -> None:
        slots = []
        for engine in engines:
            if not self._free:
                self._free.append(len(self.ids))
                self.ids.append(None)
            slots.append(slot := self._free.pop())
            self.slots[engine], self.ids[slot] = slot, engine
        fresh = np.array(slots, np.int64)
        for name, field in self.fields.items():
            column = self.state[name]
            if len(column) < len(self.ids):
                self.state[name] = np.empty((2 * len(self.ids), *field.shape), field.dtype)
                self.state[name][: len(column)] = column
            self.state[name][fresh] = field.fill
