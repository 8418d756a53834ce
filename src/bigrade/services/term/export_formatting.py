"""The lines that `bigrade export`, `nbgrader export` and the export page show beside the file."""

from collections.abc import Iterator

from bigrade.models.phrases import format_count, format_truncated_list
from bigrade.services.grading.formatting import format_refresh
from bigrade.services.term.export import AssignmentSummary, GradeExport


def format_export_warnings(export: GradeExport) -> list[str]:
    """Return lines about what the exported file omits or leaves blank."""
    lines, exported = [], {summary.assignment for summary in export.summaries}
    for report in export.refreshes:
        if report.spec_error and report.assignment not in exported:
            lines.append(f"Left out {report.assignment}: {report.spec_error}")
        else:
            lines += format_refresh(report)
    lines += (
        f"Left out {name}, which has vanished from solutions/. Put it back, or run "
        f"`bigrade rename {name} NEW` or `bigrade remove {name}`."
        for name in export.vanished_assignments
    )
    lines += (
        f"{name}: the file has the newer work of {format_truncated_list(students)}, who will see "
        f"it after `bigrade publish {name}`."
        for name, students in export.unpublished_students.items()
    )
    unloadable = {report.assignment for report in export.refreshes if report.spec_error}
    for summary in export.summaries:
        lines += _format_blank_scores(
            summary, export.export_format, summary.assignment not in unloadable
        )
    if unsubmitted := [each.assignment for each in export.summaries if not each.has_submissions]:
        lines.append(f"Nobody has handed in: {', '.join(unsubmitted)}")
    if export.export_format != "csv":
        lines += _format_omissions(export)
        for summary in export.summaries:
            lines += _format_import_advice(export, summary) if summary.has_scores else ()
    return lines


def _format_blank_scores(
    summary: AssignmentSummary, export_format: str, can_regrade: bool
) -> Iterator[str]:
    assignment = summary.assignment
    if summary.held_students:
        yield f"Held on {assignment}, so left blank: {', '.join(summary.held_students)}"
    if summary.stale_students and can_regrade:
        yield (
            f"Older tests graded {len(summary.stale_students):,} of them. "
            f"Regrade {assignment} on the Assignments page, or run `bigrade grade {assignment}`."
        )
    if summary.has_submissions and summary.missing_students:
        missing = format_truncated_list(summary.missing_students, 10)
        yield f"Missing on {assignment}, so left blank: {missing}"
    if export_format == "moodle" and summary.excused_students:
        excused = ", ".join(summary.excused_students)
        yield f"Excused from {assignment}, so tick Excluded in Moodle: {excused}"


def _format_omissions(export: GradeExport) -> Iterator[str]:
    lms = export.export_format.capitalize()
    if unscored := [each.assignment for each in export.summaries if not each.has_scores]:
        yield f"Left out, as a column without grades would clear {lms}'s: {', '.join(unscored)}."
    if students := export.unenrolled_students:
        yield f"Left out, as dropped or not on the roster: {', '.join(students)}."
    if students := export.unidentified_students:
        yield (
            "Left out, as the roster lacks the identifier in the first column: "
            f"{', '.join(students)}. Import Moodle's participants to add it."
        )
    if students := export.incomplete_students:
        yield f"Left out, so that a blank clears no grade in {lms}: {', '.join(students)}."
        if sum(each.has_scores for each in export.summaries) > 1:
            yield "To send their other grades, export one assignment at a time."
    if export.has_blanks:
        yield (
            f"A blank clears any grade that {lms} has for that student. "
            "To keep those, leave out the students who have a blank (--skip-incomplete)."
        )


def _format_import_advice(export: GradeExport, summary: AssignmentSummary) -> Iterator[str]:
    assignment, max_score = summary.assignment, summary.max_score
    if assignment in export.unscalable_assignments:
        yield f"Left out {assignment}: it has 0 points, which cannot be scaled to Canvas's."
        return
    column = export.canvas_columns.get(assignment)
    if column is None or not column.points_possible:
        lms = export.export_format.capitalize()
        yield (
            f"{assignment} is out of {max_score:g}. Check that it is in {lms} too: "
            "an import does not rescale grades."
        )
    elif column.points_possible != max_score:
        yield (
            f"{assignment} is scaled from {max_score:g} points to Canvas's "
            f"{column.points_possible:g}. If that has changed, import Canvas's gradebook again."
        )
    if column and summary.penalised_count:
        yield (
            f"{assignment} has a late penalty in {format_count(summary.penalised_count, 'score')}. "
            "Turn off Canvas's late policy before the import, or it deducts another."
        )
