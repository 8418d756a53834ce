"""Records submissions from the exchange, and stores those of an LMS download."""

from datetime import datetime

from msgspec import structs
from sqlalchemy import select

from bigrade.course import Course
from bigrade.course.dates import format_timestamp
from bigrade.gradebook import tables
from bigrade.gradebook.attempt_recording import (
    StagedSubmission,
    insert_attempt,
)
from bigrade.gradebook.database import Gradebook
from bigrade.gradebook.release_store import ReleaseStore, load_release_store
from bigrade.gradebook.scoring.attempt import Attempt
from bigrade.gradebook.students import resolve_student_ids
from bigrade.gradebook.submission_export import ExportedDirectory, write_exports
from bigrade.gradebook.submission_import import import_before_overwrite
from bigrade.gradebook.submission_store import store_submission
from bigrade.models.errors import NotFoundError
from bigrade.notebook.submission import Submission


def submit_attempt(
    gradebook: Gradebook,
    assignment: str,
    submission: Submission,
    submitted_at: datetime | None,
    receipt_text: str | None = None,
    *,
    is_blank_or_unreadable: bool = False,
) -> Attempt:
    """Record `submission` as a new attempt. On return it is on disk, queued and in submitted/."""
    store = load_release_store(gradebook.course, assignment)
    staged = stage_submission(gradebook.course, submission, submitted_at, store, durable=True)
    with gradebook.write_transaction() as connection:
        if not connection.scalar(
            select(tables.assignment.c.assignment).filter_by(assignment=assignment)
        ):
            raise NotFoundError(f"{assignment} has just been renamed. Submit it again.")
        (student,) = resolve_student_ids(gradebook, [submission.student], create=True).values()
        import_before_overwrite(gradebook, assignment, student, store)
        staged = structs.replace(staged, directory_name=student)
        attempt = insert_attempt(
            gradebook, assignment, staged, receipt_text, is_blank_or_unreadable
        )
        export = ExportedDirectory(attempt.id, staged.digest, staged.metadata_files)
        write_exports(gradebook, assignment, {student: export})
    return attempt


def stage_submission(
    course: Course,
    submission: Submission,
    submitted_at: datetime | None,
    store: ReleaseStore,
    *,
    durable: bool = False,
    is_reported_late: bool | None = None,
) -> StagedSubmission:
    """Store the files of `submission`. With `durable`, wait until they are on disk."""
    digest = store_submission(course, submission, store, durable=durable)
    timestamp = {"timestamp.txt": format_timestamp(submitted_at)} if submitted_at else {}
    metadata_files = submission.metadata_files | timestamp
    return StagedSubmission(
        submission.student, digest, submitted_at, metadata_files, is_reported_late=is_reported_late
    )
