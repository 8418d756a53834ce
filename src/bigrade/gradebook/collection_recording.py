"""Records an LMS download as attempts, with all that is needed to undo it."""

from collections.abc import Callable, Collection, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from msgspec import Struct, msgpack, structs

from bigrade.gradebook import collection_tables
from bigrade.gradebook.assignment_grades import GradeView, get_linked_scope, load_assignment_grades
from bigrade.gradebook.attempt_recording import (
    StagedSubmission,
    correct_submission_time,
    find_matching_attempt,
    load_attempts_by_student,
    record_attempts,
)
from bigrade.gradebook.attempts import load_metadata_files
from bigrade.gradebook.database import Gradebook
from bigrade.gradebook.nbgrader_projection import update_nbgrader_projection
from bigrade.gradebook.results import store_results
from bigrade.gradebook.score_changes import ScoreChange, compare_grades
from bigrade.gradebook.score_recording import track_score_changes
from bigrade.gradebook.scoring.attempt import Attempt, ResultSummary
from bigrade.gradebook.submission_export import export_attempts, load_exports
from bigrade.gradebook.submission_import import import_submissions
from bigrade.models.result import Result

STUDENTS_PER_TRANSACTION = 200  # bounds how long other writers wait for the lock

ResultLoader = Callable[[str], Result | None]  # given a student, the result of their new files


class StagedDownload(Struct, frozen=True):
    assignment: str
    file_name: str
    submissions: Sequence[StagedSubmission]  # at most one a student
    # For these, the submission's time replaces the recorded time of the same files.
    corrected_students: frozenset[str] = frozenset()


class TimeChange(Struct, frozen=True):
    """How a collection changed an existing attempt. It is stored as MessagePack, by field name."""

    attempt_id: int
    new_time: datetime | None
    old_time: datetime | None
    old_timestamp_error: str | None
    old_metadata_files: dict[str, bytes]
    was_reported_late: bool | None


def record_collection(
    gradebook: Gradebook, download: StagedDownload, load_result: ResultLoader = lambda student: None
) -> None:
    """Record `download` and write it to submitted/. A repeated submission adds no attempt.

    If the process is killed, the batches that were recorded can be undone.
    """
    table, collection_id = collection_tables.collection, None
    with track_score_changes(f"collected {download.assignment}") as action:
        row = {
            "assignment": download.assignment,
            "actor": action.actor,
            "file_name": download.file_name,
            "time": datetime.now(UTC),
        }
        for start in range(0, len(download.submissions), STUDENTS_PER_TRANSACTION):
            submissions = download.submissions[start : start + STUDENTS_PER_TRANSACTION]
            with gradebook.write_transaction() as connection:
                if collection_id is None:
                    collection_id = connection.scalar(table.insert().returning(table.c.id), row)
                batch = structs.replace(download, submissions=submissions)
                statement = collection_tables.collected_student.insert().values(
                    collection=collection_id, assignment=download.assignment
                )
                connection.execute(statement, _record_batch(gradebook, batch, load_result))


def simulate_collection(
    gradebook: Gradebook, download: StagedDownload, summaries: Mapping[str, ResultSummary]
) -> list[ScoreChange]:
    """Return the changes that recording `download` would make, on every assignment.

    `summaries` has the result of each student's new files.
    """
    digests = {staged.directory_name: staged.digest for staged in download.submissions}

    def attach_summaries(assignment: str, attempts: list[Attempt]) -> list[Attempt]:
        return [
            structs.replace(attempt, summary=summaries.get(attempt.student))
            if assignment == download.assignment
            and attempt.summary is None
            and attempt.digest == digests[attempt.student]
            else attempt
            for attempt in attempts
        ]

    scope = get_linked_scope(gradebook, download.assignment)
    with gradebook.write_transaction() as connection, connection.begin_nested() as savepoint:
        before = load_assignment_grades(gradebook, scope, digests.keys())
        _write_attempt_rows(gradebook, download)
        view = GradeView(attach_summaries)
        after = load_assignment_grades(gradebook, scope, digests.keys(), view)
        savepoint.rollback()
    return compare_grades(before, after)


def _write_attempt_rows(gradebook: Gradebook, download: StagedDownload) -> None:
    for staged in download.submissions:
        if staged.directory_name in download.corrected_students:
            correct_submission_time(gradebook, download.assignment, staged)
    record_attempts(gradebook, download.assignment, download.submissions)


def _record_batch(
    gradebook: Gradebook, batch: StagedDownload, load_result: ResultLoader
) -> list[dict[str, Any]]:
    """Record `batch`, and return its rows of `collected_student`."""
    assignment, students = batch.assignment, [each.directory_name for each in batch.submissions]
    import_submissions(gradebook, assignment, *students)  # keeps what is about to be overwritten
    before = load_attempts_by_student(gradebook, assignment, students)
    old_metadata = load_metadata_files(gradebook, (a for each in before.values() for a in each))
    overwritten_ids = _find_directory_attempts(gradebook, assignment, before)
    _write_attempt_rows(gradebook, batch)
    after = load_attempts_by_student(gradebook, assignment, students)
    rows, exported, graded = [], [], []
    for student, staged in zip(students, batch.submissions, strict=True):
        attempts = after[student]
        added = attempts[-1] if len(attempts) > len(before[student]) else None
        if added and (result := load_result(student)):
            graded.append((added, result))
        if attempt := added or find_matching_attempt(staged, attempts):
            exported.append(attempt)
        time_changes = _list_time_changes(before[student], attempts, old_metadata)
        rows.append(
            {
                "student": student,
                "added_attempt": added and added.id,
                "last_attempt": attempts[-1].id,
                "overwritten_attempt": overwritten_ids.get(student),
                "time_changes": msgpack.encode(time_changes),
            }
        )
    export_attempts(gradebook, assignment, exported)
    if graded:
        store_results(gradebook, graded)
    if others := set(students) - {attempt.student for attempt, _ in graded}:
        update_nbgrader_projection(gradebook, assignment, [each for each in others if before[each]])
    return rows


def _find_directory_attempts(
    gradebook: Gradebook, assignment: str, attempts_by_student: Mapping[str, Collection[Attempt]]
) -> dict[str, int]:
    """Return the id of the attempt that each student's directory holds, if they have one."""
    exports, attempt_ids = load_exports(gradebook, assignment), {}
    for student, attempts in attempts_by_student.items():
        imported_ids = [attempt.id for attempt in attempts if attempt.directory_name == student]
        if imported_ids and (gradebook.course.root / "submitted" / student / assignment).exists():
            export = exports.get(student)
            attempt_ids[student] = export.attempt_id if export else imported_ids[-1]
    return attempt_ids


def _list_time_changes(
    before: Sequence[Attempt],
    after: Sequence[Attempt],
    old_metadata: Mapping[int, dict[str, bytes]],
) -> list[TimeChange]:
    return [
        TimeChange(
            old.id,
            new.submitted_at,
            old.submitted_at,
            old.timestamp_error,
            old_metadata[old.id],
            old.is_reported_late,
        )
        for old, new in zip(before, after, strict=False)
        if old != new
    ]
