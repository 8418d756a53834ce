"""Sends attempts to a backend, and stores their results in groups."""

import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from queue import Empty, SimpleQueue

from bigrade import gradebook as gb
from bigrade.grading.backends.base import Backend, Batch, ResultFuture
from bigrade.grading.backends.local import get_cpu_count
from bigrade.grading.spec import GradingSpec
from bigrade.models.result import Result
from bigrade.notebook.submission import Submission

# Buffered results are stored in one transaction when any of these limits is reached.
MAX_BUFFERED_RESULTS = 200
MAX_BUFFERED_BYTES = 16 << 20
MAX_BUFFERED_SECONDS = 2.0
# Submissions are queued ahead, so that no worker is idle during that transaction.
QUEUED_JOBS_PER_WORKER = 32
MAX_QUEUED_BYTES = 64 << 20

ProgressCallback = Callable[[int, int], None]  # (completed count, total count)
GradedAttempts = Sequence[tuple[gb.Attempt, Result]]
ResultSink = Callable[[gb.Gradebook, GradedAttempts], None]


def ignore_progress(completed_count: int, total_count: int) -> None:
    """The default `ProgressCallback`."""


def grade_attempts(
    gradebook: gb.Gradebook,
    spec: GradingSpec,
    attempts: Sequence[gb.Attempt],
    backend: Backend,
    store: ResultSink,
    *,
    jobs: int | None = None,
    progress: ProgressCallback = ignore_progress,
) -> list[str]:
    """Pass a result for each of `attempts` to `store`. Return an error for each that cannot load.

    `spec` must have its baseline attached.
    """
    if not attempts:
        return []
    load_errors: list[str] = []
    buffer = _ResultBuffer(partial(store, gradebook))
    graded_count = 0
    progress(graded_count, len(attempts))
    with backend.start_batch(spec, min(jobs or get_cpu_count(), len(attempts))) as batch:
        for graded in _iterate_results(batch, _load_submissions(gradebook, attempts, load_errors)):
            if graded:
                buffer.add_result(*graded)
                graded_count += 1
                progress(graded_count + len(load_errors), len(attempts))
            if buffer.needs_flush():
                buffer.flush()
        buffer.flush()
    return load_errors


def _load_submissions(
    gradebook: gb.Gradebook, attempts: Sequence[gb.Attempt], load_errors: list[str]
) -> Iterator[tuple[gb.Attempt, Submission]]:
    for attempt in attempts:
        try:
            yield attempt, gb.load_submission(gradebook, attempt)
        except gb.StoredFileError as error:
            load_errors.append(str(error))


def _iterate_results(
    batch: Batch, submissions: Iterator[tuple[gb.Attempt, Submission]]
) -> Iterator[tuple[gb.Attempt, Result] | None]:
    """Yield results in order of completion, and None after each interval without one."""
    pending: dict[ResultFuture, tuple[gb.Attempt, int]] = {}  # with the submission's size
    completed: SimpleQueue[ResultFuture] = SimpleQueue()
    queued_bytes = 0
    while True:
        jobs_per_worker = QUEUED_JOBS_PER_WORKER if queued_bytes < MAX_QUEUED_BYTES else 1
        capacity = batch.get_worker_count() * jobs_per_worker
        if len(pending) < capacity and (next_item := next(submissions, None)):
            attempt, submission = next_item
            future = batch.submit(submission)
            pending[future] = attempt, (size_bytes := _get_total_bytes(submission.files))
            queued_bytes += size_bytes
            future.add_done_callback(completed.put)
            continue
        if not pending:
            return
        try:
            future = completed.get(timeout=MAX_BUFFERED_SECONDS / 4)
        except Empty:
            yield None
        else:
            attempt, size_bytes = pending.pop(future)
            queued_bytes -= size_bytes
            yield attempt, future.result()


def _get_total_bytes(files: dict[str, bytes]) -> int:
    return sum(map(len, files.values()))


class _ResultBuffer:
    """Collects results for one transaction."""

    def __init__(self, store: Callable[[GradedAttempts], None]) -> None:
        self._store = store
        self._results: list[tuple[gb.Attempt, Result]] = []
        self._size_bytes = 0
        self._first_result_time = time.monotonic()

    def add_result(self, attempt: gb.Attempt, result: Result) -> None:
        if not self._results:
            self._first_result_time = time.monotonic()
        self._results.append((attempt, result))
        self._size_bytes += _get_total_bytes(result.files)

    def needs_flush(self) -> bool:
        return (
            time.monotonic() - self._first_result_time > MAX_BUFFERED_SECONDS
            or len(self._results) >= MAX_BUFFERED_RESULTS
            or self._size_bytes > MAX_BUFFERED_BYTES
        )

    def flush(self) -> None:
        if self._results:
            self._store(self._results)
        self._results, self._size_bytes = [], 0
