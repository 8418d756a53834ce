"""Starts, confirms, retries and cancels jobs. An assignment runs one job at a time."""

import fcntl
import os
import shutil
import subprocess
import sys
import threading
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path

from msgspec import structs

from bigrade.course import Course
from bigrade.models.errors import ConflictError
from bigrade.services.jobs.records import (
    JobDirectory,
    JobRecord,
    JobRequest,
    get_jobs_directory,
    list_jobs,
)

NICE_INCREMENT = 5  # pages and receipts get the CPU first; workers inherit the priority
MAX_FINISHED_JOBS = 50
MAX_RECORD_AGE = timedelta(days=14)
# A job runs the course's own code, which must not be able to act as the service.
_HUB_VARIABLE_PREFIXES = ("JUPYTERHUB_", "JPY_", "CONFIGPROXY_")


def start_job(
    course: Course, request: JobRequest, actor: str, files: Mapping[str, bytes] | None = None
) -> JobRecord:
    """Start `request`, or return the running job that has the same request and `files`.

    `files` are written to the job's `input_directory`. Their names must not come from a user.
    Raise `ConflictError` if another job is running on the assignment.
    """
    with _lock_jobs(course):
        running = find_running_job(course, request.assignment)
        if running and running.request == request:
            input_directory = JobDirectory.find(course, running.id).input_directory
            if _read_input_files(input_directory) == dict(files or {}):
                return running
        _raise_if_running(running)
        return _spawn_job(course, request, actor, files or {})


def confirm_job(course: Course, job_id: str, actor: str) -> JobRecord:
    """Start the request of the job's preview, with the same input files, at most once."""
    directory = JobDirectory.find(course, job_id)
    if not directory.load_record().needs_confirmation:
        raise ConflictError("This job has nothing to confirm.")
    return _start_next_job(course, directory, directory.load_preview().request, actor)


def retry_job(course: Course, job_id: str, actor: str) -> JobRecord:
    """Start the request of an unsuccessful job again, with the same input files, at most once."""
    directory = JobDirectory.find(course, job_id)
    if not (record := directory.load_record()).can_retry:
        raise ConflictError("Only a failed, cancelled or interrupted job can be run again.")
    return _start_next_job(course, directory, record.request, actor)


def cancel_job(course: Course, job_id: str) -> None:
    """Ask the job to stop. It has no effect on a job that has ended."""
    directory = JobDirectory.find(course, job_id)
    if directory.load_record().is_running:
        directory.cancellation_path.touch()


def find_running_job(course: Course, assignment: str) -> JobRecord | None:
    running = (record for record in list_jobs(course) if record.is_running)
    return next((record for record in running if record.request.assignment == assignment), None)


def require_no_running_job(course: Course, assignment: str) -> None:
    _raise_if_running(find_running_job(course, assignment))


def _raise_if_running(record: JobRecord | None) -> None:
    if record:
        raise ConflictError(
            f"{record.actor} is running “{record.request.title}”. "
            "Wait for it to finish, or cancel it from the Assignments page."
        )


@contextmanager
def _lock_jobs(course: Course) -> Iterator[None]:
    directory = get_jobs_directory(course)
    directory.mkdir(exist_ok=True)
    with (directory / "start.lock").open("a") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def _start_next_job(
    course: Course, previous: JobDirectory, request: JobRequest, actor: str
) -> JobRecord:
    with _lock_jobs(course):
        previous_record = previous.load_record()
        if previous_record.next_job_id:
            return JobDirectory.find(course, previous_record.next_job_id).load_record()
        require_no_running_job(course, request.assignment)
        files = _read_input_files(previous.input_directory)
        record = _spawn_job(course, request, actor, files, previous_record.id)
        previous.save_record(structs.replace(previous_record, next_job_id=record.id))
        shutil.rmtree(previous.input_directory, ignore_errors=True)
        return record


def _read_input_files(input_directory: Path) -> dict[str, bytes]:
    return {path.name: path.read_bytes() for path in input_directory.glob("*")}


def _spawn_job(
    course: Course,
    request: JobRequest,
    actor: str,
    files: Mapping[str, bytes],
    previous_job_id: str | None = None,
) -> JobRecord:
    _prune_jobs(course, previous_job_id)
    record = JobRecord(uuid.uuid4().hex, request, actor, datetime.now(UTC))
    directory = JobDirectory(get_jobs_directory(course) / record.id)
    directory.input_directory.mkdir(parents=True)
    for name, data in files.items():
        (directory.input_directory / name).write_bytes(data)
    with directory.lock_path.open("a") as lock_file:
        fcntl.flock(lock_file, fcntl.LOCK_EX)
        directory.save_record(record)
        _start_process(directory, lock_file.fileno())
    return record


def _start_process(directory: JobDirectory, lock_descriptor: int) -> None:
    """The child inherits the lock, so the job never appears interrupted while it starts."""
    environment = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(_HUB_VARIABLE_PREFIXES)
    }
    process = subprocess.Popen(
        [sys.executable, "-P", "-m", "bigrade.services.jobs.process", str(directory.path)],
        cwd=directory.course_root,
        env=environment,
        stdin=subprocess.DEVNULL,
        pass_fds=[lock_descriptor],
    )
    os.setpriority(os.PRIO_PROCESS, process.pid, os.nice(0) + NICE_INCREMENT)
    threading.Thread(target=process.wait, name="job-reaper", daemon=True).start()


def _prune_jobs(course: Course, kept_job_id: str | None) -> None:
    """Delete old jobs, and directories without a readable record. Hold the jobs' lock."""
    records, oldest_start = list_jobs(course), datetime.now(UTC) - MAX_RECORD_AGE
    recent = [each for each in records if not each.is_running and each.started_at > oldest_start]
    kept = [*recent[:MAX_FINISHED_JOBS], *(each for each in records if each.is_running)]
    kept_ids = {kept_job_id, *(each.id for each in kept)}
    for path in get_jobs_directory(course).glob("*/"):
        if path.name not in kept_ids:
            shutil.rmtree(path, ignore_errors=True)
