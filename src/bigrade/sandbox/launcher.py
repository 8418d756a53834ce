"""Starts a fork server by exec, with a fixed environment, and sends it control messages."""

import os
import secrets
import socket
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from bigrade.course import Limits
from bigrade.sandbox.errors import create_setup_error
from bigrade.sandbox.protocol.control import (
    MAX_CONTROL_BYTES,
    ControlMessage,
    EndSandbox,
    ProcessStarted,
    RequestFailed,
    SandboxEnded,
    ServerSetup,
    StartSandbox,
    decode_message,
    encode_message,
)
from bigrade.sandbox.scratch import SCRATCH_ROOT, WRITABLE_DIRECTORIES, remove_directory

# Makes results reproducible, and limits numerical libraries to one thread for each submission.
DETERMINISTIC_ENVIRONMENT = {
    "PYTHONHASHSEED": "0",
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
}
_STARTUP_DIRECTORY = Path(__file__).with_name("startup")
_ENVIRONMENT = DETERMINISTIC_ENVIRONMENT | {
    "PATH": f"{Path(sys.executable).parent}:{_STARTUP_DIRECTORY}/bin:/usr/bin:/bin",
    "USER": "student",
    "LOGNAME": "student",
    "GIT_CONFIG_SYSTEM": f"{_STARTUP_DIRECTORY}/gitconfig",
    # Native thread pools would otherwise start one thread for each core of the machine.
    "NUMBA_NUM_THREADS": "1",
    "NUMEXPR_MAX_THREADS": "1",
    "POLARS_MAX_THREADS": "1",
    "RAYON_NUM_THREADS": "1",
    "LANG": "C.UTF-8",
    "PYTHONBREAKPOINT": "0",
    "PYTHONDONTWRITEBYTECODE": "1",
    "MPLBACKEND": "module://matplotlib_inline.backend_inline",
    "MPL_IGNORE_SYSTEM_FONTS": "1",
    "JOBLIB_MULTIPROCESSING": "0",  # each worker would spend seconds of the time limit on imports
    "PYTEST_ADDOPTS": "-p no:bigrade",  # an editable install cannot be imported when confined
    "PIP_NO_INDEX": "1",
    "NBGRADER_EXECUTION": "autograde",
}
_INHERITED_VARIABLES = ("LD_LIBRARY_PATH", "OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
_SERVER_EXITED = "The fork server has exited."


class ForkServerClient:
    """Starts the fork server, which serves any number of sandboxes at once. Not thread-safe.

    Student code can read `data_directories`. `wait_until_ready` raises if one is invalid.
    """

    def __init__(
        self,
        limits: Limits,
        preload: tuple[str, ...],
        course_root: str,
        data_directories: tuple[str, ...] = (),
    ) -> None:
        self.limits = limits
        self.workspace = Path(tempfile.mkdtemp(prefix="bigrade-")).resolve()
        try:
            (self.workspace / SCRATCH_ROOT).mkdir()
            self._start_supervisor()
        except BaseException:
            remove_directory(self.workspace)
            raise
        abi = os.environ.get("BIGRADE_LANDLOCK_ABI")
        self._setup: ServerSetup | None = ServerSetup(
            memory_mb=limits.memory_mb,
            disk_mb=limits.disk_mb,
            output_kb=limits.output_kb,
            preload=preload,
            course_root=course_root,
            data_directories=data_directories,
            landlock_abi=int(abi) if abi else None,
            use_namespaces=os.environ.get("BIGRADE_NAMESPACES") != "0",
        )
        self._setup_reply: ControlMessage | None = None
        self._scratch_paths: list[Path] = []
        self._active_paths: set[Path] = set()
        self._pending_end_count = 0

    def _start_supervisor(self) -> None:
        self.control, server_control = socket.socketpair(type=socket.SOCK_SEQPACKET)
        packages = [path for path in sys.path if path.endswith(("site-packages", "dist-packages"))]
        environment = _ENVIRONMENT | {
            name: os.environ[name] for name in _INHERITED_VARIABLES if name in os.environ
        }
        environment["HOME"] = environment["TMPDIR"] = str(self.workspace)
        environment["PYTHONPATH"] = os.pathsep.join([str(_STARTUP_DIRECTORY), *packages])
        command = [sys.executable, "-P", "-m", "bigrade.sandbox"]
        with server_control:
            self.process = subprocess.Popen(
                [*command, str(server_control.fileno()), self.workspace],
                env=environment,
                cwd="/",
                pass_fds=[server_control.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,  # Ctrl-C must not stop it before it has cleaned up
            )

    def warm_up(self) -> None:
        """Send the setup message, so that the server starts its imports. Do not wait for it."""
        if self._setup:
            self.control.send(encode_message(self._setup))
            self._setup = None

    def wait_until_ready(self) -> None:
        """Wait until the server has loaded and has removed every closed sandbox."""
        self.get_pid()
        while self._pending_end_count:
            if not isinstance(self._receive_reply(), SandboxEnded):
                raise create_setup_error(_SERVER_EXITED)
            self._pending_end_count -= 1

    def get_pid(self) -> int:
        """Return the fork server's pid once it has loaded. `process` is its supervisor."""
        self.warm_up()
        reply = self._setup_reply = self._setup_reply or self._receive_reply()
        if isinstance(reply, ProcessStarted):
            return reply.pid
        reason = reply.message if isinstance(reply, RequestFailed) else _SERVER_EXITED
        raise create_setup_error(reason)

    def create_scratch_directory(self) -> Path:
        """Create an empty scratch directory at the first free path. `end_sandbox` releases it."""
        self.wait_until_ready()
        free_paths = (path for path in self._scratch_paths if path not in self._active_paths)
        directory = next((path for path in free_paths if not path.exists()), None)
        if directory is None:
            # Landlock does not restrict stat, so one sandbox must not guess another's path.
            directory = self.workspace / SCRATCH_ROOT / secrets.token_hex(8)
            self._scratch_paths.append(directory)
        directory.mkdir()
        self._active_paths.add(directory)
        try:
            for name in WRITABLE_DIRECTORIES:
                (directory / name).mkdir()
        except BaseException:
            self.end_sandbox(directory)
            raise
        return directory

    def fork_child(self, scratch_directory: Path, descriptors: Sequence[int]) -> None:
        """Start a confined child that has `descriptors`: its channel and its progress file."""
        self.wait_until_ready()
        message = encode_message(StartSandbox(str(scratch_directory)))
        socket.send_fds(self.control, [message], descriptors)
        reply = self._receive_reply()
        if isinstance(reply, RequestFailed):
            raise OSError(reply.errno, reply.message)
        if reply is None:
            raise ConnectionError(_SERVER_EXITED)

    def end_sandbox(self, scratch_directory: Path) -> None:
        """Request that a sandbox's processes be killed and its files removed. Do not wait."""
        self._active_paths.remove(scratch_directory)
        self._pending_end_count += 1
        with suppress(ConnectionError):  # `wait_until_ready` reports that the server has exited
            self.control.send(encode_message(EndSandbox(str(scratch_directory))))

    def close(self) -> None:
        self.control.close()
        self.process.wait()

    def _receive_reply(self) -> ControlMessage | None:
        """Return None if the fork server has exited."""
        data = self.control.recv(MAX_CONTROL_BYTES)
        return decode_message(data) if data else None
