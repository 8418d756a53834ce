"""Records which release each student's copy of an assignment comes from."""

from sqlalchemy import literal, select

from bigrade.gradebook import attempt_tables
from bigrade.gradebook.database import Gradebook
from bigrade.gradebook.publication_tables import fetched_release
from bigrade.gradebook.sql_builders import upsert_rows

_columns = fetched_release.c


def load_copy_versions(gradebook: Gradebook, student: str) -> dict[str, str]:
    """Return, by assignment, the version of each copy that `student` is known to have."""
    query = select(_columns.assignment, _columns.version).filter_by(student=student)
    with gradebook.read_transaction() as connection:
        return dict(connection.execute(query).all())


def set_copy_version(gradebook: Gradebook, assignment: str, student: str, version: str) -> None:
    if load_copy_versions(gradebook, student).get(assignment) != version:
        row = {"assignment": assignment, "student": student, "version": version}
        with gradebook.write_transaction() as connection:
            upsert_rows(connection, fetched_release, [row])


def record_submitters(gradebook: Gradebook, assignment: str, version: str) -> None:
    """Record `version` for each student who has an attempt, but no recorded fetch."""
    attempt = attempt_tables.attempt.c
    recorded = select(_columns.student).filter_by(assignment=assignment)
    rows = (
        select(attempt.assignment, attempt.student, literal(version))
        .where(attempt.assignment == assignment, attempt.student.not_in(recorded))
        .distinct()
    )
    with gradebook.write_transaction() as connection:
        connection.execute(fetched_release.insert().from_select(list(_columns), rows))
