"""What the commands show: results on stdout, progress on stderr."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from gaspath.streaming.alerts import Alert


def plain(text: str) -> str:
    """The text with its control characters spelt out, so that it cannot drive a terminal."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def note(text: str) -> None:
    print(plain(text), file=sys.stderr)


def alert_line(alert: "Alert") -> str:
    when = f"cycle {alert.cycle}" if alert.cycle is not None else f"{alert.time:%Y-%m-%d %H:%M}" if alert.time else ""
    return plain(f"{alert.engine_id}  {when}  {alert.severity} {alert.kind} {alert.state}: {alert.message}")


@contextmanager
def progress() -> Iterator[Callable[[str, float], None]]:
    """Yields `report(step, share done)`: a bar on a terminal, and one line per step in a log."""
    if not sys.stderr.isatty():
        steps: set[str] = set()

        def log(step: str, share: float) -> None:
            if step not in steps:
                steps.add(step)
                note(f"{step}...")

        yield log
        return

    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("", total=1)
        yield lambda step, share: bar.update(task, description=escape(plain(step)), completed=share)
