"""Record the attempts and totals that each publication covers, and the releases fetched."""

import sqlalchemy as sql
from alembic import op
from sqlalchemy import Column

revision = "0007"
down_revision = "0006"

# Earlier formats covered the attempts that were undated or no later than the publication.
COPY_ATTEMPTS = """
    INSERT INTO bigrade_published_attempt
        (assignment, student, attempt, digest, migrated_spec_digest, is_covered)
    SELECT a.assignment, a.student, a.id, a.digest, a.exam_digest,
        a.time IS NULL OR a.time <= p.published
    FROM bigrade_attempt a JOIN bigrade_assignment p ON p.assignment = a.assignment
    WHERE p.published IS NOT NULL"""
# `is_shown` depends on the course's settings. `record_shown_totals` sets it before it matters.
COPY_TOTALS = """
    INSERT INTO bigrade_published_total
        (assignment, student, score, question_scores, is_shown, last_attempt)
    SELECT a.assignment, a.student, r.score, coalesce(r.question_scores, :no_scores), false,
        (SELECT max(id) FROM bigrade_attempt)
    FROM (SELECT DISTINCT assignment, student FROM bigrade_published_attempt WHERE is_covered) a
    LEFT JOIN bigrade_recorded_score r ON r.assignment = a.assignment AND r.student = a.student"""


def upgrade() -> None:
    _create_student_table(
        "bigrade_published_attempt",
        Column("attempt", sql.Integer, primary_key=True, autoincrement=False),
        Column("digest", sql.Text, nullable=False),
        Column("is_covered", sql.Boolean, nullable=False),
        Column("migrated_spec_digest", sql.Text),
    )
    _create_student_table(
        "bigrade_published_total",
        Column("score", sql.Float),
        Column("question_scores", sql.LargeBinary, nullable=False),
        Column("is_shown", sql.Boolean, nullable=False),
        Column("last_attempt", sql.Integer, nullable=False),
    )
    _create_student_table("bigrade_fetched_release", Column("version", sql.Text, nullable=False))
    for table in ("bigrade_published_attempt", "bigrade_published_total"):
        op.create_index(f"{table}_by_student", table, ["student"])
    op.execute(COPY_ATTEMPTS)
    empty_map = sql.bindparam("no_scores", b"\x80", sql.LargeBinary)  # in MessagePack
    op.execute(sql.text(COPY_TOTALS).bindparams(empty_map))


def _create_student_table(name: str, *columns: sql.schema.SchemaItem) -> None:
    key_columns = (Column(key, sql.Text, primary_key=True) for key in ("assignment", "student"))
    op.create_table(name, *key_columns, *columns)
