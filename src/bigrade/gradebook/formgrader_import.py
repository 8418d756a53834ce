"""Imports the manual grades that formgrader, or nbgrader's API, writes to nbgrader's rows.

nbgrader does not notify bigrade, so database triggers queue each edited row, with its new values,
in `tables.formgrader_edit`. Every write transaction starts with `import_queued_edits`. A read
transaction cannot write, so readers apply `find_queued_edits` on top of the record.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

from msgspec import structs
from sqlalchemy import Connection, FromClause, Row, Select, func, select

from bigrade.gradebook import nbgrader_tables as stock
from bigrade.gradebook import tables
from bigrade.gradebook.manual_grade_store import (
    MARK_COLUMNS,
    MATCHES_RESPONSE,
    GradeChange,
    append_audit_entries,
    decode_mark,
    store_grade_changes,
)
from bigrade.gradebook.rubrics import load_rubric
from bigrade.gradebook.scoring.manual_grade import (
    AnswerId,
    ManualGrade,
    format_rubric_line,
    retain_rubric_selection,
)
from bigrade.gradebook.scoring.marks import NO_MARK, Mark, build_mark, decode_credit, update_flag
from bigrade.gradebook.scoring.rubric import Rubric
from bigrade.gradebook.sql_builders import generate_id, match_columns

FORMGRADER_ACTOR = "formgrader"  # in the audit log, when the editor's name is not known

_queue, _record, _response = tables.formgrader_edit, tables.manual_grade.c, tables.response.c
_FIRST_QUEUED_ROW = select(_queue.c.id).limit(1)
_QUEUED_ROW_IDS = select(_queue.c.row_id).where(_queue.c.row_id.is_not(None))
_IS_QUEUED = _response.grade_id.in_(_QUEUED_ROW_IDS) | _response.comment_id.in_(_QUEUED_ROW_IDS)


class NbgraderValues(NamedTuple):
    """The parts of a manual grade that nbgrader's rows have."""

    score: float | None
    comment: str | None
    extra_credit: float | None


def has_queued_edits(connection: Connection) -> bool:
    return connection.scalar(_FIRST_QUEUED_ROW) is not None


def import_queued_edits(connection: Connection) -> list[GradeChange]:
    """Move the queued edits into the record and the audit log. Requires the write lock."""
    if not has_queued_edits(connection):
        return []
    edits = find_queued_edits(connection)
    record_formgrader_edits(connection, edits)
    clear_edit_queue(connection)
    return edits


def record_formgrader_edits(connection: Connection, edits: Sequence[GradeChange]) -> None:
    """Store `edits`, and log each as its own action, so that it can be undone alone."""
    store_grade_changes(connection, edits)
    append_audit_entries(connection, edits, FORMGRADER_ACTOR, "saved in formgrader")


def clear_edit_queue(connection: Connection) -> None:
    """Empty the queue. bigrade's own writes to nbgrader's rows also fire the triggers."""
    connection.execute(_queue.delete())


def find_queued_edits(
    connection: Connection, assignment: str | None = None, students: Collection[str] | None = None
) -> list[GradeChange]:
    """Return the queued changes to the record. An answer's changes are in order, oldest first."""
    if not has_queued_edits(connection):
        return []
    writes_by_row = defaultdict(list)
    has_deleted_rows = False
    for write in connection.execute(_select_queued_writes(assignment, students)).all():
        writes_by_row[write.row_id].append(write)
        has_deleted_rows |= write.student_id is None
    rows = [*connection.execute(_select_edited_responses(assignment, students))]
    if has_deleted_rows:  # only a scan finds their responses
        rows += connection.execute(_select_deleted_responses(assignment, students))
    load_cached_rubric = cache(partial(load_rubric, connection))
    edits = []
    for row in {row.grade_id: row for row in rows}.values():
        answer_id = AnswerId(row.student, row.question, row.key)
        mark = decode_mark(*row[-len(MARK_COLUMNS) :])
        writes = writes_by_row[row.grade_id] + writes_by_row[row.comment_id]
        get_rubric = partial(load_cached_rubric, row.assignment, row.question)
        for values in _replay_writes(mark.grade, writes, row):
            grade = _apply_values(mark.grade, values, get_rubric)
            if grade != mark.grade:
                new_mark = _build_edited_mark(grade, mark, decode_credit(row.verdict), row.points)
                edits.append(GradeChange(row.assignment, answer_id, mark, new_mark))
                mark = new_mark
    return edits


def build_edited_grade(
    connection: Connection,
    assignment: str,
    question: str,
    old: ManualGrade,
    score: float | None,
    comment: str | None,
    extra_credit: float | None,
) -> ManualGrade:
    """Return `old`, without its flag, after nbgrader's rows are given the other arguments."""
    get_rubric = partial(load_rubric, connection, assignment, question)
    return _apply_values(old, NbgraderValues(score, comment, extra_credit), get_rubric)


def replace_nan(value: float | None) -> float | None:
    """Return infinity for NaN. Both are invalid, but only infinity equals itself."""
    return math.inf if value is not None and math.isnan(value) else value


def _apply_values(
    old: ManualGrade, values: NbgraderValues, get_rubric: Callable[[], Rubric]
) -> ManualGrade:
    score, comment, selection = replace_nan(values.score), values.comment or None, old.rubric
    if selection and comment != old.comment:
        selected_lines = {
            format_rubric_line(*item): item_id
            for item_id, item in get_rubric().items.items()
            if item_id in selection.item_ids
        }
        selection = retain_rubric_selection(selected_lines, comment)
    if selection and old.rubric:
        # nbgrader's score does not follow a deleted line, so it is no longer the items' total.
        is_changed = score != old.score or selection.item_ids != old.rubric.item_ids
        is_typed = is_changed or old.rubric.is_score_typed
        selection = structs.replace(selection, is_score_typed=is_typed)
    return ManualGrade(score, comment, replace_nan(values.extra_credit), selection)


def _build_edited_mark(
    grade: ManualGrade, old: Mark, credit: float | None, max_score: float
) -> Mark:
    """nbgrader saves each field alone, so an edit of another field does not confirm the score."""
    mark = build_mark(grade, old, credit, max_score, generate_id())
    is_rescored = grade.score != old.grade.score or (
        grade.score is None and grade.extra_credit != old.grade.extra_credit
    )
    if is_rescored or NO_MARK in (old, mark):
        return mark
    basis = structs.replace(mark.basis, seen_credit=old.basis.seen_credit)
    return update_flag(Mark(grade, basis), credit)


def _replay_writes(
    grade: ManualGrade, writes: list[Row[Any]], response: Row[Any]
) -> Iterator[NbgraderValues]:
    """Yield the values before each write that replaces an earlier one, and then the last values."""
    values = NbgraderValues(grade.score, grade.comment, grade.extra_credit)
    written_row_ids: set[str] = set()
    for write in sorted(writes, key=lambda write: write.id):
        if write.row_id in written_row_ids:
            yield values
            written_row_ids.clear()
        written_row_ids.add(write.row_id)
        if write.row_id == response.grade_id:
            values = values._replace(score=write.score, extra_credit=write.extra_credit)
        else:
            values = values._replace(comment=write.comment)
    # The rows also have what was written while a trigger was missing. A deleted row is no edit.
    if response.has_grade_row:
        values = values._replace(score=response.manual_score, extra_credit=response.manual_extra)
    if response.has_comment_row:
        values = values._replace(comment=response.manual_comment)
    yield values


def _select_queued_writes(assignment: str | None, students: Collection[str] | None) -> Select[Any]:
    """Select the writes that match the filters, and those whose submission has been deleted."""
    notebook, student_id = stock.submitted_notebook, stock.submitted_assignment.c.student_id
    is_selected = match_columns(stock.assignment, name=assignment) & match_columns(
        stock.submitted_assignment, student_id=students
    )
    return (
        select(_queue, student_id)
        .outerjoin_from(_queue, notebook, notebook.c.id == _queue.c.submitted_notebook_id)
        .outerjoin_from(notebook, stock.submitted_assignment)
        .outerjoin_from(stock.submitted_assignment, stock.assignment)
        .where(_queue.c.row_id.is_not(None), is_selected | student_id.is_(None))
    )


def _select_edited_responses(
    assignment: str | None, students: Collection[str] | None
) -> Select[Any]:
    """Select the responses of the queued submissions that are queued or differ from the record."""
    submission, grade = stock.submitted_assignment.c, stock.grade.c
    edited_submissions = (
        select(stock.assignment.c.name, submission.student_id)
        .select_from(stock.submitted_notebook.join(stock.submitted_assignment))
        .join(stock.assignment)
        .where(stock.submitted_notebook.c.id.in_(select(_queue.c.submitted_notebook_id)))
        .where(match_columns(stock.assignment, name=assignment))
        .where(match_columns(stock.submitted_assignment, student_id=students))
        .distinct()
        .subquery()
    )
    is_edited_submission = (_response.assignment == edited_submissions.c.name) & (
        _response.student == edited_submissions.c.student_id
    )
    return _select_responses(edited_submissions.join(tables.response, is_edited_submission)).where(
        grade.manual_score.is_distinct_from(_record.score)
        | grade.extra_credit.is_distinct_from(_record.extra_credit)
        | func.nullif(stock.comment.c.manual_comment, "").is_distinct_from(_record.comment)
        | _IS_QUEUED
    )


def _select_deleted_responses(
    assignment: str | None, students: Collection[str] | None
) -> Select[Any]:
    is_selected = match_columns(tables.response, assignment=assignment, student=students)
    query = _select_responses(tables.response)
    return query.where(is_selected, _IS_QUEUED, stock.grade.c.id.is_(None))


def _select_responses(responses: FromClause) -> Select[Any]:
    grade, comment, question = stock.grade.c, stock.comment.c, tables.question.c
    is_question = (question.assignment == _response.assignment) & (
        question.id == _response.question
    )
    return (
        select(_response.assignment, _response.student, _response.question, _response.key)
        .add_columns(_response.grade_id, _response.comment_id, _response.verdict, question.points)
        .add_columns(grade.id.is_not(None).label("has_grade_row"), grade.manual_score)
        .add_columns(grade.extra_credit.label("manual_extra"), comment.manual_comment)
        .add_columns(comment.id.is_not(None).label("has_comment_row"), *MARK_COLUMNS)
        .select_from(
            responses.join(tables.question, is_question)
            .outerjoin(stock.grade, grade.id == _response.grade_id)
            .outerjoin(stock.comment, comment.id == _response.comment_id)
            .outerjoin(tables.manual_grade, MATCHES_RESPONSE)
        )
    )
