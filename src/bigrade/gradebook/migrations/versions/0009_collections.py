"""Record each collection from an LMS, and whether the LMS reported an attempt as late."""

import sqlalchemy as sql
from alembic import op
from sqlalchemy import Column

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.add_column("bigrade_attempt", Column("is_reported_late", sql.Boolean))
    op.create_table(
        "bigrade_collection",
        Column("id", sql.Integer, primary_key=True),
        *(Column(name, sql.Text, nullable=False) for name in ("assignment", "actor", "file_name")),
        Column("time", sql.DateTime, nullable=False),
        Column("undone_at", sql.DateTime),
    )
    op.create_table(
        "bigrade_collected_student",
        Column("collection", sql.Integer, primary_key=True),
        Column("student", sql.Text, primary_key=True),
        Column("assignment", sql.Text, nullable=False),
        Column("added_attempt", sql.Integer),
        Column("last_attempt", sql.Integer, nullable=False),
        Column("overwritten_attempt", sql.Integer),
        Column("time_changes", sql.LargeBinary, nullable=False),
    )
    op.create_index(
        "bigrade_collected_student_by_attempt", "bigrade_collected_student", ["last_attempt"]
    )
