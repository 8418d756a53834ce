"""The tables that record what a publication covers, and which release a student has fetched."""

from sqlalchemy import Boolean, Column, Float, Index, Integer, LargeBinary, Table, Text

from bigrade.gradebook.tables import build_text_columns, metadata

# The attempts that the last publication of their assignment covers. `student` and `digest` must
# match too, in case a deleted attempt's id is reused.
published_attempt = Table(
    "bigrade_published_attempt",
    metadata,
    *build_text_columns("assignment", "student", primary_key=True),
    Column("attempt", Integer, primary_key=True, autoincrement=False),
    *build_text_columns("digest"),
    # False only after a migration: the attempt was hidden, but it already used slip days.
    Column("is_covered", Boolean, nullable=False),
    Column("migrated_spec_digest", Text),  # as before the migration; the feedback's tag has it
    Index("bigrade_published_attempt_by_student", "student"),
)
# One row for each student who had work at the last publication.
published_total = Table(
    "bigrade_published_total",
    metadata,
    *build_text_columns("assignment", "student", primary_key=True),
    # At that moment, as in `recorded_score`. Students' grades are never read from these two.
    Column("score", Float),
    Column("question_scores", LargeBinary, nullable=False),
    Column("is_shown", Boolean, nullable=False),  # the student is known to have had a total
    Column("last_attempt", Integer, nullable=False),  # the highest id then, in any assignment
    Index("bigrade_published_total_by_student", "student"),
)
# The release that a student's copy was last fetched from or updated to.
fetched_release = Table(
    "bigrade_fetched_release",
    metadata,
    *build_text_columns("assignment", "student", primary_key=True),
    *build_text_columns("version"),
)
