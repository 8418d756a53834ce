"""The backend whose workers run on a Dask cluster. They need no file of the course."""

import threading
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING

from bigrade.grading.backends.base import Backend, Batch
from bigrade.grading.backends.local import LocalBackend
from bigrade.grading.baseline import Baseline
from bigrade.grading.requests import GraderQuery, ResponseT
from bigrade.grading.spec import GradingSpec, Job
from bigrade.models.errors import GradingError
from bigrade.models.result import Result

if TYPE_CHECKING:
    from bigrade.grading.backends.dask_client import SchedulerConnection


class DaskBackend(Backend):
    """Connects on first use, and again after the connection is lost."""

    scheduler: str

    def __init__(self, scheduler: str) -> None:
        self.scheduler = scheduler
        self._local_backend = LocalBackend()
        self._connection: SchedulerConnection | None = None
        self._is_closed = False
        self._lock = threading.Lock()

    def grade(self, job: Job) -> Result:
        return self._get_connection().grade(job)

    def start_batch(self, spec: GradingSpec, jobs: int) -> AbstractContextManager[Batch]:
        return self._get_connection().start_batch(spec)

    def measure_baseline(self, spec: GradingSpec) -> Baseline:
        return self._get_connection().measure_baseline(spec)

    def query_graders(self, spec: GradingSpec, query: GraderQuery[ResponseT]) -> ResponseT:
        return self._local_backend.query_graders(spec, query)

    def prestart_workers(self, spec: GradingSpec, count: int) -> None:
        """Do nothing: each Dask worker starts its grading workers on demand."""

    def close(self) -> None:
        self._local_backend.close()
        with self._lock:
            self._is_closed = True
            if self._connection:
                self._connection.close()

    def _get_connection(self) -> "SchedulerConnection":
        # Dask is an optional dependency and slow to import, and queries do not need it.
        from bigrade.grading.backends.dask_client import SchedulerConnection

        with self._lock:
            if self._is_closed:
                raise GradingError("The grading backend is closed.")
            if self._connection is None or not self._connection.is_open:
                self._connection = SchedulerConnection(self.scheduler)
            return self._connection
