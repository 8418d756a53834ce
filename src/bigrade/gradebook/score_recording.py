"""Logs each change of a total, under the action that caused it.

Every function that changes a fact passes the affected grades to `record_scores`, usually through
`update_nbgrader_projection`. A caller only names its action, with `track_score_changes`.
"""

import getpass
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, NamedTuple

from msgspec import msgpack
from sqlalchemy import Connection, select

from bigrade.gradebook.assignment_grades import derive_assignment_grades
from bigrade.gradebook.audit_log import SYSTEM_ACTOR
from bigrade.gradebook.database import Gradebook, add_formgrader_listener
from bigrade.gradebook.formgrader_import import FORMGRADER_ACTOR
from bigrade.gradebook.manual_grade_store import GradeChange
from bigrade.gradebook.score_tables import recorded_score, score_change
from bigrade.gradebook.scoring.scores import AssignmentGrade
from bigrade.gradebook.sql_builders import generate_id, match_columns, upsert_rows

QuestionScores = dict[str, float | None]
ScorePair = tuple[float | None, float | None]  # old and new; None where there is no score


@dataclass
class ScoreAction:
    """One command or request. Its score changes are listed together."""

    actor: str
    id: str = field(default_factory=generate_id)
    has_changes: bool = False  # may be true after a rollback; saves a query when false


class _Attribution(NamedTuple):
    action: ScoreAction
    cause: str
    is_reported: bool


_attribution: ContextVar[_Attribution | None] = ContextVar("score_attribution", default=None)


@contextmanager
def track_score_changes(
    cause: str, actor: str | None = None, *, is_reported: bool = True
) -> Iterator[ScoreAction]:
    """Attribute the block's score changes to `cause`, a past-tense phrase such as "regraded".

    Pass the yielded action to `load_score_changes`. A nested block joins the outer action.
    `actor` defaults to the operating system's user. If `is_reported` is false, the changes also
    stay for `pop_unreported_changes`, so that a crash hides none.
    """
    outer = _attribution.get()
    action = outer.action if outer else ScoreAction(actor or getpass.getuser())
    with attribute_to_action(action, cause, is_reported=is_reported):
        yield action


@contextmanager
def attribute_to_action(
    action: ScoreAction, cause: str, *, is_reported: bool = True
) -> Iterator[None]:
    """Attribute the block's score changes to `action`, whichever action encloses the block."""
    token = _attribution.set(_Attribution(action, cause, is_reported))
    try:
        yield
    finally:
        _attribution.reset(token)


def record_student_scores(gradebook: Gradebook, assignment: str, students: Collection[str]) -> None:
    """Log the changed totals of `students`, on every assignment that `assignment` can affect."""
    if students:
        with gradebook.write_transaction() as connection:
            record_scores(connection, derive_assignment_grades(gradebook, assignment, students))


def record_slip_day_effects(
    gradebook: Gradebook, assignment: str, students: Collection[str]
) -> None:
    """Log the other totals that new attempts at `assignment` move, even before they are graded."""
    if gradebook.course.settings.late.slip_days:
        record_student_scores(gradebook, assignment, students)


def record_scores(connection: Connection, grades: Iterable[AssignmentGrade]) -> None:
    """Log each of `grades` that differs from its recorded score. A first score is no change."""
    scores: dict[str, dict[str, tuple[float | None, QuestionScores]]] = defaultdict(dict)
    for grade in grades:
        if grade.is_removed:
            scores[grade.assignment][grade.student] = None, {}
        # While an attempt waits for the grader, the last score stays as the basis of comparison.
        elif not (grade.status == "pending" and grade.score is None):
            scores[grade.assignment][grade.student] = grade.score, get_question_scores(grade)
    for assignment, by_student in scores.items():
        _record_assignment_scores(connection, assignment, by_student)


def get_question_scores(grade: AssignmentGrade) -> QuestionScores:
    return {name: question.score for name, question in grade.questions.items()}


def diff_question_scores(old: QuestionScores, new: QuestionScores) -> dict[str, ScorePair]:
    """Return the scores that differ. A total that appears or disappears whole has none."""
    pairs = {name: (old.get(name), new.get(name)) for name in (old | new if old and new else ())}
    return {name: pair for name, pair in pairs.items() if pair[0] != pair[1]}


def _record_assignment_scores(
    connection: Connection, assignment: str, scores: dict[str, tuple[float | None, QuestionScores]]
) -> None:
    columns = recorded_score.c
    query = select(columns.student, columns.score, columns.question_scores).where(
        match_columns(recorded_score, assignment=assignment, student=scores.keys())
    )
    recorded = {student: (score, data) for student, score, data in connection.execute(query)}
    score_rows, change_rows = [], []
    for student, (score, question_scores) in scores.items():
        previous, encoded = recorded.get(student), msgpack.encode(question_scores)
        if previous == (score, encoded) or (previous is None and score is None):
            continue
        key: dict[str, Any] = {"assignment": assignment, "student": student}
        score_rows.append(key | {"score": score, "question_scores": encoded})
        if previous is None:
            continue
        old_score = previous[0]
        changed = diff_question_scores(msgpack.decode(previous[1]), question_scores)
        if changed or old_score != score:
            values = {"old_score": old_score, "new_score": score}
            change_rows.append(key | values | {"question_changes": msgpack.encode(changed)})
    upsert_rows(connection, recorded_score, score_rows)
    if change_rows:
        _insert_changes(connection, change_rows)


def _insert_changes(connection: Connection, rows: list[dict[str, Any]]) -> None:
    untracked = _Attribution(ScoreAction(SYSTEM_ACTOR), "the course changed", is_reported=False)
    action, cause, is_reported = _attribution.get() or untracked
    action.has_changes = True
    statement = score_change.insert().values(
        action=action.id,
        actor=action.actor,
        cause=cause,
        time=datetime.now(UTC),
        is_reported=is_reported,
    )
    connection.execute(statement, rows)


def _record_formgrader_edits(gradebook: Gradebook, edits: Sequence[GradeChange]) -> None:
    """Log `edits` as their own action, apart from the one whose transaction imported them."""
    students_by_assignment = defaultdict(set)
    for edit in edits:
        students_by_assignment[edit.assignment].add(edit.answer_id.student)
    with attribute_to_action(ScoreAction(FORMGRADER_ACTOR), "saved in formgrader"):
        for assignment, students in students_by_assignment.items():
            record_student_scores(gradebook, assignment, students)


add_formgrader_listener(_record_formgrader_edits)
