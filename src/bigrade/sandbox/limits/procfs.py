"""Reads the status of processes and threads from /proc."""

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

_CLOCK_TICK_SECONDS = 1 / os.sysconf("SC_CLK_TCK")
_PAGE_BYTES = os.sysconf("SC_PAGE_SIZE")
_RUNNABLE_STATES = "RD"  # running or waiting for a CPU, and waiting for the disk


class TaskStatus(NamedTuple):
    state: str
    cpu_seconds: float
    thread_count: int
    resident_bytes: int

    @property
    def is_alive(self) -> bool:
        """A zombie main thread can still have running siblings."""
        return self.state != "Z" or self.thread_count > 1


def list_pids() -> list[int]:
    names = os.listdir("/proc")  # noqa: PTH208 - a Path for every process is slow
    return [int(name) for name in names if name.isdigit()]


def read_process_status(pid: int) -> TaskStatus | None:
    """Return None if the process does not exist."""
    return _read_stat_file(f"/proc/{pid}/stat")


def read_child_pids(pid: int) -> set[int] | None:
    """Return the processes that the main thread of `pid` started or adopted, or None if unknown."""
    try:
        return set(map(int, _read_proc_file(f"/proc/{pid}/task/{pid}/children").split()))
    except OSError:
        return None


def read_proportional_bytes(pid: int, status: TaskStatus) -> int:
    """Return the PSS of `pid`, which divides each shared page among the processes that map it."""
    try:
        return int(Path(f"/proc/{pid}/smaps_rollup").read_text().split("Pss:")[1].split()[0]) << 10
    except PermissionError:  # running an execute-only file makes a process undumpable
        return status.resident_bytes
    except (OSError, IndexError):
        return 0


def has_threads(pid: int) -> bool:
    """Return whether `pid` has more than one thread, or cannot be inspected."""
    try:  # the task directory has a link for each thread, and two more
        return os.stat(f"/proc/{pid}/task").st_nlink > 3  # noqa: PTH116 - called for every cell
    except OSError:
        return True


def is_alive(pid: int) -> bool:
    status = read_process_status(pid)
    return status is not None and status.is_alive


def is_runnable(pid: int, status: TaskStatus) -> bool:
    """Return whether any thread of `pid`, whose main thread has `status`, is not sleeping."""
    if status.state in _RUNNABLE_STATES:
        return True
    if status.thread_count > 1:
        with suppress(OSError):
            threads = map(_read_stat_file, Path(f"/proc/{pid}/task").glob("*/stat"))
            return any(thread and thread.state in _RUNNABLE_STATES for thread in threads)
    return False


def _read_stat_file(path: str | Path) -> TaskStatus | None:
    try:  # fields[0] is the state, which proc_pid_stat(5) numbers 3
        fields = _read_proc_file(path).rpartition(b")")[2].split()
    except OSError:
        return None
    cpu_seconds = sum(map(int, fields[11:15])) * _CLOCK_TICK_SECONDS
    resident_bytes = int(fields[21]) * _PAGE_BYTES
    return TaskStatus(fields[0].decode(), cpu_seconds, int(fields[17]), resident_bytes)


def _read_proc_file(path: str | Path) -> bytes:
    """Read `path` in three system calls, where `Path.read_bytes` makes eight."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        return os.read(descriptor, 65536)
    finally:
        os.close(descriptor)
