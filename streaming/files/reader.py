"""The one reader of files and data frames."""

from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from gaspath.models.profile import Profile
from gaspath.models.records import ABSENT, Event, Records
from gaspath.streaming.files.table import Table

Source = Any


def _frame(source: Source, profile: Profile) -> pl.DataFrame:
    name = "engine"
    if isinstance(source, str | Path):
        name = Path(source).name.split(".")[0]
        if str(source).endswith(".parquet"):
            frame = pl.read_parquet(source)
        elif ".jsonl" in str(source):
            frame = pl.read_ndjson(source, infer_schema_length=None)
        elif profile.file.header:
            frame = pl.read_csv(
                source,
                has_header=False,
                separator=" ",
                infer_schema=False,
                new_columns=profile.file.header,
                extra_columns="ignore",
                truncate_ragged_lines=True,
            )
        else:
            frame = pl.read_csv(source, infer_schema=False)
    else:
        frame = source if isinstance(source, pl.DataFrame) else pl.DataFrame(source.to_dict("list"))
    if "Datetime" in frame:
        frame = frame.with_columns(time=pl.col("Datetime").str.to_datetime("%Y.%m.%d.%H.%M.%S"))
    if "engine_id" not in frame:
        frame = frame.with_columns(engine_id=pl.lit(name))
    if "time" in frame:
        time = frame["time"]
        if not time.dtype.is_temporal():
            seconds = time.cast(pl.Float64, strict=False)
            time = (seconds * 1e6).round().cast(pl.Int64) if seconds.count() else time.str.to_datetime(time_zone="UTC")
        frame = frame.with_columns(time=time.cast(pl.Datetime("us")).cast(pl.Int64))
    elif "cycle" not in frame:
        frame = frame.with_columns(cycle=pl.int_range(1, pl.len() + 1).over("engine_id"))
    types = {c: pl.Float64 for c in profile.channels} | {"cycle": pl.Int64, "time": pl.Int64}
    texts = ("engine_id", "regime", "fault", "evolution", "event", "aircraft")
    return frame.select(pl.col(c).cast(t) for c, t in (types | dict.fromkeys(texts, pl.String)).items() if c in frame)


def read(sources: Source, profile: Profile, *, interleave: bool = False) -> Table:
    sources = sources if isinstance(sources, list | tuple) else [sources]
    frame = pl.concat([_frame(source, profile) for source in sources], how="diagonal")
    given = frame.columns
    frame = frame.with_columns(
        pl.lit(None).alias(c)
        for c in ("cycle", "time", "regime", "fault", "evolution", "event", "aircraft")
        if c not in given
    )
    key = "cycle" if "cycle" in given else "time"
    frame = frame.sort([key] if interleave else ["engine_id", key], maintain_order=True)

    def index(name: str, *blank: str) -> tuple[list[str], np.ndarray]:
        column = frame[name].cast(pl.String)
        names = [n for n in column.drop_nulls().unique().sort() if n not in blank]
        return names, column.cast(pl.Enum(names), strict=False).to_physical().cast(pl.Int32).fill_null(-1).to_numpy(
            writable=True
        )

    def coded(name: str, codes: dict[str, int]) -> np.ndarray:
        return frame[name].cast(pl.String).replace_strict(codes, default=0).to_numpy().astype(np.int8)

    engines, engine = index("engine_id")
    regimes, regime = index("regime", "")
    faults, fault = index("fault", "", "none")
    aircraft, installed_on = index("aircraft", "")
    records = Records(
        engines,
        engine,
        frame.select(pl.col("cycle", "time").cast(pl.Int64).fill_null(ABSENT)).to_numpy(order="c", writable=True),
        frame.select(profile.channels).to_numpy(order="c", writable=True),
        regimes,
        regime.astype(np.int16),
        coded("event", {e.name.lower(): int(e) for e in Event}),
        np.full(len(frame), -1, np.int16),
        faults=faults,
        fault=fault.astype(np.int16) if "fault" in given else None,
        evolution=coded("evolution", {"abrupt": 1, "rapid": 2}) if "evolution" in given else None,
        aircraft=aircraft,
        installed_on=installed_on if "aircraft" in given else None,
    )
    return Table(records, profile)
