"""The backend whose workers run on this machine."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass

from bigrade.grading.backends.base import Backend, Batch, ResultFuture
from bigrade.grading.backends.worker_pool import WorkerPool
from bigrade.grading.baseline import SOLUTION_TIME_LIMITS, Baseline, create_unmeasured_baseline
from bigrade.grading.requests import (
    GraderQuery,
    GradeSubmission,
    MeasureBaseline,
    ResponseT,
    WorkerError,
    WorkerRequest,
)
from bigrade.grading.spec import GradingSpec, Job
from bigrade.models.errors import GradingError
from bigrade.models.result import Result
from bigrade.notebook.submission import Submission

_MAX_GRADING_TRIES = 2  # a worker may be killed for a reason unrelated to the submission
# A worker times out after this multiple of `submission_seconds`, plus the margin.
_WORKER_TIMEOUT_FACTOR = 30
_WORKER_TIMEOUT_MARGIN_SECONDS = 60


def get_cpu_count() -> int:
    return len(os.sched_getaffinity(0))


class LocalBackend(Backend):
    def __init__(self) -> None:
        self._pool = WorkerPool()

    def grade(self, job: Job) -> Result:
        request = GradeSubmission(job.submission, job.spec.baseline)
        limit_seconds = job.spec.effective_limits.submission_seconds
        for _ in range(_MAX_GRADING_TRIES):
            try:
                return self._send_request(job.spec, request, limit_seconds)
            except WorkerError as error:
                traceback = str(error)
        from bigrade.grading.results import build_grader_error_result

        return build_grader_error_result(job, traceback)

    @contextmanager
    def start_batch(self, spec: GradingSpec, jobs: int) -> Iterator[Batch]:
        self.prestart_workers(spec, jobs)
        executor = ThreadPoolExecutor(jobs)
        try:
            yield _LocalBatch(self, spec, executor, jobs)
        finally:
            executor.shutdown(wait=False, cancel_futures=True)

    def measure_baseline(self, spec: GradingSpec) -> Baseline:
        seconds = max(spec.limits.submission_seconds, SOLUTION_TIME_LIMITS["submission_seconds"])
        try:
            return self._send_request(spec, MeasureBaseline(), seconds)
        except WorkerError as error:
            return create_unmeasured_baseline(spec.template, str(error))

    def query_graders(self, spec: GradingSpec, query: GraderQuery[ResponseT]) -> ResponseT:
        try:
            return self._send_request(spec, query, spec.limits.submission_seconds)
        except WorkerError as error:
            raise GradingError(f"graders/ failed:\n{error}") from None

    def prestart_workers(self, spec: GradingSpec, count: int) -> None:
        self._pool.prestart_workers(spec, count)

    def close(self) -> None:
        self._pool.close()

    def _send_request(
        self, spec: GradingSpec, request: WorkerRequest[ResponseT], limit_seconds: float
    ) -> ResponseT:
        timeout_seconds = _WORKER_TIMEOUT_FACTOR * limit_seconds + _WORKER_TIMEOUT_MARGIN_SECONDS
        with self._pool.acquire_worker(spec) as worker:
            return worker.send_request(request, timeout_seconds)


@dataclass(frozen=True)
class _LocalBatch:
    backend: LocalBackend
    spec: GradingSpec
    executor: ThreadPoolExecutor
    worker_count: int

    def submit(self, submission: Submission) -> ResultFuture:
        return self.executor.submit(self.backend.grade, Job(self.spec, submission))

    def get_worker_count(self) -> int:
        return self.worker_count
