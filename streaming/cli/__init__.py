"""The command line. Each command is a module here, which imports the heavy libraries only when it runs."""

import atexit
import gc
import importlib
import sys

import typer

from gaspath.models.errors import InputError

COMMANDS = ["demo", "init", "train", "teach", "replay", "evaluate", "simulate", "publish", "run", "alerts", "event"]


def build() -> typer.Typer:
    app = typer.Typer(
        help="A health monitor for aircraft engines and industrial gas turbines.",
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
    )
    app.callback()(lambda: None)
    for name in COMMANDS:
        app.command(name)(getattr(importlib.import_module(f"{__name__}.{name}"), name))
    return app


def main() -> None:
    # Imports make a great many objects that never become garbage; looking them over took a seventh of a short run.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    command = typer.main.get_command(build())
    for subcommand in command.commands.values():  # type: ignore[attr-defined]
        for parameter in subcommand.params:
            if parameter.param_type_name == "option":
                parameter.envvar = "GASPATH_" + max(parameter.opts, key=len).lstrip("-").replace("-", "_").upper()
    try:
        command(prog_name="gaspath")
    except InputError as error:
        from gaspath.streaming.cli.terminal import plain

        print("Error:", *map(plain, str(error).split("\n")), sep="\n" if "\n" in str(error) else " ", file=sys.stderr)
        sys.exit(2)
