"""The process that `ForkServerClient` starts. It runs the supervisor and removes the workspace."""

import os
import socket
import sys
from contextlib import suppress
from pathlib import Path

from bigrade.sandbox.scratch import remove_directory


def main() -> None:
    control, workspace = socket.socket(fileno=int(sys.argv[1])), Path(sys.argv[2])
    try:
        with suppress(ConnectionError):
            if control.recv(1, socket.MSG_PEEK):  # nothing is loaded until `ServerSetup` arrives
                from bigrade.sandbox.supervisor.process import run_supervisor

                run_supervisor(control, workspace)
                control.shutdown(socket.SHUT_WR)
                while control.recv(1):  # the grader uses the workspace until it disconnects
                    pass
    finally:
        remove_directory(workspace)
        os._exit(0)


main()
