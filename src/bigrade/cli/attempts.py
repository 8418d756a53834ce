"""The `choose` command."""

from typing import Annotated

import typer

from bigrade.cli.arguments import Assignment, load_course

app = typer.Typer()


@app.command("choose")
def choose_attempt(
    context: typer.Context,
    assignment: Assignment,
    student: Annotated[str, typer.Argument(metavar="STUDENT", help="A student's id.")],
    number: Annotated[
        int | None,
        typer.Argument(metavar="[N]", help="The attempt's number, as `grades --student` lists it."),
    ] = None,
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Why. Only staff see it.")] = "",
    undo: Annotated[bool, typer.Option("--undo", help="Let the late policy decide again.")] = False,
) -> None:
    """Choose which of a student's attempts counts. Its late penalty still applies."""
    from bigrade import gradebook as gb
    from bigrade.gradebook import attempt_choices
    from bigrade.reporting.messages.attempts import format_choice
    from bigrade.reporting.messages.score_changes import format_score_changes

    if undo == (number is not None):
        raise typer.BadParameter("Give either the attempt's number N or --undo.")
    with gb.Gradebook(load_course(context)) as gradebook:
        with gb.track_score_changes("chose an attempt") as action:
            attempt_choices.choose_attempt(
                gradebook, assignment, student, number, actor=action.actor, reason=reason
            )
        changes = gb.load_score_changes(gradebook, action)
    for line in (format_choice(assignment, number), *format_score_changes(changes)):
        typer.echo(line)
