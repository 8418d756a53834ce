"""bigrade's tables, beside nbgrader's. To change one, add a migration: see docs/gradebook.md.

They refer to assignments, students and questions by name. They have no foreign keys into
nbgrader's tables, because nbgrader deletes and recreates its rows.
"""

from datetime import UTC, datetime

from sqlalchemy import (
    JSON,
    Boolean,
    Column,
    DateTime,
    Dialect,
    Float,
    Index,
    Integer,
    Interval,
    LargeBinary,
    MetaData,
    String,
    Table,
    Text,
    TypeDecorator,
    false,
    text,
)

REVISION = "0010"  # the head of migrations/versions
VERSION_TABLE = "bigrade_version"
metadata = MetaData()


def to_naive_utc(instant: datetime | None) -> datetime | None:
    """Return `instant` as the database stores it."""
    return instant and instant.astimezone(UTC).replace(tzinfo=None)


def to_aware_utc(stored: datetime | None) -> datetime | None:
    return stored and stored.replace(tzinfo=UTC)


class UtcDateTime(TypeDecorator[datetime]):
    """A datetime that is naive UTC in the database and timezone-aware in Python."""

    impl = DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return to_naive_utc(value)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return to_aware_utc(value)


def build_text_columns(*columns: str, primary_key: bool = False) -> list[Column[str]]:
    """Return a non-null text column for each name in `columns`."""
    return [Column(name, Text, primary_key=primary_key, nullable=False) for name in columns]


assignment = Table(
    "bigrade_assignment",
    metadata,
    *build_text_columns("assignment", primary_key=True),
    Column("due", UtcDateTime),  # set by `bigrade due`; overrides course_config.py
    Column("mirrored_due", UtcDateTime),  # as last projected, to detect an edit made in nbgrader
    Column("released", UtcDateTime),
    Column("published", UtcDateTime),
    Column("spec_digest", Text),  # as last loaded; a result with another digest is stale
    Column("former_names", JSON),  # oldest first; null if it was never renamed
    Column("is_removed", Boolean, nullable=False, server_default=false()),
)
question = Table(
    "bigrade_question",
    metadata,
    *build_text_columns("assignment", "id", primary_key=True),
    *build_text_columns("kind", "notebook", "grade_id"),
    Column("position", Integer, nullable=False),
    Column("points", Float, nullable=False),
    Column("answer_ids", JSON, nullable=False),
)
roster = Table(
    "bigrade_roster",
    metadata,
    *build_text_columns("student", primary_key=True),  # names and email are in nbgrader's `student`
    Column("dropped", Boolean, nullable=False),
    Column("lms", JSON, nullable=False),  # what an export needs, such as a section
)
student_override = Table(
    "bigrade_allowance",
    metadata,
    *build_text_columns("assignment", "student", primary_key=True),
    Column("due", UtcDateTime),  # an extension
    Column("excused", Boolean, nullable=False, default=False),
)
# The attempt that is projected onto nbgrader's rows.
projected_submission = Table(
    "bigrade_mirrored",
    metadata,
    *build_text_columns("assignment", "student", primary_key=True),
    *build_text_columns("result", "status"),
    Column("attempt", Integer, nullable=False),
    Column("extension", Interval),  # as last projected, to detect an edit made in nbgrader
    Column("late_share", Float, nullable=False),  # `Lateness.penalty_fraction`
)
# Each answer of that attempt. `key` is the answer hash.
response = Table(
    "bigrade_response",
    metadata,
    *build_text_columns("assignment", "student", "question", primary_key=True),
    *build_text_columns("key", "status"),
    Column("grade_id", String(32), nullable=False),
    Column("comment_id", String(32), nullable=False),
    Column("verdict", LargeBinary, nullable=False),
    Column("source", LargeBinary, nullable=False),
    Index("bigrade_response_by_question", "assignment", "question", "student", "grade_id"),
)
# The record of manual grades. An answer without one has no row.
manual_grade = Table(
    "bigrade_manual_grade",
    metadata,
    *build_text_columns("assignment", "student", "question", "answer_hash", primary_key=True),
    Column("score", Float),
    Column("comment", Text),
    Column("extra_credit", Float),
    Column("rubric_item_ids", JSON(none_as_null=True)),  # null if no item is selected
    Column("rubric_free_text", Text),
    Column("is_score_typed", Boolean),  # null if no item is selected
    Column("flag", Text),  # a `GradeFlag`; it is kept current only while the answer counts
    Column("basis", LargeBinary),  # a `MarkBasis`, as MessagePack
    Index(
        "bigrade_manual_grade_flagged",
        "assignment",
        "question",
        sqlite_where=text("flag IS NOT NULL"),
        postgresql_where=text("flag IS NOT NULL"),
    ),
)
# The queue of `formgrader_import`, which triggers on nbgrader's tables append to.
formgrader_edit = Table(
    "bigrade_formgrader_edit",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("submitted_notebook_id", String(32)),
    # The edited grade or comment row, and its new values. Null asks for a comparison of all rows.
    Column("row_id", String(32)),
    Column("score", Float),
    Column("extra_credit", Float),
    Column("comment", Text),
)
# Every change to a manual grade. `key` is the answer hash, `who` the actor and `why` the reason.
audit_entry = Table(
    "bigrade_change",
    metadata,
    Column("id", Integer, primary_key=True),
    *build_text_columns("action", "assignment", "student", "question", "key", "who", "why"),
    Column("time", UtcDateTime, nullable=False),
    Column("old", LargeBinary, nullable=False),
    Column("new", LargeBinary, nullable=False),
    Column("old_basis", LargeBinary),
    Column("new_basis", LargeBinary),
    Index("bigrade_change_by_student", "assignment", "student"),
    Index("bigrade_change_by_action", "action"),
)
