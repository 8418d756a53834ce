"""The append-only table of decisions on which attempt counts. See `AttemptChoice`."""

from sqlalchemy import JSON, Column, Index, Integer, Table, Text

from bigrade.gradebook.tables import UtcDateTime, build_text_columns, metadata

attempt_choice = Table(
    "bigrade_attempt_choice",
    metadata,
    Column("id", Integer, primary_key=True),
    *build_text_columns("assignment", "student", "kind"),
    Column("attempt_id", Integer),
    Column("digest", Text),
    Column("seen_digests", JSON, nullable=False),
    *build_text_columns("actor", "reason"),
    Column("time", UtcDateTime, nullable=False),
    Index("bigrade_attempt_choice_by_student", "assignment", "student"),
)
