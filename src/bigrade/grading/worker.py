"""A worker: the trusted process that imports the graders of one spec and serves its requests.

The caller sends the `GradingSpec`, then one request at a time. Each gets a response or an error.
"""

import gc
import os
import resource
import select
import sys
import threading
import warnings
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import TYPE_CHECKING

from bigrade.grading.requests import WorkerError
from bigrade.grading.spec import GradingSpec, get_grader_paths
from bigrade.models.errors import BigradeError
from bigrade.models.result import HOLD_REASONS
from bigrade.sandbox.diagnostics.root_causes import is_disk_full_error
from bigrade.sandbox.launcher import ForkServerClient

if TYPE_CHECKING:
    from bigrade.checks.suite import Suite

_MEMORY_LIMIT_BYTES = 4 << 30  # bounds the effect of a bug in graders/


def main() -> None:
    connection = Connection(int(sys.argv[1]))
    threading.Thread(target=_exit_on_disconnect, args=[connection], daemon=True).start()
    spec: GradingSpec = connection.recv()
    try:
        _load_and_serve(connection, spec)
    except OSError as error:
        if not is_disk_full_error(error):
            raise
        connection.recv()
        connection.send(WorkerError(HOLD_REASONS["disk_full"]))


def _load_and_serve(connection: Connection, spec: GradingSpec) -> None:
    server = ForkServerClient(spec.limits, spec.preload, spec.course_root, spec.data_directories)
    if spec.template.notebooks:  # `ListDeclarations` has none, and needs no sandbox
        server.warm_up()
    gc.disable()

    from bigrade.checks.suite import Suite  # slow, so it is imported while the fork server starts

    _, hard_limit = resource.getrlimit(resource.RLIMIT_DATA)
    if hard_limit == resource.RLIM_INFINITY:
        resource.setrlimit(resource.RLIMIT_DATA, (_MEMORY_LIMIT_BYTES, hard_limit))
    warnings.simplefilter("ignore")
    root = server.workspace / "course"
    _write_course_files(spec, root)
    paths = [path for path in get_grader_paths(spec.template.assignment) if (root / path).exists()]
    suite = Suite(root, spec.secret)

    def serve_until_disconnect() -> None:
        with suppress(EOFError, ConnectionError):
            _serve_requests(connection, spec, suite, server)
        os._exit(0)

    suite.run_in_pytest_session(paths, spec.released_files, serve_until_disconnect)


def _serve_requests(
    connection: Connection, spec: GradingSpec, suite: "Suite", server: ForkServerClient
) -> None:
    from bigrade.grading.handlers.dispatch import handle_request

    sys.dont_write_bytecode = True
    gc.freeze()
    gc.enable()
    while True:
        request = connection.recv()
        try:
            response = handle_request(request, spec, suite, server)
        except BigradeError as error:
            response = error
        except Exception as error:
            response = WorkerError(suite.format_traceback(error))
        connection.send(response)


def _write_course_files(spec: GradingSpec, root: Path) -> None:
    """Graders run from a copy, so that an edit during a batch affects no submission in it."""
    prefix = f"solutions/{spec.template.assignment}"
    released_files = {f"{prefix}/{name}": data for name, data in spec.released_files.items()}
    for name, data in (spec.grader_files | released_files).items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(data)


def _exit_on_disconnect(connection: Connection) -> None:
    """Exit when the caller disconnects, even during a request. The fork server then cleans up."""
    poller = select.poll()
    poller.register(connection, select.POLLRDHUP)
    poller.poll()
    os._exit(0)


if __name__ == "__main__":
    with suppress(EOFError, ConnectionError):
        main()
