"""Loads what feedback needs of given attempts, which need not be those that count for the staff."""

from collections.abc import Sequence

from sqlalchemy import select

from bigrade.gradebook.database import Gradebook
from bigrade.gradebook.formgrader_import import find_queued_edits
from bigrade.gradebook.manual_grade_store import load_stored_grades
from bigrade.gradebook.publication_tables import published_attempt
from bigrade.gradebook.scoring.attempt import Attempt
from bigrade.gradebook.scoring.manual_grade import AnswerId, ManualGrade


def load_attempt_manual_grades(
    gradebook: Gradebook, assignment: str, attempts: Sequence[Attempt]
) -> dict[int, dict[str, ManualGrade]]:
    """Return the manual grades, with their comments, by attempt id and then by question."""
    students = {attempt.student for attempt in attempts}
    with gradebook.read_transaction() as connection:
        grades = load_stored_grades(connection, assignment, students)
        grades |= {e.answer_id: e.new for e in find_queued_edits(connection, assignment, students)}
    return {
        attempt.id: {
            question: grade
            for question, answer in (attempt.summary.answers if attempt.summary else {}).items()
            if (grade := grades.get(AnswerId(attempt.student, question, answer.answer_hash)))
        }
        for attempt in attempts
    }


def load_migrated_spec_digest(gradebook: Gradebook, attempt: Attempt) -> str | None:
    """Return the `spec_digest` that `attempt` had, if a migration recorded its publication."""
    query = select(published_attempt.c.migrated_spec_digest).filter_by(
        assignment=attempt.assignment, student=attempt.student, attempt=attempt.id
    )
    with gradebook.read_transaction() as connection:
        return connection.scalars(query).first()
