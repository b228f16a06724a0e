"""`gaspath simulate`."""

from pathlib import Path
from typing import Annotated

import typer

from gaspath.models.errors import InputError
from gaspath.streaming.cli.terminal import note


def simulate(
    out: Annotated[Path, typer.Option(help="The file to write: .csv, .csv.gz, .tsv, .parquet or .jsonl.")],
    healthy: Annotated[int, typer.Option(help="Engines that stay healthy.")] = 200,
    per_fault: Annotated[int, typer.Option(help="Engines that get each fault.")] = 10,
    flights: Annotated[int, typer.Option(help="Flights of each engine.")] = 50,
    fault: Annotated[list[str] | None, typer.Option(help="A fault to include; may be repeated. Default: all.")] = None,
    noise: Annotated[float, typer.Option(help="Scales the scatter of the readings.")] = 1.0,
    wash_every: Annotated[int | None, typer.Option(help="Foul the compressors, and wash them this often.")] = None,
    report_washes: Annotated[bool, typer.Option(help="Write each wash as an event.")] = True,
    industrial: Annotated[bool, typer.Option("--industrial", help="One industrial turbine, not a fleet.")] = False,
    days: Annotated[float, typer.Option(help="With --industrial: days of running, at a record a minute.")] = 30,
    failure_day: Annotated[float | None, typer.Option(help="With --industrial: the day when a bearing fails.")] = None,
    seed: Annotated[int, typer.Option(min=0, help="The same seed gives the same records.")] = 0,
) -> None:
    """Write simulated records with known faults, for the `turbofan` profile or the `industrial` one."""
    import polars as pl

    from gaspath.streaming.files import write_records

    if industrial:
        from gaspath.models.simulator.industrial import simulate_turbine

        columns = simulate_turbine(days, failure_day=failure_day, seed=seed)
    elif failure_day is not None:
        raise InputError("--failure-day is for an industrial turbine. Add --industrial.")
    else:
        from gaspath.models.simulator.turbofan import FAULTS, simulate_fleet

        columns = simulate_fleet(
            healthy=healthy,
            per_fault=per_fault,
            flights=flights,
            faults=fault or FAULTS,
            noise=noise,
            wash_every=wash_every,
            report_washes=report_washes,
            seed=seed,
        )
    frame = pl.DataFrame(columns).with_columns(pl.col(pl.String).replace("", None))
    write_records(frame, out)
    note(f"Wrote {len(frame):,} simulated records to {out}.")
