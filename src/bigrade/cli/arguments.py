"""Argument types that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from bigrade.course import Course

Assignment = Annotated[str, typer.Argument(metavar="A", help="An assignment's id.")]
OptionalAssignment = Annotated[
    str | None, typer.Argument(metavar="[A]", help="An assignment's id. Default: all of them.")
]
JsonFlag = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def load_course(context: typer.Context) -> "Course":
    """Load the course that `--course` names, or the one in the working directory."""
    from bigrade.course import Course

    return Course.load(context.obj or Path.cwd())
