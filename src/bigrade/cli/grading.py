"""The `grade`, `grades` and `accept-new-secret` commands."""

import atexit
import gc
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Annotated, Any

import typer

from bigrade.cli.arguments import Assignment, JsonFlag, load_course
from bigrade.cli.terminal import replace_unprintable

app = typer.Typer()


def _validate_student_id(student: str | None) -> str | None:
    if student is not None and not student.strip():
        raise typer.BadParameter("give a student's id.")
    return student


Student = Annotated[
    str | None, typer.Option(metavar="S", callback=_validate_student_id, help="Only this student.")
]


@app.command()
def grade(
    context: typer.Context,
    assignment: Assignment,
    student: Student = None,
    jobs: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, help="How many to grade at once. Default: one a core."),
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Grade unchanged work again.")] = False,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Grade on this Dask cluster.")
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Print the scores that would change, and change none.")
    ] = False,
    keep_lost_scores: Annotated[
        bool,
        typer.Option("--keep-lost-scores", help="Release stale totals whose files are lost."),
    ] = False,
) -> None:
    """Grade what is new or changed in submitted/."""
    from bigrade.grading.backends.factory import create_backend
    from bigrade.services.grading.prestart import prestart_workers_for_batch

    if dry_run and keep_lost_scores:
        raise typer.BadParameter("--keep-lost-scores cannot be combined with --dry-run.")
    course, logins = load_course(context), [student] if student else []
    course.require_assignment(assignment)
    with create_backend(scheduler or course.settings.scheduler) as backend:
        prestart_workers_for_batch(
            course, assignment, student, backend=backend, jobs=jobs, force=force
        )

        from bigrade.cli.grades_output import format_grades_table, format_grading_summary
        from bigrade.gradebook import Gradebook
        from bigrade.services.grading.batch import grade_assignment
        from bigrade.services.grading.formatting import format_losses, format_regrade_preview
        from bigrade.services.grading.regrade import preview_regrade

        options: dict[str, Any] = {
            "force": force,
            "jobs": jobs,
            "on_wait": partial(report_lock_wait, assignment),
        }
        if dry_run:
            with (
                _exit_on_interrupt(),
                Gradebook(course) as gradebook,
                show_progress_bar(assignment) as progress,
            ):
                preview = preview_regrade(
                    gradebook, assignment, backend, *logins, progress=progress, **options
                )
            for line in format_regrade_preview(assignment, preview):
                typer.echo(replace_unprintable(line))
            raise typer.Exit(1 if preview.errors else 0)
        with _exit_on_interrupt(), show_progress_bar(assignment) as progress:
            report = grade_assignment(
                course,
                assignment,
                *logins,
                backend=backend,
                keeps_lost_scores=keep_lost_scores,
                progress=progress,
                **options,
            )
    atexit.register(gc.freeze)  # or Python searches every module for cycles as it exits
    if student:
        typer.echo(format_grades_table(report.grades) + "\n")
    typer.echo("\n".join(map(replace_unprintable, format_grading_summary(assignment, report))))
    for error in report.errors:
        typer.echo(replace_unprintable(f"bigrade: not graded: {error}"), err=True)
    for line in format_losses(assignment, report.losses):
        typer.echo(replace_unprintable(f"bigrade: {line}"), err=True)
    if report.errors or report.has_ungradable_work:
        raise typer.Exit(1)


@app.command()
def grades(
    context: typer.Context,
    assignment: Assignment,
    student: Student = None,
    as_json: JsonFlag = False,
) -> None:
    """Show grades. For one student, also each question and attempt."""
    import json

    from bigrade.cli.grades_output import (
        format_grade_details,
        format_grades_table,
        format_listing_warnings,
    )
    from bigrade.services.grading.listing import load_grade_listing

    course = load_course(context)
    listing = load_grade_listing(course, assignment, student)
    if as_json:
        typer.echo("[" + ",\n ".join(json.dumps(each.to_json()) for each in listing.grades) + "]")
    elif listing.details:
        details = format_grade_details(listing.details, course.settings.zone)
        typer.echo(format_grades_table(listing.grades) + details)
    elif listing.grades:
        typer.echo(format_grades_table(listing.grades))
    else:
        typer.echo(f"{assignment} has no grades yet.")
    for line in format_listing_warnings(listing):
        typer.echo(replace_unprintable(line), err=True)


@app.command("accept-new-secret")
def accept_new_secret(context: typer.Context) -> None:
    """Continue with a new secret, if .bigrade/secret cannot be restored."""
    from bigrade.gradebook import Gradebook, course_secret

    with Gradebook(load_course(context)) as gradebook:
        if not course_secret.accept_new_secret(gradebook):
            typer.echo("The course's secret is intact, so nothing changed.")
            return
    typer.echo(
        "The course has a new secret: back up .bigrade/secret. Totals from graders/ are held until "
        "they are regraded on the new inputs, and published scores stay until you confirm. For "
        "each assignment, run `bigrade grade A --dry-run` and then `bigrade grade A`."
    )


def report_lock_wait(assignment: str) -> None:
    typer.echo(f"Waiting for another run of {assignment} to end.", err=True)


@contextmanager
def _exit_on_interrupt() -> Iterator[None]:
    """On Ctrl-C, exit without waiting for running jobs. Workers exit when this process does."""
    try:
        yield
    except KeyboardInterrupt:
        typer.echo("\nStopped. The grades so far are kept: run it again.", err=True)
        os._exit(130)


@contextmanager
def show_progress_bar(label: str) -> Iterator[Callable[[int, int], None]]:
    """Yield a progress callback that draws a bar if standard error is a terminal."""
    if not sys.stderr.isatty():
        yield lambda completed_count, total_count: None
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True), refresh_per_second=4) as bar:
        task = bar.add_task(label, total=None)
        yield lambda completed_count, total_count: bar.update(
            task, completed=completed_count, total=total_count
        )
        bar.update(task, visible=bar.tasks[0].total is not None)
