"""What a TA should know about the attempts behind the answers in Review."""

from typing import NamedTuple

from bigrade import gradebook as gb
from bigrade.services.review.context import ReviewContext


class AttemptStatus(NamedTuple):
    attempt_count: int
    counting_number: int  # from 1, in the order in which the attempts were recorded
    is_stale: bool  # older tests graded it, so a regrade is due


def find_attempt_status(context: ReviewContext, student: str) -> AttemptStatus | None:
    """Return None if the attempt in Review is no longer stored."""
    gradebook, assignment = context.gradebook, context.assignment
    attempts = gb.load_attempts(gradebook, assignment, [student])
    result_ids = [attempt.result_id for attempt in attempts]
    if (result_id := context.cohort.result_ids[student]) not in result_ids:
        return None
    is_stale = False
    spec_digest = gb.load_assignment_dates(gradebook)[assignment].spec_digest
    if spec_digest and any(each.spec_digest != spec_digest for each in attempts):  # saves deriving
        grade = gb.find_assignment_grade(gradebook, assignment, student)
        is_stale = grade is not None and grade.is_stale
    return AttemptStatus(len(attempts), result_ids.index(result_id) + 1, is_stale)
