"""The one reader of files and data frames."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from gaspath.models.errors import InputError
from gaspath.models.profile import Profile, fold
from gaspath.models.records import ABSENT, Evolution, Records
from gaspath.models.units import conversion, find_unit
from gaspath.streaming.files.columns import listed
from gaspath.streaming.files.formats import Source, open_sheets
from gaspath.streaming.files.ordering import arrange, interleaved, unplaced
from gaspath.streaming.files.rows import Rows
from gaspath.streaming.files.sheet import LINE
from gaspath.streaming.files.table import Rejected, Table
from gaspath.streaming.files.times import AmbiguousDates

MAX_NAMES = 2**15 - 1
"""Of regimes, and of faults."""
_SOUND = ("0", "false", "no", "nofault", "ok", "normal", "healthy")


def read(sources: Source | Sequence[Source], profile: Profile, *, interleave: bool = False) -> Table:
    """Records and events from paths or data frames, in the profile's units and with each engine's rows in order.

    With `interleave` the whole fleet is in order of time, or of cycle, as a live feed would be.
    """
    sheets: list[Rows] = []
    for source in sources if isinstance(sources, list | tuple) else [sources]:
        with open_sheets(source, profile, profile.file) as opened:
            sheets += [Rows(sheet, profile) for sheet in opened]
    _accept([rows for rows in sheets if len(rows.fields)])
    kept = [rows for rows in sheets if len(rows.fields)]
    for rows in kept:
        profile = _convert(rows, profile)
    rejected = [row for rows in sheets for row in sorted(rows.sheet.rejected)]
    if not kept:
        first = (
            f" Line {rejected[0].line} of {rejected[0].source} was rejected: {rejected[0].reason}." if rejected else ""
        )
        names = listed([rows.sheet.source for rows in sheets]) or "an empty list of files"
        raise InputError(f"There are no records in {names}.{first} Check the export, and the profile's [columns].")
    notes = [note for rows in sheets for note in rows.notes]
    notes += [f"{rows.sheet.source} has no records." for rows in sheets if not len(rows.fields)]
    measured = [rows for rows in kept if rows.fields["has_readings"].any()]
    if numbered := [rows.sheet.source for rows in measured if not {"cycle", "time"} & set(rows.fields.columns)]:
        notes.append(f"No cycle or time in {listed(numbered, 3)}: the rows are taken in the order given.")
    if len(nameless := sorted({rows.sheet.engine for rows in measured if "engine_id" not in rows.fields})) > 1:
        notes.append(f"{listed(nameless, 3)} are taken as an engine each. If they are one, add an engine_id column.")
    frame, values = _join(kept, measured)

    engines, engine = _index(frame["engine_id"])
    regimes, regime = _index(frame["regime"], any_case=True)
    frame = frame.with_columns(engine=engine, regime=regime).drop("engine_id")
    notes += _look_alikes(engines)
    if (
        frame["reading"].any()
        and (
            idle := np.setdiff1d(
                engine[~frame["reading"].to_numpy()], frame["engine"].filter(frame["reading"]).unique()
            )
        ).size
    ):
        notes.append(f"There are events but no readings of {listed([engines[i] for i in idle])}. Check the ids.")
    if (lost := unplaced(frame)).any():
        for source, line, cycle in frame.filter(lost).select("source", LINE, "cycle").rows():
            has, lacks = ("time", "cycle") if cycle is None else ("cycle", "time")
            reason = f"the event gives a {has}, but the engine's readings do not; give its {lacks}"
            rejected.append(Rejected(kept[source].sheet.source, line, reason))
        frame = frame.filter(~lost)
    frame = frame.drop(LINE)
    if (
        order := arrange(frame.select("engine", "source", "cycle", "time", "regime", "event", "reading"), regimes)
    ) is not None:
        frame = frame[order]
    if interleave:
        frame = frame[interleaved(frame["engine"].to_numpy(), _stamps(frame))]
    records = _records(frame, values, engines, regimes)
    if doubtful := [name for name in records.faults if fold(name) in _SOUND]:
        notes.append(f"The label {doubtful[0]!r} is taken as a class of fault. Healthy rows say `none`, or nothing.")
    return Table(records, profile, rejected, notes, numbered)


def _accept(sheets: list[Rows]) -> None:
    """A file whose dates are ambiguous follows the others, if they show one order."""
    orders, doubtful = set(), []
    for rows in sheets:
        try:
            orders.add(rows.accept(None))
        except AmbiguousDates:
            doubtful.append(rows)
    orders.discard(None)
    for rows in doubtful:
        rows.accept(next(iter(orders)) if len(orders) == 1 else None)


def _convert(rows: Rows, profile: Profile) -> Profile:
    """Bring the readings to the profile's units. Where it has none, it takes the file's."""
    units, converted = dict(profile.units), []
    for j, channel in enumerate(profile.channels):
        stated = rows.units.get(channel)
        if not stated:
            continue
        known = find_unit(stated)
        target = units.setdefault(channel, known.symbol if known else stated)
        try:
            gain, offset = conversion(stated, target, profile.rated.get(channel))
        except InputError as error:
            raise InputError(
                f"{rows.sheet.source} gives {channel} in {stated}, and the profile in {target}: {error}. "
                "Correct the file's unit or the profile's."
            ) from None
        if (gain, offset) != (1, 0):
            rows.values[:, j] *= gain
            rows.values[:, j] += offset
            converted.append(f"{channel} from {stated} to {target}")
    if converted:
        rows.notes.append(f"{rows.sheet.source}: converted {', '.join(converted)}.")
    return profile if units == profile.units else profile.model_copy(update={"units": units})


def _join(sheets: list[Rows], measured: list[Rows]) -> tuple[pl.DataFrame, np.ndarray]:
    """All sheets' fields, with `row` pointing into all their values, which the sheets give up to save memory."""
    values: np.ndarray | None = None
    frames = []
    for number, rows in enumerate(sheets):
        frame, start = rows.fields, 0 if values is None else len(values)
        if "engine_id" not in frame:
            name = rows.sheet.engine if rows in measured or not measured else _only_engine(rows, measured)
            frame = frame.with_columns(engine_id=pl.lit(name, pl.Categorical))
        reading = pl.col("has_readings") | (pl.col("event") == 0)
        ordered = "cycle" in frame or "time" in frame
        frames.append(
            frame.with_columns(
                pl.col("row") + start, source=pl.lit(number, pl.UInt32), reading=reading, counted=not ordered
            )
        )
        if values is None:
            values = rows.values
        else:
            values.resize((start + len(rows.values), values.shape[1]), refcheck=False)
            values[start:] = rows.values
        rows.values = np.empty(0)
    for rows in sheets:
        rows.fields = pl.DataFrame()
    types = {"cycle": pl.Int64, "time": pl.Int64, "regime": pl.Categorical, "sensor": pl.Int16}
    frame = pl.concat([*frames, pl.DataFrame(schema=types)], how="diagonal")
    if frame["counted"].any():
        counted = pl.col("counted") & pl.col("reading")
        frame = frame.with_columns(
            pl.col("cycle").fill_null(pl.when(counted).then(counted.cum_sum().over("engine_id").cast(pl.Int64)))
        )
    assert values is not None
    return frame.drop("counted", "has_readings"), values


def _only_engine(events: Rows, measured: list[Rows]) -> str:
    names = {
        name
        for rows in measured
        for name in (rows.fields["engine_id"].unique() if "engine_id" in rows.fields else [rows.sheet.engine])
    }
    if len(names) > 1 and events.sheet.engine not in names:
        raise InputError(
            f"{events.sheet.source} does not say which engine its rows belong to. Add an engine_id column."
        )
    return names.pop() if len(names) == 1 else events.sheet.engine


def _index(cells: pl.Series, any_case: bool = False, blank: str | None = None) -> tuple[list[str], np.ndarray]:
    """The distinct names in natural order, and each cell's index into them, or -1."""
    counts = cells.drop_nulls().alias("name").value_counts()
    codes, names = counts["name"].to_physical().to_numpy(), counts["name"].to_list()
    if any_case:
        if len(names) > MAX_NAMES:
            raise InputError(
                f"The column {cells.name} has over {MAX_NAMES:,} different values. Check that it is the right one."
            )
        # The commonest spelling stands for the others.
        usual = {fold(name): name for _, name in sorted(zip(counts["count"], names, strict=True))}
        names = [usual[fold(name)] for name in names]
    distinct = sorted(set(names) - {blank}, key=_natural)
    place = {name: i for i, name in enumerate(distinct)}
    table = np.full(int(codes.max(initial=0)) + 2, -1, np.int32)
    table[codes] = [place.get(name, -1) for name in names]
    return distinct, table[cells.to_physical().fill_null(len(table) - 1).to_numpy()]


def _natural(name: str) -> tuple[str, str]:
    return re.sub("[0-9]+", lambda digits: digits[0].zfill(20), name), name


def _look_alikes(engines: list[str]) -> list[str]:
    seen: dict[str, str] = {}
    pairs = [(other, name) for name in engines if (other := seen.setdefault(name.lstrip("0").lower(), name)) != name]
    return [
        f"The ids {a!r} and {b!r} are taken as two engines. If they are one, write it one way." for a, b in pairs[:3]
    ]


def _stamps(frame: pl.DataFrame) -> np.ndarray:
    stamp = np.empty((len(frame), 2), np.int64)
    for j, name in enumerate(("cycle", "time")):
        stamp[:, j] = frame[name].fill_null(ABSENT).to_numpy()
    return stamp


def _records(frame: pl.DataFrame, values: np.ndarray, engines: list[str], regimes: list[str]) -> Records:
    rows = frame["row"].to_numpy()
    if not np.array_equal(rows, np.arange(len(rows), dtype=rows.dtype)):
        # A column at a time, so that there is never a second copy of the readings.
        for j in range(values.shape[1]):
            values[: len(rows), j] = values[rows, j]
    records = Records(
        engines=engines,
        engine=frame["engine"].to_numpy(writable=True),
        stamp=_stamps(frame),
        values=values[: len(rows)],
        regimes=regimes,
        regime=frame["regime"].cast(pl.Int16).to_numpy(writable=True),
        event=frame["event"].to_numpy(writable=True),
        event_channel=frame["sensor"].fill_null(-1).to_numpy(writable=True),
    )
    if "comment" in frame:
        commented = ((frame["event"] > 0) & frame["comment"].is_not_null()).arg_true()
        records.comments = dict(zip(commented, frame["comment"][commented], strict=True))
    if "fault" in frame:
        records.faults, fault = _index(frame["fault"], any_case=True, blank="none")
        records.fault = fault.astype(np.int16)
    if "evolution" in frame:
        names, index = _index(frame["evolution"])
        codes = [Evolution.__members__.get(name.upper(), Evolution.UNSTATED) for name in names]
        records.evolution = np.array([*codes, Evolution.UNSTATED], np.int8)[index]
    if "aircraft" in frame:
        records.aircraft, records.installed_on = _index(frame["aircraft"])
    return records
