"""Loads the facts that `scoring` derives assignment grades from. No total is ever stored."""

from collections.abc import Callable, Collection, Container, Iterator
from datetime import UTC, datetime
from typing import NamedTuple

from msgspec import structs
from sqlalchemy import Connection, select

from bigrade.gradebook import nbgrader_tables as stock
from bigrade.gradebook import tables
from bigrade.gradebook.assignment_dates import has_vanished, load_assignment_dates
from bigrade.gradebook.attempts import load_attempts
from bigrade.gradebook.choice_loading import load_attempt_choices
from bigrade.gradebook.database import Gradebook
from bigrade.gradebook.group_offers import load_open_offers
from bigrade.gradebook.manual_score_loading import add_manual_grades
from bigrade.gradebook.questions import load_questions_by_assignment
from bigrade.gradebook.scoring.attempt import Attempt
from bigrade.gradebook.scoring.derivation import AssignmentScorer
from bigrade.gradebook.scoring.scores import AssignmentGrade
from bigrade.gradebook.scoring.slip_day_doubts import SlipDayDoubts
from bigrade.gradebook.scoring.work import WorkByStudent
from bigrade.gradebook.sql_builders import match_columns
from bigrade.gradebook.students import has_roster, resolve_student_ids

_NO_DUE_DATE = datetime.max.replace(tzinfo=UTC)  # sorts last


class GradeView(NamedTuple):
    """Selects the facts that are scored, for a preview or for the grades as they were published."""

    # Given an assignment and its attempts by the selected students, returns those to score.
    transform_attempts: Callable[[str, list[Attempt]], list[Attempt]] | None = None
    holds_stale_results: bool = True
    # By assignment and student. No group's offer, or regrade of an earlier assignment, holds these.
    shown_totals: Container[tuple[str, str]] = ()


CURRENT_VIEW = GradeView()


def load_assignment_grades(
    gradebook: Gradebook,
    assignment: str | None = None,
    students: Collection[str] | None = None,
    view: GradeView = CURRENT_VIEW,
) -> list[AssignmentGrade]:
    """Return the grades of registered assignments, ordered by due date and then by student.

    A student without work is included, unless they have been dropped or are not on the roster.
    An assignment that is removed or has vanished is included only if it is `assignment`.
    """
    with gradebook.read_transaction():
        if students is not None:
            students = set(resolve_student_ids(gradebook, students).values())
        grades = derive_assignment_grades(gradebook, assignment, students, view)
        return [grade for grade in grades if assignment in (None, grade.assignment)]


def find_assignment_grade(
    gradebook: Gradebook, assignment: str, student: str
) -> AssignmentGrade | None:
    return next(iter(load_assignment_grades(gradebook, assignment, [student])), None)


def get_linked_scope(gradebook: Gradebook, assignment: str | None) -> str | None:
    """Return `assignment`, or None for every assignment if slip days link them."""
    return None if gradebook.course.settings.late.slip_days else assignment


def derive_assignment_grades(
    gradebook: Gradebook,
    assignment: str | None,
    students: Collection[str] | None,
    view: GradeView = CURRENT_VIEW,
) -> Iterator[AssignmentGrade]:
    """Yield the grades of `assignment`, or of every assignment if slip days link them."""
    policy = gradebook.course.settings.late
    with gradebook.read_transaction() as connection:
        dates = load_assignment_dates(gradebook)
        questions = load_questions_by_assignment(
            connection, get_linked_scope(gradebook, assignment)
        )
        query = (
            select(stock.student.c.id, tables.roster.c.dropped)
            .outerjoin(tables.roster, tables.roster.c.student == stock.student.c.id)
            .where(match_columns(stock.student, id=students))
        )
        roster_rows = sorted(map(tuple, connection.execute(query)))
        course_has_roster = has_roster(gradebook)
        slip_days_left = {student: policy.slip_days for student, _ in roster_rows}
        slip_day_doubts = SlipDayDoubts(policy)
        for name in sorted(questions, key=lambda name: (dates[name].due or _NO_DUE_DATE, name)):
            is_removed = dates[name].is_removed or has_vanished(gradebook.course, name)
            if is_removed and name != assignment:
                continue
            spec_digest = dates[name].spec_digest if view.holds_stale_results else None
            scorer = AssignmentScorer(name, questions[name], dates[name].due, policy, spec_digest)
            work_by_student = _load_student_work(gradebook, name, dates[name].due, students, view)
            for student, is_dropped in roster_rows:
                work = work_by_student[student]
                work.is_off_roster = course_has_roster and is_dropped is None
                grade = scorer.compute_grade(work, slip_days_left[student])
                if is_removed:
                    grade = structs.replace(grade, is_removed=True)
                else:
                    slip_days_left[student] = grade.slip_days_left
                    grade = slip_day_doubts.hold_if_in_doubt(
                        grade, (name, student) in view.shown_totals
                    )
                if grade.status != "missing" or not (work.is_off_roster or is_dropped):
                    yield grade


def _load_student_work(
    gradebook: Gradebook,
    assignment: str,
    due: datetime | None,
    students: Collection[str] | None,
    view: GradeView,
) -> WorkByStudent:
    work = WorkByStudent()
    attempts = load_attempts(gradebook, assignment, students)
    if view.transform_attempts:
        attempts = view.transform_attempts(assignment, attempts)
    for attempt in attempts:
        work[attempt.student].attempts.append(attempt)
    with gradebook.read_transaction() as connection:
        table = tables.student_override
        query = table.select().where(match_columns(table, assignment=assignment, student=students))
        for row in connection.execute(query).all():
            work[row.student].extended_due = row.due
            work[row.student].is_excused = row.excused
        _add_nbgrader_submissions(connection, work, assignment, due, students)
        if len(attempts) <= 1 and not any(attempt.summary for attempt in attempts):
            return work  # no mark, choice or offer can apply, as for most receipts
        add_manual_grades(connection, work, assignment, students)
        for choice in load_attempt_choices(connection, assignment, students):
            # The chosen attempt may be outside the view. The choice before it then stays in force.
            own_work = work[choice.student]
            if choice.digest in (None, *(attempt.digest for attempt in own_work.attempts)):
                own_work.choice = choice
    for student, offers in load_open_offers(gradebook, assignment, students).items():
        if (assignment, student) not in view.shown_totals:
            work[student].open_offers = offers
    return work


def _add_nbgrader_submissions(
    connection: Connection,
    work: WorkByStudent,
    assignment: str,
    due: datetime | None,
    students: Collection[str] | None,
) -> None:
    """Add to `work` who has a submission in nbgrader's rows, and the extensions granted there."""
    submission, projected = stock.submitted_assignment.c, tables.projected_submission.c
    assignment_id = select(stock.assignment.c.id).filter_by(name=assignment).scalar_subquery()
    is_same = (projected.assignment == assignment) & (projected.student == submission.student_id)
    query = (
        select(submission.student_id, submission.extension, projected.extension)
        .outerjoin(tables.projected_submission, is_same)
        .where(submission.assignment_id == assignment_id)
        .where(match_columns(stock.submitted_assignment, student_id=students))
    )
    for student, extension, projected_extension in connection.execute(query).all():
        work[student].has_nbgrader_submission = True
        if due and extension != projected_extension:
            work[student].extended_due = due + extension if extension else None
