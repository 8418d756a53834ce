"""Record which attempt counts, and keep the selection behind each published total."""

from collections import defaultdict
from datetime import UTC, datetime

import sqlalchemy as sql
from alembic import op
from sqlalchemy import Column

revision = "0008"
down_revision = "0007"

# The attempts that a publication covered. A total that was held for review was never shown.
PUBLISHED_ATTEMPTS = """
    SELECT attempt.assignment, attempt.student, attempt.digest
    FROM bigrade_attempt AS attempt
    JOIN bigrade_assignment AS dates ON dates.assignment = attempt.assignment
    JOIN bigrade_mirrored AS projected
        ON projected.assignment = attempt.assignment AND projected.student = attempt.student
    JOIN bigrade_attempt AS counting ON counting.id = projected.attempt
    WHERE dates.published IS NOT NULL
        AND (attempt.time IS NULL OR attempt.time <= dates.published)
        AND (projected.status = 'graded' OR counting.time > dates.published)"""
# The attempts that may have taken slip days from a late, published total that is due after them.
EARLIER_ATTEMPTS = """
    SELECT attempt.assignment, attempt.student, attempt.digest
    FROM bigrade_mirrored AS projected
    JOIN bigrade_assignment AS later ON later.assignment = projected.assignment
    JOIN bigrade_attempt AS counting ON counting.id = projected.attempt
    JOIN bigrade_assignment AS earlier
        ON earlier.mirrored_due <= later.mirrored_due AND earlier.assignment <> later.assignment
    JOIN bigrade_attempt AS attempt
        ON attempt.assignment = earlier.assignment AND attempt.student = projected.student
    WHERE later.published IS NOT NULL AND projected.status = 'graded'
        AND counting.time > later.mirrored_due"""


def upgrade() -> None:
    choice = op.create_table(
        "bigrade_attempt_choice",
        Column("id", sql.Integer, primary_key=True),
        *(Column(name, sql.Text, nullable=False) for name in ("assignment", "student", "kind")),
        Column("attempt_id", sql.Integer),
        Column("digest", sql.Text),
        Column("seen_digests", sql.JSON, nullable=False),
        *(Column(name, sql.Text, nullable=False) for name in ("actor", "reason")),
        Column("time", sql.DateTime, nullable=False),
    )
    op.create_index("bigrade_attempt_choice_by_student", choice.name, ["assignment", "student"])
    digests = {
        key: (kind, seen)
        for kind, query in (
            ("upgrade_slip_days", EARLIER_ATTEMPTS),
            ("upgrade", PUBLISHED_ATTEMPTS),
        )
        for key, seen in _load_digests(query).items()
    }
    # Whether a row changes the selection depends on the late policy, so scoring decides that.
    common = {
        "actor": "bigrade",
        "reason": "A published total does not move on an upgrade.",
        "time": datetime.now(UTC).replace(tzinfo=None),
    }
    rows = [
        common
        | {"assignment": name, "student": student, "kind": kind, "seen_digests": sorted(seen)}
        for (name, student), (kind, seen) in sorted(digests.items())
        if len(seen) > 1
    ]
    op.bulk_insert(choice, rows)


def _load_digests(query: str) -> dict[tuple[str, str], set[str]]:
    digests = defaultdict(set)
    for assignment, student, digest in op.get_bind().execute(sql.text(query)):
        digests[assignment, student].add(digest)
    return digests
