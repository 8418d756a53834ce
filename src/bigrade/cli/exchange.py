"""The `release` and `publish` commands."""

from typing import Annotated

import typer

from bigrade.cli.arguments import Assignment, load_course
from bigrade.cli.grading import show_progress_bar
from bigrade.cli.terminal import replace_unprintable

app = typer.Typer()


@app.command("release")
def release_assignment(
    context: typer.Context,
    assignment: Assignment,
    undo: Annotated[
        bool, typer.Option("--undo", help="Close it again. Work handed in is kept.")
    ] = False,
) -> None:
    """Open an assignment to students, as it is now in assignments/."""
    from bigrade.gradebook import Gradebook
    from bigrade.grading.backends.factory import create_backend
    from bigrade.reporting.messages.baseline import format_solution_warnings
    from bigrade.services.assignments.release_warnings import list_release_warnings
    from bigrade.services.exchange import formatting, releases
    from bigrade.services.grading.solution_check import check_solution

    course = load_course(context)
    with Gradebook(course) as gradebook:
        if undo:
            releases.withdraw_assignment(gradebook, assignment)
            typer.echo(formatting.format_withdrawal(assignment))
            return
        dates = releases.release_assignment(gradebook, assignment)
    typer.echo(formatting.format_release(assignment, dates, course.settings.zone))
    with create_backend(course.settings.scheduler) as backend:
        warnings = list_release_warnings(course, assignment, backend)
        warnings += format_solution_warnings(check_solution(course, assignment, backend))
    for warning in warnings:
        typer.echo(f"Warning: {warning}", err=True)


@app.command("publish")
def publish_grades(
    context: typer.Context,
    assignment: Assignment,
    undo: Annotated[bool, typer.Option("--undo", help="Hide them again.")] = False,
) -> None:
    """Regrade stale work, then return grades and feedback. Held totals are left out."""
    from bigrade.exchange.formatting import format_publication
    from bigrade.gradebook import Gradebook
    from bigrade.grading.backends.factory import create_backend
    from bigrade.services.exchange import formatting, releases

    with Gradebook(load_course(context)) as gradebook:
        if undo:
            releases.unpublish_grades(gradebook, assignment)
            typer.echo(formatting.format_unpublication(assignment))
            return
        with (
            create_backend(gradebook.course.settings.scheduler) as backend,
            show_progress_bar(assignment) as progress,
        ):
            result = releases.publish_grades(gradebook, assignment, backend, progress)
    for line in format_publication(result, lists_scores=True).splitlines():
        typer.echo(replace_unprintable(line))
