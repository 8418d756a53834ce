"""Reads the log of score changes, and compares grades that are not stored."""

from collections.abc import Collection, Iterable
from datetime import datetime

from msgspec import Struct, msgpack
from sqlalchemy import ColumnElement, select

from bigrade.gradebook.database import Gradebook
from bigrade.gradebook.score_recording import (
    ScoreAction,
    ScorePair,
    diff_question_scores,
    get_question_scores,
)
from bigrade.gradebook.score_tables import score_change
from bigrade.gradebook.scoring.scores import AssignmentGrade
from bigrade.gradebook.sql_builders import match_columns

_columns = score_change.c
_decode_question_changes = msgpack.Decoder(dict[str, ScorePair]).decode


class ScoreChange(Struct, frozen=True):
    assignment: str
    student: str
    score: ScorePair
    questions: dict[str, ScorePair] = {}  # only those that changed


class ScoreLogEntry(Struct, frozen=True):
    action_id: str
    actor: str
    cause: str
    time: datetime
    change: ScoreChange


def load_score_changes(gradebook: Gradebook, action: ScoreAction | str) -> list[ScoreChange]:
    """Return the net changes of `action`, or of the action with that id, on every assignment."""
    if isinstance(action, ScoreAction):
        if not action.has_changes:
            return []
        action = action.id
    return _merge_entries(_select_entries(gradebook, _columns.action == action))


def pop_unreported_changes(
    gradebook: Gradebook, action: ScoreAction, assignment: str, students: Collection[str] | None
) -> list[ScoreChange]:
    """Return the net changes of `action`, and those that were never reported. Mark them reported.

    Of the unreported ones, it returns those of `students` by an action that affected `assignment`,
    unless a later change of that total has been reported.
    """
    other = score_change.alias().c
    action_ids = select(other.action).where(other.assignment == assignment, ~other.is_reported)
    is_selected = _columns.action.in_(action_ids) & match_columns(score_change, student=students)
    is_own = _columns.action == action.id
    condition = is_own | (is_selected & ~_columns.is_reported)
    is_superseded = (
        select(other.id)
        .where(
            other.assignment == _columns.assignment,
            other.student == _columns.student,
            other.id > _columns.id,
            other.is_reported,
        )
        .exists()
    )
    with gradebook.write_transaction() as connection:
        entries = _select_entries(gradebook, condition & (is_own | ~is_superseded))
        connection.execute(score_change.update().where(condition).values(is_reported=True))
    return _merge_entries(entries)


def load_score_log(
    gradebook: Gradebook,
    assignment: str | None = None,
    student: str | None = None,
    action_id: str | None = None,
    *,
    offset: int = 0,
    limit: int | None = None,
) -> list[ScoreLogEntry]:
    """Return the entries that match every filter that is not None, newest first."""
    condition = match_columns(
        score_change, assignment=assignment, student=student, action=action_id
    )
    return _select_entries(gradebook, condition, offset, limit)


def compare_grades(
    before: Iterable[AssignmentGrade], after: Iterable[AssignmentGrade]
) -> list[ScoreChange]:
    """Return how `after` differs from `before`, for a preview. A first score is a change too."""
    old_grades = {(grade.assignment, grade.student): grade for grade in before}
    changes = []
    for new in after:
        old = old_grades.get((new.assignment, new.student))
        if old == new:
            continue
        pairs = diff_question_scores(
            get_question_scores(old) if old else {}, get_question_scores(new)
        )
        score = old.score if old else None, new.score
        changes.append(ScoreChange(new.assignment, new.student, score, pairs))
    return _drop_unchanged(changes)


def _select_entries(
    gradebook: Gradebook, condition: ColumnElement[bool], offset: int = 0, limit: int | None = None
) -> list[ScoreLogEntry]:
    query = score_change.select().where(condition).order_by(_columns.id.desc())
    with gradebook.read_transaction() as connection:
        rows = connection.execute(query.offset(offset).limit(limit)).all()
    return [
        ScoreLogEntry(
            row.action,
            row.actor,
            row.cause,
            row.time,
            ScoreChange(
                row.assignment,
                row.student,
                (row.old_score, row.new_score),
                _decode_question_changes(row.question_changes),
            ),
        )
        for row in rows
    ]


def _merge_entries(entries: list[ScoreLogEntry]) -> list[ScoreChange]:
    """Return one change for each total, from its first old score to its last new one."""
    merged: dict[tuple[str, str], ScoreChange] = {}
    for entry in reversed(entries):
        change = entry.change
        key = change.assignment, change.student
        if first := merged.get(key):
            questions = first.questions | {
                name: (first.questions.get(name, pair)[0], pair[1])
                for name, pair in change.questions.items()
            }
            change = ScoreChange(*key, (first.score[0], change.score[1]), questions)
        merged[key] = change
    return _drop_unchanged(merged[key] for key in sorted(merged))


def _drop_unchanged(changes: Iterable[ScoreChange]) -> list[ScoreChange]:
    remaining = []
    for change in changes:
        questions = {name: pair for name, pair in change.questions.items() if pair[0] != pair[1]}
        if questions or change.score[0] != change.score[1]:
            remaining.append(
                ScoreChange(change.assignment, change.student, change.score, questions)
            )
    return remaining
