"""Overrides of course_config.py: an assignment's due date, a student's extension or excusal."""

from datetime import datetime
from typing import Any

from msgspec import Struct

from bigrade.gradebook import nbgrader_tables as stock
from bigrade.gradebook import tables
from bigrade.gradebook.assignment_dates import load_assignment_dates
from bigrade.gradebook.assignment_grades import load_assignment_grades
from bigrade.gradebook.database import Gradebook
from bigrade.gradebook.nbgrader_projection import update_nbgrader_projection
from bigrade.gradebook.sql_builders import upsert_rows
from bigrade.gradebook.students import require_student


class StudentOverride(Struct, frozen=True):
    assignment: str
    student: str
    extended_due: datetime | None
    is_extension_effective: bool  # it is later than the assignment's deadline
    is_excused: bool


def load_student_overrides(
    gradebook: Gradebook, assignment: str | None = None
) -> list[StudentOverride]:
    """Return the extensions and excusals on `assignment`, or on all assignments if None."""
    with gradebook.read_transaction() as connection:
        rows = connection.execute(tables.student_override.select()).all()
        grades = load_assignment_grades(gradebook, assignment, {row.student for row in rows})
        dates = load_assignment_dates(gradebook)
    stored_dates = {(row.assignment, row.student): row.due for row in rows}
    overrides = []
    for grade in grades:
        # The grade has the last word on a later date, which nbgrader may have changed or revoked.
        due, extended_due = dates[grade.assignment].due, grade.due if grade.has_extension else None
        stored_due = stored_dates.get((grade.assignment, grade.student))
        if not extended_due and stored_due and (due is None or stored_due <= due):
            extended_due = stored_due
        if extended_due or grade.status == "excused":
            overrides.append(
                StudentOverride(
                    grade.assignment,
                    grade.student,
                    extended_due,
                    grade.has_extension,
                    is_excused=grade.status == "excused",
                )
            )
    return overrides


def set_due_date(gradebook: Gradebook, assignment: str, due: datetime | None) -> None:
    """Override the due date in course_config.py, or remove the override if `due` is None."""
    with gradebook.write_transaction() as connection:
        row = {"assignment": assignment, "due": due, "mirrored_due": None}
        upsert_rows(connection, tables.assignment, [row])
        connection.execute(stock.assignment.update().filter_by(name=assignment), {"duedate": None})
        update_nbgrader_projection(gradebook, assignment)


def set_extension(gradebook: Gradebook, assignment: str, student: str, due: datetime | None) -> str:
    """Set the deadline of `student`, or remove it if `due` is None. Return their stored id."""
    return _set_student_override(gradebook, assignment, student, due=due)


def set_excused(gradebook: Gradebook, assignment: str, student: str, excused: bool = True) -> str:
    """Excuse `student` from `assignment`, or revoke the excusal. Return their stored id."""
    return _set_student_override(gradebook, assignment, student, excused=excused)


def _set_student_override(
    gradebook: Gradebook, assignment: str, raw_id: str, **columns: Any
) -> str:
    with gradebook.write_transaction() as connection:
        student = require_student(gradebook, raw_id)
        # Import any extension granted through nbgrader first, so that this one replaces it.
        update_nbgrader_projection(gradebook, assignment, [student])
        row = {"assignment": assignment, "student": student, **columns}
        upsert_rows(connection, tables.student_override, [row])
        update_nbgrader_projection(gradebook, assignment, [student])
    return student
