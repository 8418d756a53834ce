import json
import os
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from bigrade.gradebook import Gradebook
from bigrade.models.errors import ConflictError, NotFoundError
from bigrade.services import jobs
from bigrade.services.jobs import launcher
from bigrade.services.jobs.records import JobDirectory, list_jobs
from bigrade.services.term.archive import create_archive
from tests.courses import ASSIGNMENT
from tests.services.jobs import steps
from tests.services.jobs.job_runner import run_jobs_inline, wait_for_job, wait_until
from tests.web.course_service import copy_course

SLEEP_REQUEST = jobs.create_request(steps.sleep_with_worker, "Sleep", ASSIGNMENT)
PREVIEW_REQUEST = jobs.create_request(steps.preview_upload, "Preview", ASSIGNMENT)


@pytest.fixture
def course(toy_course, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[3]))
    course = copy_course(toy_course, tmp_path / "course")
    yield course
    for record in list_jobs(course):
        jobs.cancel_job(course, record.id)


def wait_for_sleep(course, job_id):
    """Return the job's process, its descendants, and what it reported about itself."""
    directory = JobDirectory.find(course, job_id)
    wait_until(lambda: (record := directory.load_record()).total_count or not record.is_running)
    report = json.loads(directory.load_messages()[0].text)
    process = psutil.Process(report["pid"])
    return process, process.children(recursive=True), report


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


@pytest.mark.slow
def test_concurrent_starts_share_one_isolated_process_until_cancelled(course, monkeypatch):
    monkeypatch.setenv("JUPYTERHUB_API_TOKEN", "token")
    monkeypatch.setenv("JPY_API_TOKEN", "token")
    with ThreadPoolExecutor(4) as executor:
        records = executor.map(lambda actor: jobs.start_job(course, SLEEP_REQUEST, actor), "abcd")
    (job_id,) = {record.id for record in records}
    process, workers, report = wait_for_sleep(course, job_id)

    (record,) = list_jobs(course)
    assert (record.phase, record.completed_count, record.total_count) == ("Sleeping", 1, 4)
    assert report["nice"] == min(19, os.nice(0) + launcher.NICE_INCREMENT)
    assert not {"JUPYTERHUB_API_TOKEN", "JPY_API_TOKEN"} & set(report["variables"])
    with pytest.raises(ConflictError, match="is running “Sleep”"):
        jobs.start_job(course, PREVIEW_REQUEST, "prof")
    with pytest.raises(ConflictError):
        jobs.start_job(course, SLEEP_REQUEST, "prof", {"upload": b"other"})

    jobs.cancel_job(course, job_id)
    assert wait_for_job(course, job_id).status == "cancelled"
    assert workers
    wait_until(lambda: not any(map(is_alive, [process, *workers])))


@pytest.mark.slow
def test_killed_job_is_interrupted_leaves_no_worker_and_runs_again(course, monkeypatch):
    job_id = jobs.start_job(course, SLEEP_REQUEST, "prof").id
    process, workers, _ = wait_for_sleep(course, job_id)
    process.kill()

    assert wait_for_job(course, job_id).status == "interrupted"
    assert workers
    wait_until(lambda: not any(map(is_alive, workers)))
    run_jobs_inline(monkeypatch)
    monkeypatch.setattr(steps, "sleep_with_worker", lambda job: None)
    assert wait_for_job(course, jobs.retry_job(course, job_id, "prof").id).status == "succeeded"


def test_confirmation_runs_once_with_the_previewed_files(course, monkeypatch):
    run_jobs_inline(monkeypatch)
    preview_id = jobs.start_job(course, PREVIEW_REQUEST, "prof", {"upload": b"zip"}).id

    (job_id,) = {jobs.confirm_job(course, preview_id, "other").id for _ in range(2)}

    directory = JobDirectory.find(course, job_id)
    assert [message.text for message in directory.load_messages()] == ["got zip"]
    assert directory.load_record().actor == "other"
    assert not list(course.state_directory.glob("jobs/*/input"))
    with pytest.raises(ConflictError, match="nothing to confirm"):
        jobs.confirm_job(course, job_id, "prof")


@pytest.mark.parametrize(
    ("is_expected", "cause"), [(True, "bad input"), (False, "KeyError: 'bug'")]
)
def test_failed_job_stores_its_cause(course, monkeypatch, is_expected, cause):
    run_jobs_inline(monkeypatch)
    request = jobs.create_request(steps.raise_error, "Fail", ASSIGNMENT, is_expected=is_expected)
    record = wait_for_job(course, jobs.start_job(course, request, "prof").id)
    assert (record.status, record.error.splitlines()[0]) == ("failed", cause)


def test_old_jobs_are_pruned(course, monkeypatch):
    run_jobs_inline(monkeypatch)
    monkeypatch.setattr(launcher, "MAX_FINISHED_JOBS", 2)
    job_ids = [jobs.start_job(course, PREVIEW_REQUEST, "prof").id for _ in range(5)]
    assert [record.id for record in list_jobs(course)] == job_ids[:1:-1]
    with pytest.raises(NotFoundError, match="no such job"):
        JobDirectory.find(course, job_ids[0])


def test_archive_omits_jobs(course, monkeypatch, tmp_path):
    run_jobs_inline(monkeypatch)
    jobs.start_job(course, PREVIEW_REQUEST, "prof", {"upload": b"zip"})
    with Gradebook(course) as gradebook:
        create_archive(gradebook, tmp_path / "term.zip")
    with zipfile.ZipFile(tmp_path / "term.zip") as archive:
        names = archive.namelist()
    assert ".bigrade/secret" in names
    assert not [name for name in names if name.startswith(".bigrade/jobs")]
