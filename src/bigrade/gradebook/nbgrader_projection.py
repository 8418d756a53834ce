"""Projects the attempt that counts onto nbgrader's rows and autograded/."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from datetime import datetime
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, select

from bigrade.gradebook import attempt_tables, filesystem, tables
from bigrade.gradebook import nbgrader_tables as stock
from bigrade.gradebook.assignment_dates import load_assignment_dates
from bigrade.gradebook.assignment_grades import derive_assignment_grades
from bigrade.gradebook.attempts import load_metadata_files
from bigrade.gradebook.database import Gradebook
from bigrade.gradebook.group_marks import record_regraded_behaviours
from bigrade.gradebook.lost_files import load_or_rebuild_result
from bigrade.gradebook.nbgrader_grades import GradeRowWriter
from bigrade.gradebook.score_recording import record_scores
from bigrade.gradebook.scoring.attempt import Attempt
from bigrade.gradebook.scoring.scores import AssignmentGrade
from bigrade.gradebook.sql_builders import (
    RowBatch,
    load_rows_by_key,
    match_columns,
    update_rows,
    upsert_rows,
)
from bigrade.models.result import Result

STUDENTS_PER_TRANSACTION = 500


def update_nbgrader_projection(
    gradebook: Gradebook,
    assignment: str | None = None,
    students: Collection[str] | None = None,
    loaded_results: Mapping[int, Result] | None = None,
) -> None:
    """Update nbgrader's rows and autograded/, and log the totals that changed.

    `loaded_results`, by attempt id, saves reading them.

    The functions of this package call it themselves. The projection can become stale only through
    an edit of course_config.py, a save in formgrader, or a deleted directory.
    """
    if students is None:
        table = attempt_tables.attempt
        query = select(table.c.student).where(match_columns(table, assignment=assignment))
        with gradebook.read_transaction() as connection:
            students = connection.scalars(query.distinct()).all()
    sorted_students = sorted(students)
    # At least one transaction, since due dates are projected even without students.
    for start in range(0, len(sorted_students) or 1, STUDENTS_PER_TRANSACTION):
        batch = sorted_students[start : start + STUDENTS_PER_TRANSACTION]
        with gradebook.write_transaction() as connection:
            due_dates = _project_due_dates(gradebook, connection)
            grades_by_assignment = defaultdict(list)
            all_grades = list(derive_assignment_grades(gradebook, assignment, batch))
            record_scores(connection, all_grades)
            for grade in all_grades:
                if grade.attempt and grade.attempt.summary:
                    grades_by_assignment[grade.assignment].append(grade)
            for name, grades in grades_by_assignment.items():
                writer = _ProjectionWriter(
                    gradebook, connection, grades, due_dates[name], loaded_results or {}
                )
                writer.write_changes()


def _project_due_dates(gradebook: Gradebook, connection: Connection) -> dict[str, datetime | None]:
    """Write each assignment's effective due date to nbgrader's row, and return those dates."""
    nbgrader_rows = {row.name: row for row in connection.execute(stock.assignment.select())}
    query = select(tables.assignment.c.assignment, tables.assignment.c.mirrored_due)
    projected_dates = dict(connection.execute(query).all())
    assignment_dates = load_assignment_dates(gradebook)
    for name, dates in assignment_dates.items():
        row = nbgrader_rows.get(name)
        if row and not dates.due == tables.to_aware_utc(row.duedate) == projected_dates.get(name):
            nbgrader_columns = {"duedate": tables.to_naive_utc(dates.due)}
            update_rows(connection, stock.assignment, {row.id: nbgrader_columns})
            override = dates.due if dates.is_due_overridden else None
            columns = {"assignment": name, "due": override, "mirrored_due": dates.due}
            upsert_rows(connection, tables.assignment, [columns])
    return {name: dates.due for name, dates in assignment_dates.items()}


class _ProjectionWriter:
    """Projects `grades`, which are of one assignment. It writes only what differs."""

    def __init__(
        self,
        gradebook: Gradebook,
        connection: Connection,
        grades: list[AssignmentGrade],
        due: datetime | None,
        loaded_results: Mapping[int, Result],
    ) -> None:
        self.gradebook = gradebook
        self.connection = connection
        self.due = due
        self.loaded_results = loaded_results
        self.grades = {grade.student: grade for grade in grades}
        self.attempts = {grade.student: grade.attempt for grade in grades if grade.attempt}
        self.assignment = grades[0].assignment
        self.questions = grades[0].assignment_questions
        query = select(stock.assignment.c.id).filter_by(name=self.assignment)
        self.assignment_id: str = connection.scalar(query) or ""
        self.batch = RowBatch()
        self.stale_students: set[str] = set()  # whose grade and comment rows must be rewritten
        self.changed_students: list[str] = []  # whose feedback is out of date

    def write_changes(self) -> None:
        if not self.assignment_id:  # removed with `nbgrader db assignment remove`
            return
        notebook_ids = self._add_notebook_rows(self._add_submission_rows())
        self.batch.flush(self.connection)
        if self.stale_students:
            stale_ids = {student: notebook_ids[student] for student in sorted(self.stale_students)}
            writer = GradeRowWriter(
                self.connection, self.assignment, self.assignment_id, self.questions, stale_ids
            )
            for student in stale_ids:
                attempt = self.attempts[student]
                writer.add_attempt(attempt, self._load_result(attempt))
            writer.flush()
            record_regraded_behaviours(self.connection, self.assignment, stale_ids.keys())
        self._write_autograded_directories()
        filesystem.delete_feedback(self.gradebook.course, self.assignment, self.changed_students)

    def _add_submission_rows(self) -> dict[str, str]:
        """Queue the `submitted_assignment` rows, and return their ids by student."""
        table, students = stock.submitted_assignment, self.grades.keys()
        filters = {"assignment_id": self.assignment_id, "student_id": students}
        nbgrader_rows = load_rows_by_key(self.connection, table, ["student_id"], **filters)
        filters = {"assignment": self.assignment, "student": students}
        projected_rows = load_rows_by_key(
            self.connection, tables.projected_submission, ["student"], **filters
        )
        submission_ids = {}
        for student, grade in self.grades.items():
            attempt = self.attempts[student]
            nbgrader_row, projected_row = (
                nbgrader_rows.get((student,)),
                projected_rows.get((student,)),
            )
            key: dict[str, Any] = {"assignment": self.assignment, "student": student}
            extended_due = grade.due if grade.has_extension else None
            extension = extended_due - self.due if extended_due and self.due else None
            projected_extension = projected_row and projected_row["extension"]
            if nbgrader_row and self.due and nbgrader_row["extension"] != projected_extension:
                # The extension was granted or revoked through nbgrader.
                self.batch.add(tables.student_override, key | {"due": extended_due})
            elif nbgrader_row and not self.due and not projected_extension:
                extension = nbgrader_row["extension"]
            if not (
                nbgrader_row and projected_row and projected_row["result"] == attempt.result_id
            ):
                self.stale_students.add(student)
            new_row = key | {
                "attempt": attempt.id,
                "result": attempt.result_id,
                "status": grade.status,
                "extension": extension if self.due else None,
                "late_share": grade.lateness.penalty_fraction,
            }
            if new_row != projected_row:
                self.batch.add(tables.projected_submission, new_row)
                self.changed_students.append(student)
            submission_ids[student] = self.batch.add_if_changed(
                table,
                nbgrader_row,
                assignment_id=self.assignment_id,
                student_id=student,
                timestamp=tables.to_naive_utc(grade.submitted_at),
                extension=extension,
            )
        return submission_ids

    def _add_notebook_rows(self, submission_ids: dict[str, str]) -> dict[str, dict[str, str]]:
        """Queue the `submitted_notebook` rows, and return their ids by student and notebook id."""
        table, notebook = stock.submitted_notebook, stock.notebook.c
        query = select(notebook.id, notebook.name).filter_by(assignment_id=self.assignment_id)
        notebook_names = dict(self.connection.execute(query).all())
        existing_rows = load_rows_by_key(
            self.connection,
            table,
            ["assignment_id", "notebook_id"],
            assignment_id=submission_ids.values(),
            notebook_id=notebook_names.keys(),
        )
        row_ids: dict[str, dict[str, str]] = defaultdict(dict)
        for student, submission_id in submission_ids.items():
            for notebook_id, name in notebook_names.items():
                if (existing_row := existing_rows.get((submission_id, notebook_id))) is None:
                    self.stale_students.add(student)
                row_ids[student][notebook_id] = self.batch.add_if_changed(
                    table,
                    existing_row,
                    assignment_id=submission_id,
                    notebook_id=notebook_id,
                    late_submission_penalty=_compute_notebook_penalty(self.grades[student], name),
                )
        return row_ids

    def _load_result(self, attempt: Attempt) -> Result:
        return self.loaded_results.get(attempt.id) or load_or_rebuild_result(
            self.gradebook, attempt
        )

    def _write_autograded_directories(self) -> None:
        root = self.gradebook.course.ensure_private_directory("autograded")
        outdated = []
        for student, attempt in self.attempts.items():
            directory = Path(f"{root}/{student}/{self.assignment}")
            marker = f"{attempt.result_id} {attempt.submitted_at}"
            if not filesystem.has_result_marker(directory, marker):
                outdated.append((directory, attempt, marker))
        if not outdated:
            return
        metadata_files = load_metadata_files(self.gradebook, [entry[1] for entry in outdated])
        for directory, attempt, marker in outdated:
            if not (result_files := self._load_result(attempt).files):
                continue  # the result's file is lost
            files = result_files | metadata_files[attempt.id]
            files[filesystem.RESULT_MARKER_NAME] = marker.encode()
            filesystem.replace_directory(directory, files)


def _compute_notebook_penalty(grade: AssignmentGrade, notebook: str) -> float | None:
    """Return the part of the late penalty that falls on `notebook`, as nbgrader stores it."""
    if not grade.penalty:
        return None
    scores = grade.questions
    notebook_score = sum(
        scores[question.id].score or 0
        for question in grade.assignment_questions
        if question.notebook == notebook
    )
    return round(notebook_score * grade.lateness.penalty_fraction, 4)
