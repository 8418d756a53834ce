"""The command line. Each command imports what it needs when it runs, so `--help` stays quick."""

import gc
import sys
from pathlib import Path
from typing import Annotated

import typer

from bigrade import __version__
from bigrade.cli import (
    assignments,
    attempts,
    authoring,
    exchange,
    grading,
    hub,
    report,
    term,
    validation,
)
from bigrade.models.errors import BigradeError

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for module in (authoring, validation, grading, report, exchange, hub, term, assignments, attempts):
    app.add_typer(module.app)


def _show_version(is_requested: bool) -> None:
    if is_requested:
        typer.echo(f"bigrade {__version__}")
        raise typer.Exit


@app.callback()
def parse_global_options(
    context: typer.Context,
    course: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="The course's directory. Default: the current one."),
    ] = None,
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Build, grade and run an nbgrader course."""
    context.obj = course


def main() -> None:
    gc.set_threshold(100_000)  # a command makes few cycles, and imports go faster
    try:
        app(prog_name="bigrade")
    except (BigradeError, OSError) as error:
        sys.exit(f"bigrade: {error}")
