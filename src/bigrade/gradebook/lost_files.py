"""Finds the attempts whose files in `.bigrade/` are lost, and recovers those in submitted/."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec import Struct, msgpack, structs
from sqlalchemy import select

from bigrade.course import Course
from bigrade.gradebook import attempt_tables, tables
from bigrade.gradebook import nbgrader_tables as stock
from bigrade.gradebook.attempts import (
    StoredFileError,
    get_storage_directory,
    is_intact,
    load_attempts,
    load_result,
)
from bigrade.gradebook.database import Gradebook
from bigrade.gradebook.release_store import ReleaseStore, load_release_store
from bigrade.gradebook.scoring.attempt import Attempt
from bigrade.gradebook.sql_builders import match_columns, update_rows
from bigrade.gradebook.submission_store import read_omitted_files, store_submission
from bigrade.models.result import QuestionResult, Result, Verdict
from bigrade.notebook.submission import MANIFEST_FILE_NAME, Submission, read_submission

# A recovered submission is verified by its digest, so it may exceed limits that were lowered since.
_RECOVERY_LIMIT_FACTOR = 10
_LOST_SOURCE = "(The text of this answer is lost from .bigrade/results/.)"


class LostFiles(Struct, frozen=True):
    """Attempts whose stored files are missing or empty. Their scores and marks still count."""

    submissions: Sequence[Attempt] = ()  # these cannot be graded
    results: Sequence[Attempt] = ()  # these have no feedback until they are regraded


def find_lost_files(
    gradebook: Gradebook, assignment: str, students: Collection[str] | None = None
) -> LostFiles:
    table, course = attempt_tables.attempt, gradebook.course
    attempts_directory = str(get_storage_directory(course, "attempts"))
    results_directory = str(get_storage_directory(course, "results") / assignment)
    query = select(table.c.id, table.c.digest, table.c.result).where(
        match_columns(table, assignment=assignment, student=students)
    )
    with gradebook.read_transaction() as connection:
        submission_ids, result_ids = set(), set()
        for attempt_id, digest, result_id in connection.execute(query).all():
            if not is_intact(f"{attempts_directory}/{digest}"):
                submission_ids.add(attempt_id)
            if result_id and not is_intact(f"{results_directory}/{result_id}"):
                result_ids.add(result_id)
    if not (submission_ids or result_ids):
        return LostFiles()
    # This later snapshot omits the result ids that a concurrent regrade has replaced.
    attempts = load_attempts(gradebook, assignment, students)
    return LostFiles(
        [attempt for attempt in attempts if attempt.id in submission_ids],
        [attempt for attempt in attempts if attempt.result_id in result_ids],
    )


def recover_submissions(gradebook: Gradebook, assignment: str) -> None:
    """Store again each lost submission of which submitted/ has an exact copy."""
    course = gradebook.course
    if lost := find_lost_files(gradebook, assignment).submissions:
        store = load_release_store(course, assignment)
        lost_digests = {attempt.digest for attempt in lost}
        for name in {attempt.directory_name for attempt in lost}:
            directory = course.root / "submitted" / name / assignment
            for submission in _read_candidates(course, directory, store):
                if submission.digest in lost_digests:
                    store_submission(course, submission, store, durable=False)
                    break
    _rescan_deleted_students(gradebook, assignment)


def keep_lost_scores(
    gradebook: Gradebook, assignment: str, spec_digest: str, students: Collection[str] | None
) -> None:
    """Give `spec_digest` to the results whose submissions are lost, so that none is stale."""
    lost = find_lost_files(gradebook, assignment, students).submissions
    rows = {attempt.id: {"exam_digest": spec_digest} for attempt in lost if attempt.summary}
    with gradebook.write_transaction() as connection:
        update_rows(connection, attempt_tables.attempt, rows)


def load_or_rebuild_result(gradebook: Gradebook, attempt: Attempt) -> Result:
    """Return the result of `attempt`. If its file is lost, rebuild all but `files` from rows."""
    with suppress(StoredFileError):
        return load_result(gradebook.course, attempt)
    assert attempt.summary
    query = tables.response.select().filter_by(
        assignment=attempt.assignment, student=attempt.student
    )
    with gradebook.read_transaction() as connection:
        rows = {(row.question, row.key, row.status): row for row in connection.execute(query)}
    answers = []
    for question, summary in attempt.summary.answers.items():
        verdict, source = Verdict(summary.status, summary.credit, hint=summary.hint), _LOST_SOURCE
        if row := rows.get((question, summary.answer_hash, summary.status)):
            verdict, source = msgpack.decode(row.verdict, type=Verdict), row.source.decode()
        answers.append(QuestionResult(question, 0, verdict, source))
    return Result(
        assignment=attempt.assignment,
        student=attempt.student,
        status=attempt.summary.status,
        notes=attempt.summary.notes,
        answers=tuple(answers),
        files={},
        submission_digest=attempt.digest,
        spec_digest=attempt.spec_digest or "",
        version=attempt.grader_version or "",
    )


def _read_candidates(course: Course, directory: Path, store: ReleaseStore) -> Iterator[Submission]:
    """Yield each submission that `directory` may have been imported as, or exported from."""
    limits = course.settings.get_limits(directory.name)
    names = ("files", "file_mb", "submission_mb")
    raised = {name: getattr(limits, name) * _RECOVERY_LIMIT_FACTOR for name in names}
    for each in (limits, structs.replace(limits, **raised)):
        submission = read_submission(directory, directory.parent.name, each, store.index)
        if manifest_id := submission.metadata_files.get(MANIFEST_FILE_NAME):
            # If the manifest is lost too, it probably listed the release as it is now.
            omitted = read_omitted_files(store, manifest_id.decode(errors="replace")) or {
                file.path: bytes(store.contents[file.sha256]) for file in store.index.files
            }
            submission = structs.replace(submission, files=omitted | submission.files)
        yield submission
        if not submission.skipped:
            return


def _rescan_deleted_students(gradebook: Gradebook, assignment: str) -> None:
    """If nbgrader has deleted a student who has an attempt, import every directory again."""
    columns = attempt_tables.attempt.c
    query = select(columns.id).where(
        columns.assignment == assignment, columns.student.not_in(select(stock.student.c.id))
    )
    with gradebook.read_transaction() as connection:
        if not connection.scalar(query.limit(1)):
            return
    with gradebook.write_transaction() as connection:
        scan_cache = attempt_tables.scanned_directory
        connection.execute(scan_cache.delete().filter_by(assignment=assignment))
