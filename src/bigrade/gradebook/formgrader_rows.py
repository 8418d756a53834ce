"""Versioned reads and checked writes of the `grade` and `comment` rows that formgrader edits.

Each row has its own version, so a save of a score never conflicts with a save of the comment.
"""

from collections.abc import Mapping
from typing import Any, Literal

from msgspec import Struct, structs
from sqlalchemy import Connection, Table, func, select

from bigrade.gradebook import nbgrader_tables as stock
from bigrade.gradebook import tables
from bigrade.gradebook.database import Gradebook
from bigrade.gradebook.formgrader_import import build_edited_grade
from bigrade.gradebook.hashing import compute_short_hash
from bigrade.gradebook.manual_grade_actions import set_manual_grades
from bigrade.gradebook.responses import load_responses
from bigrade.gradebook.score_recording import track_score_changes
from bigrade.gradebook.scoring.manual_grade import ManualGrade, validate_manual_grade
from bigrade.gradebook.sql_builders import update_rows
from bigrade.models.errors import ConflictError, NotFoundError

RowKind = Literal["grade", "comment"]

SAVE_REASON = "saved in formgrader"
# nbgrader's editable columns, each with its field of `ManualGrade`.
EDITABLE_COLUMNS: dict[RowKind, dict[str, str]] = {
    "grade": {"manual_score": "score", "extra_credit": "extra_credit"},
    "comment": {"manual_comment": "comment"},
}


class FormgraderRow(Struct, frozen=True):
    id: str
    assignment: str
    student: str
    # Both are None unless bigrade has graded an answer that this row shows.
    question: str | None
    answer_hash: str | None
    values: dict[str, Any]  # what formgrader shows, by nbgrader's names

    @property
    def version(self) -> str:
        """A hash that changes with the answer, its manual or automatic score, or its points."""
        return compute_short_hash(f"{self.id} {self.answer_hash} {self.values!r}")


class RowConflictError(ConflictError):
    """The row changed after the caller read it. Nothing was saved."""

    def __init__(self, current_row: FormgraderRow) -> None:
        super().__init__("Nothing was saved: this mark, or the answer, changed in the meantime.")
        self.current_row = current_row


def load_notebook_rows(
    gradebook: Gradebook, kind: RowKind, submitted_notebook_id: str
) -> dict[str, FormgraderRow]:
    """Return the rows of one submitted notebook, by id."""
    with gradebook.read_transaction() as connection:
        return _select_rows(connection, kind, "notebook_id", submitted_notebook_id)


def load_row(gradebook: Gradebook, kind: RowKind, row_id: str) -> FormgraderRow:
    with gradebook.read_transaction() as connection:
        if row := _select_rows(connection, kind, "id", row_id).get(row_id):
            return row
    raise NotFoundError(f"Nothing was saved: the gradebook has no {kind} {row_id[:40]!r}.")


def save_row(
    gradebook: Gradebook,
    kind: RowKind,
    row_id: str,
    new_values: Mapping[str, Any],
    *,
    actor: str,
    expected_version: str | None,
    expected_answer_hash: str | None = None,
) -> FormgraderRow:
    """Set the `EDITABLE_COLUMNS` that are in `new_values`, and return the saved row.

    Raise `RowConflictError` if the row is not at `expected_version`, or its answer is not
    `expected_answer_hash`. With no `expected_version`, only an empty column can be changed.
    """
    with gradebook.write_transaction() as connection, track_score_changes(SAVE_REASON, actor):
        row = load_row(gradebook, kind, row_id)
        changed = {name: value for name, value in new_values.items() if value != row.values[name]}
        if expected_version is None:
            is_current = all(row.values[name] is None for name in changed)
        else:
            is_current = expected_version == row.version
        if not is_current or expected_answer_hash not in (None, row.answer_hash):
            raise RowConflictError(row)
        # Formgrader's Resolve button saves an unchanged score, which confirms an outdated mark.
        if not (changed or (expected_version and row.values.get("needs_manual_grade"))):
            return row
        fields = {EDITABLE_COLUMNS[kind][name]: value for name, value in changed.items()}
        if row.question is None:
            _write_unprojected_row(connection, kind, row, fields)
        else:
            (response,) = load_responses(gradebook, row.assignment, row.question, [row.student])
            old = response.manual_grade
            new = structs.replace(old, **fields)
            new = build_edited_grade(
                connection,
                row.assignment,
                row.question,
                old,
                new.score,
                new.comment,
                new.extra_credit,
            )
            set_manual_grades(
                gradebook,
                row.assignment,
                row.question,
                {row.student: new},
                actor=actor,
                expected_versions={row.student: response.version},
                confirms_score=kind == "grade",
                reason=SAVE_REASON,
            )
        return load_row(gradebook, kind, row_id)


def _write_unprojected_row(
    connection: Connection, kind: RowKind, row: FormgraderRow, fields: Mapping[str, Any]
) -> None:
    """Write to nbgrader's row alone. Grading the answer adopts the values."""
    columns = EDITABLE_COLUMNS[kind]
    old = ManualGrade(**{field: row.values[name] for name, field in columns.items()})
    points = row.values.get("max_score") or 0
    new = validate_manual_grade(structs.replace(old, **fields), old, points)
    values = {name: getattr(new, field) for name, field in columns.items()}
    if kind == "grade":
        values["needs_manual_grade"] = new.score is None and row.values["auto_score"] is None
    update_rows(connection, stock.metadata.tables[kind], {row.id: values})


def _select_rows(
    connection: Connection, kind: RowKind, column_name: str, value: str
) -> dict[str, FormgraderRow]:
    table, response = stock.metadata.tables[kind], tables.response.c
    submission = stock.submitted_assignment.c
    shows_response = (
        (response.assignment == stock.assignment.c.name)
        & (response.student == submission.student_id)
        & (response[f"{kind}_id"] == table.c.id)
    )
    value_columns = _build_value_columns(table)
    query = (
        select(table.c.id, stock.assignment.c.name, submission.student_id)
        .add_columns(response.question, response.key, *value_columns.values())
        .select_from(table.join(stock.submitted_notebook).join(stock.submitted_assignment))
        .join(stock.assignment)
        .outerjoin(tables.response, shows_response)
        .where(table.c[column_name] == value)
    )
    return {
        row_id: FormgraderRow(
            row_id,
            assignment,
            student,
            question,
            key,
            dict(zip(value_columns, values, strict=True)),
        )
        for row_id, assignment, student, question, key, *values in connection.execute(query)
    }


def _build_value_columns(table: Table) -> dict[str, Any]:
    if table is stock.comment:
        return {"manual_comment": func.nullif(table.c.manual_comment, "")}
    max_scores = (
        select(cells.c.max_score).where(cells.c.id == table.c.cell_id).scalar_subquery()
        for cells in (stock.grade_cells, stock.task_cells)
    )
    names = ("manual_score", "extra_credit", "auto_score", "needs_manual_grade")
    return {name: table.c[name] for name in names} | {"max_score": func.coalesce(*max_scores)}
