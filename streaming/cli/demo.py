import shutil
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gaspath.streaming.cli.terminal import alert_line, plain, progress

if TYPE_CHECKING:
    from gaspath.streaming.alerts import Alert

_EPISODES_SHOWN = 2


def demo(
    out: Annotated[Path, typer.Option(help="The folder for the data, model and report.")] = Path("gaspath-demo"),
    industrial: Annotated[
        bool, typer.Option("--industrial", help="Industrial turbines on continuous data, instead of turbofans.")
    ] = False,
) -> None:
    """Simulate a fleet, train, stream, show the alerts and write a report."""
    from gaspath.streaming.demo import demo as run_demo

    with progress() as report_step:
        outcome = run_demo(out, industrial, report_step)
    width = shutil.get_terminal_size((120, 24)).columns
    for case in outcome.cases:
        print(f"{case.engine_id}  truth: {case.truth}")
        for line in _story(case.alerts):
            print(textwrap.fill(line, width, initial_indent="  ", subsequent_indent="      "))
    print(f"\n{outcome.quiet}")
    print(plain(f"The data, the model and every alert are in {out}. Open {out / 'report.html'}"))


def _story(alerts: list["Alert"]) -> Iterator[str]:
    """Each episode as it was raised, and as it last stood if its cause or severity changed."""
    episodes: dict[str, list[Alert]] = {}
    for alert in alerts:
        if alert.state != "cleared":
            episodes.setdefault(alert.id, []).append(alert)
    shown = []
    for first, *later in list(episodes.values())[:_EPISODES_SHOWN]:
        shown += [first, *(last for last in later[-1:] if _verdict(last) != _verdict(first))]
    for alert in sorted(shown, key=alerts.index):
        yield alert_line(alert).removeprefix(alert.engine_id).strip()
    if len(episodes) > _EPISODES_SHOWN:
        yield f"later alerts, not shown: {len(episodes) - _EPISODES_SHOWN}"
    if not episodes:
        yield "no alert"


def _verdict(alert: "Alert") -> tuple[str, list[str]]:
    return alert.severity, [cause.fault for cause in alert.causes[:1]]
