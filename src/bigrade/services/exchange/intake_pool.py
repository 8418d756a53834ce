"""Prepares uploads in other processes, so that no upload delays another student's receipt.

No upload waits for a worker: if none is idle, a fork server makes one in milliseconds.
"""

import socket
import subprocess
import sys
import threading
from contextlib import ExitStack, suppress
from multiprocessing.connection import Connection

from bigrade.course import Course
from bigrade.models.errors import BigradeError
from bigrade.services.exchange.intake import PreparedSubmission, Upload

MAX_IDLE_WORKERS = 8
TIMEOUT_SECONDS = 300


class IntakePool:
    """All methods are thread-safe. The processes exit when this one does."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._server: tuple[subprocess.Popen[bytes], socket.socket] | None = None
        self._idle: list[Connection] = []

    def prestart_worker(self) -> None:
        """Start the fork server without waiting for it, so that the first receipt is quick."""
        self._release_worker(self._create_worker())

    def prepare_submission(
        self, course: Course, assignment: str, student: str, upload: Upload
    ) -> PreparedSubmission:
        """Run `intake.prepare_submission` in a worker, and once more if that worker dies."""
        for acquire_worker in (self._acquire_worker, self._create_worker):
            with ExitStack() as stack:
                worker = stack.enter_context(acquire_worker())
                try:
                    worker.send((course, assignment, student, upload))
                    if not worker.poll(TIMEOUT_SECONDS):
                        break
                    response: tuple[PreparedSubmission | Exception, bool] = worker.recv()
                except (EOFError, OSError):
                    continue
                outcome, is_reusable = response
                if is_reusable:
                    stack.pop_all()
                    self._release_worker(worker)
            if isinstance(outcome, Exception):
                raise outcome
            return outcome
        raise BigradeError(
            "The course could not unpack the upload, so it is not handed in. Submit it again, "
            "with only the files that the assignment needs."
        )

    def _acquire_worker(self) -> Connection:
        with self._lock, suppress(IndexError):
            return self._idle.pop()
        return self._create_worker()

    def _release_worker(self, worker: Connection) -> None:
        with self._lock:
            self._idle.append(worker)
            if len(self._idle) > MAX_IDLE_WORKERS:
                self._idle.pop(0).close()

    def _create_worker(self) -> Connection:
        parent_socket, child_socket = socket.socketpair()
        with self._lock, child_socket:
            if self._server and self._server[0].poll() is not None:
                self._server[1].close()
                self._server = None
            self._server = self._server or _start_fork_server()
            socket.send_fds(self._server[1], [b"w"], [child_socket.fileno()])
        return Connection(parent_socket.detach())


def _start_fork_server() -> tuple[subprocess.Popen[bytes], socket.socket]:
    control, child_socket = socket.socketpair()
    module = "bigrade.services.exchange.intake_worker"
    with child_socket:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", module, str(child_socket.fileno())],
            pass_fds=[child_socket.fileno()],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            process_group=0,  # the caller handles Ctrl-C
        )
    return process, control


INTAKE_POOL = IntakePool()
