"""Reads and writes the record of manual grades, `tables.manual_grade`, and its audit log.

A manual grade belongs to an answer's text, whether or not that answer counts. nbgrader's `grade`
and `comment` rows are a projection of the record, and `formgrader_import` imports edits to them.
"""

from collections.abc import Collection, Iterable, Sequence
from datetime import UTC, datetime
from typing import Any

from msgspec import Struct, msgpack
from sqlalchemy import Connection, bindparam, select

from bigrade.gradebook import tables
from bigrade.gradebook.scoring.manual_grade import (
    NO_MANUAL_GRADE,
    AnswerId,
    GradeFlag,
    ManualGrade,
    RubricSelection,
)
from bigrade.gradebook.scoring.marks import NO_BASIS, Mark, MarkBasis
from bigrade.gradebook.sql_builders import generate_id, match_columns, upsert_rows

_decode_basis = msgpack.Decoder(MarkBasis).decode
_record = tables.manual_grade.c
_KEY_COLUMN_NAMES = ("assignment", "student", "question", "answer_hash")
# The arguments of `build_manual_grade`.
VALUE_COLUMNS = (
    _record.score,
    _record.comment,
    _record.extra_credit,
    _record.rubric_item_ids,
    _record.rubric_free_text,
    _record.is_score_typed,
    _record.flag,
)
MARK_COLUMNS = (*VALUE_COLUMNS, _record.basis)  # the arguments of `decode_mark`
# Joins a response to the manual grade of its answer.
MATCHES_RESPONSE = (
    (_record.assignment == tables.response.c.assignment)
    & (_record.student == tables.response.c.student)
    & (_record.question == tables.response.c.question)
    & (_record.answer_hash == tables.response.c.key)
)


class GradeChange(Struct, frozen=True, gc=False):
    """A change to the manual grade of one answer."""

    assignment: str
    answer_id: AnswerId
    old_mark: Mark
    new_mark: Mark

    @property
    def new(self) -> ManualGrade:
        return self.new_mark.flagged_grade


def build_manual_grade(
    score: float | None,
    comment: str | None,
    extra_credit: float | None,
    item_ids: Sequence[int] | None,
    free_text: str | None,
    is_score_typed: bool | None,
    flag: GradeFlag | None = None,
) -> ManualGrade:
    """Convert the values of `VALUE_COLUMNS`, which are all None where there is no row."""
    rubric = None
    if item_ids:
        rubric = RubricSelection(tuple(item_ids), free_text or "", bool(is_score_typed))
    return ManualGrade(score, comment, extra_credit, rubric, flag)


def decode_basis(encoded: bytes | None) -> MarkBasis:
    return _decode_basis(encoded) if encoded else NO_BASIS


def decode_mark(*values: Any) -> Mark:
    """Convert the values of `MARK_COLUMNS`, which are all None where there is no row."""
    *grade_values, flag, basis = values
    return Mark(build_manual_grade(*grade_values), decode_basis(basis), flag)


def load_marks(
    connection: Connection,
    assignment: str,
    students: Collection[str] | None = None,
    question: str | None = None,
) -> dict[AnswerId, Mark]:
    """Return the record, whether or not an answer counts, without the queued edits."""
    query = select(_record.student, _record.question, _record.answer_hash, *MARK_COLUMNS).where(
        match_columns(
            tables.manual_grade, assignment=assignment, student=students, question=question
        )
    )
    return {AnswerId(*row[:3]): decode_mark(*row[3:]) for row in connection.execute(query).all()}


def load_stored_grades(
    connection: Connection,
    assignment: str,
    students: Collection[str] | None,
    question: str | None = None,
    *,
    counting_only: bool = False,
) -> dict[AnswerId, ManualGrade]:
    """Return the recorded manual grades, without the formgrader edits that are still queued.

    With `counting_only`, omit the answers that are not part of the attempt that counts.
    """
    query = select(_record.student, _record.question, _record.answer_hash, *VALUE_COLUMNS).where(
        match_columns(
            tables.manual_grade, assignment=assignment, student=students, question=question
        )
    )
    if counting_only:
        query = query.where(select(tables.response.c.key).where(MATCHES_RESPONSE).exists())
    return {
        AnswerId(student, question_id, answer_hash): build_manual_grade(*values)
        for student, question_id, answer_hash, *values in connection.execute(query).all()
    }


def store_grade_changes(connection: Connection, changes: Iterable[GradeChange]) -> None:
    """Write each answer's last new mark to the record. The caller appends the audit entries."""
    upserted_rows: list[dict[str, Any]] = []
    deleted_keys = []
    for change in {(each.assignment, each.answer_id): each for each in changes}.values():
        answer_id, grade = change.answer_id, change.new_mark.grade
        key = {
            "assignment": change.assignment,
            "student": answer_id.student,
            "question": answer_id.question,
            "answer_hash": answer_id.answer_hash,
        }
        if grade == NO_MANUAL_GRADE:
            deleted_keys.append(key)
            continue
        upserted_rows.append(
            {
                **key,
                "score": grade.score,
                "comment": grade.comment,
                "extra_credit": grade.extra_credit,
                "rubric_item_ids": grade.rubric and grade.rubric.item_ids,
                "rubric_free_text": grade.rubric and grade.rubric.free_text,
                "is_score_typed": grade.rubric and grade.rubric.is_score_typed,
                "flag": change.new_mark.flag,
                "basis": msgpack.encode(change.new_mark.basis),
            }
        )
    upsert_rows(connection, tables.manual_grade, upserted_rows)
    if deleted_keys:
        conditions = (_record[name] == bindparam(name) for name in _KEY_COLUMN_NAMES)
        connection.execute(tables.manual_grade.delete().where(*conditions), deleted_keys)


def append_audit_entries(
    connection: Connection,
    changes: Iterable[GradeChange],
    actor: str,
    reason: str,
    action: str | None = None,
) -> None:
    """Log `changes` under the id `action`, or each as an action of its own if that is None."""
    rows = [
        {
            "action": action or generate_id(),
            "assignment": change.assignment,
            "student": change.answer_id.student,
            "question": change.answer_id.question,
            "key": change.answer_id.answer_hash,
            "old": msgpack.encode(change.old_mark.flagged_grade),
            "new": msgpack.encode(change.new_mark.grade),
            "old_basis": msgpack.encode(change.old_mark.basis),
            "new_basis": msgpack.encode(change.new_mark.basis),
        }
        for change in changes
    ]
    if rows:
        insert = tables.audit_entry.insert().values(who=actor, why=reason, time=datetime.now(UTC))
        connection.execute(insert, rows)
