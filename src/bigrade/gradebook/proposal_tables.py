"""The tables of proposed results and of the secret's fingerprint."""

from sqlalchemy import Boolean, Column, Integer, LargeBinary, Table

from bigrade.gradebook.tables import build_text_columns, metadata

# A result that does not count yet. When it is applied, its last five columns replace the attempt's.
# `student` and `digest` are the attempt's, since SQLite may reuse the id of a deleted one.
proposed_result = Table(
    "bigrade_proposed_result",
    metadata,
    Column("attempt", Integer, primary_key=True, autoincrement=False),
    *build_text_columns("assignment", "student", "digest", "exam_digest", "version", "result"),
    Column("summary", LargeBinary, nullable=False),
    Column("faulty", Boolean, nullable=False),
)
# At most one row: a hash of the secret that grades the course, to detect its replacement.
secret_fingerprint = Table(
    "bigrade_secret", metadata, *build_text_columns("fingerprint", primary_key=True)
)
