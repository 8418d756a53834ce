"""Runs a long step in a process of its own, with its progress and outcome on disk.

A step is a module-level function `(job: JobContext, **arguments) -> JobPreview | None`.
"""

from bigrade.services.jobs.context import JobContext
from bigrade.services.jobs.launcher import cancel_job, confirm_job, retry_job, start_job
from bigrade.services.jobs.records import JobPreview, JobRecord, JobRequest, create_request

__all__ = [
    "JobContext",
    "JobPreview",
    "JobRecord",
    "JobRequest",
    "cancel_job",
    "confirm_job",
    "create_request",
    "retry_job",
    "start_job",
]
