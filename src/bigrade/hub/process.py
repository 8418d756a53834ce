"""Runs the hub as a subprocess until Ctrl-C, and then terminates its whole process tree."""

import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec
import psutil

from bigrade.hub.standalone import READY_FILE_NAME, HubOptions
from bigrade.models.errors import (
    BigradeError,
    ConfigurationError,
)

START_TIMEOUT_SECONDS = 300
STOP_TIMEOUT_SECONDS = 4


@dataclass(frozen=True)
class HubProcess:
    process: subprocess.Popen[bytes]
    url: str
    log_path: Path
    log_offset: int  # the log's size in bytes when this run started

    def wait_for_exit(self) -> None:
        """Block until interrupted. If the hub exits first, raise an error that quotes its log."""
        self.process.wait()
        raise self.build_error("stopped")

    def build_error(self, event: str) -> BigradeError:
        log_text = self.log_path.read_bytes()[self.log_offset :].decode(errors="replace")
        lines = log_text.splitlines()[-40:]
        return BigradeError("\n".join([f"The hub {event}. The end of its log:", *lines]))


@contextmanager
def exit_on_signal() -> Iterator[None]:
    """Leave the block without an error on SIGINT, SIGTERM or SIGHUP."""
    signals = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)

    def handle_signal(number: int, frame: object) -> None:
        for signal_number in signals:
            signal.signal(signal_number, signal.SIG_IGN)  # a second signal must not abort clean-up
        raise KeyboardInterrupt

    for signal_number in signals:
        if (
            signal_number != signal.SIGHUP or signal.getsignal(signal_number) != signal.SIG_IGN
        ):  # nohup
            signal.signal(signal_number, handle_signal)
    with suppress(KeyboardInterrupt):
        yield


def require_free_port(port: int) -> int:
    """Return `port` if it can be bound on loopback. For 0, return any free port."""
    try:
        with socket.create_server(("127.0.0.1", port)) as probe:
            return int(probe.getsockname()[1])
    except OSError as error:
        raise ConfigurationError(
            f"Port {port} cannot be used ({error.strerror}). Choose another with --port."
        ) from None


@contextmanager
def start_hub(options: HubOptions) -> Iterator[HubProcess]:
    """Start a hub, yield it once its services respond, and stop it on exit."""
    state_directory = Path(options.state_directory)
    log_path, ready_path = state_directory / "hub.log", state_directory / READY_FILE_NAME
    ready_path.unlink(missing_ok=True)
    with log_path.open("ab") as output:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", "bigrade.hub.standalone"],
            cwd=state_directory,
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    try:
        assert process.stdin
        with process.stdin:
            process.stdin.write(msgspec.json.encode(options))
        hub = HubProcess(process, "", log_path, log_path.stat().st_size)
        deadline = time.monotonic() + START_TIMEOUT_SECONDS
        while not (ready_path.exists() and ready_path.read_text()):
            if process.poll() is not None or time.monotonic() > deadline:
                raise hub.build_error("did not start")
            time.sleep(0.1)
        yield replace(hub, url=ready_path.read_text())
    finally:
        stop_process_tree(process)


def stop_process_tree(process: subprocess.Popen[bytes]) -> None:
    """Send SIGTERM to `process`, then kill it and its remaining descendants."""
    process_tree: list[psutil.Process] = []
    with suppress(psutil.NoSuchProcess):
        hub = psutil.Process(process.pid)
        process_tree = [hub, *hub.children(recursive=True)]
    process.terminate()
    with suppress(subprocess.TimeoutExpired):
        process.wait(STOP_TIMEOUT_SECONDS)
    for member in process_tree:
        with suppress(psutil.NoSuchProcess):
            for descendant in (*member.children(recursive=True), member):
                descendant.kill()
    process.wait()
