from pathlib import Path
from typing import Annotated

import typer


def train(
    data: Annotated[list[Path], typer.Argument(help="Healthy history; a `fault` column, if any, teaches classes.")],
    profile: Annotated[str, typer.Option(help="A profile file, or turbofan, cmapss or industrial.")],
    out: Annotated[Path, typer.Option(help="The model file to write.")],
    false_alarm_rate: Annotated[float, typer.Option(help="The share of healthy flights that may be flagged.")] = 0.0001,
    diagnoser: Annotated[str, typer.Option(help="onset, relm-src, relm, mlp or inverse-square.")] = "onset",
    run_to_failure: Annotated[
        bool, typer.Option("--run-to-failure", help="Each history ends in failure: learn remaining life.")
    ] = False,
    seed: int = 0,
) -> None:
    """Fit a model to a fleet's history."""
    from gaspath.models.errors import InputError
    from gaspath.models.profile import load_profile
    from gaspath.models.training import fit_monitor
    from gaspath.streaming.cli.terminal import note, plain, progress
    from gaspath.streaming.files import read

    if out.resolve() in {path.resolve() for path in (*data, Path(profile))}:
        raise InputError(f"--out {out} is one of the inputs. Give the model a name of its own.")
    if not out.parent.is_dir():
        raise InputError(f"--out {out}: there is no folder {out.parent}. Make it first.")
    with progress() as report:
        report("Reading", 0)
        table = read(data, load_profile(profile))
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
        f"Regimes: {', '.join(monitor.regimes) or 'one'}",
        f"Fault classes: {', '.join(monitor.classes) or 'none, so alerts will say unknown'}",
        f"Baseline RMS error on held-out data: {', '.join(errors)}",
    ):
        print(plain(line))
