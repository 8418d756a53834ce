"""The `rename` and `remove` commands."""

from pathlib import Path
from typing import Annotated

import typer

from bigrade.cli.arguments import Assignment
from bigrade.cli.terminal import replace_unprintable

app = typer.Typer()


@app.command("rename")
def rename_assignment(
    context: typer.Context,
    assignment: Assignment,
    new_name: Annotated[str, typer.Argument(metavar="NEW", help="Its new name.")],
) -> None:
    """Rename an assignment in the course's files and the gradebook."""
    from bigrade.services.term import assignment_lifecycle as lifecycle
    from bigrade.services.term.assignment_lifecycle_formatting import format_rename

    rename = lifecycle.rename_assignment(context.obj or Path.cwd(), assignment, new_name)
    typer.echo("\n".join(map(replace_unprintable, format_rename(rename))))


@app.command("remove")
def remove_assignment(
    context: typer.Context,
    assignment: Assignment,
    undo: Annotated[bool, typer.Option("--undo", help="Make it count again.")] = False,
) -> None:
    """Take an assignment out of totals, exports and slip days. Its records are kept."""
    from bigrade.services.term import assignment_lifecycle as lifecycle
    from bigrade.services.term.assignment_lifecycle_formatting import format_removal

    removal = lifecycle.remove_assignment(context.obj or Path.cwd(), assignment, not undo)
    typer.echo("\n".join(map(replace_unprintable, format_removal(removal))))
