"""Steps for the tests of jobs. A job's process imports this module."""

import json
import os
import time

from bigrade.grading.spec import load_grading_spec
from bigrade.models.errors import ValidationError
from bigrade.services.jobs import JobPreview, create_request


def sleep_with_worker(job):
    job.backend.prestart_workers(load_grading_spec(job.course, job.assignment), 1)
    process = {"pid": os.getpid(), "nice": os.nice(0), "variables": list(os.environ)}
    job.add_message(json.dumps(process))
    job.start_phase("Sleeping")
    job.report_progress(1, 4)
    time.sleep(120)


def preview_upload(job):
    return JobPreview(create_request(echo_upload, "Echo", job.assignment, prefix="got"), "Apply")


def echo_upload(job, prefix):
    job.add_message(f"{prefix} {(job.input_directory / 'upload').read_text()}")


def raise_error(job, is_expected):
    raise ValidationError("bad input") if is_expected else KeyError("bug")
