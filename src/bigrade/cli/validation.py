"""The `check` command."""

from typing import Annotated

import typer

from bigrade.cli.arguments import OptionalAssignment, load_course
from bigrade.models.errors import NotFoundError, ValidationError

app = typer.Typer()

_COLOURS = {"ok": "green", "note": "cyan", "warning": "yellow", "failed": "red"}


@app.command()
def check(
    context: typer.Context,
    assignment: OptionalAssignment = None,
    mutants: Annotated[
        bool, typer.Option("--mutants", help="Also list small bugs that keep full marks.")
    ] = False,
) -> None:
    """Prove the graders and the release. It builds and grades nothing."""
    from bigrade.authoring.validation.runner import validate_assignment
    from bigrade.grading.backends.local import LocalBackend

    course = load_course(context)
    assignments = [course.require_assignment(assignment)] if assignment else course.assignments
    if not assignments:
        raise NotFoundError("There is nothing to check: no directory in solutions/ has a notebook.")
    failed_assignments = []
    with LocalBackend() as backend:
        for name in assignments:
            typer.secho(name, bold=True)
            for severity, text in validate_assignment(course, name, backend, with_mutants=mutants):
                label = typer.style(f"{severity:<8}", fg=_COLOURS[severity])
                typer.echo(f"  {label} " + text.replace("\n", "\n" + " " * 13))
                if severity == "failed" and name not in failed_assignments:
                    failed_assignments.append(name)
    if failed_assignments:
        raise ValidationError(f"The check failed for {', '.join(failed_assignments)}.")
