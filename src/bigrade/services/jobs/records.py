"""The stored state of jobs: one directory each, under `.bigrade/jobs/`."""

import fcntl
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, Literal, Self

import msgspec
from msgspec import Struct, structs

from bigrade.course import Course
from bigrade.gradebook import ScoreChange
from bigrade.gradebook.filesystem import write_atomically
from bigrade.models.errors import NotFoundError

JOB_ID_PATTERN = "[0-9a-f]{32}"

JobStatus = Literal["running", "succeeded", "failed", "cancelled", "interrupted"]
Severity = Literal["info", "ok", "note", "warning", "failed"]


class JobRequest(Struct, frozen=True):
    step: str  # "module:function"
    title: str
    assignment: str
    arguments: dict[str, Any] = {}


class JobRecord(Struct, frozen=True):
    id: str  # also the id of its `ScoreAction`
    request: JobRequest
    actor: str
    started_at: datetime
    status: JobStatus = "running"
    phase: str = ""
    completed_count: int = 0
    total_count: int = 0  # 0 if the length of the phase is unknown
    finished_at: datetime | None = None
    error: str | None = None
    needs_confirmation: bool = False
    next_job_id: str | None = None  # the job that confirmed or retried this one

    @property
    def is_running(self) -> bool:
        return self.status == "running"

    @property
    def can_retry(self) -> bool:
        return self.status in ("failed", "cancelled", "interrupted")


class JobMessage(Struct, frozen=True):
    text: str
    severity: Severity = "info"


class JobPreview(Struct, frozen=True):
    """What a step would change. Its page has a button that starts `request`."""

    request: JobRequest
    button_label: str
    changes: list[ScoreChange] = []
    remarks: dict[str, dict[str, list[str]]] = {}  # beside a change, by assignment and student


def create_request(
    step: Callable[..., JobPreview | None], title: str, assignment: str, **arguments: Any
) -> JobRequest:
    """Return a request to call `step(job, **arguments)`. `arguments` must be JSON values."""
    return JobRequest(f"{step.__module__}:{step.__name__}", title, assignment, arguments)


def get_jobs_directory(course: Course) -> Path:
    return course.state_directory / "jobs"


@dataclass(frozen=True)
class JobDirectory:
    path: Path

    @classmethod
    def find(cls, course: Course, job_id: str) -> Self:
        path = get_jobs_directory(course) / job_id
        if not (re.fullmatch(JOB_ID_PATTERN, job_id) and (path / "record.json").exists()):
            raise NotFoundError("There is no such job. Only the most recent ones are kept.")
        return cls(path)

    @property
    def course_root(self) -> Path:
        return self.path.parents[2]

    @property
    def lock_path(self) -> Path:
        """The job's process holds a lock on this file, which the kernel releases when it ends."""
        return self.path / "lock"

    @property
    def cancellation_path(self) -> Path:
        return self.path / "cancel"

    @property
    def input_directory(self) -> Path:
        return self.path / "input"

    def save_record(self, record: JobRecord) -> None:
        write_atomically(self.path / "record.json", msgspec.json.encode(record))

    def load_record(self) -> JobRecord:
        """Return the record. A job whose process ended without an outcome is "interrupted"."""
        record = self._read_record()
        if not record.is_running or self._is_locked():
            return record
        if not (record := self._read_record()).is_running:  # it finished between the two reads
            return record
        was_cancelled = self.cancellation_path.exists()
        return structs.replace(record, status="cancelled" if was_cancelled else "interrupted")

    def append_message(self, message: JobMessage) -> None:
        with (self.path / "messages.jsonl").open("ab") as file:
            file.write(msgspec.json.encode(message) + b"\n")

    def load_messages(self) -> list[JobMessage]:
        try:
            data = (self.path / "messages.jsonl").read_bytes()
        except FileNotFoundError:
            return []
        complete_lines = data.rpartition(b"\n")[0]
        return msgspec.json.Decoder(JobMessage).decode_lines(complete_lines)

    def save_preview(self, preview: JobPreview) -> None:
        write_atomically(self.path / "preview.json", msgspec.json.encode(preview))

    def load_preview(self) -> JobPreview:
        return msgspec.json.decode((self.path / "preview.json").read_bytes(), type=JobPreview)

    def _read_record(self) -> JobRecord:
        return msgspec.json.decode((self.path / "record.json").read_bytes(), type=JobRecord)

    def _is_locked(self) -> bool:
        with self.lock_path.open("a") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return True
        return False


def list_jobs(course: Course) -> list[JobRecord]:
    """Return the readable records, newest first."""
    records = []
    for path in get_jobs_directory(course).glob("*/"):
        with suppress(FileNotFoundError, msgspec.DecodeError):
            records.append(JobDirectory(path).load_record())
    return sorted(records, key=lambda record: record.started_at, reverse=True)
