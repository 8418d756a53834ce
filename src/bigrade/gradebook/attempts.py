"""Reads attempts: their rows, and their submissions and results under `.bigrade/`."""

import os
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import TypeVar

import msgspec
from msgspec import structs
from sqlalchemy import ColumnElement, Connection, or_, select

from bigrade.course import Course
from bigrade.gradebook import attempt_tables
from bigrade.gradebook.database import Gradebook
from bigrade.gradebook.scoring.attempt import Attempt, ResultSummary
from bigrade.gradebook.sql_builders import match_columns
from bigrade.models.errors import NotFoundError
from bigrade.models.result import Result
from bigrade.notebook.submission import Submission

T = TypeVar("T")

_COLUMNS = [
    attempt_tables.attempt.c[attempt_tables.ATTEMPT_COLUMN_NAMES.get(field, field)]
    for field in Attempt.__struct_fields__
]
_decode_summary = msgspec.msgpack.Decoder(ResultSummary).decode


class StoredFileError(NotFoundError):
    """A stored submission or result is missing or damaged."""


def load_attempts(
    gradebook: Gradebook,
    assignment: str | None = None,
    students: Collection[str] | None = None,
) -> list[Attempt]:
    """Return the attempts in the order in which they were recorded. None matches any value."""
    condition = match_columns(attempt_tables.attempt, assignment=assignment, student=students)
    with gradebook.read_transaction() as connection:
        return _select_attempts(connection, condition)


def load_ungraded_attempts(
    gradebook: Gradebook, assignment: str | None = None, spec_digest: str | None = None
) -> list[Attempt]:
    """Return the grading queue, oldest first.

    With `spec_digest`, include the attempts that another spec graded or that have a grader_error.
    """
    columns = attempt_tables.attempt.c
    needs_grading: ColumnElement[bool] = columns.exam_digest.is_(None)
    if spec_digest:
        needs_grading = or_(needs_grading, columns.exam_digest != spec_digest, columns.faulty)
    condition = match_columns(attempt_tables.attempt, assignment=assignment) & needs_grading
    with gradebook.read_transaction() as connection:
        return _select_attempts(connection, condition)


def has_results(gradebook: Gradebook, assignment: str | None = None) -> bool:
    """Return whether any attempt at `assignment`, or at all if it is None, has been graded."""
    table = attempt_tables.attempt
    condition = match_columns(table, assignment=assignment) & table.c.result.is_not(None)
    with gradebook.read_transaction() as connection:
        return connection.scalar(select(table.c.id).where(condition).limit(1)) is not None


def _select_attempts(connection: Connection, condition: ColumnElement[bool]) -> list[Attempt]:
    attempts = [
        Attempt(*row[:-1], row[-1] and _decode_summary(row[-1]))  # type: ignore[call-arg]
        for row in connection.execute(select(*_COLUMNS).where(condition)).all()
    ]
    return sorted(attempts, key=lambda attempt: attempt.id)


def load_metadata_files(
    gradebook: Gradebook, attempts: Iterable[Attempt]
) -> dict[int, dict[str, bytes]]:
    """Return the timestamp.txt and submission_secret.txt of each of `attempts`, by attempt id."""
    columns = attempt_tables.attempt.c
    attempt_ids = [attempt.id for attempt in attempts]
    query = select(columns.id, columns.stamps).where(columns.id.in_(attempt_ids))
    with gradebook.read_transaction() as connection:
        rows = connection.execute(query)
        return {attempt_id: msgspec.msgpack.decode(data) for attempt_id, data in rows}


def load_submission(gradebook: Gradebook, attempt: Attempt) -> Submission:
    """Return the stored submission of `attempt`, which has no metadata files."""
    path = get_storage_directory(gradebook.course, "attempts") / attempt.digest
    submission = _read_stored_file(gradebook.course, path, Submission, attempt)
    return structs.replace(submission, student=attempt.student)


def find_current_result(gradebook: Gradebook, attempt: Attempt) -> Result | None:
    """Return the latest result of `attempt`, which a regrade may have replaced since it loaded."""
    columns = attempt_tables.attempt.c
    with gradebook.read_transaction() as connection:
        result_id = connection.scalar(select(columns.result).where(columns.id == attempt.id))
        if not result_id:
            return None
        return load_result(gradebook.course, structs.replace(attempt, result_id=result_id))


def load_result(course: Course, attempt: Attempt) -> Result:
    """Return the result named by `attempt.result_id`, before manual grades and penalties."""
    path = get_storage_directory(course, "results") / f"{attempt.assignment}/{attempt.result_id}"
    return _read_stored_file(course, path, Result, attempt)


def _read_stored_file(course: Course, path: Path, struct_type: type[T], attempt: Attempt) -> T:
    try:
        return msgspec.msgpack.decode(path.read_bytes(), type=struct_type)
    except (FileNotFoundError, msgspec.DecodeError):
        raise StoredFileError(
            f"{path.relative_to(course.root)}, from {attempt.student}'s work on "
            f"{attempt.assignment}, is missing or damaged. Scores and marks are kept. The "
            "instructor can restore the file from a backup, or run `bigrade grade "
            f"{attempt.assignment}` to recover what submitted/ has."
        ) from None


def get_storage_directory(course: Course, name: str) -> Path:
    """Return `.bigrade/<name>`, where `name` is "attempts" or "results"."""
    return course.root / f".bigrade/{name}"


def is_intact(path: Path | str) -> bool:
    """Return whether `path` has content. A power cut leaves an unsynced file missing or empty."""
    try:
        return os.stat(path).st_size > 0  # noqa: PTH116 (making a Path takes longer than this)
    except FileNotFoundError:
        return False
