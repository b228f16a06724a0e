from pathlib import Path
from typing import Annotated

import typer


def demo(
    out: Annotated[Path, typer.Option(help="The folder for the data, the model and the report.")] = Path(
        "gaspath-demo"
    ),
    industrial: Annotated[
        bool, typer.Option("--industrial", help="Industrial turbines on continuous data, instead of turbofans.")
    ] = False,
) -> None:
    """Simulate a fleet, train, stream, show the alerts and write a report."""
    from gaspath.streaming.cli.terminal import alert_line, plain, progress
    from gaspath.streaming.demo import FILES
    from gaspath.streaming.demo import demo as run_demo

    with progress() as report_step:
        outcome = run_demo(out, industrial, report_step)
    for case in outcome.cases:
        print(f"\n{case.engine_id}  truth: {case.truth}")
        for alert in case.alerts:
            print(alert_line(alert))
        if not case.alerts:
            print("  no alert")
    print(f"\n{outcome.quiet}\n")
    print(plain(f"Wrote {', '.join(FILES[:-1])} into {out}."))
    print(plain(f"Open the report: {out / FILES[-1]}"))
