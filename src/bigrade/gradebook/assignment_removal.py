"""Takes an assignment out of totals, exports and slip days. Its records stay."""

from sqlalchemy import select

from bigrade.gradebook import attempt_tables, tables
from bigrade.gradebook.assignment_dates import has_vanished, load_assignment_dates
from bigrade.gradebook.database import Gradebook
from bigrade.gradebook.nbgrader_projection import update_nbgrader_projection
from bigrade.gradebook.sql_builders import upsert_rows
from bigrade.models.errors import ConflictError


def set_removed(gradebook: Gradebook, assignment: str, is_removed: bool) -> None:
    """Remove or restore `assignment`, and log the totals that this moves."""
    with gradebook.write_transaction() as connection:
        row = {"assignment": assignment, "is_removed": is_removed}
        upsert_rows(connection, tables.assignment, [row])
        update_nbgrader_projection(gradebook, assignment)


def require_active_assignment(gradebook: Gradebook, assignment: str) -> str:
    """Return `assignment` if it is in solutions/ and is not removed."""
    gradebook.course.require_assignment(assignment)
    dates = load_assignment_dates(gradebook).get(assignment)
    if dates and dates.is_removed:
        raise ConflictError(
            f"{assignment} is removed. To restore it, run `bigrade remove {assignment} --undo`."
        )
    return assignment


def list_active_assignments(gradebook: Gradebook) -> list[str]:
    """Return the sorted assignments in solutions/ that are not removed."""
    dates = load_assignment_dates(gradebook)
    removed = {name for name, each in dates.items() if each.is_removed}
    return [name for name in gradebook.course.assignments if name not in removed]


def list_vanished_assignments(gradebook: Gradebook) -> list[str]:
    """Return the assignments that solutions/ lacks, but that have attempts or are released.

    A removed one is not listed.
    """
    attempt = attempt_tables.attempt
    with gradebook.read_transaction() as connection:
        return [
            name
            for name, dates in sorted(load_assignment_dates(gradebook).items())
            if not dates.is_removed
            and has_vanished(gradebook.course, name)
            and (
                dates.released_at
                or connection.scalar(select(attempt.c.id).filter_by(assignment=name).limit(1))
            )
        ]
