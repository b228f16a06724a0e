import sys
from pathlib import Path
from typing import Annotated

import typer


def init(
    data: Annotated[Path, typer.Argument(help="An export: CSV, TSV, a workbook, Parquet or JSON Lines.")],
    out: Annotated[Path | None, typer.Option(help="A new file for the profile. Without it, standard output.")] = None,
    decimal: Annotated[str | None, typer.Option(help="The decimal mark, if the file does not show it: . or ,")] = None,
    date_order: Annotated[str | None, typer.Option(help="dmy, mdy or ymd, if the dates do not show it.")] = None,
    time_unit: Annotated[str | None, typer.Option(help="Of a time that is a number: d, h, min, s, ms, us, ns.")] = None,
    encoding: Annotated[str | None, typer.Option(help="If not UTF-8, such as cp1252 or utf-16.")] = None,
    sheet: Annotated[str | None, typer.Option(help="The one sheet of a workbook to read.")] = None,
) -> None:
    """Draft a profile from your own file."""
    from pydantic import ValidationError

    from gaspath.models.errors import InputError
    from gaspath.models.profile import FileOptions
    from gaspath.streaming.cli.terminal import note
    from gaspath.streaming.files import draft_profile, open_output

    if out and out.is_file():
        raise InputError(f"{out} exists already, and may hold your edits. Remove it, or choose another name.")
    given = {"decimal": decimal, "date_order": date_order, "time_unit": time_unit, "encoding": encoding, "sheet": sheet}
    try:
        draft = draft_profile(data, FileOptions.model_validate(given))
    except ValidationError as error:
        problem = error.errors()[0]
        place = "".join(f"--{name}: ".replace("_", "-") for name in problem["loc"])
        raise InputError(f"{place}{problem['msg'].removeprefix('Value error, ')}.") from None
    except InputError as error:
        if "under [file]" in str(error) and "header" not in str(error):
            raise InputError(f"{error} `gaspath init` takes it as an option of the same name.") from None
        raise
    if out:
        with open_output(out) as file:
            file.write(draft.toml.encode())
    else:
        sys.stdout.buffer.write(draft.toml.encode())
        sys.stdout.flush()
    note("Guessed from the column names and the first rows:")
    for guess in draft.guesses:
        note(f"  {guess}")
    note(f"Check {out or 'the profile'}, then: gaspath train {data} --profile {out or 'PROFILE'} --out fleet.model")
