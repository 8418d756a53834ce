"""The fork server's parent, which does all work on data that student code controls.

It answers suspended system calls and removes scratch directories. The fork server must do neither:
a child inherits its memory, freed blocks included, where a path could carry a hidden input into a
later sandbox.
"""

import os
import select
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path

from bigrade.sandbox.confinement.mounts import enter_read_only_namespace
from bigrade.sandbox.linux import drop_capabilities
from bigrade.sandbox.protocol.control import (
    KERNEL_FILES_HIDDEN,
    MAX_CONTROL_BYTES,
    EndSandbox,
    SandboxEnded,
    SuperviseSandbox,
    decode_message,
    encode_message,
)
from bigrade.sandbox.scratch import remove_directory
from bigrade.sandbox.supervisor.emulation import Emulator


def run_supervisor(control: socket.socket, workspace: Path) -> None:
    """Start the fork server, and serve it and its sandboxes until it exits."""
    setup = decode_message(control.recv(MAX_CONTROL_BYTES, socket.MSG_PEEK))
    connection, server_connection = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with server_connection:
        descriptors = [control.fileno(), server_connection.fileno()]
        server = _start_server(descriptors, workspace, setup.use_namespaces)
    with server, connection:
        root = os.open(f"/proc/{server.pid}/root", os.O_PATH)
        drop_capabilities()  # an emulated call has the caller's permissions
        _Supervisor(control, connection, root).serve_requests()


def _start_server(
    descriptors: list[int], workspace: Path, use_namespaces: bool
) -> subprocess.Popen[bytes]:
    command = [sys.executable, "-P", "-m", "bigrade.sandbox.fork_server"]
    command += map(str, [*descriptors, workspace])
    # The server has timestamps masked unless the first of these namespaces can be set up.
    for hides_kernel_files in (True, False) if use_namespaces else ():
        with suppress(subprocess.SubprocessError):
            return subprocess.Popen(
                [*command, KERNEL_FILES_HIDDEN] if hides_kernel_files else command,
                pass_fds=descriptors,
                preexec_fn=partial(enter_read_only_namespace, workspace, hides_kernel_files),
            )
    return subprocess.Popen(command, pass_fds=descriptors)


class _Supervisor:
    def __init__(self, control: socket.socket, connection: socket.socket, root: int) -> None:
        self._root = root
        self._control, self._connection = control, connection
        self._emulators: dict[int, Emulator] = {}  # by listener
        self._poller = select.poll()
        self._poller.register(connection, select.POLLIN)

    def serve_requests(self) -> None:
        while True:
            events = dict(self._poller.poll())
            has_message = events.pop(self._connection.fileno(), 0)
            for listener, event in events.items():
                if event & select.POLLIN:
                    self._emulators[listener].handle_notification()
                elif event & select.POLLHUP:  # every process of the sandbox has exited
                    self._close_listener(listener)
            if has_message and not self._handle_message():
                break
        for emulator in self._emulators.values():  # in case the fork server was killed
            with suppress(OSError):
                os.killpg(emulator.group, signal.SIGKILL)

    def _handle_message(self) -> bool:
        """Return False if the fork server has exited."""
        data, descriptors, _, _ = socket.recv_fds(self._connection, MAX_CONTROL_BYTES, 1)
        match decode_message(data) if data else None:
            case SuperviseSandbox(scratch_directory, group):
                (listener,) = descriptors
                self._emulators[listener] = Emulator(listener, scratch_directory, group, self._root)
                self._poller.register(listener, select.POLLIN)
            case EndSandbox(scratch_directory):
                for emulator in list(self._emulators.values()):
                    if emulator.scratch_directory == scratch_directory:
                        self._close_listener(emulator.listener)
                remove_directory(scratch_directory)
                with suppress(ConnectionError):
                    self._control.send(encode_message(SandboxEnded()))
            case _:
                return False
        return True

    def _close_listener(self, listener: int) -> None:
        self._poller.unregister(listener)
        del self._emulators[listener]
        os.close(listener)
