"""Counts an assignment's submissions in SQL, since deriving a large class's grades is slow."""

from typing import NamedTuple

from sqlalchemy import Select, func, select, union

from bigrade.gradebook import attempt_tables, tables
from bigrade.gradebook import nbgrader_tables as stock
from bigrade.gradebook.database import Gradebook
from bigrade.gradebook.group_offers import load_open_offers
from bigrade.gradebook.review_queries import FLAGGED_STATUSES, load_students_held_by_marks
from bigrade.gradebook.review_tables import regrade_request
from bigrade.gradebook.students import has_roster

_attempt = attempt_tables.attempt.c


class SubmissionCounts(NamedTuple):
    """Numbers of students."""

    submitted_count: int = 0
    missing_count: int = 0
    pending_count: int = 0  # with an attempt that has no result


def count_submissions(gradebook: Gradebook, assignment: str) -> SubmissionCounts:
    submitters = select(func.count(_attempt.student.distinct())).where(
        _attempt.assignment == assignment
    )
    student = stock.student.c.id
    enrolled = select(func.count(student))
    if has_roster(gradebook):
        student = tables.roster.c.student
        enrolled = select(func.count(student)).where(~tables.roster.c.dropped)
    attempts = select(_attempt.student).where(_attempt.assignment == assignment)
    has_attempt = attempts.where(_attempt.student == student).exists()
    queries = (
        submitters,
        enrolled.where(~has_attempt, student.not_in(_select_excused(assignment))),
        submitters.where(_attempt.exam_digest.is_(None)),
    )
    with gradebook.read_transaction() as connection:
        return SubmissionCounts(*(connection.scalar(query) or 0 for query in queries))


def count_open_requests(gradebook: Gradebook, assignment: str) -> int:
    """Return the number of regrade requests that have no reply."""
    query = select(func.count()).select_from(regrade_request)
    with gradebook.read_transaction() as connection:
        return connection.scalar(query.filter_by(assignment=assignment, replied=None)) or 0


def load_students_awaiting_review(gradebook: Gradebook, assignment: str) -> list[str]:
    """Return the sorted students whose total is held until a TA marks or settles something."""
    projected = tables.projected_submission.c
    flagged = select(projected.student).where(
        projected.assignment == assignment, projected.status.in_(FLAGGED_STATUSES)
    )
    with gradebook.read_transaction() as connection:
        students = load_students_held_by_marks(gradebook, assignment)
        for student, offers in load_open_offers(gradebook, assignment).items():
            if any(offer.changes_score for offer in offers):
                students.add(student)
        students.update(connection.scalars(union(flagged, _select_unscored_students(assignment))))
        return sorted(students.difference(connection.scalars(_select_excused(assignment))))


def _select_unscored_students(assignment: str) -> Select[tuple[str]]:
    """The condition on `grade` is that of the partial index `bigrade_unscored`."""
    grade, notebook, submission = stock.grade, stock.submitted_notebook, stock.submitted_assignment
    cell_ids = (
        select(stock.base_cell.c.id)
        .select_from(stock.base_cell.join(stock.notebook).join(stock.assignment))
        .where(stock.assignment.c.name == assignment)
    )
    notebook_ids = select(grade.c.notebook_id).where(
        grade.c.auto_score.is_(None), grade.c.manual_score.is_(None), grade.c.cell_id.in_(cell_ids)
    )
    return (
        select(submission.c.student_id)
        .join_from(notebook, submission, notebook.c.assignment_id == submission.c.id)
        .where(notebook.c.id.in_(notebook_ids))
    )


def _select_excused(assignment: str) -> Select[tuple[str]]:
    override = tables.student_override.c
    return select(override.student).where(override.assignment == assignment, override.excused)
