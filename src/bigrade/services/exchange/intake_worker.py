"""The fork server and the workers that run `prepare_submission` for `IntakePool`.

The server receives one socket for each new worker. Every process exits when its socket closes.
"""

import gc
import os
import signal
import socket
import sys
import traceback
from contextlib import suppress
from multiprocessing.connection import Connection

from bigrade.course import Course
from bigrade.models.errors import BigradeError
from bigrade.notebook.submission import Submission
from bigrade.services.exchange.inspection import Inspection, inspect_submission
from bigrade.services.exchange.intake import PreparedSubmission, prepare_submission

PRIORITY_CPU_SECONDS = 0.25  # after which an upload yields the CPU to the others
NICENESS = 8
INSPECTION_CPU_SECONDS = 2.0  # after which the receipt says that the upload was not checked


class _InspectionTimeout(BaseException):
    """Not an `Exception`, so that no handler of parse errors catches it."""


def _raise_timeout(*_: object) -> None:
    raise _InspectionTimeout


def inspect_with_timeout(course: Course, assignment: str, submission: Submission) -> Inspection:
    """Run `inspect_submission` for at most `INSPECTION_CPU_SECONDS`, in the main thread."""
    signal.signal(signal.SIGVTALRM, _raise_timeout)
    with suppress(_InspectionTimeout):
        signal.setitimer(signal.ITIMER_VIRTUAL, INSPECTION_CPU_SECONDS)
        try:
            return inspect_submission(course, assignment, submission)
        finally:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    return Inspection("unchecked")


def serve_requests(connection: Connection) -> None:
    """Answer each request with its outcome, and with whether this worker can be reused."""
    initial_niceness = os.nice(0)
    signal.signal(signal.SIGPROF, lambda *_: os.nice(NICENESS))
    while True:
        course, assignment, student, upload = connection.recv()
        signal.setitimer(signal.ITIMER_PROF, PRIORITY_CPU_SECONDS)
        outcome: PreparedSubmission | Exception
        try:
            outcome = prepare_submission(course, assignment, student, upload, inspect_with_timeout)
        except (BigradeError, OSError) as error:
            outcome = error
        signal.setitimer(signal.ITIMER_PROF, 0)
        # An unprivileged process cannot raise its priority again.
        connection.send((outcome, os.nice(0) == initial_niceness))
        del upload, outcome


def main() -> None:
    control = socket.socket(fileno=int(sys.argv[1]))
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # the kernel reaps the workers
    gc.freeze()
    gc.set_threshold(100_000)
    while descriptors := socket.recv_fds(control, 1, 1)[1]:
        if os.fork() == 0:
            control.close()
            try:
                serve_requests(Connection(descriptors[0]))
            except (EOFError, ConnectionError):
                pass
            except Exception:
                traceback.print_exc()
            finally:
                os._exit(0)
        os.close(descriptors[0])


if __name__ == "__main__":
    main()
