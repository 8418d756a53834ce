"""Holds the totals that depend on an attempt which an LMS reported as late, without its time."""

from datetime import datetime

from bigrade.course import LatePolicy
from bigrade.gradebook.scoring.attempt import Attempt
from bigrade.gradebook.scoring.late_policy import get_first_submission_time
from bigrade.gradebook.scoring.scores import AssignmentGrade
from bigrade.gradebook.scoring.work import StudentWork

# A settlement stores the reasons that it covers: do not reword this.
UNKNOWN_LATENESS_REASON = (
    "it is late by an unknown amount: give its time, or settle it to count it as on time"
)


def list_lateness_reasons(
    work: StudentWork, attempt: Attempt, due: datetime | None, policy: LatePolicy
) -> list[str]:
    """Return a reason for review if the unknown time of `attempt` could change the total."""
    if not (due and attempt.is_reported_late) or get_first_submission_time(attempt, work.attempts):
        return []
    has_cost = policy.percent_per_day or policy.slip_days or policy.cutoff_days is not None
    may_not_count = policy.attempt == "last_on_time" and len(work.attempts) > 1
    return [UNKNOWN_LATENESS_REASON] if has_cost or may_not_count else []


def is_awaiting_time(grade: AssignmentGrade) -> bool:
    """Return whether the attempt that counts is late by an unknown amount, and is not settled."""
    return bool(
        grade.attempt
        and grade.attempt.is_reported_late
        and grade.submitted_at is None
        and grade.due
        and grade.status not in ("graded", "excused")
    )
