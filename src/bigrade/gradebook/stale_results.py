"""Counts the results in Review that other tests than the current ones gave."""

from sqlalchemy import func, select

from bigrade.gradebook import tables
from bigrade.gradebook.attempt_tables import attempt
from bigrade.gradebook.database import Gradebook


def count_stale_submissions(gradebook: Gradebook, assignment: str) -> int:
    """Return the number of students whose counting attempt at `assignment` has a stale result."""
    projected = tables.projected_submission
    spec_digest = select(tables.assignment.c.spec_digest).filter_by(assignment=assignment)
    query = (
        select(func.count())
        .join_from(projected, attempt, attempt.c.id == projected.c.attempt)
        .where(projected.c.assignment == assignment)
        .where(attempt.c.exam_digest != spec_digest.scalar_subquery())
    )
    with gradebook.read_transaction() as connection:
        return connection.scalar(query) or 0
