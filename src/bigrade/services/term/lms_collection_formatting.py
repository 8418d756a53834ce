"""The lines that `bigrade collect` and the collection pages show. They list no scores."""

from datetime import tzinfo

from bigrade.course.dates import format_datetime
from bigrade.gradebook.collection_history import CollectionUndo
from bigrade.models.phrases import format_count, format_truncated_list
from bigrade.services.term.collection_preview import CollectionPreview
from bigrade.services.term.deadlines import format_local_and_utc
from bigrade.services.term.lms_collection import CollectionReport, SubmissionTimeUpdate


def format_collection_report(report: CollectionReport, is_preview: bool = False) -> list[str]:
    lines = [f"Not matched: {file.path}: {file.reason}." for file in report.unmatched_files]
    lines += [f"Not taken: {file.path}: {file.reason}" for file in report.rejected_files]
    lines.append(_format_summary(report, "Would collect" if is_preview else "Collected"))
    if report.has_unmatched_submitters:
        lines.append("To say whose a number is, give a worksheet headed Identifier and student.")
    if report.unused_worksheet_rows:
        rows = format_truncated_list(report.unused_worksheet_rows)
        lines.append(f"Worksheet rows that match nobody on the roster: {rows}.")
    if resubmitters := report.students_by_change.get("sent again"):
        lines.append(
            "The same files keep their earlier time, unless you ask to correct it: "
            f"{format_truncated_list(resubmitters)}."
        )
    if report.undated_count:
        submissions = format_count(report.undated_count, "submission")
        lines.append(f"Not late, as the time is unknown: {submissions}.")
    if report.undated_late_students:
        students = format_truncated_list(sorted(report.undated_late_students), 200)
        lines.append(
            "Late by an unknown amount, so held whenever a penalty could apply, "
            f"until you give their times: {students}."
        )
    return lines


def format_collection_preview(preview: CollectionPreview) -> list[str]:
    lines = format_collection_report(preview.plan.report, is_preview=True)
    if flagged := sorted(s for s, each in preview.summaries.items() if each.status != "graded"):
        lines.append(
            f"The new files would need review, if they count: {format_truncated_list(flagged)}."
        )
    lines += (
        f"Already published on {assignment}: {format_truncated_list(students, 200)}."
        for assignment, students in preview.published_students.items()
    )
    if not preview.plan.download.submissions:
        lines.append("There is nothing new to collect.")
    elif not preview.changes:
        lines.append("No score would change.")
    return lines


def format_ungraded_resubmissions(report: CollectionReport) -> list[str]:
    """Return a line on the scores that a collection without grading has yet to move."""
    if not report.resubmitted_students:
        return []
    students = format_truncated_list(sorted(report.resubmitted_students), 200)
    command = f"`bigrade grade {report.assignment}`"
    return [f"These have a newer attempt, and {command} lists each score that moves: {students}."]


def format_collection_undo(undo: CollectionUndo, zone: tzinfo) -> list[str]:
    record = undo.record
    time = format_datetime(record.time.replace(microsecond=0), zone)
    lines = [
        f"Undid the collection of {record.file_name} into {record.assignment} on {time}: "
        f"{format_count(record.student_count, 'student')}, "
        f"{format_count(record.added_count, 'attempt')} removed. Marks are kept."
    ]
    if undo.resubmitted_students:
        students = format_truncated_list(undo.resubmitted_students, 200)
        lines.append(f"Their later work came by another route, and stays: {students}.")
    return lines


def format_submission_time_update(update: SubmissionTimeUpdate, zone: tzinfo) -> list[str]:
    subject = update.assignment
    if update.attempt_count > 1:
        subject = f"attempt {update.attempt_number} of {update.attempt_count} at {subject}"
    return [f"{update.student} handed in {subject} on {format_local_and_utc(update.time, zone)}."]


def _format_summary(report: CollectionReport, verb: str) -> str:
    counts = {change: len(students) for change, students in report.students_by_change.items()}
    totals = ", ".join(f"{count:,} {change}" for change, count in counts.items())
    summary = f"{verb} {report.assignment} from {format_count(sum(counts.values()), 'student')}"
    summary += f": {totals}." if totals else "."
    if skipped_count := len(report.unmatched_files) + len(report.rejected_files):
        summary += f" Not taken: {format_count(skipped_count, 'file')}."
    return summary
