"""nbgrader's tables, redeclared because importing nbgrader takes over a second.

A test compares them with nbgrader's. Their datetimes are naive, in UTC.
"""

from typing import Any

from sqlalchemy import (
    Boolean,
    Column,
    DateTime,
    Enum,
    Float,
    ForeignKey,
    Interval,
    MetaData,
    String,
    Table,
    Text,
    UniqueConstraint,
)

REVISION = "e43177bfe90b"  # the head of nbgrader's migrations, which these tables match
# Excludes every other writer of manual grades, formgrader included, but no reader.
POSTGRES_WRITE_LOCK = "LOCK TABLE grade, comment IN EXCLUSIVE MODE"
metadata = MetaData()


def _build_id_column() -> Column[str]:
    return Column("id", String(32), primary_key=True)


def _build_name_column(unique: bool = False) -> Column[str]:
    return Column("name", String(128), nullable=False, unique=unique)


def _build_foreign_key_column(
    name: str, table: str, length: int = 32, **options: Any
) -> Column[str]:
    return Column(name, String(length), ForeignKey(f"{table}.id"), **options)


def _build_cell_type_column(name: str) -> Column[str]:
    return Column("cell_type", Enum("code", "markdown", name=name), nullable=False)


def _build_scored_cell_table(name: str) -> Table:
    return Table(
        name,
        metadata,
        _build_foreign_key_column("id", "base_cell", primary_key=True),
        Column("max_score", Float, nullable=False),
        _build_cell_type_column("grade_cell_type"),
    )


version = Table("alembic_version", metadata, Column("version_num", String(32), nullable=False))
course = Table("course", metadata, Column("id", String(128), primary_key=True, unique=True))
assignment = Table(
    "assignment",
    metadata,
    _build_id_column(),
    _build_name_column(unique=True),
    Column("duedate", DateTime),
    _build_foreign_key_column("course_id", "course", 128, nullable=False),
)
notebook = Table(
    "notebook",
    metadata,
    _build_id_column(),
    _build_name_column(),
    _build_foreign_key_column("assignment_id", "assignment"),
    Column("kernelspec", String(1024)),
    UniqueConstraint("name", "assignment_id"),
)
base_cell = Table(
    "base_cell",
    metadata,
    _build_id_column(),
    _build_name_column(),
    _build_foreign_key_column("notebook_id", "notebook", nullable=False),
    Column("type", String(50)),
    UniqueConstraint("name", "notebook_id", "type"),
)
grade_cells = _build_scored_cell_table("grade_cells")
task_cells = _build_scored_cell_table("task_cells")
solution_cells = Table(
    "solution_cells", metadata, _build_foreign_key_column("id", "base_cell", primary_key=True)
)
source_cell = Table(
    "source_cell",
    metadata,
    _build_id_column(),
    _build_name_column(),
    _build_cell_type_column("source_cell_type"),
    Column("locked", Boolean, nullable=False),
    Column("source", Text),
    Column("checksum", String(128)),
    _build_foreign_key_column("notebook_id", "notebook"),
    UniqueConstraint("name", "notebook_id"),
)
student = Table(
    "student",
    metadata,
    Column("id", String(128), primary_key=True),
    Column("first_name", String(128)),
    Column("last_name", String(128)),
    Column("email", String(128)),
    Column("lms_user_id", String(128)),
)
submitted_assignment = Table(
    "submitted_assignment",
    metadata,
    _build_id_column(),
    _build_foreign_key_column("assignment_id", "assignment"),
    _build_foreign_key_column("student_id", "student", 128),
    Column("timestamp", DateTime),
    Column("extension", Interval),
    UniqueConstraint("assignment_id", "student_id"),
)
submitted_notebook = Table(
    "submitted_notebook",
    metadata,
    _build_id_column(),
    _build_foreign_key_column("assignment_id", "submitted_assignment"),
    _build_foreign_key_column("notebook_id", "notebook"),
    Column("flagged", Boolean, default=False),
    Column("late_submission_penalty", Float),
    UniqueConstraint("notebook_id", "assignment_id"),
)
grade = Table(
    "grade",
    metadata,
    _build_id_column(),
    _build_foreign_key_column("notebook_id", "submitted_notebook"),
    _build_foreign_key_column("cell_id", "base_cell"),
    Column("auto_score", Float),
    Column("manual_score", Float),
    Column("extra_credit", Float),
    Column("needs_manual_grade", Boolean, nullable=False),
    UniqueConstraint("cell_id", "notebook_id"),
)
comment = Table(
    "comment",
    metadata,
    _build_id_column(),
    _build_foreign_key_column("notebook_id", "submitted_notebook"),
    _build_foreign_key_column("cell_id", "base_cell"),
    Column("auto_comment", Text),
    Column("manual_comment", Text),
    UniqueConstraint("cell_id", "notebook_id"),
)
