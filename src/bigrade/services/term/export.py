"""Exports grades as CSV, and reports which scores the file leaves blank or leaves out."""

import os
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from bigrade import gradebook as gb
from bigrade.gradebook.assignment_removal import (
    list_active_assignments,
    list_vanished_assignments,
    require_active_assignment,
)
from bigrade.gradebook.publication import load_changes_since_publication
from bigrade.grading.backends.base import Backend
from bigrade.models.errors import ValidationError
from bigrade.services.grading.freshness import (
    RefreshReport,
    regrade_earlier_assignments,
    regrade_stale_work,
)
from bigrade.services.lms import canvas, moodle
from bigrade.services.lms.grades_csv import format_csv, format_grades_csv, get_final_score
from bigrade.services.term.roster import list_roster

EXPORT_FORMATS = ("csv", "canvas", "moodle")

GradeColumns = Mapping[str, Mapping[str, gb.AssignmentGrade]]  # by assignment, then by student


@dataclass(frozen=True)
class AssignmentSummary:
    """The students who have no score for one assignment, by cause."""

    assignment: str
    max_score: float
    has_submissions: bool
    has_scores: bool
    penalised_count: int
    held_students: list[str]
    stale_students: list[str]  # those of `held_students` whom older graders scored
    missing_students: list[str]
    excused_students: list[str]


@dataclass
class GradeExport:
    export_format: str
    refreshes: list[RefreshReport]
    vanished_assignments: list[str]
    text: str = ""
    summaries: list[AssignmentSummary] = field(default_factory=list)
    canvas_columns: dict[str, canvas.CanvasColumn] = field(default_factory=dict)
    # The students whom a file for an LMS leaves out.
    unenrolled_students: list[str] = field(default_factory=list)
    unidentified_students: list[str] = field(default_factory=list)  # Moodle could not match them
    incomplete_students: list[str] = field(default_factory=list)  # a blank could clear their grade
    has_blanks: bool = False
    unscalable_assignments: list[str] = field(default_factory=list)  # 0 points here, not in Canvas
    # By assignment, the students whose newer attempt is exported but not published.
    unpublished_students: dict[str, Sequence[str]] = field(default_factory=dict)

    def write_file(self, path: Path) -> None:
        """Write `text` to `path`. A new file gets mode 0600."""
        with open(path, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(self.text.encode())


def export_grades(
    gradebook: gb.Gradebook,
    export_format: str = "csv",
    assignments: Collection[str] = (),
    students: Collection[str] = (),
    *,
    backend: Backend | None = None,
    skip_incomplete: bool = False,
) -> GradeExport:
    """Export the grades of `assignments` and `students`. An empty collection selects all.

    Stale work is regraded on `backend`, or held without one. With `skip_incomplete`, a file for
    an LMS leaves out each student who would have a blank cell.
    """
    if export_format not in EXPORT_FORMATS:
        raise ValidationError(
            f"There is no format {export_format!r}. Choose from: {', '.join(EXPORT_FORMATS)}."
        )
    selected = [require_active_assignment(gradebook, name) for name in assignments]
    names = selected or list_active_assignments(gradebook)
    # The report omits an error in an assignment that is not exported.
    refreshes = regrade_earlier_assignments(gradebook, names, backend, *students)
    refreshes = [report for report in refreshes if not report.spec_error]
    refreshes += (regrade_stale_work(gradebook, name, backend, *students) for name in names)
    export = GradeExport(export_format, refreshes, list_vanished_assignments(gradebook))
    with gradebook.read_transaction():
        for name in names:
            if unpublished := load_changes_since_publication(gradebook, name).unpublished_students:
                export.unpublished_students[name] = unpublished
        only_assignment = selected[0] if len(selected) == 1 else None
        grades = gb.load_assignment_grades(gradebook, only_assignment, students or None)
        grades = [grade for grade in grades if grade.assignment in selected or not selected]
        if export_format == "csv":
            export.text = format_grades_csv(gradebook, grades)
            export.summaries = _summarise_assignments(grades)
            return export
        roster = list_roster(gradebook)
    _build_lms_file(gradebook, export, roster, grades, skip_incomplete)
    return export


def _build_lms_file(
    gradebook: gb.Gradebook,
    export: GradeExport,
    roster: Sequence[gb.StudentRecord],
    grades: Sequence[gb.AssignmentGrade],
    skip_incomplete: bool,
) -> None:
    """Fill in `export`. Both systems read a blank cell as clearing the grade that they have."""
    # Moodle rejects the whole file if it has one student who is not enrolled.
    graded_ids, enrolled_ids = {grade.student for grade in grades}, {each.id for each in roster}
    export.unenrolled_students = sorted(graded_ids - enrolled_ids)
    records = [record for record in roster if record.id in graded_ids]
    grades = [grade for grade in grades if grade.student in enrolled_ids]
    export.summaries = _summarise_assignments(grades)
    scored_assignments = [each.assignment for each in export.summaries if each.has_scores]
    columns: dict[str, dict[str, gb.AssignmentGrade]] = {name: {} for name in scored_assignments}
    for grade in grades:
        if grade.assignment in columns:
            columns[grade.assignment][grade.student] = grade
    if is_canvas := export.export_format == "canvas":
        dates = gb.load_assignment_dates(gradebook)
        former_names = {name: dates[name].former_names for name in scored_assignments}
        export.canvas_columns = canvas.match_columns(gradebook.course, former_names)
        for summary in export.summaries:
            column = export.canvas_columns.get(summary.assignment)
            if column and column.points_possible and not summary.max_score:
                export.unscalable_assignments.append(summary.assignment)
                del columns[summary.assignment], export.canvas_columns[summary.assignment]
    records = _drop_incomplete_records(export, records, columns, skip_incomplete)
    if is_canvas:
        export.text = format_csv(canvas.build_grade_rows(records, columns, export.canvas_columns))
    else:
        identifiable = moodle.select_identifiable_records(records)
        export.unidentified_students = sorted(
            {r.id for r in records} - {r.id for r in identifiable}
        )
        export.text = format_csv(moodle.build_grade_rows(identifiable, columns))


def _drop_incomplete_records(
    export: GradeExport,
    records: Sequence[gb.StudentRecord],
    columns: GradeColumns,
    skip_incomplete: bool,
) -> list[gb.StudentRecord]:
    """Drop each student with a blank where Canvas is known to have a grade, or with any blank."""
    kept = []
    for record in records:
        blank_assignments = [
            assignment
            for assignment, by_student in columns.items()
            if get_final_score(grade := by_student[record.id]) is None
            and not (export.export_format == "canvas" and grade.status == "excused")
        ]
        would_clear = export.canvas_columns and any(
            record.lms_user_id in export.canvas_columns[assignment].graded_user_ids
            for assignment in blank_assignments
        )
        if would_clear or (skip_incomplete and blank_assignments):
            export.incomplete_students.append(record.id)
        else:
            kept.append(record)
            export.has_blanks |= bool(blank_assignments)
    return kept


def _summarise_assignments(grades: Sequence[gb.AssignmentGrade]) -> list[AssignmentSummary]:
    grades_by_assignment = defaultdict(list)
    for grade in grades:
        grades_by_assignment[grade.assignment].append(grade)
    return [
        AssignmentSummary(
            assignment,
            own[0].max_score,
            has_submissions=any(grade.attempt or grade.is_held for grade in own),
            has_scores=any(get_final_score(grade) is not None for grade in own),
            penalised_count=sum(grade.penalty > 0 and not grade.is_held for grade in own),
            held_students=[grade.student for grade in own if grade.is_held],
            stale_students=[grade.student for grade in own if grade.is_stale],
            missing_students=[grade.student for grade in own if grade.status == "missing"],
            excused_students=[grade.student for grade in own if grade.status == "excused"],
        )
        for assignment, own in grades_by_assignment.items()
    ]
