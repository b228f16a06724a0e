"""Tells apart records that share a time only because it was saved too coarsely, as a date without its hour is."""

import numpy as np
import polars as pl

from gaspath.models.profile import fold

_UNITS = {"day": 86_400_000_000, "hour": 3_600_000_000, "minute": 60_000_000, "second": 1_000_000}
_LEAST_SHARE = 0.05
"""Of the rows. Fewer ties are reports that were sent again with a correction."""


def spread(fields: pl.DataFrame, values: np.ndarray) -> tuple[pl.Series, str] | None:
    """The times with each tie spread evenly over its unit, in the file's order, and that unit. None if there is none.

    `fields` has time, has_readings and `row`, which points into `values`. Rows with equal readings stay repeats.
    """
    series = [name for name in ("engine_id", "regime") if name in fields]
    moment = [*series, "time"]
    rows = fields.select(*moment, "row").with_row_index("at").filter(fields["has_readings"])
    if "regime" in series:
        spellings = {name: fold(name) for name in rows["regime"].drop_nulls().unique()}
        rows = rows.with_columns(pl.col("regime").cast(pl.String).replace(spellings))
    tied = rows.filter(rows.select(moment).is_duplicated())
    units = [name for name, size in _UNITS.items() if len(tied) and (rows["time"] % size == 0).all()]
    if not units:
        return None
    step = pl.col("time").diff().sign()
    backwards = rows.select((step.over(series) if series else step).sum() < 0).item()
    tied = tied.with_columns(readings=pl.from_numpy(values[tied["row"].to_numpy()], orient="row").hash_rows())
    tied = tied.with_columns(first=pl.col("at").min().over([*moment, "readings"]))
    tied = tied.with_columns(place=pl.col("first").rank("dense", descending=backwards).over(moment).cast(pl.Int64) - 1)
    if (tied["place"] > 0).sum() < _LEAST_SHARE * len(rows):
        return None
    later = pl.col("time") + pl.col("place") * _UNITS[units[0]] // (pl.col("place").max().over(moment) + 1)
    return fields["time"].clone().scatter(tied["at"], tied.select(later).to_series()), units[0]
