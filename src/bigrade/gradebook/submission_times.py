"""Lets staff give the submission time of work that did not come through the hub."""

from datetime import datetime

from sqlalchemy import select

from bigrade.course.dates import format_timestamp
from bigrade.gradebook import attempt_tables
from bigrade.gradebook.assignment_grades import find_assignment_grade, load_assignment_grades
from bigrade.gradebook.attempt_recording import StagedSubmission, correct_submission_time
from bigrade.gradebook.attempts import load_attempts, load_metadata_files
from bigrade.gradebook.database import Gradebook
from bigrade.gradebook.nbgrader_projection import update_nbgrader_projection
from bigrade.gradebook.scoring.scores import AssignmentGrade
from bigrade.gradebook.scoring.unknown_lateness import is_awaiting_time
from bigrade.gradebook.submission_export import export_attempts
from bigrade.gradebook.submission_import import import_submissions
from bigrade.models.errors import ConflictError, NotFoundError


def load_grades_awaiting_time(gradebook: Gradebook) -> list[AssignmentGrade]:
    """Return the held grades whose attempt is late by an unknown amount."""
    columns = attempt_tables.attempt.c
    query = select(columns.assignment, columns.student).where(
        columns.is_reported_late, columns.time.is_(None)
    )
    with gradebook.read_transaction() as connection:
        rows = connection.execute(query).all()
        grades = [
            grade
            for name in sorted({assignment for assignment, _ in rows})
            for grade in load_assignment_grades(gradebook, name, {s for a, s in rows if a == name})
        ]
    return [grade for grade in grades if is_awaiting_time(grade) and not grade.is_removed]


def set_submission_time(
    gradebook: Gradebook, assignment: str, student: str, time: datetime
) -> tuple[int, int]:
    """Date the attempt whose unknown time holds the total or, without one, the last attempt.

    Return its number, from 1, and the number of the student's attempts.
    """
    with gradebook.write_transaction():
        import_submissions(gradebook, assignment, student)
        if not (attempts := load_attempts(gradebook, assignment, [student])):
            raise NotFoundError(f"{student} has not handed in {assignment}.")
        grade = find_assignment_grade(gradebook, assignment, student)
        attempt = (grade and is_awaiting_time(grade) and grade.attempt) or attempts[-1]
        if any(a.receipt_text is not None for a in attempts if a.digest == attempt.digest):
            raise ConflictError(
                f"{student} handed these files in on the hub, which recorded their time. "
                "Give an extension instead."
            )
        metadata_files = load_metadata_files(gradebook, [attempt])[attempt.id]
        metadata_files["timestamp.txt"] = format_timestamp(time)
        staged = StagedSubmission(student, attempt.digest, time, metadata_files)
        correct_submission_time(gradebook, assignment, staged)
        # An outdated timestamp.txt would be imported as another attempt.
        for last in {each.directory_name: each for each in attempts}.values():
            if last.digest == attempt.digest:
                export_attempts(gradebook, assignment, [last])
        update_nbgrader_projection(gradebook, assignment, [student])
    return attempts.index(attempt) + 1, len(attempts)
