"""Limits a scratch directory to `disk_mb`, in addition to the files that it was created with."""

import errno
import os
import time
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from bigrade.course import Limits
from bigrade.sandbox.linux import AT_FDCWD, RESOLVE_NO_SYMLINKS, open_restricted

MAX_SCRATCH_ENTRIES = 10_000
_SCAN_INTERVAL_FACTOR = 20  # the longest interval between scans, in multiples of a scan's CPU time


class _Usage(NamedTuple):
    byte_count: int
    entry_count: int


class DiskQuota:
    """Construct it after the initial files are written and before student code runs."""

    def __init__(self, directory: str, limits: Limits) -> None:
        self._directory = directory
        self._record_free_space()
        start_time = time.thread_time()
        statuses = list(_walk_directory(directory))
        # Some file systems report a new file's blocks only after writeback.
        initial_bytes = sum(
            max(status.st_blocks * 512, -(-status.st_size // self._block_size) * self._block_size)
            for status in statuses
        )
        self._usage = _Usage(initial_bytes, len(statuses))
        self._schedule_scan(start_time)
        self.max_bytes = initial_bytes + (limits.disk_mb << 20)
        self.max_entries = len(statuses) + MAX_SCRATCH_ENTRIES + limits.files

    def is_exceeded(self, pids: Iterable[int]) -> bool:
        """Return whether the quota is exceeded, counting deleted files that `pids` hold open.

        A large tree is scanned less often, unless the file system has lost enough free space
        since the last scan for the quota to be exceeded.
        """
        if time.monotonic() >= self._next_scan_time or self._exceeds_limits(self._estimate_usage()):
            self._record_free_space()
            start_time = time.thread_time()
            try:
                self._usage = self._measure_usage(pids)
            except OSError:  # a directory that cannot be measured could hide anything
                return True
            self._schedule_scan(start_time)
        return self._exceeds_limits(self._usage)

    def _exceeds_limits(self, usage: _Usage) -> bool:
        return usage.byte_count > self.max_bytes or usage.entry_count > self.max_entries

    def _schedule_scan(self, start_time: float) -> None:
        scan_seconds = time.thread_time() - start_time
        self._next_scan_time = time.monotonic() + _SCAN_INTERVAL_FACTOR * scan_seconds

    def _record_free_space(self) -> None:
        self._free_space = os.statvfs(self._directory)
        self._block_size = self._free_space.f_frsize

    def _estimate_usage(self) -> _Usage:
        """Attribute all that the file system has lost since the last scan to this sandbox."""
        before, now = self._free_space, os.statvfs(self._directory)
        return _Usage(
            self._usage.byte_count + (before.f_bfree - now.f_bfree) * self._block_size,
            self._usage.entry_count + before.f_ffree - now.f_ffree,
        )

    def _measure_usage(self, pids: Iterable[int]) -> _Usage:
        block_counts: dict[int, int] = {}  # by inode, so that hard links count once
        entry_count = 0
        for status in _walk_directory(self._directory):
            block_counts[status.st_ino] = status.st_blocks
            if (entry_count := entry_count + 1) > self.max_entries:
                break
        for pid in pids:  # a deleted file uses its blocks for as long as it is open
            with suppress(OSError), os.scandir(f"/proc/{pid}/fd") as entries:
                for entry in entries:
                    if not (status := entry.stat()).st_nlink:
                        block_counts[status.st_ino] = status.st_blocks
        return _Usage(sum(block_counts.values()) * 512, entry_count)


def _walk_directory(root: str) -> Iterable[os.stat_result]:
    """Yield the status of each entry under `root`, skipping those that are replaced meanwhile."""
    directories = [root]
    for directory in directories:
        try:  # student code can swap a symlink in, to have a directory elsewhere accessed
            descriptor = open_restricted(
                AT_FDCWD, os.fsencode(directory), os.O_DIRECTORY, RESOLVE_NO_SYMLINKS
            )
        except OSError as error:
            if error.errno in (errno.ENOENT, errno.ENOTDIR, errno.ELOOP):
                continue
            raise
        try:
            with os.scandir(descriptor) as entries:
                for entry in entries:
                    with suppress(FileNotFoundError):
                        yield entry.stat(follow_symlinks=False)
                        if entry.is_dir(follow_symlinks=False):
                            directories.append(f"{directory}/{entry.name}")
        finally:
            os.close(descriptor)
