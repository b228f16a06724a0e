from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from gaspath.models.monitor import Monitor


def train(
    data: Annotated[list[Path], typer.Argument(help="Healthy history; a `fault` column, if any, teaches classes.")],
    profile: Annotated[str, typer.Option(help="A profile file, or turbofan, cmapss or industrial.")],
    out: Annotated[Path, typer.Option(help="The model file to write.")],
    false_alarm_rate: Annotated[float, typer.Option(help="The share of healthy flights that may be flagged.")] = 0.0001,
    diagnoser: Annotated[str, typer.Option(help="onset, relm-src, relm, mlp or inverse-square.")] = "onset",
    run_to_failure: Annotated[
        bool, typer.Option("--run-to-failure", help="Each history ends in failure: learn remaining life.")
    ] = False,
    seed: Annotated[int, typer.Option(min=0, help="The same seed gives the same model.")] = 0,
) -> None:
    """Fit a model to a fleet's history."""
    from gaspath.models.profile import load_profile
    from gaspath.models.training import fit_monitor
    from gaspath.streaming.cli.terminal import note, plain, progress
    from gaspath.streaming.files import check_outputs, read

    columns = load_profile(profile)
    check_outputs([out], [*data, profile], columns)
    with progress() as report:
        report("Reading", 0)
        table = read(data, columns)
        table.tell(note)
        options = {"false_alarm_rate": false_alarm_rate, "diagnoser": diagnoser, "run_to_failure": run_to_failure}
        monitor = fit_monitor(table.records, table.profile, **options, seed=seed, progress=report)  # type: ignore[arg-type]
    monitor.save(out)

    units = monitor.profile.units
    errors = (f"{name} {rms:.3g} {units.get(name, '')}".rstrip() for name, rms in monitor.baseline_rms.items())
    kind = "continuous data" if monitor.quality.continuous else "flight snapshots"
    for line in (
        f"Wrote {out} (model {monitor.model_id}): {len(table.records):,} records of "
        f"{len(table.records.engines):,} engine(s), taken as {kind}.",
        f"Regimes: {_regimes(monitor)}",
        f"Fault classes: {', '.join(monitor.classes) or 'none, so alerts will say unknown'}",
        f"Baseline RMS error on held-out data: {', '.join(errors)}",
        *monitor.notes,
    ):
        print(plain(line))


def _regimes(monitor: "Monitor") -> str:
    """Those that training found for itself are known by their conditions."""
    if monitor.regimes_are_named or len(monitor.regimes) == 1:
        return ", ".join(monitor.regimes) or "one"
    conditions = monitor.profile.channels[len(monitor.profile.sensors) :]
    return "; ".join(
        f"{regime} at " + ", ".join(f"{name} {value:.4g}" for name, value in zip(conditions, centre, strict=True))
        for regime, centre in zip(monitor.regimes, monitor.baseline.centre_, strict=True)
    )
