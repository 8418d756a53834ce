"""Commands that collect a Canvas or Moodle download, and give submission times."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bigrade.cli.arguments import Assignment
from bigrade.cli.grading import show_progress_bar
from bigrade.cli.term_support import (
    ALLOW_UTC_OFFSETS,
    StudentArgument,
    open_gradebook,
    print_lines,
    print_report,
    read_table_file,
)
from bigrade.models.errors import ValidationError

if TYPE_CHECKING:
    from bigrade.gradebook import Gradebook
    from bigrade.services.term.lms_collection import CollectionOptions

app = typer.Typer()


@app.command("collect")
def collect_download(
    context: typer.Context,
    assignment: Assignment,
    download: Annotated[
        Path | None, typer.Argument(metavar="[ZIP]", help="The download, as it came.")
    ] = None,
    worksheet: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Moodle's grading worksheet, or a table of times."),
    ] = None,
    correct_times: Annotated[
        bool, typer.Option("--correct-times", help="An earlier worksheet's times were wrong.")
    ] = False,
    accept_mismatch: Annotated[
        bool, typer.Option("--accept-mismatch", help="Take what seems to be another assignment.")
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Grade the new files, and only say what would change.")
    ] = False,
    confirm: Annotated[
        str | None, typer.Option(metavar="ID", help="Apply what --dry-run showed.")
    ] = None,
    undo: Annotated[bool, typer.Option("--undo", help="Undo the latest collection.")] = False,
) -> None:
    """Import a Canvas or Moodle download of submissions."""
    from bigrade.services.term.lms_collection import CollectionOptions

    if sum(map(bool, (download, confirm, undo))) != 1:
        raise ValidationError("Give one of a zip file, --confirm ID and --undo.")
    if not download and (worksheet or correct_times or accept_mismatch or dry_run):
        raise ValidationError("--confirm and --undo take no other option.")
    with open_gradebook(context) as gradebook:
        if download:
            worksheet_data = read_table_file(worksheet) if worksheet else None
            options = CollectionOptions(
                worksheet_data, correct_times, accept_mismatch, download.name
            )
            run_collection = _preview_download if dry_run else _record_download
            run_collection(gradebook, assignment, download, options)
        elif confirm:
            _apply_preview(gradebook, assignment, confirm)
        else:
            _undo_collection(gradebook, assignment)


@app.command("set-time", context_settings=ALLOW_UTC_OFFSETS)
def set_submission_time(
    context: typer.Context,
    assignment: Assignment,
    student: StudentArgument,
    date_words: Annotated[
        list[str], typer.Argument(metavar="WHEN", help="Such as '2027-03-02 09:15'.")
    ],
) -> None:
    """Say when one student's collected work was handed in."""
    from bigrade.services.term.lms_collection import update_submission_time
    from bigrade.services.term.lms_collection_formatting import format_submission_time_update

    with open_gradebook(context) as gradebook:
        update = update_submission_time(gradebook, assignment, student, " ".join(date_words))
    zone = gradebook.course.settings.zone
    print_report(format_submission_time_update(update, zone), update.score_changes)


def _record_download(
    gradebook: "Gradebook", assignment: str, download: Path, options: "CollectionOptions"
) -> None:
    from bigrade.services.term import lms_collection_formatting as formatting
    from bigrade.services.term.lms_collection import collect_submissions

    with download.open("rb") as file:
        report = collect_submissions(gradebook, assignment, file, options)
    print_report(formatting.format_collection_report(report), report.score_changes)
    print_lines(formatting.format_ungraded_resubmissions(report))


def _preview_download(
    gradebook: "Gradebook", assignment: str, download: Path, options: "CollectionOptions"
) -> None:
    from bigrade.grading.backends.factory import create_backend
    from bigrade.services.term.collection_preview import preview_collection
    from bigrade.services.term.lms_collection_formatting import format_collection_preview

    with (
        download.open("rb") as file,
        create_backend(gradebook.course.settings.scheduler) as backend,
        show_progress_bar(assignment) as progress,
    ):
        preview = preview_collection(gradebook, assignment, file, options, backend, progress)
    print_report(format_collection_preview(preview), preview.changes, is_preview=True)
    print_lines(["This was a dry run: nothing has changed."])
    if preview.plan.download.submissions:
        print_lines([f"To apply it: bigrade collect {assignment} --confirm {preview.id}"])


def _apply_preview(gradebook: "Gradebook", assignment: str, preview_id: str) -> None:
    from bigrade.services.term.collection_preview import apply_collection
    from bigrade.services.term.lms_collection_formatting import format_collection_report

    report = apply_collection(gradebook, assignment, preview_id)
    print_report(format_collection_report(report), report.score_changes)


def _undo_collection(gradebook: "Gradebook", assignment: str) -> None:
    from bigrade.gradebook.collection_history import undo_collection
    from bigrade.services.term.lms_collection_formatting import format_collection_undo

    undo = undo_collection(gradebook, gradebook.course.require_assignment(assignment))
    print_report(format_collection_undo(undo, gradebook.course.settings.zone), undo.score_changes)
