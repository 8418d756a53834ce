"""Runs jobs in the test's process, or waits for those that have their own."""

import time
from contextlib import nullcontext

from bigrade.services.jobs import context, launcher
from bigrade.services.jobs.process import run_job
from bigrade.services.jobs.records import JobDirectory
from tests.grading.shared_backend import BACKEND

TIMEOUT_SECONDS = 120


def run_jobs_inline(monkeypatch):
    """Make each job finish, on the shared workers, before the call that starts it returns."""
    monkeypatch.setattr(launcher, "_start_process", lambda directory, _: run_job(directory))
    monkeypatch.setattr(context, "create_backend", lambda scheduler: nullcontext(BACKEND))


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def wait_for_job(course, job_id):
    """Return the job's record once it has ended."""
    directory = JobDirectory.find(course, job_id)
    wait_until(lambda: not directory.load_record().is_running)
    return directory.load_record()
