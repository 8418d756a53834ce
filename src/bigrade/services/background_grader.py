"""Grades attempts as they arrive, and regrades stale work when no attempt waits.

The queue is the gradebook, so a restart loses nothing.
"""

import logging
import math
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime

from bigrade.gradebook import (
    AssignmentDates,
    Gradebook,
    load_assignment_dates,
    load_ungraded_attempts,
)
from bigrade.gradebook.assignment_removal import list_active_assignments
from bigrade.gradebook.lost_files import find_lost_files
from bigrade.grading.backends.local import get_cpu_count
from bigrade.models.errors import BigradeError
from bigrade.services.change_detection import GraderWatcher, SubmissionWatcher
from bigrade.services.grading.batch import grade_pending_attempts
from bigrade.services.grading.formatting import format_losses
from bigrade.services.grading.freshness import regrade_next_students
from bigrade.services.grading.preparation import prepare_grading_spec
from bigrade.services.runtime import CourseRuntime

log = logging.getLogger("bigrade")

POLL_INTERVAL_SECONDS = 2  # another process may queue an attempt or release an assignment
BATCH_INTERVAL_SECONDS = 1.5  # between batches when there is a queue, since each has a fixed cost
RETRY_INTERVAL_SECONDS = 15
BURST_RATE_PER_CORE = 4  # submissions a second above which grading would delay receipts
REGRADE_CHUNK_SECONDS = 2  # the target duration of a chunk, for which a new attempt may wait
MAX_REGRADE_CHUNK_SIZE = 200  # students
MAX_REGRADE_RETRY_SECONDS = 600


@contextmanager
def start_background_grader(runtime: CourseRuntime) -> Iterator[None]:
    """Grade in a daemon thread. Leaving the context does not wait for the current batch."""
    grader = BackgroundGrader(runtime)
    threading.Thread(target=grader.run, name="grader", daemon=True).start()
    try:
        yield
    finally:
        grader.is_stopped = True
        runtime.submission_event.set()


@dataclass
class _Regrade:
    """The progress of one assignment's regrade."""

    chunk_size: int  # in students
    retry_time: float = 0
    failure_count: int = 0


class BackgroundGrader:
    def __init__(self, runtime: CourseRuntime) -> None:
        self.runtime = runtime
        self.is_stopped = False
        self._retry_times: dict[str, float] = {}
        self._prestarted_release: tuple[str, datetime] | None = None
        self._grader_watcher, self._submission_watcher = GraderWatcher(), SubmissionWatcher()
        self._regrades: dict[str, _Regrade] = {}

    def run(self) -> None:
        while not self.is_stopped:
            self.runtime.submission_event.clear()
            try:
                self.wait_for_batch()
                self.grade_pending()
                if self.refresh_stale_work():
                    continue
            except Exception:  # such as a database that is temporarily down
                log.exception("Could not read the queue")
            self.runtime.submission_event.wait(POLL_INTERVAL_SECONDS)

    def wait_for_batch(self) -> None:
        """Wait until a burst of submissions ends. With at most one queued, return at once."""
        burst_size = BURST_RATE_PER_CORE * get_cpu_count() * BATCH_INTERVAL_SECONDS
        queue_length, threshold = self._count_queued(), burst_size
        while queue_length > 1 and not self.is_stopped:
            time.sleep(BATCH_INTERVAL_SECONDS)
            previous_length, queue_length = queue_length, self._count_queued()
            if queue_length - previous_length < threshold:
                return
            # Hysteresis: a random gap within a burst must not start the whole backlog.
            threshold = burst_size / 2

    def grade_pending(self) -> None:
        """Grade the queue. An error in one assignment does not delay the others."""
        gradebook, errors = self.runtime.gradebook, {}
        self._prestart_workers(gradebook)
        queued = dict.fromkeys(attempt.assignment for attempt in load_ungraded_attempts(gradebook))
        active = list_active_assignments(gradebook) if queued else []
        for assignment in filter(active.__contains__, queued):
            last_error = self.runtime.grading_errors.get(assignment)
            if last_error is not None and time.monotonic() < self._retry_times[assignment]:
                errors[assignment] = last_error
                continue
            try:
                grade_pending_attempts(gradebook, assignment, self.runtime.backend)
            except Exception as error:
                is_expected = isinstance(error, BigradeError | OSError)
                log.error("Could not grade %s: %s", assignment, error, exc_info=not is_expected)
                errors[assignment] = str(error) if is_expected else "The hub's log has the cause."
                self._retry_times[assignment] = time.monotonic() + RETRY_INTERVAL_SECONDS
        self.runtime.grading_errors = errors

    def refresh_stale_work(self) -> bool:
        """Do one short step of importing or regrading. Return whether another may be ready."""
        if self.runtime.submission_event.is_set():
            return True
        gradebook = self.runtime.gradebook
        if self._submission_watcher.import_changes(gradebook):
            return True
        for assignment in self._grader_watcher.poll_changes(gradebook):
            self._regrades[assignment] = _Regrade(get_cpu_count())
        for assignment, regrade in self._regrades.items():
            if time.monotonic() >= regrade.retry_time:
                if self._regrade_chunk(gradebook, assignment, regrade):
                    del self._regrades[assignment]
                return True
        return False

    def _regrade_chunk(self, gradebook: Gradebook, assignment: str, regrade: _Regrade) -> bool:
        """Return whether `regrade` is complete or obsolete."""
        is_active = assignment in list_active_assignments(gradebook)
        if not (is_active and self._grader_watcher.is_unchanged(gradebook, assignment)):
            return True
        start_time = time.monotonic()
        try:
            backend = self.runtime.backend
            if regrade_next_students(gradebook, assignment, backend, regrade.chunk_size):
                for line in format_losses(assignment, find_lost_files(gradebook, assignment)):
                    log.error("%s", line)
                return True
        except Exception as error:
            is_expected = isinstance(error, BigradeError | OSError)
            log.error("Could not regrade %s: %s", assignment, error, exc_info=not is_expected)
            delay = min(
                RETRY_INTERVAL_SECONDS * 2**regrade.failure_count, MAX_REGRADE_RETRY_SECONDS
            )
            regrade.retry_time = time.monotonic() + delay
            regrade.failure_count += 1
            return False
        factor = 2 if time.monotonic() - start_time < REGRADE_CHUNK_SECONDS else 0.5
        chunk_size = min(int(regrade.chunk_size * factor), MAX_REGRADE_CHUNK_SIZE)
        regrade.chunk_size = max(chunk_size, get_cpu_count())
        return False

    def _count_queued(self) -> int:
        return len(load_ungraded_attempts(self.runtime.gradebook))

    def _prestart_workers(self, gradebook: Gradebook) -> None:
        """Start local workers for the assignment that is most likely to be submitted next."""
        release = _predict_next_assignment(load_assignment_dates(gradebook))
        if gradebook.course.settings.scheduler or not release:
            return
        if release != self._prestarted_release:
            self._prestarted_release = release
            with suppress(BigradeError):  # grading will report it
                spec = prepare_grading_spec(gradebook, release[0])
                self.runtime.backend.prestart_workers(spec, get_cpu_count())


def _predict_next_assignment(dates: Mapping[str, AssignmentDates]) -> tuple[str, datetime] | None:
    """Return the name and release time of the open assignment whose deadline is nearest.

    Among those without a deadline, the latest release comes first.
    """
    now = datetime.now(UTC)
    ranked = [
        (
            abs(each.due - now).total_seconds() if each.due else math.inf,
            now - each.released_at,
            name,
            each.released_at,
        )
        for name, each in dates.items()
        if each.released_at and not each.is_removed
    ]
    return min(ranked)[2:] if ranked else None
