"""Puts each engine's rows in order across files, and its events before the readings that they precede."""

import numpy as np
import polars as pl

from gaspath.models.profile import fold
from gaspath.models.records import Event

PHASES = ["taxi", "takeoff", "climb", "cruise", "descent", "approach", "landing"]
_LAST = 2**63 - 1

_reading, _cycle, _time, _key, _at = (pl.col(name) for name in ("reading", "cycle", "time", "key", "at"))


def arrange(rows: pl.DataFrame, regimes: list[str]) -> np.ndarray | None:
    """The order in which to take the rows, or None if they are in it already.

    `rows` has engine, source, cycle, time, regime, event and `reading`, which is false for an event that stands
    alone. Readings that are in order keep their places. Otherwise the engines come one after another.
    """
    readings = rows.select("engine", "cycle", "time").filter(rows["reading"])
    in_order = _in_order(readings)
    if in_order and len(readings) == len(rows):
        return None
    rows = rows.with_row_index("at").cast({"at": pl.Int64})
    with_events = pl.col("engine").is_in(rows["engine"].filter(~rows["reading"]).unique().implode())
    ranked = _sort(_keyed(rows.filter(with_events) if in_order else rows), regimes)
    if not ranked.filter(_reading).select(((_at.diff() > 0) | (pl.col("engine").diff() != 0)).all()).item():
        return (ranked if len(ranked) == len(rows) else _sort(_keyed(rows), regimes))["at"].to_numpy()
    # An event takes the place of the reading that follows it.
    place = pl.when(_reading).then(_at)
    after = [near.over("engine") for near in (place.backward_fill(), place.forward_fill(), _at.min())]
    places, ranks = np.arange(len(rows)), np.zeros(len(rows), np.int64)
    places[ranked["at"].to_numpy()] = ranked.select(pl.coalesce(after)).to_series().to_numpy()
    ranks[ranked["at"].to_numpy()] = np.arange(len(ranked))
    return np.lexsort((ranks, places))


def unplaced(rows: pl.DataFrame) -> pl.Series:
    """Marks the events that give only a time where their engine's readings give only cycles, or the reverse."""
    if rows["reading"].all():
        return ~rows["reading"]
    shared = [
        pl.col(name).is_not_null() & (pl.col(name).is_not_null() & _reading).any().over("engine")
        for name in ("cycle", "time")
    ]
    stamped = _cycle.is_not_null() | _time.is_not_null()
    return rows.select(~_reading & stamped & ~pl.any_horizontal(shared) & _reading.any().over("engine")).to_series()


def interleaved(engine: np.ndarray, stamp: np.ndarray) -> np.ndarray:
    """The order that runs the whole fleet along one clock, and keeps each engine's own order."""
    rows = pl.DataFrame({"engine": engine, "cycle": stamp[:, 0], "time": stamp[:, 1]})
    key = _time if (stamp[:, 1] > -_LAST).sum() * 2 > len(stamp) else _cycle
    key = pl.when(key > -_LAST).then(key).cum_max().forward_fill().backward_fill().over("engine")
    return np.argsort(rows.select(key.fill_null(_LAST)).to_series().to_numpy(), kind="stable")


def _in_order(readings: pl.DataFrame) -> bool:
    key = readings["time"] if readings["cycle"].count() == 0 else readings["cycle"]
    if key.has_nulls():
        return False
    engine, keys = readings["engine"].to_numpy(), key.to_numpy()
    if (engine[1:] < engine[:-1]).any():
        # NumPy sorts 16-bit integers by radix, in linear time.
        grouped = np.argsort(engine.astype(np.uint16) if engine.max() < 2**16 else engine, kind="stable")
        engine, keys = engine[grouped], keys[grouped]
    return not ((keys[1:] < keys[:-1]) & (engine[1:] == engine[:-1])).any()


def _keyed(rows: pl.DataFrame) -> pl.DataFrame:
    """Adds `key`, the cycle or the time, whichever orders the engine; and `life`, which counts engine changes."""

    def always(stamp: pl.Expr) -> pl.Expr:
        return (stamp.is_not_null() | ~_reading).all().over("engine")

    is_change = pl.col("event") == Event.ENGINE_CHANGE.value
    # A new engine counts its own cycles.
    by_time = always(_time) & (~always(_cycle) | is_change.any().over("engine"))
    rows = rows.with_columns(by_time=by_time).with_columns(
        key=pl.when("by_time").then(_time).otherwise(_cycle), other=pl.when("by_time").then(_cycle).otherwise(_time)
    )
    lacking = rows.filter(_key.is_null(), pl.col("other").is_not_null()).sort("other")
    if len(lacking):
        both = (
            rows.filter(_reading)
            .drop_nulls(["key", "other"])
            .sort("other", "key")
            .unique(["engine", "other"], keep="first", maintain_order=True)
        )
        found = lacking.drop("key").join_asof(
            both.select("engine", "other", "key"), on="other", by="engine", strategy="forward", check_sortedness=False
        )
        found = found.with_columns(_key.fill_null(pl.when(~_reading).then(_LAST)))
        rows = rows.with_columns(_key.fill_null(_at.replace_strict(found["at"], found["key"], default=None)))
    run = ["engine", "source"]
    known = pl.when(_reading).then(_key)
    rows = rows.with_columns(before=known.forward_fill().shift().over(run), after=known.backward_fill().over(run))
    rows = rows.with_columns(step=(known - pl.col("before")).sign())
    rows = rows.with_columns(backwards=pl.col("step").sum().over(run) < 0, mixed=(pl.col("step") < 0).any().over(run))
    rows = rows.with_columns(turn=pl.when("backwards").then(-_at).otherwise(_at))
    if not rows.select(is_change.any()).item():
        return rows.with_columns(life=0)
    rows = rows.sort("source", "turn")
    restarts = is_change & ~pl.col("by_time") & (known.backward_fill() <= known.forward_fill().shift()).fill_null(False)
    return rows.with_columns(life=restarts.cum_sum().over("engine"))


def _sort(rows: pl.DataFrame, regimes: list[str]) -> pl.DataFrame:
    # Rows that were out of order say nothing about which of a flight's records came first.
    phases = {i: PHASES.index(fold(name)) for i, name in enumerate(regimes) if fold(name) in PHASES}
    mixed = pl.col("mixed").any().over("engine")
    rows = rows.with_columns(
        moment=pl.when(mixed).then(_time),
        phase=pl.when(mixed).then(pl.col("regime").replace_strict(phases, default=None, return_dtype=pl.Int8)),
    )
    order = ["life", "key", "reading", "moment", "phase", "source", "turn"]
    if not rows["key"].has_nulls():
        return rows.sort("engine", *order)
    # A row that nothing else places follows the row before it.
    placed = rows.drop_nulls("key").sort("engine", *order).with_row_index("rank")
    rows = pl.concat([placed, rows.filter(_key.is_null())], how="diagonal").sort("engine", "source", "turn")
    rank = pl.col("rank").cast(pl.Int64) * 3
    near = [
        (rank + 1).forward_fill().over("engine", "source"),
        (rank - 1).backward_fill().over("engine", "source"),
        (rank + 1).cum_max().forward_fill().over("engine"),
    ]
    return rows.with_columns(rank=pl.coalesce(rank, *near, -1)).sort("engine", "rank", "source", "turn")
