"""The connection of a `DaskBackend` to its scheduler, and the tasks that it submits."""

import math
import time
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import closing, contextmanager, suppress
from typing import Any, TypeVar

import msgspec

from bigrade import __version__
from bigrade.grading.backends.local import LocalBackend
from bigrade.grading.baseline import Baseline, create_unmeasured_baseline
from bigrade.grading.spec import GradingSpec, Job
from bigrade.models.errors import ConfigurationError, GradingError
from bigrade.models.result import Result
from bigrade.notebook.submission import Submission, compute_files_digest

try:
    from distributed import Client, Future, KilledWorker, get_worker
    from distributed.client import ClosedClientError
except ImportError:
    raise ConfigurationError("A scheduler needs Dask: pip install 'bigrade[dask]'.") from None

T = TypeVar("T")

CONNECT_TIMEOUT_SECONDS = 10
NO_WORKERS_TIMEOUT_SECONDS = 60
WORKER_POLL_SECONDS = 2  # Dask workers may join or leave at any time


class SchedulerConnection:
    def __init__(self, address: str) -> None:
        self._address = address
        self._client = _connect_client(address)
        # The latest of each assignment. They outlive a batch, since the hub grades many small ones.
        self._spec_futures: dict[str, Future[GradingSpec]] = {}

    @property
    def is_open(self) -> bool:
        return bool(self._client.status == "running")

    def grade(self, job: Job) -> Result:
        with self.start_batch(job.spec) as batch:
            return batch.submit(job.submission).result()

    def start_batch(self, spec: GradingSpec) -> "closing[_DaskBatch]":
        digest = compute_files_digest({spec.cache_key: msgspec.msgpack.encode(spec.baseline)})
        key, assignment = f"spec-{digest}", spec.template.assignment
        spec_future = self._spec_futures.get(assignment)
        if spec_future is None or spec_future.key != key:
            # Unlike scattered data, the result of a task is recomputed when its worker dies.
            with _translate_connection_errors(self._address):
                spec_future = self._client.submit(_return_spec, spec, key=key)
            self._spec_futures[assignment] = spec_future
        return closing(_DaskBatch(self._client, self._address, spec, spec_future))

    def measure_baseline(self, spec: GradingSpec) -> Baseline:
        with _translate_connection_errors(self._address):
            spec_future = self._client.submit(_return_spec, spec, pure=False)
        with closing(_DaskBatch(self._client, self._address, spec, spec_future)) as batch:
            try:
                return batch.wait_for_task(batch.submit_task(_measure_baseline))
            except KilledWorker as error:
                return create_unmeasured_baseline(spec.template, str(error))

    def close(self) -> None:
        self._client.close()


class _DaskBatch:
    def __init__(
        self, client: Client, address: str, spec: GradingSpec, spec_future: "Future[GradingSpec]"
    ) -> None:
        self._client, self._address = client, address
        self._spec, self._spec_future = spec, spec_future
        self._pending_tasks: set[Future[Any]] = set()
        self._thread_count = 0
        self._last_poll_time = -math.inf
        self._last_worker_seen_time = time.monotonic()

    def submit(self, submission: Submission) -> "_DaskResultFuture":
        task = self.submit_task(_grade_submission, submission)
        return _DaskResultFuture(self, task, Job(self._spec, submission))

    def submit_task(self, function: Callable[..., T], *arguments: object) -> "Future[T]":
        """Run `function(version, spec, *arguments)` on a Dask worker."""
        with _translate_connection_errors(self._address):
            task = self._client.submit(
                function, __version__, self._spec_future, *arguments, pure=False
            )
        self._pending_tasks.add(task)
        return task

    def wait_for_task(self, task: "Future[T]") -> T:
        try:
            with _translate_connection_errors(self._address):
                while True:
                    with suppress(TimeoutError):
                        result: T = task.result(timeout=WORKER_POLL_SECONDS)
                        return result
                    self.get_worker_count()  # raises if the cluster has no workers
        finally:
            self._pending_tasks.discard(task)
            task.release()

    def get_worker_count(self) -> int:
        if (now := time.monotonic()) - self._last_poll_time > WORKER_POLL_SECONDS:
            if self._client.status != "running":
                raise GradingError(f"Lost the scheduler at {self._address}.")
            with _translate_connection_errors(self._address):
                self._thread_count = sum(self._client.nthreads().values())
            self._last_poll_time = now
            if self._thread_count:
                self._last_worker_seen_time = now
            elif now - self._last_worker_seen_time > NO_WORKERS_TIMEOUT_SECONDS:
                raise GradingError(f"The scheduler at {self._address} has no workers.")
        return self._thread_count or 1

    def close(self) -> None:
        """Cancel the tasks of a batch that stopped early."""
        for task in self._pending_tasks:
            task.release()


class _DaskResultFuture:
    """Reports the failures of a task as a local future does."""

    def __init__(self, batch: _DaskBatch, task: "Future[Result]", job: Job) -> None:
        self._batch, self._task, self._job = batch, task, job

    def add_done_callback(self, callback: Callable[[Any], object]) -> None:
        self._task.add_done_callback(lambda _: callback(self))

    def result(self) -> Result:
        try:
            return self._batch.wait_for_task(self._task)
        except KilledWorker as error:  # Dask has already retried the task on several workers
            from bigrade.grading.results import build_grader_error_result

            return build_grader_error_result(self._job, str(error))


class _Client(Client):
    def start(self, **options: Any) -> None:
        """Dask leaves some failed clients half open, which makes the interpreter hang on exit."""
        try:
            Client.start(self, **options)
        except Exception:
            Client.close(self)
            raise


def _connect_client(address: str) -> Client:
    try:
        return _Client(address, timeout=CONNECT_TIMEOUT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        cause = f"{error} ({error.__cause__})" if error.__cause__ else error
        if "ssl_context" in str(error):
            cause = "Dask's configuration for this account names no TLS certificate."
        raise GradingError(f"The scheduler at {address} cannot be reached: {cause}") from None


@contextmanager
def _translate_connection_errors(address: str) -> Iterator[None]:
    try:
        yield
    except (CancelledError, ClosedClientError, OSError) as error:
        raise GradingError(f"Lost the scheduler at {address}: {error}") from None


# The functions below run on a Dask worker.


def _return_spec(spec: GradingSpec) -> GradingSpec:
    return spec


def _grade_submission(version: str, spec: GradingSpec, submission: Submission) -> Result:
    _validate_version(version)
    return _get_worker_backend().grade(Job(spec, submission))


def _measure_baseline(version: str, spec: GradingSpec) -> Baseline:
    _validate_version(version)
    return _get_worker_backend().measure_baseline(spec)


def _get_worker_backend() -> LocalBackend:
    """Return the backend that this Dask worker owns. Its processes exit when the worker does."""
    backend: LocalBackend = vars(get_worker()).setdefault("bigrade_backend", LocalBackend())
    return backend


def _validate_version(version: str) -> None:
    if version != __version__:
        raise ConfigurationError(f"A Dask worker has bigrade {__version__}, and this is {version}.")
