"""An assignment's questions as last registered, and nbgrader's cells for them."""

from msgspec import Struct
from sqlalchemy import Connection, select

from bigrade.gradebook import nbgrader_tables as stock
from bigrade.gradebook import tables
from bigrade.gradebook.database import Gradebook
from bigrade.gradebook.sql_builders import match_columns
from bigrade.notebook.template import Question


class NbgraderCell(Struct, frozen=True):
    """A row of nbgrader's `base_cell`."""

    id: str
    name: str
    type: str
    notebook: str
    notebook_id: str


def load_questions(gradebook: Gradebook, assignment: str) -> list[Question]:
    """Return the questions in notebook order. An unregistered assignment has none."""
    with gradebook.read_transaction() as connection:
        return load_questions_by_assignment(connection, assignment).get(assignment, [])


def load_questions_by_assignment(
    connection: Connection, assignment: str | None
) -> dict[str, list[Question]]:
    query = tables.question.select().where(match_columns(tables.question, assignment=assignment))
    questions: dict[str, list[Question]] = {}
    for row in connection.execute(query.order_by(tables.question.c.position)):
        questions.setdefault(row.assignment, []).append(
            Question(
                row.id, row.kind, row.points, row.notebook, row.grade_id, tuple(row.answer_ids)
            )
        )
    return questions


def load_nbgrader_cells(connection: Connection, assignment_id: str) -> list[NbgraderCell]:
    cell, notebook = stock.base_cell.c, stock.notebook.c
    query = select(cell.id, cell.name, cell.type, notebook.name, notebook.id)
    query = query.join_from(stock.base_cell, stock.notebook)
    return [
        NbgraderCell(*row)
        for row in connection.execute(query.where(notebook.assignment_id == assignment_id))
    ]
