"""Store proposed results, and a fingerprint of the course's secret."""

import sqlalchemy as sql
from alembic import op
from sqlalchemy import Column

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    text_columns = ("assignment", "student", "digest", "exam_digest", "version", "result")
    op.create_table(
        "bigrade_proposed_result",
        Column("attempt", sql.Integer, primary_key=True, autoincrement=False),
        *(Column(name, sql.Text, nullable=False) for name in text_columns),
        Column("summary", sql.LargeBinary, nullable=False),
        Column("faulty", sql.Boolean, nullable=False),
    )
    op.create_table("bigrade_secret", Column("fingerprint", sql.Text, primary_key=True))
