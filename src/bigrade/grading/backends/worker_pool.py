"""Starts `grading.worker` processes and keeps idle ones for reuse."""

import os
import socket
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection

from bigrade.grading.requests import ResponseT, WorkerError, WorkerRequest
from bigrade.grading.spec import GradingSpec
from bigrade.models.errors import BigradeError, GradingError
from bigrade.sandbox.launcher import DETERMINISTIC_ENVIRONMENT

_MAX_SPARE_WORKERS = 2  # idle workers kept for specs other than the most recently used
_MAX_POLL_SECONDS = 2_000_000  # poll(2) takes milliseconds as an int
_CONFINEMENT_VARIABLES = ("BIGRADE_LANDLOCK_ABI", "BIGRADE_NAMESPACES")


class WorkerProcess:
    """The caller's side of one worker. It serves one request at a time."""

    def __init__(self, spec: GradingSpec, cpu: int | None = None) -> None:
        self.key = _get_worker_key(spec)
        parent_socket, child_socket = socket.socketpair()
        environment = {k: v for k, v in os.environ.items() if not k.startswith("PYTEST_")}
        with child_socket:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "bigrade.grading.worker", str(child_socket.fileno())],
                env=environment | DETERMINISTIC_ENVIRONMENT,
                pass_fds=[child_socket.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                start_new_session=True,  # the caller handles Ctrl-C
            )
        if cpu is not None:
            os.sched_setaffinity(self._process.pid, [cpu])
        self._connection = Connection(parent_socket.detach())
        # Sending a large spec blocks until the worker has started.
        self._spec_sender = threading.Thread(target=self._send_spec, args=[spec], daemon=True)
        self._spec_sender.start()

    def _send_spec(self, spec: GradingSpec) -> None:
        with suppress(OSError):
            self._connection.send(spec)

    def send_request(self, request: WorkerRequest[ResponseT], timeout_seconds: float) -> ResponseT:
        """Return the response. Raise `WorkerError`, or the `BigradeError` of the handler."""
        self._spec_sender.join()
        try:
            self._connection.send(request)
            if not self._connection.poll(min(timeout_seconds, _MAX_POLL_SECONDS)):
                raise WorkerError("The grader's process hung.")
            response: ResponseT = self._connection.recv()
        except (EOFError, OSError):
            raise WorkerError("The grader's process ended unexpectedly.") from None
        if isinstance(response, BigradeError | WorkerError):
            raise response
        return response

    def kill(self) -> None:
        """Unlike `close`, this may be called while another thread waits for a response."""
        self._process.kill()

    def close(self) -> None:
        self.kill()
        self._spec_sender.join()
        self._connection.close()
        self._process.wait()


class WorkerPool:
    """Worker processes for any number of specs. All methods are thread-safe."""

    def __init__(self) -> None:
        self._idle: list[WorkerProcess] = []  # least recently used first
        self._busy: set[WorkerProcess] = set()
        self._is_closed = False
        self._lock = threading.Lock()

    def prestart_workers(self, spec: GradingSpec, count: int) -> None:
        """Start workers until `count` are idle for `spec`."""
        key, cpus = _get_worker_key(spec), sorted(os.sched_getaffinity(0))
        with self._lock:
            self._raise_if_closed()
            for index in range(sum(worker.key == key for worker in self._idle), count):
                # A worker and its sandbox run alternately, so they can share one CPU's cache.
                cpu = cpus[index] if count == len(cpus) else None
                self._idle.append(WorkerProcess(spec, cpu))

    @contextmanager
    def acquire_worker(self, spec: GradingSpec) -> Iterator[WorkerProcess]:
        """Yield an idle worker for `spec`, or a new one. It is discarded if the block raises."""
        key = _get_worker_key(spec)
        with self._lock:
            self._raise_if_closed()
            if worker := next((each for each in reversed(self._idle) if each.key == key), None):
                self._idle.remove(worker)
            worker = worker or WorkerProcess(spec)
            self._busy.add(worker)
        try:
            yield worker
        except BaseException as error:
            with self._lock:
                self._busy.remove(worker)
            worker.close()
            if isinstance(error, WorkerError):
                self._raise_if_closed()  # a shutdown must not be stored as a grader error
            raise
        self._release_worker(worker)

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            idle, self._idle = self._idle, []
            for worker in (*idle, *self._busy):  # a busy one is closed by the thread that uses it
                worker.kill()
        for worker in idle:
            worker.close()

    def _release_worker(self, worker: WorkerProcess) -> None:
        with self._lock:
            self._busy.remove(worker)
            self._idle.append(worker)
            spares = [each for each in self._idle if each.key != worker.key]
            evicted = [worker] if self._is_closed else spares[:-_MAX_SPARE_WORKERS]
            self._idle = [each for each in self._idle if each not in evicted]
        for each in evicted:
            each.close()

    def _raise_if_closed(self) -> None:
        if self._is_closed:
            raise GradingError("The grading backend is closed.")


def _get_worker_key(spec: GradingSpec) -> tuple[str, ...]:
    """Workers with equal keys are interchangeable."""
    confinement = (os.environ.get(name, "") for name in _CONFINEMENT_VARIABLES)
    return spec.cache_key, spec.course_root, *confinement
