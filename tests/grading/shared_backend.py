"""Shares grading workers between tests, since starting one takes about a second.

Tests pass `BACKEND` wherever a backend is needed. The fixture `share_workers` makes each backend
that a command or a service creates in the test's process use the same workers.
"""

import pytest
from msgspec.structs import replace

from bigrade.grading.backends import local, worker_pool
from bigrade.grading.backends.worker_pool import WorkerPool

MAX_SPARE_WORKERS = 8


class _SharedWorkerPool(WorkerPool):
    def close(self):
        """Keep the workers for the next test. They exit when this process does."""


_POOL = _SharedWorkerPool()
BACKEND = local.LocalBackend()
BACKEND._pool = _POOL


def get_shared_worker_key(spec, get_worker_key=worker_pool._get_worker_key):
    """Let the copies of one course share workers, unless their location affects confinement."""
    return get_worker_key(spec if spec.data_directories else replace(spec, course_root=""))


@pytest.fixture(scope="session", autouse=True)
def share_workers():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(local, "WorkerPool", lambda: _POOL)
        patch.setattr(worker_pool, "_get_worker_key", get_shared_worker_key)
        patch.setattr(worker_pool, "_MAX_SPARE_WORKERS", MAX_SPARE_WORKERS)
        yield
    WorkerPool.close(_POOL)
