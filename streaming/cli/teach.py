from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from gaspath.models.teaching import Lesson


def teach(
    data: Annotated[list[Path], typer.Argument(help="Histories with a `fault` column, or faulty rows alone.")],
    model: Annotated[Path, typer.Option(help="The model to start from. It is not changed.")],
    out: Annotated[Path, typer.Option(help="The new model file to write.")],
    method: Annotated[str, typer.Option(help="signature, cnn1d or image. The last two need PyTorch.")] = "signature",
    source: Annotated[Path | None, typer.Option(help="Another machine's model, to transfer from.")] = None,
    weights: Annotated[
        str | None, typer.Option(help="For image: a timm ResNet on the Hugging Face hub, or a folder with one.")
    ] = None,
    profile: Annotated[str | None, typer.Option(help="Other columns or units than the model's.")] = None,
    seed: Annotated[int, typer.Option(min=0, help="The same seed gives the same model.")] = 0,
) -> None:
    """Add confirmed fault cases to a model."""
    from gaspath.streaming import teaching
    from gaspath.streaming.api import as_monitor, as_profile
    from gaspath.streaming.cli.terminal import note, plain, progress
    from gaspath.streaming.files.writers import check_outputs

    monitor = as_monitor(model)
    columns = as_profile(profile).over(monitor.profile) if profile else monitor.profile
    check_outputs([out], [*data, model, source, profile], columns)
    with progress() as report:
        report("Reading", 0)
        lesson = teaching.teach(
            data, monitor, profile, method=method, source=source, weights=weights, seed=seed, progress=report, tell=note
        )
    lesson.monitor.save(out)
    for line in _summary(lesson, out):
        print(plain(line))


def _summary(lesson: "Lesson", out: Path) -> Iterator[str]:
    monitor = lesson.monitor
    yield f"Wrote {out} (model {monitor.model_id}), which knows {len(monitor.classes)} fault class(es)."
    for title, counts in (("New classes", lesson.added), ("Known classes with more cases", lesson.refined)):
        if counts:
            yield f"{title}: " + ", ".join(f"{name} ({n} case{'s' * (n > 1)})" for name, n in counts.items())
    for pair in lesson.look_alikes:
        mixed = f", and {pair.mixed_up} held-out case(s) passed for the other" if pair.mixed_up else ""
        yield f"Cannot tell apart: {pair.first} and {pair.second} (signatures {pair.degrees:.0f}° apart{mixed})"
    if not lesson.look_alikes:
        yield "Cannot tell apart: none"
    if lesson.faint:
        yield f"Passed for healthy until now, so faint or mislabelled: {', '.join(lesson.faint)}"
    if result := lesson.comparison:
        shares = ", ".join(f"{name} {share:.0%}" for name, share in result.accuracy.items())
        yield f"Named rightly, of {result.cases} held-out cases: {shares}"
        margin = "" if result.clear else ", by no more than chance could explain"
        if result.winner == next(iter(result.accuracy)):
            yield f"Transfer won{margin}."
        elif result.accuracy[result.winner] == next(iter(result.accuracy.values())):
            yield f"Transfer tied with {result.winner}. --method signature is faster."
        else:
            yield f"Transfer lost to {result.winner}{margin}. {out} uses it all the same; try --method signature."
    yield from lesson.notes
