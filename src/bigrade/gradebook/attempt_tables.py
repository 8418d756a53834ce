"""The tables of attempts and of the directories in submitted/.

`origin` is the name of a student's directory in submitted/.
"""

from sqlalchemy import Boolean, Column, Index, Integer, LargeBinary, Table, Text, false

from bigrade.gradebook.tables import UtcDateTime, build_text_columns, metadata

attempt = Table(
    "bigrade_attempt",
    metadata,
    Column("id", Integer, primary_key=True),
    *build_text_columns("assignment", "student", "digest", "origin"),
    Column("time", UtcDateTime),
    Column("remark", Text),
    Column("told", Text),
    Column("exam_digest", Text),
    Column("version", Text),
    Column("result", Text),  # the name of the file that holds the whole result
    Column("summary", LargeBinary),
    Column("faulty", Boolean, nullable=False, default=False),  # the result has a grader_error
    Column("stamps", LargeBinary, nullable=False),  # the metadata files, as MessagePack
    Column("is_blank_or_unreadable", Boolean, nullable=False, server_default=false()),
    Column("is_reported_late", Boolean),  # by the LMS; null if it said nothing
    Index("bigrade_attempt_by_student", "assignment", "student"),
)
# The fields of `Attempt` whose columns have other names.
ATTEMPT_COLUMN_NAMES = {
    "directory_name": "origin",
    "submitted_at": "time",
    "timestamp_error": "remark",
    "receipt_text": "told",
    "spec_digest": "exam_digest",
    "grader_version": "version",
    "result_id": "result",
}

# The attempt that was written to a directory. The row is deleted when an edit is imported.
exported_directory = Table(
    "bigrade_exported_directory",
    metadata,
    *build_text_columns("assignment", "origin", primary_key=True),
    Column("attempt", Integer, nullable=False),
)
# A cache: the signature of each directory when it was last examined.
scanned_directory = Table(
    "bigrade_folder",
    metadata,
    *build_text_columns("assignment", "origin", primary_key=True),
    *build_text_columns("signature"),
)
