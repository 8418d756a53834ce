"""Enforces the limits on a sandbox's process group from outside it, by polling /proc."""

import os
import signal
from collections.abc import Collection, Iterator
from contextlib import suppress

from bigrade.course import Limits
from bigrade.sandbox.errors import ProcessStoppedError
from bigrade.sandbox.limits.disk_quota import DiskQuota
from bigrade.sandbox.limits.procfs import (
    TaskStatus,
    is_runnable,
    list_pids,
    read_process_status,
    read_proportional_bytes,
)

POLL_INTERVAL_SECONDS = 0.04
# Bounds the work of processes that exit without their CPU time being counted.
_MIN_CHARGE_SECONDS = POLL_INTERVAL_SECONDS / 25
_MAX_ZOMBIE_COUNT = 1000


class ResourceMonitor:
    """Checks the processes, memory and disk of the process group `group`, and measures its time."""

    def __init__(self, group: int, quota: DiskQuota, limits: Limits, supervisor_pid: int) -> None:
        self._group, self._quota, self._limits = group, quota, limits
        self._supervisor_pid = supervisor_pid
        self._cpu_seconds = self._read_supervisor_seconds()

    def check_limits(self, exempt_pids: Collection[int]) -> float:
        """Return the seconds to charge for the last poll interval, or raise `ProcessStoppedError`.

        The charge is the CPU time used or, if no thread is runnable, the interval. Waiting for a
        CPU is free, so a loaded machine gives the same grades. `exempt_pids` are the child and its
        snapshots, whose main threads do not count against `limits.processes`.
        """
        members = {pid: each for pid in self.list_members() if (each := read_process_status(pid))}
        live = {pid: status for pid, status in members.items() if status.is_alive}
        self._check_process_count(live, len(members) - len(live), exempt_pids)
        self._check_memory(live)
        if self._quota.is_exceeded(live):
            message = f"wrote more than {self._limits.disk_mb} MB, or too many files"
            raise ProcessStoppedError("limit", message)
        cpu_seconds = sum(status.cpu_seconds for status in members.values())
        cpu_seconds += self._read_supervisor_seconds()
        used_seconds, self._cpu_seconds = cpu_seconds - self._cpu_seconds, cpu_seconds
        is_busy = any(map(is_runnable, live, live.values())) or self._has_runnable_thread()
        return max(used_seconds, _MIN_CHARGE_SECONDS if is_busy else POLL_INTERVAL_SECONDS)

    def kill_members_except(self, exempt_pids: Collection[int]) -> None:
        os.killpg(self._group, signal.SIGSTOP)  # so that none can fork while they are listed
        for pid in self.list_members():
            if pid not in exempt_pids:
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
        os.killpg(self._group, signal.SIGCONT)

    def list_members(self) -> Iterator[int]:
        return filter(self.is_member, list_pids())

    def is_member(self, pid: int) -> bool:
        try:
            return os.getpgid(pid) == self._group
        except OSError:
            return False

    def _check_process_count(
        self, live: dict[int, TaskStatus], zombie_count: int, exempt_pids: Collection[int]
    ) -> None:
        thread_count = sum(status.thread_count for status in live.values())
        thread_count -= len(live.keys() & exempt_pids)
        if thread_count > self._limits.processes or zombie_count > _MAX_ZOMBIE_COUNT:
            message = f"started more than {self._limits.processes} processes or threads"
            raise ProcessStoppedError("limit", message)

    def _check_memory(self, live: dict[int, TaskStatus]) -> None:
        max_bytes = self._limits.memory_mb << 20
        # The resident size is an upper bound on the proportional size, and far cheaper to read.
        if sum(status.resident_bytes for status in live.values()) <= max_bytes:
            return
        if sum(map(read_proportional_bytes, live, live.values())) > max_bytes:
            message = f"used more than {self._limits.memory_mb} MB of memory"
            raise ProcessStoppedError("limit", message)

    def _read_supervisor_seconds(self) -> float:
        """Return the CPU time of the supervisor, which runs some of the sandbox's system calls."""
        status = read_process_status(self._supervisor_pid)
        return status.cpu_seconds if status else 0

    def _has_runnable_thread(self) -> bool:
        """Sample again, since processes that wake each other can all be asleep when first read."""
        pids = (self._supervisor_pid, *self.list_members(), self._supervisor_pid)
        return any((each := read_process_status(pid)) and is_runnable(pid, each) for pid in pids)
