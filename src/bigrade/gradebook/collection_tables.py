"""The tables that record each applied `bigrade collect`, so that it can be undone."""

from sqlalchemy import Column, Index, Integer, LargeBinary, Table

from bigrade.gradebook.tables import UtcDateTime, build_text_columns, metadata

collection = Table(
    "bigrade_collection",
    metadata,
    Column("id", Integer, primary_key=True),
    *build_text_columns("assignment", "actor", "file_name"),
    Column("time", UtcDateTime, nullable=False),
    Column("undone_at", UtcDateTime),
)
# What a collection changed for one student. An undo keeps the row, which reserves the attempt ids.
collected_student = Table(
    "bigrade_collected_student",
    metadata,
    Column("collection", Integer, primary_key=True),
    *build_text_columns("student", primary_key=True),
    *build_text_columns("assignment"),
    Column("added_attempt", Integer),
    Column("last_attempt", Integer, nullable=False),  # the student's highest id afterwards
    Column("overwritten_attempt", Integer),  # that was in submitted/; null if no directory was
    Column("time_changes", LargeBinary, nullable=False),  # MessagePack, of existing attempts
    Index("bigrade_collected_student_by_attempt", "last_attempt"),
)
