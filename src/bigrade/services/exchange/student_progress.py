"""What one student may see of their attempts and grades, for each assignment."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

from msgspec import structs

from bigrade.course import Course
from bigrade.exchange.messages import Receipt
from bigrade.gradebook import (
    AssignmentDates,
    AssignmentGrade,
    Attempt,
    Gradebook,
    load_assignment_dates,
    load_attempts,
)
from bigrade.gradebook.assignment_dates import has_vanished
from bigrade.gradebook.assignment_grades import get_linked_scope
from bigrade.gradebook.publication_view import (
    PublishedGrade,
    has_active_extension,
    load_published_grades,
)
from bigrade.gradebook.scoring.attempt_selection import has_work
from bigrade.gradebook.scoring.late_policy import (
    ON_TIME,
    Lateness,
    compute_lateness,
    get_first_submission_time,
)
from bigrade.services.exchange.receipts import build_receipts


@dataclass(frozen=True)
class AssignmentProgress:
    """One student's view of an assignment. Attempts are numbered from 1."""

    assignment: str
    dates: AssignmentDates
    due: datetime | None  # with the student's extension
    has_extension: bool
    is_excused: bool
    attempts: list[Attempt]
    receipts: list[Receipt]
    lateness: Lateness  # of the attempt that counts or, until that is published, of the last
    slip_days_left: int
    published_grade: AssignmentGrade | None  # None until it is published to this student
    has_newer_attempt: bool  # with other files than those published
    early_result_numbers: set[int]  # the attempts whose automatic results the student may see
    # The attempts that will have a preview once graded. For others, even that status is secret.
    pending_early_result_numbers: set[int]
    early_results_left: int | None  # the remaining quota, if the assignment has early results

    @property
    def is_last_attempt_empty(self) -> bool:
        """Whether the last attempt has nothing to grade."""
        return bool(self.attempts) and not has_work(self.attempts[-1])

    @property
    def standing_number(self) -> int | None:
        """The number of the last attempt with work or, if that is published, of the one graded."""
        number = self.graded_attempt_number
        if number and not self.has_newer_attempt and has_work(self.attempts[number - 1]):
            return number
        return _find_last_work_number(self.attempts)

    @property
    def graded_attempt_number(self) -> int | None:
        """The number of the attempt that the published grade is for, if it has feedback."""
        grade = self.published_grade
        if not (grade and grade.attempt and grade.attempt.summary) or grade.is_stale:
            return None
        return [each.id for each in self.attempts].index(grade.attempt.id) + 1


def load_progress(
    gradebook: Gradebook, student: str, assignment: str | None = None
) -> list[AssignmentProgress]:
    """Return each assignment that is open or that `student` has attempted, by due date.

    With `assignment`, return at most that one.
    """
    # Slip days make one assignment's lateness depend on the earlier assignments.
    selected = get_linked_scope(gradebook, assignment)
    progress = _iterate_progress(gradebook, student, selected)
    return [each for each in progress if assignment in (None, each.assignment)]


def _iterate_progress(
    gradebook: Gradebook, student: str, assignment: str | None
) -> Iterator[AssignmentProgress]:
    with gradebook.read_transaction():
        dates = load_assignment_dates(gradebook)
        published = load_published_grades(gradebook, assignment, [student])
        all_attempts = load_attempts(gradebook, assignment, [student])
    grades = {each.grade.assignment: each for each in published}
    slip_days = gradebook.course.settings.late.slip_days
    for name in sorted(dates, key=lambda name: (dates[name].due is None, dates[name].due, name)):
        attempts = [attempt for attempt in all_attempts if attempt.assignment == name]
        is_listed = (dates[name].released_at or attempts) and not dates[name].is_removed
        if is_listed and assignment in (None, name):
            progress = _build_progress(
                gradebook.course, name, dates[name], grades.get(name), attempts, slip_days
            )
            if not has_vanished(gradebook.course, name):
                slip_days = progress.slip_days_left
            yield progress


def _build_progress(
    course: Course,
    assignment: str,
    dates: AssignmentDates,
    published: PublishedGrade | None,
    attempts: list[Attempt],
    slip_days: int,
) -> AssignmentProgress:
    grade = published.grade if published else None
    due, policy = grade.due if grade else dates.due, course.settings.late
    if grade and has_active_extension(grade):
        dates = structs.replace(dates, published_at=None)
    attempt_lateness = [
        compute_lateness(get_first_submission_time(attempt, attempts), due, policy, slip_days)
        for attempt in attempts
    ]
    quota = course.settings.early_results.get(assignment)
    visible_numbers, early_results_left = _select_early_results(attempts, quota)
    published_grade = grade if published and published.is_visible else None
    # Which attempt counts depends on the scores, so it is as secret as they are.
    lateness = (ON_TIME, *attempt_lateness)[_find_last_work_number(attempts) or -1]
    if published_grade:
        lateness = published_grade.lateness
    is_excused = grade is not None and grade.status == "excused"
    pending_numbers = {number for number in visible_numbers if not attempts[number - 1].summary}
    if dates.spec_digest and not (published and published.was_shown):
        pending_numbers |= {
            number
            for number in visible_numbers
            if attempts[number - 1].spec_digest != dates.spec_digest
        }
    return AssignmentProgress(
        assignment,
        dates,
        due,
        has_extension=grade is not None and grade.has_extension,
        is_excused=is_excused,
        attempts=attempts,
        receipts=build_receipts(course, attempts, attempt_lateness),
        lateness=lateness,
        slip_days_left=max(0, slip_days - (0 if is_excused else lateness.slip_days)),
        published_grade=published_grade,
        has_newer_attempt=bool(dates.published_at and published and published.has_newer_attempt),
        early_result_numbers=visible_numbers - pending_numbers,
        pending_early_result_numbers=pending_numbers,
        early_results_left=None if dates.published_at else early_results_left,
    )


def _find_last_work_number(attempts: Sequence[Attempt]) -> int | None:
    return max((n for n, attempt in enumerate(attempts, 1) if has_work(attempt)), default=None)


def _select_early_results(
    attempts: Sequence[Attempt], quota: int | None
) -> tuple[set[int], int | None]:
    """Return the numbers of the `attempts` within `quota`, and how much of `quota` is left.

    An attempt that repeats a digest, or has nothing to grade, uses none of it.
    """
    if quota is None:
        return set(), None
    distinct = dict.fromkeys(each.digest for each in attempts if has_work(each))
    digests = list(distinct)[:quota]
    numbers = {number for number, attempt in enumerate(attempts, 1) if attempt.digest in digests}
    return numbers, quota - len(digests)
