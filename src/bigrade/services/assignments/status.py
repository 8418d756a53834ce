"""Loads the facts that an assignment's state is derived from. It builds and grades nothing."""

import os
import time
from collections.abc import Hashable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import islice

from bigrade.authoring.build.staleness import is_built
from bigrade.authoring.source_state import (
    BuildRecord,
    CheckRecord,
    compute_source_digest,
    load_build_record,
    load_check_record,
)
from bigrade.course import Course
from bigrade.gradebook import AssignmentDates, Gradebook, load_assignment_dates
from bigrade.gradebook.assignment_removal import list_vanished_assignments
from bigrade.gradebook.data_version import load_data_version
from bigrade.gradebook.publication import PublicationChanges, load_changes_since_publication
from bigrade.gradebook.submission_counts import (
    SubmissionCounts,
    count_open_requests,
    count_submissions,
    load_students_awaiting_review,
)
from bigrade.services.assignments.release_comparison import list_unreleased_changes
from bigrade.services.grading.regrade import load_regrade_state
from bigrade.services.jobs.records import JobRecord, list_jobs

MAX_CACHE_SECONDS = 300  # an extension ends, or the secret is lost, without a write
MAX_SAMPLED_DIRECTORIES = 200  # of submitted/; a large class would take too long


@dataclass(frozen=True)
class AssignmentStatus:
    assignment: str
    dates: AssignmentDates
    counts: SubmissionCounts
    last_job: JobRecord | None = None
    has_source: bool = True  # the later fields are set only if it has, and is not removed
    source_digest: str = ""
    is_built: bool = False
    build: BuildRecord | None = None  # None until the current source is compared with the build
    last_check: CheckRecord | None = None  # possibly of an earlier source
    unreleased_paths: list[str] = field(default_factory=list)
    stale_count: int = 0  # students whose work older tests graded
    grading_error: str | None = None  # why the graders of that work cannot be loaded
    has_unimported_work: bool = False  # submitted/ has work, and the gradebook has none
    review_students: list[str] = field(default_factory=list)
    request_count: int = 0  # unanswered regrade requests
    publication: PublicationChanges = field(default_factory=PublicationChanges)

    @property
    def is_active(self) -> bool:
        return self.has_source and not self.dates.is_removed

    @property
    def needs_comparison(self) -> bool:
        return self.is_active and self.is_built and self.build is None

    @property
    def current_check(self) -> CheckRecord | None:
        check = self.last_check
        return check if check and check.source_digest == self.source_digest else None

    @property
    def problems(self) -> tuple[str, ...]:
        """Why the current source does not build, or else why its checks or its grading fail."""
        if self.build and self.build.error:
            return (self.build.error,)
        if self.current_check and self.current_check.failures:
            return self.current_check.failures
        return (self.grading_error,) if self.grading_error else ()

    @property
    def running_job(self) -> JobRecord | None:
        return self.last_job if self.last_job and self.last_job.is_running else None


def load_assignment_statuses(
    gradebook: Gradebook, assignment: str | None = None
) -> list[AssignmentStatus]:
    """Return the status of `assignment`, or of all, including vanished and removed ones."""
    course = gradebook.course
    sources, data_version = course.assignments, load_data_version(gradebook)
    last_jobs = {job.request.assignment: job for job in reversed(list_jobs(course))}
    with gradebook.read_transaction():
        all_dates = load_assignment_dates(gradebook)
        removed = [name for name, dates in all_dates.items() if dates.is_removed]
        statuses = []
        for name in sorted({*sources, *removed, *list_vanished_assignments(gradebook)}):
            if assignment not in (None, name):
                continue
            dates = all_dates.get(name, AssignmentDates())
            if name in sources and not dates.is_removed:
                status = _load_active_status(gradebook, name, dates, data_version)
            else:
                counts = count_submissions(gradebook, name)
                status = AssignmentStatus(name, dates, counts, has_source=name in sources)
            statuses.append(replace(status, last_job=last_jobs.get(name)))
        return statuses


def _load_active_status(
    gradebook: Gradebook, name: str, dates: AssignmentDates, data_version: Hashable
) -> AssignmentStatus:
    course = gradebook.course
    source_digest, build = compute_source_digest(course, name), load_build_record(course, name)
    version = data_version, source_digest, time.monotonic() // MAX_CACHE_SECONDS
    status = _load_grading_status(gradebook, name, dates, version)
    return replace(
        status,
        source_digest=source_digest,
        is_built=is_built(course, name),
        build=build if build and build.source_digest == source_digest else None,
        last_check=load_check_record(course, name),
        unreleased_paths=list_unreleased_changes(course, name) if dates.released_at else [],
        has_unimported_work=not status.counts.submitted_count and _has_submitted_work(course, name),
    )


@lru_cache(maxsize=64)
def _load_grading_status(
    gradebook: Gradebook, name: str, dates: AssignmentDates, version: Hashable
) -> AssignmentStatus:
    """Return the fields that take queries over the class. `version` is only the cache's key."""
    regrade_state = load_regrade_state(gradebook, name)
    return AssignmentStatus(
        name,
        dates,
        count_submissions(gradebook, name),
        stale_count=regrade_state.stale_count,
        grading_error=regrade_state.error,
        review_students=load_students_awaiting_review(gradebook, name),
        request_count=count_open_requests(gradebook, name),
        publication=load_changes_since_publication(gradebook, name),
    )


def _has_submitted_work(course: Course, assignment: str) -> bool:
    with suppress(OSError), os.scandir(course.root / "submitted") as entries:
        sample = islice(entries, MAX_SAMPLED_DIRECTORIES)
        return any(os.access(f"{entry.path}/{assignment}", os.F_OK) for entry in sample)
    return False
