"""Reads the decisions on which attempt counts."""

from collections.abc import Collection

from sqlalchemy import Connection

from bigrade.gradebook.choice_tables import attempt_choice
from bigrade.gradebook.scoring.attempt_choice import AttemptChoice
from bigrade.gradebook.sql_builders import match_columns


def load_attempt_choices(
    connection: Connection, assignment: str | None, students: Collection[str] | None
) -> list[AttemptChoice]:
    """Return the choices, including superseded ones, oldest first. None matches any value."""
    condition = match_columns(attempt_choice, assignment=assignment, student=students)
    query = attempt_choice.select().where(condition).order_by(attempt_choice.c.id)
    return [AttemptChoice(*row) for row in connection.execute(query).all()]
