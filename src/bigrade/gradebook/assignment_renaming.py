"""Renames an assignment in every table: bigrade's, which refer to it by name, and nbgrader's."""

from sqlalchemy import Connection, Table, select

from bigrade.gradebook import (
    attempt_tables,
    choice_tables,
    publication_tables,
    review_tables,
    tables,
)
from bigrade.gradebook import nbgrader_tables as stock
from bigrade.gradebook.database import Gradebook
from bigrade.models.errors import ConflictError

# A row in one of these is a person's work, which a rename must not discard.
_DECISION_TABLES = (
    tables.audit_entry,
    tables.student_override,
    choice_tables.attempt_choice,
    publication_tables.published_total,
    review_tables.saved_comment,
    review_tables.group_decision,
    review_tables.regrade_request,
    review_tables.rubric_edit,
)


def rename_assignment_rows(gradebook: Gradebook, old: str, new: str) -> None:
    """Give the records of `old` the name `new`.

    `new` has records already if it was built or graded after a directory was renamed by hand. They
    are replaced, unless they have a decision or an attempt that `old` lacks: then this raises.
    """
    with gradebook.write_transaction() as connection:
        if _has_own_records(connection, new, old):
            raise ConflictError(
                f"The gradebook has work, marks or a deadline for {new} too, and two assignments "
                f"cannot be merged. Choose another name, or run `bigrade remove {old}`."
            )
        _delete_nbgrader_rows(connection, new)
        connection.execute(stock.assignment.update().filter_by(name=old).values(name=new))
        for table in _list_assignment_tables():
            connection.execute(table.delete().filter_by(assignment=new))
            connection.execute(table.update().filter_by(assignment=old).values(assignment=new))
        row = tables.assignment.c
        former_names = connection.scalar(select(row.former_names).filter_by(assignment=new)) or []
        former_names = [name for name in [*former_names, old] if name != new]
        statement = tables.assignment.update().filter_by(assignment=new)
        connection.execute(statement.values(former_names=former_names))


def replace_spec_digest(gradebook: Gradebook, assignment: str, old: str, new: str) -> None:
    """Record that the spec with the digest `new` grades exactly as the one with `old` did."""
    with gradebook.write_transaction() as connection:
        for column in (attempt_tables.attempt.c.exam_digest, tables.assignment.c.spec_digest):
            statement = column.table.update().filter_by(assignment=assignment)
            connection.execute(statement.where(column == old).values({column: new}))


def _list_assignment_tables() -> list[Table]:
    return [table for table in tables.metadata.sorted_tables if "assignment" in table.c]


def _has_own_records(connection: Connection, assignment: str, other: str) -> bool:
    attempt = attempt_tables.attempt.c
    files = select(attempt.student, attempt.digest)
    own_files = files.filter_by(assignment=assignment).except_(files.filter_by(assignment=other))
    decisions = (table.select().filter_by(assignment=assignment) for table in _DECISION_TABLES)
    due_override = select(tables.assignment.c.due).filter_by(assignment=assignment)
    due_override = due_override.where(tables.assignment.c.due.is_not(None))
    conditions = [own_files.exists(), due_override.exists(), *(each.exists() for each in decisions)]
    return any(connection.scalar(select(condition)) for condition in conditions)


def _delete_nbgrader_rows(connection: Connection, assignment: str) -> None:
    assignment_ids = select(stock.assignment.c.id).filter_by(name=assignment)
    notebook = stock.notebook.c
    notebook_ids = select(notebook.id).where(notebook.assignment_id.in_(assignment_ids))
    cell_ids = select(stock.base_cell.c.id).where(stock.base_cell.c.notebook_id.in_(notebook_ids))
    for column, ids in (
        (stock.grade.c.cell_id, cell_ids),
        (stock.comment.c.cell_id, cell_ids),
        (stock.grade_cells.c.id, cell_ids),
        (stock.task_cells.c.id, cell_ids),
        (stock.solution_cells.c.id, cell_ids),
        (stock.base_cell.c.notebook_id, notebook_ids),
        (stock.source_cell.c.notebook_id, notebook_ids),
        (stock.submitted_notebook.c.notebook_id, notebook_ids),
        (stock.submitted_assignment.c.assignment_id, assignment_ids),
        (notebook.assignment_id, assignment_ids),
    ):
        connection.execute(column.table.delete().where(column.in_(ids)))
    connection.execute(stock.assignment.delete().filter_by(name=assignment))
