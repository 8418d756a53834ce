"""Compares edited sources with their builds in a job, because drafting a build takes seconds."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from bigrade.authoring.build.staleness import compare_builds
from bigrade.course import Course
from bigrade.gradebook import SYSTEM_ACTOR
from bigrade.models.errors import ConflictError
from bigrade.services import jobs
from bigrade.services.assignments.status import AssignmentStatus
from bigrade.services.jobs.launcher import find_running_job
from bigrade.services.jobs.records import list_jobs

RETRY_INTERVAL = timedelta(minutes=1)
_NO_ASSIGNMENT = ""  # so that it blocks no instructor's step


def start_comparison(course: Course, statuses: Sequence[AssignmentStatus]) -> jobs.JobRecord | None:
    """Return the job for those of `statuses` that need one. It is started unless it just failed."""
    digests = {
        status.assignment: status.source_digest
        for status in statuses
        if status.needs_comparison and not status.running_job
    }
    if not digests:
        return None
    title = "Compare sources with their builds"
    request = jobs.create_request(compare_sources, title, _NO_ASSIGNMENT, digests=digests)
    for job in list_jobs(course):
        is_recent = datetime.now(UTC) - job.started_at < RETRY_INTERVAL
        if job.request == request and job.can_retry and is_recent:
            return job
    try:
        return jobs.start_job(course, request, SYSTEM_ACTOR)
    except ConflictError:  # a comparison of earlier sources is running
        return find_running_job(course, _NO_ASSIGNMENT)


def compare_sources(job: jobs.JobContext, digests: dict[str, str]) -> None:
    job.start_phase("Comparing the source with the last build")
    compare_builds(job.course, list(digests), job.backend)
