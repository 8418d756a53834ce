"""When each assignment is due, released and published, and the rest of its row."""

import os
from collections.abc import Mapping
from datetime import datetime

from msgspec import Struct
from sqlalchemy import select

from bigrade.course import Course
from bigrade.gradebook import nbgrader_tables as stock
from bigrade.gradebook import tables
from bigrade.gradebook.database import Gradebook
from bigrade.gradebook.sql_builders import upsert_rows

# Built once, since every receipt runs it several times.
_DATES_QUERY = select(tables.assignment, stock.assignment.c.duedate).outerjoin(
    stock.assignment, stock.assignment.c.name == tables.assignment.c.assignment
)


class AssignmentDates(Struct, frozen=True):
    due: datetime | None = None
    is_due_overridden: bool = False  # set by `bigrade due` or formgrader, not course_config.py
    released_at: datetime | None = None
    published_at: datetime | None = None
    is_removed: bool = False  # by `bigrade remove`
    spec_digest: str | None = None  # of the graders, as last loaded
    former_names: tuple[str, ...] = ()  # oldest first


def load_assignment_dates(gradebook: Gradebook) -> dict[str, AssignmentDates]:
    """Return the dates of every assignment that is registered or has a date."""
    with gradebook.read_transaction() as connection:
        rows = connection.execute(_DATES_QUERY).all()
    dates = {name: AssignmentDates(due) for name, due in gradebook.configured_due_dates.items()}
    for row in rows:
        name = row.assignment
        nbgrader_due = tables.to_aware_utc(row.duedate)
        override = nbgrader_due if nbgrader_due not in (None, row.mirrored_due) else row.due
        due = override or gradebook.configured_due_dates.get(name)
        dates[name] = AssignmentDates(
            due,
            override is not None,
            row.released,
            row.published,
            row.is_removed,
            row.spec_digest,
            tuple(row.former_names or ()),
        )
    return dates


def find_renamed_assignment(dates: Mapping[str, AssignmentDates], former_name: str) -> str | None:
    """Return the assignment in `dates` that had `former_name`, unless one has that name now."""
    names = (name for name, each in dates.items() if former_name in each.former_names)
    return None if former_name in dates else next(names, None)


def has_vanished(course: Course, assignment: str) -> bool:
    """Return whether `course` has solutions/, and it has no notebook for `assignment`."""
    directory = course.get_solution_directory(assignment)
    try:
        with os.scandir(directory) as entries:  # stops at the first notebook, unlike `glob`
            return not any(each.name.endswith(".ipynb") and each.name[0] != "." for each in entries)
    except (FileNotFoundError, NotADirectoryError):
        return directory.parent.is_dir()


def set_release_time(gradebook: Gradebook, assignment: str, time: datetime | None) -> None:
    with gradebook.write_transaction() as connection:
        upsert_rows(connection, tables.assignment, [{"assignment": assignment, "released": time}])
