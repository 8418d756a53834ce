"""Replace two sentences that format 1 compared with rows, and record exports to submitted/."""

import sqlalchemy as sql
from alembic import op
from sqlalchemy import Column

revision = "0003"
down_revision = "0002"

# Format 1 began a receipt with one of these if the attempt had nothing to grade.
BLANK_OR_UNREADABLE = (
    "This cannot be graded as it is. Put it right and submit again.",
    "No question is answered. Save your notebook and submit again.",
)
# Format 1 stored this where timestamp.txt was absent. A null `time` already says so.
UNDATED = "there is no timestamp.txt"


def upgrade() -> None:
    op.add_column(
        "bigrade_attempt",
        Column("is_blank_or_unreadable", sql.Boolean, nullable=False, server_default=sql.false()),
    )
    names = ("id", "assignment", "origin", "remark", "told", "is_blank_or_unreadable")
    attempt = sql.table("bigrade_attempt", *map(sql.column, names))
    receipt = attempt.c.told
    for sentence in BLANK_OR_UNREADABLE:
        is_first_line = (receipt == sentence) | (
            sql.func.substr(receipt, 1, len(sentence) + 1) == f"{sentence}\n"
        )
        op.execute(attempt.update().where(is_first_line).values(is_blank_or_unreadable=sql.true()))
    op.execute(attempt.update().where(attempt.c.remark == UNDATED).values(remark=sql.null()))

    exported = op.create_table(
        "bigrade_exported_directory",
        Column("assignment", sql.Text, primary_key=True),
        Column("origin", sql.Text, primary_key=True),
        Column("attempt", sql.Integer, nullable=False),
    )
    # Only uploads have a receipt, and each was written to submitted/.
    latest_ids = sql.select(sql.func.max(attempt.c.id)).group_by("assignment", "origin")
    uploads = sql.select(attempt.c.assignment, attempt.c.origin, attempt.c.id).where(
        attempt.c.id.in_(latest_ids.correlate(None)), receipt.is_not(None)
    )
    op.execute(exported.insert().from_select(["assignment", "origin", "attempt"], uploads))
