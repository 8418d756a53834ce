"""The tables that record how totals change. Grades are never read from them."""

from sqlalchemy import Boolean, Column, Float, Index, Integer, LargeBinary, Table

from bigrade.gradebook.tables import UtcDateTime, build_text_columns, metadata

# Each total as of its last change, to detect the next one.
recorded_score = Table(
    "bigrade_recorded_score",
    metadata,
    *build_text_columns("assignment", "student", primary_key=True),
    Column("score", Float),
    Column("question_scores", LargeBinary, nullable=False),  # MessagePack, by question id
)
score_change = Table(
    "bigrade_score_change",
    metadata,
    Column("id", Integer, primary_key=True),
    *build_text_columns("action", "assignment", "student", "actor", "cause"),
    Column("time", UtcDateTime, nullable=False),
    Column("old_score", Float),
    Column("new_score", Float),
    Column("question_changes", LargeBinary, nullable=False),  # MessagePack: old and new, by id
    Column("is_reported", Boolean, nullable=False),  # if not, the next `bigrade grade` prints it
    Index("bigrade_score_change_by_action", "action"),
    Index("bigrade_score_change_by_student", "assignment", "student"),
)
