"""The `init`, `build`, `status`, `demo` and `feedback` commands."""

from pathlib import Path
from typing import Annotated

import typer

from bigrade.cli.arguments import Assignment, OptionalAssignment, load_course
from bigrade.cli.grading import show_progress_bar
from bigrade.cli.terminal import replace_unprintable
from bigrade.models.errors import BigradeError, NotFoundError

app = typer.Typer()


@app.command()
def demo(
    context: typer.Context,
    students: Annotated[
        int, typer.Option(metavar="N", min=1, max=10_000, help="The size of the class.")
    ] = 24,
    into: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="An empty directory for the copy. Default: a temporary one."
        ),
    ] = None,
) -> None:
    """Grade a simulated class in a scratch copy of the course."""
    import tempfile

    from bigrade.cli.demo_output import show_demo
    from bigrade.course.settings import CONFIG_FILE_NAME

    source = load_course(context) if context.obj or Path(CONFIG_FILE_NAME).exists() else None
    show_demo(source, into or Path(tempfile.mkdtemp(prefix="bigrade-demo-")), students)


@app.command()
def init(
    directory: Annotated[Path, typer.Argument(metavar="DIR", help="Where the course will be.")],
) -> None:
    """Write the starter course in a new or empty directory."""
    import shlex

    from bigrade.authoring.scaffold import write_starter_course

    write_starter_course(directory)
    typer.echo(f"Wrote the starter course to {directory}.")
    typer.echo(f"Next: cd {shlex.quote(str(directory))} && bigrade build && bigrade demo")


@app.command()
def build(context: typer.Context, assignment: OptionalAssignment = None) -> None:
    """Make assignments/ from solutions/, and register the questions."""
    from bigrade.grading.backends.factory import create_backend
    from bigrade.services.build import (
        BuildFailure,
        build_assignments,
        format_build,
        format_build_warnings,
    )

    course = load_course(context)
    if not assignment:
        for message in course.describe_nested_notebooks().values():
            typer.echo(f"Warning: {message}", err=True)
    assignments = [assignment] if assignment else course.assignments
    errors = {}
    with create_backend(course.settings.scheduler) as backend:
        for outcome in build_assignments(course, assignments, backend):
            if isinstance(outcome, BuildFailure):
                errors[outcome.assignment] = str(outcome.error)
                continue
            # Imported late, as in `complete_build`.
            from bigrade.reporting.messages.score_changes import format_score_changes

            for line in [format_build(outcome), *format_score_changes(outcome.score_changes)]:
                typer.echo(line)
            for warning in format_build_warnings(outcome):
                typer.echo(f"Warning: {warning}", err=True)
    if errors:
        summary = [f"Not built: {', '.join(errors)}."] if len(assignments) > 1 else []
        raise BigradeError("\n".join([*dict.fromkeys(errors.values()), *summary]))


@app.command("status")
def show_status(context: typer.Context, assignment: OptionalAssignment = None) -> None:
    """Show each assignment's state and its next step."""
    from bigrade.authoring.build.staleness import compare_builds, is_built
    from bigrade.gradebook import Gradebook
    from bigrade.gradebook.assignment_removal import list_active_assignments
    from bigrade.grading.backends.local import LocalBackend
    from bigrade.services.assignments.formatting import format_status
    from bigrade.services.assignments.status import load_assignment_statuses

    course = load_course(context)
    with Gradebook(course) as gradebook, LocalBackend() as backend:
        names = [name for name in list_active_assignments(gradebook) if assignment in (None, name)]
        compare_builds(course, [name for name in names if is_built(course, name)], backend)
        statuses = load_assignment_statuses(gradebook, assignment)
    if assignment and not statuses:
        course.require_assignment(assignment)
    blocks = ("\n".join(format_status(status)) for status in statuses)
    typer.echo("\n\n".join(blocks) or "There is no assignment in solutions/.")


@app.command()
def feedback(
    context: typer.Context,
    assignment: Assignment,
    student: Annotated[str | None, typer.Option(metavar="S", help="Only this student.")] = None,
) -> None:
    """Write feedback/<student>/<A>/<notebook>.html."""
    from bigrade.gradebook import Gradebook
    from bigrade.grading.backends.factory import create_backend
    from bigrade.services.feedback import generate_feedback

    course, logins = load_course(context), None if student is None else [student]
    course.require_assignment(assignment)
    with (
        Gradebook(course) as gradebook,
        create_backend(course.settings.scheduler) as backend,
        show_progress_bar(assignment) as progress,
    ):
        report = generate_feedback(gradebook, assignment, backend, logins, progress)
    for line in report.format_lines():
        typer.echo(replace_unprintable(line))
    directories = report.directories
    if not directories:
        subject = "Nobody has" if student is None else f"{student} has no"
        raise NotFoundError(
            f"{subject} graded work on {assignment}. Run `bigrade grade {assignment}` first."
        )
    path_pattern = course.root / "feedback" / "<student>" / assignment
    if len(directories) == 1:
        typer.echo(f"Wrote feedback to {next(iter(directories.values()))}.")
    else:
        typer.echo(f"Wrote feedback for {len(directories)} students to {path_pattern}.")
