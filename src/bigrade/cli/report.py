"""The `bigrade report` command."""

import typer

from bigrade.cli.arguments import Assignment, JsonFlag, load_course

app = typer.Typer()


@app.command("report")
def show_report(context: typer.Context, assignment: Assignment, as_json: JsonFlag = False) -> None:
    """Show class statistics: scores, hard questions, common mistakes."""
    from bigrade.cli.report_output import format_report, format_report_json
    from bigrade.grading.backends.local import LocalBackend
    from bigrade.services.review.class_report import create_report

    with LocalBackend() as backend:
        report = create_report(load_course(context), assignment, backend)
    if error := report.copy_detection_error:
        typer.echo(f"bigrade: hand answers were not compared: {error}", err=True)
    format_output = format_report_json if as_json else format_report
    typer.echo(format_output(report.statistics, report.copy_matches))
