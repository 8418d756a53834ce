"""Registers an assignment's questions and cells, including changes made after grading."""

import hashlib
import json
from typing import Any

from sqlalchemy import Connection, Table, select

from bigrade.gradebook import nbgrader_tables as stock
from bigrade.gradebook import tables
from bigrade.gradebook.database import Gradebook
from bigrade.gradebook.mark_scaling import rescale_marks
from bigrade.gradebook.nbgrader_projection import update_nbgrader_projection
from bigrade.gradebook.questions import load_nbgrader_cells, load_questions
from bigrade.gradebook.score_recording import track_score_changes
from bigrade.gradebook.sql_builders import generate_id, match_columns, upsert_rows
from bigrade.notebook.template import AssignmentTemplate, NotebookTemplate, TemplateCell

_CELL_SUBTYPE_TABLES = {
    "GradeCell": stock.grade_cells,
    "TaskCell": stock.task_cells,
    "SolutionCell": stock.solution_cells,
}


def load_source_cells(gradebook: Gradebook, assignment: str) -> dict[tuple[str, str], str]:
    """Return each cell's source as last registered, by notebook name and grade id."""
    cell = stock.source_cell.c
    query = (
        select(stock.notebook.c.name, cell.name, cell.source)
        .select_from(stock.source_cell.join(stock.notebook).join(stock.assignment))
        .where(stock.assignment.c.name == assignment)
    )
    with gradebook.read_transaction() as connection:
        return {(notebook, name): source for notebook, name, source in connection.execute(query)}


def register_assignment(gradebook: Gradebook, template: AssignmentTemplate) -> None:
    """Update the gradebook to match `template`. A removed question's manual grades are kept."""
    name = template.assignment
    with gradebook.write_transaction():
        old_questions = tuple(load_questions(gradebook, name))
        update_questions(gradebook, template)
        if old_questions == template.questions:
            return update_nbgrader_projection(gradebook, name, ())
        points = {question.id: question.points for question in template.questions}
        is_reweighted = any(points.get(old.id, old.points) != old.points for old in old_questions)
        cause = "reweighted" if is_reweighted else "questions changed"
        with track_score_changes(cause, is_reported=False):
            update_nbgrader_projection(gradebook, name)


def update_questions(gradebook: Gradebook, template: AssignmentTemplate) -> None:
    """Store the questions and cells of `template`, and scale the manual grades to its points.

    It changes no file, so a preview can roll it back. `register_assignment` completes it.
    """
    name = template.assignment
    with gradebook.write_transaction() as connection:
        upsert_rows(connection, stock.course, [{"id": gradebook.course.id}])
        upsert_rows(connection, tables.assignment, [{"assignment": name}])
        assignment_id = connection.scalar(select(stock.assignment.c.id).filter_by(name=name))
        if assignment_id is None:
            assignment_id = generate_id()
            row = {"id": assignment_id, "name": name, "course_id": gradebook.course.id}
            connection.execute(stock.assignment.insert(), row)
        if tuple(load_questions(gradebook, name)) != template.questions:
            _replace_questions(connection, template)
            rescale_marks(connection, name, assignment_id, template.questions)
        _CellRowWriter(connection, assignment_id).write_template(template)


def _replace_questions(connection: Connection, template: AssignmentTemplate) -> None:
    name = template.assignment
    connection.execute(tables.question.delete().filter_by(assignment=name))
    rows = [
        {
            "assignment": name,
            "id": question.id,
            "kind": question.kind,
            "notebook": question.notebook,
            "grade_id": question.grade_id,
            "position": position,
            "points": question.points,
            "answer_ids": question.answer_ids,
        }
        for position, question in enumerate(template.questions)
    ]
    upsert_rows(connection, tables.question, rows)
    is_removed = tables.response.c.question.not_in([question.id for question in template.questions])
    connection.execute(tables.response.delete().filter_by(assignment=name).where(is_removed))
    # No attempt has this result id, so every submission is projected again.
    invalidate = tables.projected_submission.update().filter_by(assignment=name).values(result="")
    connection.execute(invalidate)


def _compute_checksum(cell: TemplateCell) -> str | None:
    """Return nbgrader's checksum. It restores hidden tests only if the checksum includes them.

    The fields are those of `nbgrader.utils.compute_checksum`, which is slow to import.
    """
    if cell.role != "test":
        checksum: str | None = cell.released.metadata["nbgrader"].get("checksum")
        return checksum
    fields = (cell.full_source, "code", True, False, True, cell.released.grade_id, cell.points)
    return hashlib.md5("".join(map(str, fields)).encode(), usedforsecurity=False).hexdigest()


class _CellRowWriter:
    """Rewrites nbgrader's notebook and cell rows for one assignment. Kept rows keep their ids."""

    def __init__(self, connection: Connection, assignment_id: str) -> None:
        self.connection = connection
        self.assignment_id = assignment_id
        # Each id that the template still has is popped from these three dicts.
        rows = connection.execute(stock.notebook.select().filter_by(assignment_id=assignment_id))
        self.old_notebook_ids = {row.name: row.id for row in rows}
        self.old_cell_ids = {
            (cell.notebook_id, cell.name, cell.type): cell.id
            for cell in load_nbgrader_cells(connection, assignment_id)
        }
        condition = match_columns(stock.source_cell, notebook_id=self.old_notebook_ids.values())
        rows = connection.execute(stock.source_cell.select().where(condition))
        self.old_source_ids = {(row.notebook_id, row.name): row.id for row in rows}
        write_order = (
            stock.notebook,
            stock.base_cell,
            *_CELL_SUBTYPE_TABLES.values(),
            stock.source_cell,
        )
        self.rows: dict[Table, list[dict[str, Any]]] = {table: [] for table in write_order}

    def write_template(self, template: AssignmentTemplate) -> None:
        for notebook in template.notebooks:
            self._add_notebook(notebook)
        self._delete_obsolete_rows()
        for table, rows in self.rows.items():
            upsert_rows(self.connection, table, rows)

    def _add_notebook(self, notebook: NotebookTemplate) -> None:
        notebook_id = self.old_notebook_ids.pop(notebook.name, None) or generate_id()
        kernelspec = json.dumps(notebook.metadata.get("kernelspec", {}))
        row = {"id": notebook_id, "name": notebook.name, "assignment_id": self.assignment_id}
        self.rows[stock.notebook].append(row | {"kernelspec": kernelspec})
        for cell in notebook.cells:
            if cell.released.grade_id:
                self._add_cell(cell, notebook_id)

    def _add_cell(self, cell: TemplateCell, notebook_id: str) -> None:
        released = cell.released
        key = {"notebook_id": notebook_id, "name": released.grade_id}
        cell_type = "code" if released.cell_type == "code" else "markdown"
        subtypes: dict[str, dict[str, Any]] = {"SolutionCell": {}} if cell.role == "answer" else {}
        if cell.points is not None:
            subtype = "TaskCell" if released.has_flag("task") else "GradeCell"
            subtypes[subtype] = {"max_score": cell.points, "cell_type": cell_type}
        for subtype, columns in subtypes.items():
            old_id = self.old_cell_ids.pop((notebook_id, released.grade_id, subtype), None)
            cell_id = old_id or generate_id()
            self.rows[stock.base_cell].append({"id": cell_id, "type": subtype, **key})
            self.rows[_CELL_SUBTYPE_TABLES[subtype]].append({"id": cell_id, **columns})
        old_id = self.old_source_ids.pop((notebook_id, released.grade_id), None)
        self.rows[stock.source_cell].append(
            {
                **key,
                "id": old_id or generate_id(),
                "cell_type": cell_type,
                "locked": cell.role != "answer",
                "source": cell.full_source if cell.role == "test" else released.source,
                "checksum": _compute_checksum(cell),
            }
        )

    def _delete_obsolete_rows(self) -> None:
        cell_ids = list(self.old_cell_ids.values())
        notebook_ids = list(self.old_notebook_ids.values())
        for column, ids in (
            (stock.grade.c.cell_id, cell_ids),
            (stock.comment.c.cell_id, cell_ids),
            *(
                (table.c.id, cell_ids)
                for table in (*_CELL_SUBTYPE_TABLES.values(), stock.base_cell)
            ),
            (stock.source_cell.c.id, list(self.old_source_ids.values())),
            (stock.submitted_notebook.c.notebook_id, notebook_ids),
            (stock.notebook.c.id, notebook_ids),
        ):
            if ids:
                self.connection.execute(column.table.delete().where(column.in_(ids)))
