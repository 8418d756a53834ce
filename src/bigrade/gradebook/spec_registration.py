"""Records which spec is current, so that the results of any other are stale."""

from collections.abc import Callable, Collection

from sqlalchemy import select

from bigrade.gradebook import attempt_tables, tables
from bigrade.gradebook.database import Gradebook
from bigrade.gradebook.publication import record_shown_totals

_attempt = attempt_tables.attempt.c


def load_spec_digest(gradebook: Gradebook, assignment: str) -> str | None:
    query = select(tables.assignment.c.spec_digest).filter_by(assignment=assignment)
    with gradebook.read_transaction() as connection:
        return connection.scalars(query).first()


def set_spec_digest(gradebook: Gradebook, assignment: str, spec_digest: str) -> None:
    """Set the digest of `assignment`, if it has a row. A student who sees a total keeps it."""
    if load_spec_digest(gradebook, assignment) != spec_digest:
        statement = tables.assignment.update().filter_by(assignment=assignment)
        with gradebook.write_transaction() as connection:
            record_shown_totals(gradebook, assignment)
            connection.execute(statement.values(spec_digest=spec_digest))


def adopt_legacy_results(
    gradebook: Gradebook,
    assignment: str,
    spec_digest: str,
    versions: Collection[str],
    compute_legacy_digest: Callable[[str], str],
) -> None:
    """Give `spec_digest` to each result that one of `versions` computed from the same files."""
    query = select(_attempt.version, _attempt.exam_digest).where(
        _attempt.assignment == assignment,
        _attempt.exam_digest != spec_digest,
        _attempt.version.in_(versions),
    )
    with gradebook.read_transaction() as connection:
        stored = set(map(tuple, connection.execute(query.distinct())))
    expected = {(version, compute_legacy_digest(version)) for version in {v for v, _ in stored}}
    for _, legacy_digest in stored & expected:
        statement = attempt_tables.attempt.update().filter_by(
            assignment=assignment, exam_digest=legacy_digest
        )
        with gradebook.write_transaction() as connection:
            connection.execute(statement.values(exam_digest=spec_digest))
