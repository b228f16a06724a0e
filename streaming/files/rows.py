"""Turns a sheet's cells into readings and fields, and sets aside the rows that are not records."""

from collections import Counter

import numpy as np
import polars as pl

from gaspath.models.errors import InputError
from gaspath.models.profile import Profile, fold
from gaspath.models.records import Event
from gaspath.models.units import find_unit
from gaspath.streaming.files.columns import listed, split_unit
from gaspath.streaming.files.numbers import Numbers
from gaspath.streaming.files.sheet import LINE, Sheet, as_text
from gaspath.streaming.files.table import Rejected
from gaspath.streaming.files.ties import spread
from gaspath.streaming.files.times import Times, is_blank
from gaspath.streaming.files.words import TEXTS, WORDS, clean

_TOTALS = ["total", "totals", "grand total", "sum", "summe", "gesamt", "average", "avg", "mean"]


class Rows:
    """One sheet's rows. The readings are an array from the start, since they are most of the memory."""

    def __init__(self, sheet: Sheet, profile: Profile) -> None:
        self.sheet, self.profile = sheet, profile
        self.notes = list(sheet.header.notes)
        self.values: np.ndarray = np.empty((0, len(profile.channels)))
        self.numbers = Numbers(sheet.source, profile.file.decimal, sheet.separator)
        self._unread: Counter[str] = Counter()
        self._examples: dict[str, str] = {}
        self._parts: dict[int, pl.DataFrame] = {}
        self._channels = [name for name in profile.channels if name in sheet.header.roles]
        self._check_columns()
        waiting = []
        for block in sheet.blocks:
            start = len(self.values)
            self.values.resize((start + len(block), len(profile.channels)), refcheck=False)
            if len(block) and not self._add(start, block, final=False):
                waiting.append((start, block))
        for start, block in waiting:
            self._add(start, block, final=True)
        parts = [part for _, part in sorted(self._parts.items())]
        self._parts.clear()
        frame = pl.concat(parts, how="vertical_relaxed") if parts else pl.DataFrame()
        self.fields = frame.with_columns(clean(sheet.source, frame[n], frame[LINE]) for n in TEXTS if n in frame)
        """A row per row of `values`: LINE, the fields, `has_readings`, and `problem`, the reason to reject it."""
        self._report_unread()

    @property
    def units(self) -> dict[str, str]:
        return self.sheet.header.units | self.numbers.units

    def accept(self, date_order: str | None) -> str | None:
        """Read the times, and keep in `fields` the rows that are records, with `row` pointing into `values`.

        Returns the order of day and month, if the dates show it.
        """
        frame, sheet = self.fields, self.sheet
        options = self.profile.file.model_copy(update={"date_order": self.profile.file.date_order or date_order})
        times = Times(sheet.source, options, frame[LINE], self.units.get("time", ""), sheet.is_spreadsheet)
        stamps = [name for name in ("date", "time") if name in frame]
        if stamps:
            series = [frame[name] for name in ("engine_id", "regime") if name in frame]
            time = times.parse(frame.get_column("time", default=None), frame.get_column("date", default=None), series)
            frame = self._with_time(frame, time, stamps)
        self.fields = self._without_bad_rows(self._with_events(frame))
        self._check_one_engine()
        by_time = "time" in self.fields and ("cycle" not in self.fields or not self.fields["cycle"].count())
        if by_time and (untied := spread(self.fields, self.values)):
            self.fields = self.fields.with_columns(time=untied[0])
            self.notes.append(
                f"{sheet.source}: different readings share a time that is given only to the {untied[1]}. They are "
                f"spread over that {untied[1]}, in the file's order. A cycle column would settle the order."
            )
        return times.shown_order

    def _check_one_engine(self) -> None:
        frame, header = self.fields, self.sheet.header
        identity = [name for name in ("cycle", "time") if name in frame][:1]
        if "engine_id" in frame or not identity or not self._channels or not len(frame):
            return
        if 2 * frame.n_unique([*identity, *(["regime"] if "regime" in frame else [])]) <= len(frame):
            unused = listed([name for i, name in enumerate(header.names) if i not in header.roles.values()])
            remedy = f" If one of {unused} is the engine_id or the regime, map it under [columns]." if unused else ""
            self.notes.append(f"{self.sheet.source} is taken as one engine, but each {identity[0]} repeats.{remedy}")

    def _without_bad_rows(self, frame: pl.DataFrame) -> pl.DataFrame:
        order = [name for name in ("cycle", "time") if name in frame]
        stamped = pl.any_horizontal(pl.lit(False), *(pl.col(name).is_not_null() for name in order))
        named = pl.col("engine_id").is_not_null() if "engine_id" in frame else pl.lit(False)
        has_event, has_readings, has_text = pl.col("event") > 0, pl.col("has_readings"), pl.col("has_text")
        faults = {}
        if order:
            faults[f"has no {' or '.join(order)}"] = ~stamped & (has_readings | ~has_event)
        else:
            faults["holds no numbers"] = has_text & ~has_readings & ~has_event
        if "engine_id" in frame:
            faults["has no engine_id"] = ~named
        if not self._channels:
            faults["has no event"] = ~has_event
        flawed = pl.col("problem").is_not_null()
        empty = ~(stamped | named | has_event | has_readings | has_text | flawed)
        dropped = frame.select(pl.any_horizontal(empty, flawed, *faults.values())).to_series()
        kept = frame.drop("problem", "has_text").with_row_index("row")
        if not dropped.any():
            return kept
        reasons = (pl.when(fault).then(pl.lit(reason)) for reason, fault in faults.items())
        bad = (
            frame.filter(dropped).filter(~empty).select(LINE, pl.coalesce(pl.col("problem").cast(pl.String), *reasons))
        )
        self.sheet.rejected += [Rejected(self.sheet.source, line, reason) for line, reason in bad.rows()]
        return kept.filter(~dropped)

    def _check_columns(self) -> None:
        sheet, profile = self.sheet, self.profile
        missing = [name for name in profile.channels if name not in sheet.header.roles]
        if not self._channels or not missing:
            return
        unused = [name for i, name in enumerate(sheet.header.names) if name and i not in sheet.header.roles.values()]
        remedy = f" If one of {listed(unused)} is meant, map it under [columns] in the profile." if unused else ""
        if len(missing) > len(self._channels) or set(missing) >= set(profile.sensors):
            raise InputError(
                f"{sheet.source} has no column for {listed(missing)}.{remedy} "
                "Another type of engine needs its own profile and model: start with `gaspath init`."
            )
        self.notes.append(f"{sheet.source} has no column for {listed(missing)}.{remedy}")

    def _add(self, start: int, block: pl.DataFrame, final: bool) -> bool:
        counted = ["cycle"] if "cycle" in block else []
        parsed = self.numbers.parse(
            block.select(pl.nth([block.columns.index(n) for n in (LINE, *self._channels, *counted)])), final
        )
        if parsed is None:
            return False
        numbers, unread = parsed
        values = self.values[start : start + len(block)]
        has_readings, has_text = np.zeros(len(block), bool), np.zeros(len(block), bool)
        for j, name in enumerate(self.profile.channels):
            column = numbers[name].to_numpy() if name in numbers else np.full(len(block), np.nan)
            known = np.isfinite(column)
            for sentinel in self.profile.file.missing:
                known &= column != sentinel
            values[:, j] = column if known.all() else np.where(known, column, np.nan)
            has_readings |= known
        for name in self._channels:
            if name in unread and unread[name].any():
                has_text |= unread[name].to_numpy()
                self._note_unread(block, name, unread[name] & pl.Series(has_readings))
        texts = [name for name in TEXTS if name in block and ("event" in block or name not in ("sensor", "comment"))]
        columns = {name: as_text(block[name]).cast(pl.Categorical) for name in texts}
        for name in {"date", "time"} & set(block.columns):
            columns[name] = block[name] if block[name].dtype.is_temporal() else as_text(block[name])
        problem = pl.repeat(None, len(block), dtype=pl.String, eager=True)
        if counted:
            cycle = numbers["cycle"].fill_nan(None)
            wrong = ((cycle % 1 != 0) | (cycle.abs() >= 2**53)).fill_null(False) | unread.get("cycle", False)
            columns["cycle"] = cycle.cast(pl.Int64, strict=False)
            if wrong.any():
                problem = ("the cycle '" + as_text(block["cycle"]).str.head(40) + "' is not a whole number").zip_with(
                    wrong, problem
                )
        if has_text.any():
            self._check_headers(block.filter(has_text & ~has_readings))
        problem.scatter(self._totals(block), "is a total, not a record")
        part = pl.DataFrame(
            {
                LINE: block[LINE],
                **dict(sorted(columns.items())),
                "has_readings": has_readings,
                "has_text": has_text,
                "problem": problem.cast(pl.Categorical),
            }
        )
        self._parts[start] = part
        return True

    def _totals(self, block: pl.DataFrame) -> list[int]:
        """The rows near the end that a lone word marks as a total."""
        found = []
        for name in block.columns[1:]:
            if name in ("comment", "fault") or block[name].dtype.is_numeric():
                continue
            tail = as_text(block[name].tail(50))
            for i, cell in enumerate(tail.tail(5).to_list(), len(block) - min(5, len(block))):
                if cell and cell.strip(" :").lower() in _TOTALS and (tail == cell).sum() == 1:
                    found.append(i)
        return found

    def _check_headers(self, wordy: pl.DataFrame) -> None:
        """Exports that were joined into one file must agree in their columns."""
        header = self.sheet.header
        names = {fold(header.names[header.roles[name]]): name for name in self._channels}
        for name in self._channels:
            own, cells = header.names[header.roles[name]], as_text(wordy[name])
            unit = find_unit(header.units.get(name) or self.profile.units.get(name, ""))
            for cell in cells.drop_nulls().unique(maintain_order=True).head(1000):
                base, ending = split_unit(cell.strip())
                stated = find_unit(ending if fold(base) == fold(split_unit(own)[0]) else cell)
                # A lone letter is more likely a logger's quality flag, unless it is K.
                other_unit = unit and stated and stated != unit and (len(cell.strip()) > 1 or stated.symbol == "K")
                if other_unit or names.get(fold(cell), name) != name:
                    raise InputError(
                        f"{self.sheet.source}, line {wordy[LINE].filter(cells == cell)[0]}: a second header has "
                        f"{cell!r} in the column {own!r}. Make each part a file, with its names and units on top."
                    )

    def _note_unread(self, block: pl.DataFrame, name: str, cells: pl.Series) -> None:
        if cells.any():
            self._unread[name] += int(cells.sum())
            row = cells.arg_true()[0]
            self._examples.setdefault(name, f"line {block[LINE][row]}: {name} is {as_text(block[name])[row][:40]!r}")

    def _report_unread(self) -> None:
        for name, count in self._unread.items():
            start = f"{self.sheet.source}, {self._examples[name]}, which is not a number."
            if count > 5 and np.isnan(self.values[:, self.profile.channels.index(name)]).all():
                raise InputError(
                    f"{start} Nor is any other cell of that column. Correct it, or [columns] in the profile."
                )
            self.notes.append(f"{start} {_such(count)} taken as missing.")

    def _with_time(self, frame: pl.DataFrame, time: pl.Series, stamps: list[str]) -> pl.DataFrame:
        rows = time.is_null().arg_true()
        failed = (
            frame[rows].filter(pl.any_horizontal(~is_blank(frame[name][rows]) for name in stamps))
            if len(rows)
            else frame.clear()
        )
        text = pl.concat_str((as_text(failed[name]) for name in stamps), separator=" ", ignore_nulls=True).str.head(40)
        failed = failed.with_columns(reason="the time '" + text + "' cannot be read")
        frame = frame.drop(stamps).with_columns(time=time)
        if "cycle" in frame and len(
            spared := failed.filter(pl.col("cycle").is_not_null(), pl.col("problem").is_null())
        ):
            self.notes.append(
                f"{self.sheet.source}, line {spared[LINE][0]}: {spared['reason'][0]}. {_such(len(spared))} taken as "
                "missing, and the cycle gives the order."
            )
            failed = failed.filter(pl.col("cycle").is_null())
        if len(failed):
            reasons = pl.col(LINE).replace_strict(failed[LINE], failed["reason"], default=None)
            frame = frame.with_columns(pl.col("problem").cast(pl.String).fill_null(reasons))
        return frame

    def _with_events(self, frame: pl.DataFrame) -> pl.DataFrame:
        """`event` and `sensor` as codes. A word that is not known costs no readings."""
        if "event" not in frame:
            return frame.with_columns(event=pl.lit(0, pl.Int8))
        events = {fold(event.name): int(event) for event in Event} | WORDS
        channels = {
            fold(alias): j
            for j, name in enumerate(self.profile.channels)
            for alias in (name, *self.profile.aliases(name))
        }
        channels |= {
            fold(split_unit(self.sheet.header.names[self.sheet.header.roles[name]])[0]): self.profile.channels.index(
                name
            )
            for name in self._channels
        } | channels
        choices = {
            "event": listed([event.name.lower() for event in Event][1:]),
            "sensor": listed(self.profile.channels),
        }
        for name, codes in (("event", events), ("sensor", channels)):
            if name not in frame:
                continue
            words = frame[name].drop_nulls().unique().cast(pl.String)
            code = (
                frame[name]
                .cast(pl.String)
                .replace_strict(words, [codes.get(fold(word)) for word in words], default=None, return_dtype=pl.Int16)
            )
            unknown = code.is_null() & frame[name].is_not_null() & frame["problem"].is_null()
            if name == "sensor":
                unknown &= frame["event"] == Event.SENSOR_CHANGE.value
            reason = f"the {name} '" + frame[name].cast(pl.String).str.head(40) + f"' is not one of {choices[name]}"
            if (spared := unknown & (frame["has_readings"] | (name == "sensor"))).any():
                row = spared.arg_true()[0]
                self.notes.append(
                    f"{self.sheet.source}, line {frame[LINE][row]}: {reason[row]}. {_such(int(spared.sum()))} ignored."
                )
            if (unknown & ~spared).any():
                frame = frame.with_columns(problem=reason.zip_with(unknown & ~spared, frame["problem"].cast(pl.String)))
            frame = frame.with_columns((code.fill_null(0).cast(pl.Int8) if name == "event" else code).alias(name))
        return frame


def _such(count: int) -> str:
    return "It was" if count == 1 else f"{count:,} such cells were"
