"""Records which attempts and totals a publication covers, and reports what has changed since."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import UTC, datetime
from typing import Any

from msgspec import Struct, msgpack
from sqlalchemy import Connection, bindparam, func, select

from bigrade.gradebook import attempt_tables, tables
from bigrade.gradebook.assignment_dates import load_assignment_dates
from bigrade.gradebook.assignment_grades import get_linked_scope, load_assignment_grades
from bigrade.gradebook.attempts import load_attempts
from bigrade.gradebook.database import Gradebook
from bigrade.gradebook.publication_tables import published_attempt, published_total
from bigrade.gradebook.publication_view import PublishedGrade, load_published_grades
from bigrade.gradebook.score_changes import ScoreChange
from bigrade.gradebook.score_recording import QuestionScores, diff_question_scores, record_scores
from bigrade.gradebook.score_tables import recorded_score
from bigrade.gradebook.scoring.attempt import Attempt
from bigrade.gradebook.sql_builders import match_columns, upsert_rows

_total = published_total.c
_decode_question_scores = msgpack.Decoder(QuestionScores).decode


class PublicationChanges(Struct, frozen=True):
    """How an assignment differs from its last publication."""

    # Those whose grade waits for the next publication. The same files again do not count.
    unpublished_students: tuple[str, ...] = ()
    # From the totals that were published to the current ones. Others than the above see theirs.
    score_changes: tuple[ScoreChange, ...] = ()


def record_publication(gradebook: Gradebook, assignment: str) -> list[PublishedGrade]:
    """Publish every attempt at `assignment`, and return the grades of the students with one."""
    with gradebook.write_transaction() as connection:
        shown_before = _load_shown_without_newer_attempt(gradebook, assignment)
        grades = load_assignment_grades(gradebook, assignment)
        record_scores(connection, grades)
        delete_publication(gradebook, assignment)
        _set_publication_time(connection, assignment, datetime.now(UTC))
        attempt_rows = [
            {"assignment": assignment, "student": each.student, "attempt": each.id}
            | {"digest": each.digest, "is_covered": True}
            for each in _drop_ungraded_repeats(load_attempts(gradebook, assignment))
        ]
        upsert_rows(connection, published_attempt, attempt_rows)
        students = {row["student"] for row in attempt_rows}
        last_id = connection.scalar(select(func.max(attempt_tables.attempt.c.id)))
        recorded = select(recorded_score).filter_by(assignment=assignment)
        scores = {row.student: row._asdict() for row in connection.execute(recorded)}
        no_scores = {"assignment": assignment, "score": None, "question_scores": msgpack.encode({})}
        total_rows: list[dict[str, Any]] = [
            scores.get(student, no_scores)
            | {"student": student, "is_shown": student in shown_before, "last_attempt": last_id}
            for student in students
        ]
        upsert_rows(connection, published_total, total_rows)
        published = load_published_grades(gradebook, assignment, [g.student for g in grades])
        _mark_shown(connection, assignment, published)
        return [each for each in published if each.grade.attempt or each.grade.is_held]


def delete_publication(gradebook: Gradebook, assignment: str) -> None:
    with gradebook.write_transaction() as connection:
        for table in (published_attempt, published_total):
            connection.execute(table.delete().filter_by(assignment=assignment))
        _set_publication_time(connection, assignment, None)


def record_shown_totals(
    gradebook: Gradebook, assignment: str, students: Collection[str] | None = None
) -> None:
    """Record who sees a total now. Call it before the graders change or an attempt is added.

    A total can appear without a write to these tables: it is marked, or an extension ends.
    """
    scope = get_linked_scope(gradebook, assignment)
    query = select(_total.assignment, _total.student).where(
        match_columns(published_total, assignment=scope, student=students), ~_total.is_shown
    )
    with gradebook.write_transaction() as connection:
        students_by_assignment = defaultdict(list)
        for name, student in connection.execute(query).all():
            students_by_assignment[name].append(student)
        for name, unshown in students_by_assignment.items():
            _mark_shown(connection, name, load_published_grades(gradebook, name, unshown))


def list_published_assignments(gradebook: Gradebook, assignment: str) -> list[str]:
    """Return the published assignments whose totals `assignment` can affect."""
    scope = get_linked_scope(gradebook, assignment)
    dates = load_assignment_dates(gradebook)
    return [name for name, each in dates.items() if each.published_at and scope in (None, name)]


def load_published_students(gradebook: Gradebook, assignment: str) -> set[str]:
    """Return the students who have been shown a total, so that it may not move unasked."""
    with gradebook.read_transaction() as connection:
        others = _select_students(connection, assignment, is_shown=False)
        return _select_students(connection, assignment, is_shown=True) | {
            each.grade.student
            for each in load_published_grades(gradebook, assignment, others)
            if each.has_visible_total
        }


def load_changes_since_publication(gradebook: Gradebook, assignment: str) -> PublicationChanges:
    """Return how `assignment` differs from its last publication. Without one, nothing differs."""
    with gradebook.read_transaction() as connection:
        dates = load_assignment_dates(gradebook).get(assignment)
        if not (dates and dates.published_at):
            return PublicationChanges()
        changes = _select_score_changes(connection, assignment)
        students = _select_students_with_uncovered_attempt(connection, assignment)
        if gradebook.course.settings.late.slip_days:
            # A later attempt at an earlier assignment moves a penalty only for the staff.
            students |= changes.keys()
        unpublished = []
        for each in load_published_grades(gradebook, assignment, students):
            change = changes.get(each.grade.student)
            is_outdated = change and each.has_visible_total and change.score[1] != each.grade.score
            if each.has_newer_attempt or is_outdated:
                unpublished.append(each.grade.student)
    return PublicationChanges(tuple(unpublished), tuple(changes[s] for s in sorted(changes)))


def _set_publication_time(connection: Connection, assignment: str, time: datetime | None) -> None:
    upsert_rows(connection, tables.assignment, [{"assignment": assignment, "published": time}])


def _load_shown_without_newer_attempt(gradebook: Gradebook, assignment: str) -> set[str]:
    """Return the students for whom another publication covers the same files as the last."""
    with gradebook.read_transaction() as connection:
        students = _select_students_with_uncovered_attempt(connection, assignment)
        published = load_published_grades(gradebook, assignment, students)
        newer = {each.grade.student for each in published if each.has_newer_attempt}
        return load_published_students(gradebook, assignment) - newer


def _drop_ungraded_repeats(attempts: Sequence[Attempt]) -> list[Attempt]:
    """Omit an ungraded copy of the student's previous attempt, which would hold a known total."""
    by_student: dict[str, list[Attempt]] = defaultdict(list)
    for attempt in attempts:
        earlier = by_student[attempt.student]
        if attempt.summary or not earlier or earlier[-1].digest != attempt.digest:
            earlier.append(attempt)
    return [attempt for kept in by_student.values() for attempt in kept]


def _mark_shown(connection: Connection, assignment: str, grades: Sequence[PublishedGrade]) -> None:
    statement = published_total.update().filter_by(assignment=assignment).values(is_shown=True)
    rows = [{"shown": g.grade.student} for g in grades if g.has_visible_total and not g.was_shown]
    if rows:
        connection.execute(statement.where(_total.student == bindparam("shown")), rows)


def _select_students(connection: Connection, assignment: str, *, is_shown: bool) -> set[str]:
    query = select(_total.student).filter_by(assignment=assignment, is_shown=is_shown)
    return set(connection.scalars(query))


def _select_students_with_uncovered_attempt(connection: Connection, assignment: str) -> set[str]:
    attempt, row = attempt_tables.attempt.c, published_attempt.c
    is_covered = select(row.attempt).where(
        row.assignment == assignment,
        row.student == attempt.student,
        row.attempt == attempt.id,
        row.digest == attempt.digest,
        row.is_covered,
    )
    query = select(attempt.student).where(attempt.assignment == assignment, ~is_covered.exists())
    return set(connection.scalars(query))


def _select_score_changes(connection: Connection, assignment: str) -> dict[str, ScoreChange]:
    """Compare the published totals with the log's current ones, which needs no derivation."""
    current = recorded_score.c
    is_same_total = (current.assignment == _total.assignment) & (current.student == _total.student)
    query = (
        select(_total.student, _total.score, current.score)
        .add_columns(_total.question_scores, current.question_scores)
        .join_from(published_total, recorded_score, is_same_total)
        .where(_total.assignment == assignment, _total.score.is_distinct_from(current.score))
    )
    changes = {}
    for student, old_score, new_score, *encoded in connection.execute(query).all():
        changed = diff_question_scores(*map(_decode_question_scores, encoded))
        changes[student] = ScoreChange(assignment, student, (old_score, new_score), changed)
    return changes
