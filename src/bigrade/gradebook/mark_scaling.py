"""Scales the stored manual grades when the points of their questions change."""

from collections import defaultdict
from collections.abc import Sequence

from sqlalchemy import Connection, select

from bigrade.gradebook import nbgrader_tables as stock
from bigrade.gradebook import tables
from bigrade.gradebook.audit_log import SYSTEM_ACTOR
from bigrade.gradebook.formgrader_import import clear_edit_queue
from bigrade.gradebook.manual_grade_store import GradeChange, load_marks, store_grade_changes
from bigrade.gradebook.nbgrader_grades import write_grade_changes
from bigrade.gradebook.questions import load_nbgrader_cells
from bigrade.gradebook.review_tables import rubric_edit
from bigrade.gradebook.rubrics import load_rubric
from bigrade.gradebook.scoring.rubric import rescale_mark, scale_points
from bigrade.gradebook.sql_builders import generate_id, match_columns, update_rows
from bigrade.notebook.template import Question


def rescale_marks(
    connection: Connection, assignment: str, assignment_id: str, questions: Sequence[Question]
) -> None:
    """Scale every mark to its question's points.

    `questions` must be stored already, and nbgrader's cells must still have their old points.
    """
    marks_by_question = defaultdict(list)
    for answer_id, mark in load_marks(connection, assignment).items():
        marks_by_question[answer_id.question].append((answer_id, mark))
    for question in questions:
        # The points are unknown if the question was removed before format 5 recorded them.
        unscaled = rubric_edit.update().filter_by(
            assignment=assignment, question=question.id, max_score=None
        )
        connection.execute(unscaled.values(max_score=question.points))
        rubric = load_rubric(connection, assignment, question.id)
        changes = [
            GradeChange(assignment, answer_id, mark, rescale_mark(mark, rubric))
            for answer_id, mark in marks_by_question[question.id]
            if mark.basis.max_score != question.points
        ]
        moved = [each for each in changes if each.new_mark.grade != each.old_mark.grade]
        unmoved = [each for each in changes if each.new_mark.grade == each.old_mark.grade]
        store_grade_changes(connection, unmoved)
        if moved:
            reason = f"scaled to the question's new maximum, {question.points:g}"
            write_grade_changes(connection, assignment, moved, SYSTEM_ACTOR, reason, generate_id())
    _rescale_unadopted_rows(connection, assignment, assignment_id, questions)


def _rescale_unadopted_rows(
    connection: Connection, assignment: str, assignment_id: str, questions: Sequence[Question]
) -> None:
    """Scale the marks that only nbgrader's rows have, since bigrade has not graded the answer.

    Scaling to 0 would erase them, so they stay. One above its points is invalid once adopted.
    """
    points = {(question.notebook, question.grade_id): question.points for question in questions}
    cell_points = {
        cell.id: new_points
        for cell in load_nbgrader_cells(connection, assignment_id)
        if (new_points := points.get((cell.notebook, cell.name)))
    }
    grade = stock.grade.c
    adopted_ids = select(tables.response.c.grade_id).filter_by(assignment=assignment)
    rows = {}
    for cells in (stock.grade_cells, stock.task_cells):
        query = select(cells.c.id, cells.c.max_score).where(match_columns(cells, id=cell_points))
        for cell_id, old_points in connection.execute(query).all():
            if old_points == cell_points[cell_id]:
                continue
            marked = select(grade.id, grade.manual_score, grade.auto_score).where(
                grade.cell_id == cell_id,
                grade.manual_score.is_not(None),
                grade.id.not_in(adopted_ids),
            )
            for row_id, *scores in connection.execute(marked).all():
                manual_score, auto_score = (
                    score and round(scale_points(score, old_points, cell_points[cell_id]), 4)
                    for score in scores
                )
                rows[row_id] = {"manual_score": manual_score, "auto_score": auto_score}
    update_rows(connection, stock.grade, rows)
    clear_edit_queue(connection)
