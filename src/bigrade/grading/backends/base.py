"""The interface through which every caller reaches a grading worker."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, Protocol, Self

from bigrade.grading.baseline import Baseline
from bigrade.grading.requests import GraderQuery, ResponseT
from bigrade.grading.spec import GradingSpec, Job
from bigrade.models.result import Result
from bigrade.notebook.submission import Submission


class ResultFuture(Protocol):
    """The subset of `concurrent.futures.Future` that a Dask task also provides."""

    def add_done_callback(self, callback: Callable[[Any], object], /) -> None: ...

    def result(self) -> Result: ...


class Batch(Protocol):
    """Grades submissions to one `GradingSpec` concurrently."""

    def submit(self, submission: Submission) -> ResultFuture: ...

    def get_worker_count(self) -> int:
        """Return the current concurrency. Raise `GradingError` if there are no workers."""


class Backend(ABC):
    """Owns worker processes and reuses them until it is closed. All methods are thread-safe.

    Creating one starts no process and opens no connection. Use it as a context manager.
    """

    scheduler: str | None = None  # the address of the Dask scheduler, if there is one

    @abstractmethod
    def grade(self, job: Job) -> Result:
        """Grade one submission. A worker failure gives a result with every score held.

        It raises only if the backend cannot provide a sandbox.
        """

    @abstractmethod
    def start_batch(self, spec: GradingSpec, jobs: int) -> AbstractContextManager[Batch]:
        """Return a batch that cancels its queued submissions on exit.

        `jobs` is the number of local workers. A cluster uses all that it has.
        """

    @abstractmethod
    def measure_baseline(self, spec: GradingSpec) -> Baseline:
        """Grade the solution and a blank notebook where submissions are graded."""

    @abstractmethod
    def query_graders(self, spec: GradingSpec, query: GraderQuery[ResponseT]) -> ResponseT:
        """Run `query` in a worker on this machine, so that `build` needs no cluster."""

    @abstractmethod
    def prestart_workers(self, spec: GradingSpec, count: int) -> None:
        """Start workers without waiting, so that they load while the caller prepares its jobs."""

    @abstractmethod
    def close(self) -> None:
        """End the workers and connections. Calls in progress raise `GradingError`."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception_info: object) -> None:
        self.close()
