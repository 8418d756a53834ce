"""The steps that the Collect page runs off the web process."""

from bigrade.course import Course
from bigrade.gradebook.collection_history import undo_collection
from bigrade.services.jobs import JobContext, JobPreview, JobRecord, create_request, start_job
from bigrade.services.term.collection_preview import apply_collection, preview_collection
from bigrade.services.term.lms_collection import CollectionOptions
from bigrade.services.term.lms_collection_formatting import (
    format_collection_preview,
    format_collection_report,
    format_collection_undo,
)

_DOWNLOAD_NAME, _WORKSHEET_NAME = "download.zip", "worksheet"


def start_preview_job(
    course: Course, assignment: str, download: bytes, options: CollectionOptions, actor: str
) -> JobRecord:
    request = create_request(
        run_preview_step,
        f"Preview collecting {assignment}",
        course.require_assignment(assignment),
        correct_times=options.correct_times,
        accept_mismatch=options.accept_mismatch,
        file_name=options.file_name,
    )
    files = {_DOWNLOAD_NAME: download, _WORKSHEET_NAME: options.worksheet_data or b""}
    return start_job(course, request, actor, files)


def start_undo_job(course: Course, assignment: str, collection_id: int, actor: str) -> JobRecord:
    title = f"Undo collecting {course.require_assignment(assignment)}"
    request = create_request(run_undo_step, title, assignment, collection_id=collection_id)
    return start_job(course, request, actor)


def run_preview_step(
    job: JobContext, correct_times: bool, accept_mismatch: bool, file_name: str
) -> JobPreview | None:
    worksheet_data = (job.input_directory / _WORKSHEET_NAME).read_bytes()
    options = CollectionOptions(worksheet_data, correct_times, accept_mismatch, file_name)
    job.start_phase("Reading and grading")
    with (job.input_directory / _DOWNLOAD_NAME).open("rb") as download:
        preview = preview_collection(
            job.gradebook, job.assignment, download, options, job.backend, job.report_progress
        )
    job.add_messages(format_collection_preview(preview))
    if not preview.plan.download.submissions:
        return None
    title = f"Collect {job.assignment}"
    remarks = {
        assignment: {student: ["published"] for student in students}
        for assignment, students in preview.published_students.items()
    }
    request = create_request(run_apply_step, title, job.assignment, preview_id=preview.id)
    return JobPreview(request, "Collect", preview.changes, remarks)


def run_apply_step(job: JobContext, preview_id: str) -> None:
    job.start_phase("Recording")
    report = apply_collection(job.gradebook, job.assignment, preview_id)
    job.add_messages(format_collection_report(report))
    job.add_message("You can undo this under Term, Collect.")


def run_undo_step(job: JobContext, collection_id: int) -> None:
    job.start_phase("Undoing")
    undo = undo_collection(job.gradebook, job.assignment, collection_id)
    job.add_messages(format_collection_undo(undo, job.course.settings.zone))
