"""The late policy: the penalty for a submission time."""

import math
from collections.abc import Sequence
from datetime import datetime

from msgspec import Struct

from bigrade.course import LatePolicy
from bigrade.gradebook.scoring.attempt import Attempt

SECONDS_PER_DAY = 86_400  # also across a change of the clocks


class Lateness(Struct, frozen=True, gc=False):
    seconds: int = 0  # after the student's deadline, including the grace period
    days: int = 0  # after the grace period, rounded up
    slip_days: int = 0  # how many of `days` are paid for with slip days
    penalty_fraction: float = 0  # of the score that is lost
    is_past_cutoff: bool = False


ON_TIME = Lateness()


def compute_lateness(
    time: datetime | None, due: datetime | None, policy: LatePolicy, slip_days: int
) -> Lateness:
    """Return the lateness of work submitted at `time` by a student with `slip_days` left."""
    if time is None or due is None or time <= due:
        return ON_TIME
    seconds = math.ceil((time - due).total_seconds())
    days_past_grace = max(0, seconds - policy.grace_minutes * 60) / SECONDS_PER_DAY
    days = math.ceil(days_past_grace)
    slip_days_used = min(days, slip_days)
    if policy.cutoff_days is not None and days_past_grace - slip_days_used > policy.cutoff_days:
        return Lateness(seconds, days, 0, 1, is_past_cutoff=True)
    return Lateness(
        seconds,
        days,
        slip_days_used,
        min(1, (days - slip_days_used) * policy.percent_per_day / 100),
    )


def compute_penalty(score: float, penalty_fraction: float) -> float:
    """Return the points deducted from `score`. A negative score is not penalised."""
    return round(max(0, score) * penalty_fraction, 4)


def get_first_submission_time(attempt: Attempt, attempts: Sequence[Attempt]) -> datetime | None:
    """Return the earliest `submitted_at` in `attempts` with the digest of `attempt`.

    An undated attempt is on time, so it takes no other's time unless it was reported as late.
    """
    if len(attempts) == 1 or not (attempt.submitted_at or attempt.is_reported_late):
        return attempt.submitted_at
    times = (other.submitted_at for other in attempts if other.digest == attempt.digest)
    return min(filter(None, times), default=None)
