"""The lifetime of a local backend's worker processes."""

from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from bigrade.grading.backends import local
from bigrade.grading.backends.factory import BackendRegistry
from bigrade.grading.backends.worker_pool import WorkerPool
from bigrade.grading.requests import ListPublicExamples
from bigrade.grading.spec import Job
from bigrade.models.errors import GradingError
from tests.services.grading.course_driver import wait_until

pytestmark = pytest.mark.slow


@pytest.fixture
def list_workers(monkeypatch):
    """Give each new backend its own pool. Returns a function that lists the test's workers."""
    monkeypatch.setattr(local, "WorkerPool", WorkerPool)
    existing = set(psutil.Process().children())
    return lambda: list(set(psutil.Process().children()) - existing)


def test_reuses_and_replaces_worker_until_closed(toy_spec, work, list_workers):
    job = Job(toy_spec, work.to_submission())
    with local.LocalBackend() as backend:
        assert list_workers() == []
        backend.prestart_workers(toy_spec, 1)
        (worker,) = list_workers()
        result = backend.grade(job)
        assert "total" in backend.query_graders(toy_spec, ListPublicExamples())
        assert list_workers() == [worker]
        worker.kill()
        assert backend.grade(job) == result
    assert list_workers() == []
    with pytest.raises(GradingError, match="backend is closed"):
        backend.grade(job)


def test_close_interrupts_running_job_without_a_result(toy_spec, work, list_workers):
    job = Job(toy_spec, work.set_answers(half="import time\ntime.sleep(20)").to_submission())
    with ThreadPoolExecutor(1) as executor:
        with local.LocalBackend() as backend:
            future = executor.submit(backend.grade, job)
            wait_until(list_workers)
        with pytest.raises(GradingError, match="backend is closed"):
            future.result(timeout=60)
    assert list_workers() == []


def test_registry_keeps_one_backend_for_each_scheduler(toy_spec, list_workers):
    address = "tls://127.0.0.1:1"  # never contacted: a backend connects on first use
    with BackendRegistry() as registry:
        backends = [registry.get_backend(scheduler) for scheduler in (None, address, None)]
        assert [backend.scheduler for backend in backends] == [None, address, None]
        assert backends[0] is backends[2]
    for backend in backends:
        with pytest.raises(GradingError, match="backend is closed"):
            backend.query_graders(toy_spec, ListPublicExamples())
