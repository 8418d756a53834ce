"""Inserts the rows of attempts whose submissions are already stored, and corrects their times."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import datetime
from typing import Any

import msgspec
from msgspec import Struct
from sqlalchemy import Connection, func, select

from bigrade.gradebook import attempt_tables, collection_tables
from bigrade.gradebook.attempts import load_attempts
from bigrade.gradebook.database import Gradebook
from bigrade.gradebook.publication import record_shown_totals
from bigrade.gradebook.score_recording import record_slip_day_effects, track_score_changes
from bigrade.gradebook.scoring.attempt import Attempt
from bigrade.gradebook.sql_builders import update_rows
from bigrade.gradebook.students import MAX_LOOKUP_IDS, resolve_student_ids

_HIGHEST_IDS_QUERY = select(
    select(func.max(attempt_tables.attempt.c.id)).scalar_subquery(),
    select(func.max(collection_tables.collected_student.c.last_attempt)).scalar_subquery(),
)


class StagedSubmission(Struct, frozen=True):
    """A submission that is stored under `digest`, and has no row yet."""

    directory_name: str
    digest: str
    submitted_at: datetime | None
    metadata_files: dict[str, bytes]
    timestamp_error: str | None = None
    is_reported_late: bool | None = None


def insert_attempt(
    gradebook: Gradebook,
    assignment: str,
    staged: StagedSubmission,
    receipt_text: str | None,
    is_blank_or_unreadable: bool,
) -> Attempt:
    """Record `staged` as a new attempt by the student whose id is its `directory_name`."""
    student = staged.directory_name
    row = _build_row(assignment, student, staged)
    row |= {"told": receipt_text, "is_blank_or_unreadable": is_blank_or_unreadable}
    with gradebook.write_transaction() as connection:
        record_shown_totals(gradebook, assignment, [student])
        attempt_id = _insert_rows(connection, [row])
        with track_score_changes(f"handed in {assignment}", student):
            record_slip_day_effects(gradebook, assignment, [student])
    return Attempt(
        attempt_id,
        assignment,
        student,
        staged.digest,
        staged.directory_name,
        staged.submitted_at,
        staged.timestamp_error,
        receipt_text,
        is_blank_or_unreadable,
    )


def record_attempts(
    gradebook: Gradebook, assignment: str, submissions: Sequence[StagedSubmission]
) -> None:
    """Insert an attempt for each of `submissions` that matches none, creating unknown students.

    A matching attempt takes the submission's time and reported lateness, if it has none.
    """
    with gradebook.write_transaction() as connection:
        names = [staged.directory_name for staged in submissions]
        student_ids = resolve_student_ids(gradebook, names, create=True)
        attempts_by_student = load_attempts_by_student(gradebook, assignment, student_ids.values())
        new_rows: list[dict[str, Any]] = []
        time_updates, lateness_updates = {}, {}
        for staged in submissions:
            student = student_ids[staged.directory_name]
            attempts = attempts_by_student[student]
            match = find_matching_attempt(staged, attempts)
            if match is None:
                lateness = {"is_reported_late": resolve_reported_lateness(staged, attempts)}
                new_rows.append(_build_row(assignment, student, staged) | lateness)
            elif match.submitted_at is None:
                if staged.submitted_at or staged.timestamp_error != match.timestamp_error:
                    time_updates[match.id] = _build_time_columns(staged)
                if match.is_reported_late is None and staged.is_reported_late is not None:
                    lateness_updates[match.id] = {"is_reported_late": staged.is_reported_late}
        update_rows(connection, attempt_tables.attempt, time_updates)
        update_rows(connection, attempt_tables.attempt, lateness_updates)
        if new_rows:
            students = {row["student"] for row in new_rows}
            record_shown_totals(gradebook, assignment, students)
            _insert_rows(connection, new_rows)
            record_slip_day_effects(gradebook, assignment, students)


def load_attempts_by_student(
    gradebook: Gradebook, assignment: str, students: Collection[str]
) -> dict[str, list[Attempt]]:
    """Return the attempts of each of `students`, in the order in which they were recorded."""
    selected = students if len(students) <= MAX_LOOKUP_IDS else None
    attempts_by_student = defaultdict(list)
    for attempt in load_attempts(gradebook, assignment, selected):
        attempts_by_student[attempt.student].append(attempt)
    return {student: attempts_by_student[student] for student in students}


def resolve_reported_lateness(staged: StagedSubmission, attempts: Sequence[Attempt]) -> bool | None:
    """Return `is_reported_late` for a new attempt that follows the student's `attempts`.

    The same files keep their first report. Undated files that replace late ones, such as an edit
    in submitted/, are late too.
    """
    for attempt in attempts:
        if attempt.digest == staged.digest and attempt.is_reported_late is not None:
            return attempt.is_reported_late
    if staged.is_reported_late is None and attempts and not staged.submitted_at:
        return attempts[-1].is_reported_late or None
    return staged.is_reported_late


def correct_submission_time(
    gradebook: Gradebook, assignment: str, staged: StagedSubmission
) -> None:
    """Set the time of all the student's attempts with `staged.digest`: the earliest one counts."""
    statement = attempt_tables.attempt.update().filter_by(
        assignment=assignment, student=staged.directory_name, digest=staged.digest
    )
    with gradebook.write_transaction() as connection:
        connection.execute(statement.values(_build_time_columns(staged)))


def find_matching_attempt(staged: StagedSubmission, attempts: Sequence[Attempt]) -> Attempt | None:
    """Return the one of a student's `attempts` that already records `staged`."""
    time = staged.submitted_at
    from_directory = [each for each in attempts if each.directory_name == staged.directory_name]
    candidates = [each for each in from_directory[-1:] if None in (each.submitted_at, time)]
    if time:
        candidates += [each for each in attempts if each.submitted_at == time][-1:]
        # Two directories of one student, with one time, must not displace each other on each run.
        candidates += [each for each in from_directory if each.submitted_at == time][-1:]
    return next((each for each in candidates if each.digest == staged.digest), None)


def _insert_rows(connection: Connection, rows: Sequence[dict[str, Any]]) -> int:
    """Insert `rows` with consecutive ids, and return the first. Requires the write lock.

    The database would reuse an id that an undone collection deleted: SQLite always, and PostgreSQL
    after a restore. Publications and choices refer to attempts by id.
    """
    first_id: int = max(each or 0 for each in connection.execute(_HIGHEST_IDS_QUERY).one()) + 1
    numbered = [row | {"id": attempt_id} for attempt_id, row in enumerate(rows, first_id)]
    connection.execute(attempt_tables.attempt.insert(), numbered)
    return first_id


def _build_row(assignment: str, student: str, staged: StagedSubmission) -> dict[str, Any]:
    return {
        "assignment": assignment,
        "student": student,
        "digest": staged.digest,
        "origin": staged.directory_name,
        **_build_time_columns(staged),
    }


def _build_time_columns(staged: StagedSubmission) -> dict[str, Any]:
    return {
        "time": staged.submitted_at,
        "remark": staged.timestamp_error,
        "stamps": msgspec.msgpack.encode(staged.metadata_files),
    }
