"""What a step uses to reach the course and to report to its page."""

import time
from collections.abc import Iterable
from contextlib import ExitStack
from functools import cached_property

from msgspec import structs

from bigrade.course import Course
from bigrade.gradebook import Gradebook
from bigrade.grading.backends.base import Backend
from bigrade.grading.backends.factory import create_backend
from bigrade.services.jobs.records import JobDirectory, JobMessage, Severity

PROGRESS_INTERVAL_SECONDS = 0.25


class JobContext:
    """The gradebook and the backend are opened on first use, and closed with `resources`."""

    def __init__(self, directory: JobDirectory, resources: ExitStack) -> None:
        self.record = directory.load_record()
        self.assignment, self.actor = self.record.request.assignment, self.record.actor
        self.course_root, self.input_directory = directory.course_root, directory.input_directory
        self._directory, self._resources = directory, resources
        self._next_progress_time = 0.0

    @cached_property
    def course(self) -> Course:
        return Course.load(self.course_root)

    @cached_property
    def gradebook(self) -> Gradebook:
        return self._resources.enter_context(Gradebook(self.course))

    @cached_property
    def backend(self) -> Backend:
        return self._resources.enter_context(create_backend(self.course.settings.scheduler))

    def add_message(self, text: str, severity: Severity = "info") -> None:
        self._directory.append_message(JobMessage(text, severity))

    def add_messages(self, texts: Iterable[str], severity: Severity = "info") -> None:
        for text in texts:
            self.add_message(text, severity)

    def start_phase(self, phase: str) -> None:
        """Show `phase`, such as "Grading", beside the progress bar."""
        self.update_record(phase=phase, completed_count=0, total_count=0)

    def report_progress(self, completed_count: int, total_count: int) -> None:
        """A `ProgressCallback`. It is cheap enough to call for every item."""
        if completed_count == total_count or time.monotonic() >= self._next_progress_time:
            self._next_progress_time = time.monotonic() + PROGRESS_INTERVAL_SECONDS
            self.update_record(completed_count=completed_count, total_count=total_count)

    def update_record(self, **fields: object) -> None:
        self.record = structs.replace(self.record, **fields)
        self._directory.save_record(self.record)
