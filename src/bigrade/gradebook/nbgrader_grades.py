"""Projects each answer's scores and comment onto nbgrader's `grade` and `comment` rows."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from msgspec import Struct, msgpack, structs
from sqlalchemy import Connection, select

from bigrade.gradebook import nbgrader_tables as stock
from bigrade.gradebook import tables
from bigrade.gradebook.audit_log import SYSTEM_ACTOR
from bigrade.gradebook.formgrader_import import (
    clear_edit_queue,
    record_formgrader_edits,
    replace_nan,
)
from bigrade.gradebook.manual_grade_store import (
    GradeChange,
    append_audit_entries,
    load_marks,
    store_grade_changes,
)
from bigrade.gradebook.questions import NbgraderCell, load_nbgrader_cells
from bigrade.gradebook.scoring.attempt import AnswerSummary, Attempt
from bigrade.gradebook.scoring.manual_grade import NO_MANUAL_GRADE, AnswerId, ManualGrade
from bigrade.gradebook.scoring.marks import NO_MARK, Mark, build_mark, decode_credit, update_flag
from bigrade.gradebook.scoring.scores import compute_score
from bigrade.gradebook.sql_builders import (
    RowBatch,
    generate_id,
    load_rows_by_key,
    match_columns,
    update_rows,
)
from bigrade.models.result import Result
from bigrade.notebook.template import Question

Row = Mapping[str, Any]


class ProjectedAnswer(Struct, frozen=True, gc=False):
    """The rows of nbgrader that show an answer."""

    grade_id: str
    comment_id: str
    auto_score: float | None
    encoded_verdict: bytes

    @property
    def credit(self) -> float | None:
        return decode_credit(self.encoded_verdict)


def load_projected_answers(
    connection: Connection, assignment: str, students: Collection[str], question: str | None = None
) -> dict[AnswerId, ProjectedAnswer]:
    """Return the answers that nbgrader's rows show, which are those that count."""
    table, response = tables.response, tables.response.c
    query = (
        select(response.student, response.question, response.key)
        .add_columns(response.grade_id, response.comment_id, stock.grade.c.auto_score)
        .add_columns(response.verdict)
        .join_from(table, stock.grade, stock.grade.c.id == response.grade_id)
        .where(match_columns(table, assignment=assignment, student=students, question=question))
    )
    rows = connection.execute(query).all()
    return {AnswerId(*row[:3]): ProjectedAnswer(*row[3:]) for row in rows}


def write_grade_changes(
    connection: Connection,
    assignment: str,
    changes: Sequence[GradeChange],
    actor: str,
    reason: str,
    action: str,
) -> None:
    """Flag, store and log `changes`, and write those whose answers count to nbgrader's rows."""
    students = {change.answer_id.student for change in changes}
    questions = {change.answer_id.question for change in changes}
    only_question = questions.pop() if len(questions) == 1 else None
    projected_answers = load_projected_answers(connection, assignment, students, only_question)
    flagged_changes, grade_rows, comment_rows = [], {}, {}
    for change in changes:
        if answer := projected_answers.get(change.answer_id):
            mark = update_flag(change.new_mark, answer.credit)
            grade_rows[answer.grade_id] = _build_grade_columns(
                mark.flagged_grade, answer.auto_score
            )
            comment_rows[answer.comment_id] = {"manual_comment": mark.grade.comment}
            flagged_changes.append(structs.replace(change, new_mark=mark))
        else:
            flagged_changes.append(change)
    store_grade_changes(connection, flagged_changes)
    append_audit_entries(connection, changes, actor, reason, action)
    update_rows(connection, stock.grade, grade_rows)
    update_rows(connection, stock.comment, comment_rows)
    clear_edit_queue(connection)


class GradeRowWriter:
    """Rewrites all the `grade`, `comment` and response rows of some students, for one assignment.

    `notebook_ids` maps each student, and then a notebook's id, to a submitted notebook's id.
    """

    def __init__(
        self,
        connection: Connection,
        assignment: str,
        assignment_id: str,
        questions: Collection[Question],
        notebook_ids: Mapping[str, Mapping[str, str]],
    ) -> None:
        self._connection = connection
        self._assignment = assignment
        self._notebook_ids = notebook_ids
        cells = load_nbgrader_cells(connection, assignment_id)
        self._question_cells, self._unused_cells = _assign_cells(questions, cells)
        key = "cell_id", "notebook_id"
        filters = {
            "cell_id": [cell.id for cell in cells],
            "notebook_id": [row_id for ids in notebook_ids.values() for row_id in ids.values()],
        }
        self._grade_rows = load_rows_by_key(connection, stock.grade, key, **filters)
        self._comment_rows = load_rows_by_key(connection, stock.comment, key, **filters)
        self._marks = load_marks(connection, assignment, notebook_ids.keys())
        self._previous_answer_ids = {
            (answer_id.student, answer_id.question): answer_id
            for answer_id in load_projected_answers(connection, assignment, notebook_ids.keys())
        }
        self._batch = RowBatch()
        self._adopted_grades: list[GradeChange] = []
        self._switched_grades: list[GradeChange] = []
        self._reflagged_grades: list[GradeChange] = []

    def add_attempt(self, attempt: Attempt, result: Result) -> None:
        """Queue the rows that show `attempt`, whose full result is `result`."""
        assert attempt.summary
        student, notebook_ids = attempt.student, self._notebook_ids[attempt.student]
        question_results = {answer.question: answer for answer in result.answers}
        for question, grade_cell, comment_cell in self._question_cells:
            notebook_id = notebook_ids[grade_cell.notebook_id]
            grade_row = self._grade_rows.get((grade_cell.id, notebook_id))
            comment_row = self._comment_rows.get((comment_cell.id, notebook_id))
            summary = attempt.summary.answers.get(question.id)
            manual_grade = self._choose_manual_grade(
                student, question, summary, grade_row, comment_row
            )
            credit = summary.credit if summary else None
            auto_score = compute_score(question.points, credit, NO_MANUAL_GRADE)
            grade_id = self._batch.add_if_changed(
                stock.grade,
                grade_row,
                cell_id=grade_cell.id,
                notebook_id=notebook_id,
                auto_score=auto_score,
                **_build_grade_columns(manual_grade, auto_score),
            )
            is_blank = summary is not None and summary.status == "unanswered"
            comment_id = self._add_comment(
                comment_row, comment_cell, notebook_id, manual_grade.comment, is_blank
            )
            if summary and (question_result := question_results.get(question.id)):
                response_row = {
                    "assignment": self._assignment,
                    "student": student,
                    "question": question.id,
                    "key": summary.answer_hash,
                    "status": summary.status,
                    "grade_id": grade_id,
                    "comment_id": comment_id,
                    "verdict": msgpack.encode(question_result.verdict),
                    "source": question_result.source.encode(),
                }
                self._batch.add(tables.response, response_row)
        for cell in self._unused_cells:
            notebook_id = notebook_ids[cell.notebook_id]
            if (cell.id, notebook_id) not in self._comment_rows:
                self._add_comment(None, cell, notebook_id, None, is_blank=False)

    def flush(self) -> None:
        """Write the queued rows, and log each manual grade that starts or stops counting."""
        connection = self._connection
        if self._previous_answer_ids:
            students = self._notebook_ids.keys()
            replaced = match_columns(tables.response, assignment=self._assignment, student=students)
            connection.execute(tables.response.delete().where(replaced))
        self._batch.flush(connection)
        clear_edit_queue(connection)
        store_grade_changes(connection, self._reflagged_grades)
        record_formgrader_edits(connection, self._adopted_grades)
        reason = "another answer counts now"
        append_audit_entries(connection, self._switched_grades, SYSTEM_ACTOR, reason, generate_id())

    def _choose_manual_grade(
        self,
        student: str,
        question: Question,
        summary: AnswerSummary | None,
        grade_row: Row | None,
        comment_row: Row | None,
    ) -> ManualGrade:
        """Return the manual grade to project, given the rows that nbgrader has now."""
        previous_id = self._previous_answer_ids.get((student, question.id))
        in_nbgrader = NO_MANUAL_GRADE if previous_id else _read_manual_grade(grade_row, comment_row)
        if summary is None:  # the question was added after this attempt was graded
            return in_nbgrader
        answer_id = AnswerId(student, question.id, summary.answer_hash)
        stored = self._marks.get(answer_id, NO_MARK)
        previous = self._marks.get(previous_id, NO_MARK) if previous_id else NO_MARK
        if in_nbgrader == NO_MANUAL_GRADE:
            if stored.grade != previous.grade:
                self._switched_grades.append(self._build_change(answer_id, previous, stored))
        elif in_nbgrader != structs.replace(stored.grade, rubric=None):
            # It was given in nbgrader before bigrade graded the answer, so is assumed to be for it.
            seen_credit = _infer_seen_credit(grade_row, question.points, summary.credit)
            mark = build_mark(in_nbgrader, stored, seen_credit, question.points, generate_id())
            mark = update_flag(mark, summary.credit)
            self._adopted_grades.append(self._build_change(answer_id, stored, mark))
            return mark.flagged_grade
        if stored is NO_MARK:
            return NO_MANUAL_GRADE
        mark = update_flag(stored, summary.credit)
        if mark.flag != stored.flag:
            self._reflagged_grades.append(self._build_change(answer_id, stored, mark))
        return mark.flagged_grade

    def _build_change(self, answer_id: AnswerId, old: Mark, new: Mark) -> GradeChange:
        return GradeChange(self._assignment, answer_id, old, new)

    def _add_comment(
        self,
        row: Row | None,
        cell: NbgraderCell,
        notebook_id: str,
        text: str | None,
        is_blank: bool,
    ) -> str:
        return self._batch.add_if_changed(
            stock.comment,
            row,
            cell_id=cell.id,
            notebook_id=notebook_id,
            auto_comment="No response." if is_blank else None,  # nbgrader's own text
            manual_comment=text,
        )


def _build_grade_columns(grade: ManualGrade, auto_score: float | None) -> dict[str, Any]:
    return {
        "manual_score": grade.score,
        "extra_credit": grade.extra_credit,
        "needs_manual_grade": bool(grade.flag) or (grade.score is None and auto_score is None),
    }


def _read_manual_grade(grade_row: Row | None, comment_row: Row | None) -> ManualGrade:
    comment = (comment_row and comment_row["manual_comment"]) or None
    if grade_row is None:
        return ManualGrade(comment=comment)
    score, extra_credit = (
        replace_nan(grade_row[name]) for name in ("manual_score", "extra_credit")
    )
    return ManualGrade(score, comment, extra_credit)


def _infer_seen_credit(grade_row: Row | None, points: float, credit: float | None) -> float | None:
    """Return the credit that formgrader showed beside `grade_row`, or else bigrade's `credit`."""
    auto_score: float | None = grade_row["auto_score"] if grade_row else None
    if auto_score is None or credit is None or not points:
        return credit
    return credit if round(auto_score, 4) == round(credit * points, 4) else auto_score / points


def _assign_cells(
    questions: Collection[Question], cells: list[NbgraderCell]
) -> tuple[list[tuple[Question, NbgraderCell, NbgraderCell]], list[NbgraderCell]]:
    """Return each question with its grade cell and comment cell, and the unassigned answer cells.

    nbgrader attaches comments to answer cells. A question without its own uses its grade cell.
    """
    answer_cells = {(c.notebook, c.name): c for c in cells if c.type == "SolutionCell"}
    grade_cells = {(c.notebook, c.name): c for c in cells if c.type != "SolutionCell"}
    question_cells = []
    for question in sorted(questions, key=lambda question: question.kind != "manual"):
        if grade_cell := grade_cells.get((question.notebook, question.grade_id)):
            last_answer_id = question.answer_ids[-1] if question.answer_ids else ""
            comment_cell = answer_cells.pop((question.notebook, last_answer_id), grade_cell)
            question_cells.append((question, grade_cell, comment_cell))
    return question_cells, list(answer_cells.values())
