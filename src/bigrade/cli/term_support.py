"""The arguments, input and output that the term's commands share."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bigrade.cli.arguments import load_course
from bigrade.cli.terminal import replace_unprintable

if TYPE_CHECKING:
    from bigrade.gradebook import Gradebook, ScoreChange

StudentArgument = Annotated[
    str, typer.Argument(metavar="STUDENT", help="A login, or an email address.")
]
ALLOW_UTC_OFFSETS = {"ignore_unknown_options": True}  # so that -0500 needs no quotes


def open_gradebook(context: typer.Context) -> "Gradebook":
    from bigrade.gradebook import Gradebook

    return Gradebook(load_course(context))


def read_table_file(path: Path) -> bytes:
    from bigrade.services.lms.table_parser import MAX_TABLE_BYTES

    with path.open("rb") as file:
        return file.read(MAX_TABLE_BYTES + 1)


def print_lines(lines: Iterable[str], to_stderr: bool = False) -> None:
    typer.echo("".join(f"{replace_unprintable(line)}\n" for line in lines), nl=False, err=to_stderr)


def print_report(
    lines: Iterable[str], changes: Sequence["ScoreChange"], is_preview: bool = False
) -> None:
    from bigrade.reporting.messages.score_changes import format_score_changes

    print_lines([*lines, *format_score_changes(changes, is_preview)])
