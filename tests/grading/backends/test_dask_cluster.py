"""Grading on a real Dask scheduler and worker processes, all on loopback."""

import socket
import sys
from textwrap import indent

import dask.config
import pytest
from msgspec.structs import replace

from bigrade import gradebook as gb
from bigrade.grading.backends import dask_client
from bigrade.grading.backends.dask_cluster import DaskBackend
from bigrade.grading.requests import ListPublicExamples
from bigrade.grading.spec import Job, load_grading_spec
from bigrade.models.errors import ConfigurationError, GradingError
from bigrade.notebook.submission import read_submission
from bigrade.services.background_grader import BackgroundGrader
from bigrade.services.grading.batch import grade_assignment
from bigrade.services.runtime import CourseRuntime
from tests.courses import ASSIGNMENT, CORRECT_ANSWERS
from tests.grading.backends.dask_processes import start_cluster, start_scheduler
from tests.grading.shared_backend import BACKEND
from tests.services.grading.course_driver import WRONG_TOTAL, CourseDriver

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with start_cluster(tmp_path_factory.mktemp("cluster"), 2) as address_and_workers:
        yield address_and_workers


@pytest.fixture
def address(cluster):
    return cluster[0]


@pytest.fixture
def closed_address():
    """A loopback port that the test has bound, and on which nothing listens."""
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        yield "{}:{}".format(*port.getsockname())


@pytest.fixture
def driver(toy_course, tmp_path):
    return CourseDriver(toy_course, tmp_path / "course")


def test_matches_local_grades_without_course_files_and_after_worker_is_killed(driver, cluster):
    address, workers = cluster
    driver.write_class(24)
    driver.run_command("grade")
    expected = driver.read_grades()

    def inject_failures(completed_count, total_count):
        if completed_count == 0:
            for name in ("graders", "reference", "assignments"):
                (driver.root / name).rename(driver.root / f"{name}~")
        if completed_count == 4:
            workers[0].kill()

    with DaskBackend(address) as backend:
        report = grade_assignment(
            driver.course, ASSIGNMENT, backend=backend, force=True, progress=inject_failures
        )
    assert workers[0].wait(60) == -9
    for name in ("graders", "reference", "assignments"):  # or every total would be held
        (driver.root / f"{name}~").rename(driver.root / name)
    assert (report.graded_count, report.score_changes, driver.read_grades()) == (24, [], expected)


def test_student_code_cannot_reach_scheduler_or_graders(driver, address):
    port = int(address.rpartition(":")[2])
    probes = {
        "control": "open('data.txt')",
        "scheduler": f"import socket; socket.create_connection(('127.0.0.1', {port}), 5)",
        "course": f"open({str(driver.root / 'reference/sums.py')!r})",
        "copy": "import os; top = os.getcwd()\n"
        "assert any(os.access(p := f'{top}/{up}course/reference/sums.py', 0) and open(p).read()"
        " for up in ('', '../', '../../', '../../../'))",
    }
    for name, probe in probes.items():
        # One statement, so that the answer is defined only if the probe succeeds.
        body = indent(f"{probe}\n{CORRECT_ANSWERS['repeat']}", "    ")
        driver.write_submission(name, repeat=f"if True:\n{body}")
    driver.configure(scheduler=address)
    driver.run_command("grade")
    assert driver.read_scores() == {"control": 7, "scheduler": 5, "course": 5, "copy": 5}


def test_worker_needs_no_course_directory(driver, address, tmp_path):
    driver.write_submission("ann", total=WRONG_TOTAL)
    spec = load_grading_spec(driver.course, ASSIGNMENT)
    submission = read_submission(driver.root / "submitted/ann" / ASSIGNMENT, "ann", spec.limits)
    remote_spec = replace(spec, course_root=f"{tmp_path}/not/here", digest="remote")
    with DaskBackend(address) as backend:
        actual = backend.grade(Job(remote_spec, submission))
    assert actual.answers == BACKEND.grade(Job(spec, submission)).answers


def test_service_follows_scheduler_setting_and_retries_after_outage(
    driver, address, closed_address, monkeypatch
):
    driver.write_submission("ann")
    driver.configure(scheduler=f"tls://{closed_address}")
    runtime = CourseRuntime(driver.course)
    gb.import_submissions(runtime.gradebook, ASSIGNMENT)
    with monkeypatch.context() as patch:
        patch.setattr(dask_client, "CONNECT_TIMEOUT_SECONDS", 0.3)
        patch.setattr("bigrade.services.background_grader.RETRY_INTERVAL_SECONDS", 0)
        (grader := BackgroundGrader(runtime)).grade_pending()
    assert "cannot be reached" in runtime.grading_errors[ASSIGNMENT]
    assert driver.read_scores() == {"ann": None}
    driver.configure(scheduler=address)
    grader.grade_pending()
    runtime.close()
    assert (runtime.grading_errors, driver.read_scores()) == ({}, {"ann": 7})


def test_rejects_worker_with_other_version(driver, address, monkeypatch):
    driver.write_submission("ann")
    monkeypatch.setattr(dask_client, "__version__", "0.0.1")
    with pytest.raises(ConfigurationError, match="A Dask worker has bigrade"):
        driver.run_command("grade", "--scheduler", address)
    assert driver.read_scores() == {"ann": None}


@pytest.mark.parametrize("scheme", ["tcp", "tls"])
def test_scheduler_rejects_client_without_certificate(driver, address, monkeypatch, scheme):
    driver.write_submission("ann")
    monkeypatch.setattr(dask_client, "CONNECT_TIMEOUT_SECONDS", 1)
    no_certificate = {
        "distributed.comm.require-encryption": False,
        "distributed.comm.tls.client": {"cert": None, "key": None},
    }
    with dask.config.set(no_certificate), pytest.raises(GradingError, match="cannot be reached"):
        driver.run_command("grade", "--scheduler", address.replace("tls", scheme))
    assert driver.read_scores() == {"ann": None}


@pytest.mark.usefixtures("cluster")  # for its certificate
def test_reports_scheduler_without_workers_or_that_exits(driver, tmp_path, monkeypatch):
    driver.write_submission("ann")
    monkeypatch.setattr(dask_client, "WORKER_POLL_SECONDS", 0.1)
    with start_scheduler(tmp_path) as (address, process), DaskBackend(address) as backend:
        with monkeypatch.context() as patch, pytest.raises(GradingError, match="has no workers"):
            patch.setattr(dask_client, "NO_WORKERS_TIMEOUT_SECONDS", 0.2)
            grade_assignment(driver.course, ASSIGNMENT, backend=backend)
        process.kill()
        with pytest.raises(GradingError, match=f"scheduler at {address}"):
            grade_assignment(driver.course, ASSIGNMENT, backend=backend)
    assert driver.read_grades()["ann"]["status"] == "pending"


@pytest.mark.parametrize("scheme", ["", "tcp://", "tls://", "nonsense://"])
def test_reports_unreachable_scheduler(driver, monkeypatch, scheme, closed_address):
    driver.write_submission("ann")
    monkeypatch.setattr(dask_client, "CONNECT_TIMEOUT_SECONDS", 0.3)
    with pytest.raises(GradingError, match="cannot be reached"):
        driver.run_command("grade", "--scheduler", scheme + closed_address)


def test_reports_missing_certificate_and_leaves_no_client_open(closed_address):
    with (
        dask.config.set({"distributed.comm.tls.ca-file": None}),
        pytest.raises(GradingError) as caught,  # keeps the client alive through its traceback
    ):
        dask_client.SchedulerConnection(f"tls://{closed_address}")
    assert "names no TLS certificate" in str(caught.value)
    assert "connecting" not in {client.status for client in dask_client.Client._instances}


def test_grading_needs_dask_extra_but_queries_do_not(driver, toy_spec, monkeypatch, closed_address):
    driver.write_submission("ann")
    monkeypatch.setitem(sys.modules, "distributed", None)
    monkeypatch.delitem(sys.modules, dask_client.__name__)
    with pytest.raises(ConfigurationError, match=r"bigrade\[dask\]"):
        driver.run_command("grade", "--scheduler", closed_address)
    with DaskBackend(closed_address) as backend:
        assert "total" in backend.query_graders(toy_spec, ListPublicExamples())
