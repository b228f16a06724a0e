"""`gaspath evaluate`."""

import json
import math
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gaspath.streaming.cli.terminal import note, plain, progress

if TYPE_CHECKING:
    from gaspath.models.scoring import Scores
    from gaspath.streaming.evaluation import Evaluation

_METRICS = {
    "TPR": ".1%",
    "FPR": ".3%",
    "CCR": ".1%",
    "MCR": ".1%",
    "Detection latency": ".2f",
    "Classification latency": ".2f",
    "Kappa": ".3f",
    "Mean accuracy": ".1%",
}
"""The title and format of each of `Metrics`."""


def evaluate(
    data: Annotated[list[Path], typer.Argument(help="Records whose `fault` column holds the truth.")],
    model: Annotated[Path, typer.Option(help="The model file.")],
    profile: Annotated[str | None, typer.Option(help="Other column names or units than the model's.")] = None,
    run_to_failure: Annotated[
        bool, typer.Option("--run-to-failure", help="Each history ends in failure: score warnings and remaining life.")
    ] = False,
    remaining: Annotated[
        Path | None, typer.Option(help="The cycles left after each engine's last record, one number a line.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Score a model on records whose faults are known."""
    from gaspath.models.monitor import Monitor
    from gaspath.models.profile import load_profile
    from gaspath.streaming import evaluation
    from gaspath.streaming.files import read

    monitor = Monitor.load(model)
    reading = monitor.profile if profile is None else load_profile(profile).over(monitor.profile)
    table = read(data, reading)
    table.tell(note)
    with progress() as report:
        result = evaluation.evaluate(
            table.records, monitor, reading, run_to_failure=run_to_failure, remaining=remaining, progress=report
        )
    if result.scores and table.records.fault is None:
        note("With no `fault` column, every flight counts as healthy. See also --run-to-failure and --remaining.")
    print(json.dumps(result.as_dict(), indent=2) if as_json else "\n".join(map(plain, _lines(result))))


def _lines(result: "Evaluation") -> Iterator[str]:
    if result.scores:
        yield from _diagnosis(result.scores)
    kinds = ", ".join(f"{count:,} {kind}" for kind, count in result.alerts.items()) or "none"
    while_healthy = (
        "" if result.alerts_while_healthy is None else f" Raised while healthy: {result.alerts_while_healthy:,}."
    )
    yield f"Alerts raised: {kinds}.{while_healthy}"
    if warning := result.warning:
        yield (
            f"Warning of failure, over {warning['engines']} engines: median {warning['median']:.0f} cycles; "
            f"{warning['warned_30']:.1%} had 30 or more."
        )
    if life := result.life:
        yield (
            f"Remaining life, over {life['engines']} engines: RMSE {life['rmse']:.2f} ± {life['rmse_error']:.2f} "
            f"cycles ({life['rmse_uncapped']:.2f} with the truth uncapped), NASA score {life['nasa_score']:,.0f}."
        )
        yield f"The 90% interval held {life['coverage']:.1%} of the truths, and was {life['width']:.0f} cycles wide."


def _diagnosis(scores: "Scores") -> Iterator[str]:
    yield (
        f"Engines: {scores.engines:,}. Flights: {scores.healthy_flights:,} healthy ({scores.false_alarms:,} flagged), "
        f"{scores.faulty_flights:,} faulty, {scores.unjudged_flights:,} not judged."
    )
    yield ""
    columns = [scores.overall, scores.low, scores.high, *scores.by_evolution.values()]
    yield from _table(
        ["", "overall", "95% from", "to", *scores.by_evolution],
        [[title, *(_cell(c[i], style) for c in columns)] for i, (title, style) in enumerate(_METRICS.items())],
    )
    if not scores.by_class:
        return
    yield from _table(
        ["Class", "TPR", "CCR", "MCR", "Latency"],
        [
            [name, *(_cell(share, ".1%") for share in (m.tpr, m.ccr, m.mcr)), _cell(m.detection_latency, ".2f")]
            for name, m in scores.by_class.items()
        ],
    )
    yield "Diagnosis probabilities: of each true class's flights (row), the percentage given each verdict (column)."
    verdicts = list(next(iter(scores.diagnoses.values())))[:-1]
    yield from _table(
        ["", *map(str, range(len(verdicts))), "unknown"],
        [
            [f"{i:2} {name}", *(f"{100 * share:.0f}" if share else "." for share in scores.diagnoses[name].values())]
            if name in scores.diagnoses
            else [f"{i:2} {name}", *[""] * (len(verdicts) + 1)]
            for i, name in enumerate(verdicts)
        ],
    )


def _cell(value: float, style: str) -> str:
    return "-" if math.isnan(value) else format(value, style)


def _table(header: list[str], rows: list[list[str]]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    for name, *cells in [header, *rows]:
        yield "  ".join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]).rstrip()
    yield ""
