"""Answers the system calls that are safe only for some files or processes of a sandbox."""

import ctypes
import errno
import os
import platform
import re
import stat
import struct
from collections.abc import Callable
from contextlib import closing, suppress
from typing import NamedTuple

from seccompy.syscalls import syscall_nr

from bigrade.sandbox.confinement.kernel_files import KERNEL_FILE_SYSTEMS
from bigrade.sandbox.linux import AT_EMPTY_PATH, AT_FDCWD, AT_SYMLINK_NOFOLLOW, invoke_syscall
from bigrade.sandbox.supervisor.notification import (
    Notification,
    create_error,
    enable_synchronous_wakeup,
)

_TIMESPEC_SIZE = 16
_STATFS_SIZE = 120
_PROCESS_FILE = re.compile(rb"/proc/(\d{1,9})/(cmdline|io|smaps|smaps_rollup|stat|statm|status)")


class _StatusLayout(NamedTuple):
    """The size of a status structure and the offsets of its fields, in bytes."""

    size: int
    inode: int
    atime: int  # the first timestamp
    mtime: int
    timestamps_end: int


_STAT = _StatusLayout(144 if platform.machine() == "x86_64" else 128, 8, 72, 88, 120)
_STATX = _StatusLayout(256, 32, 64, 112, 128)


class Emulator:
    """Serves the seccomp `listener` of the sandbox that has `scratch_directory` and `group`."""

    def __init__(self, listener: int, scratch_directory: str, group: int, root: int) -> None:
        self.listener, self.scratch_directory, self.group = listener, scratch_directory, group
        self._root = root
        enable_synchronous_wakeup(listener)

    def handle_notification(self) -> None:
        # Receiving or responding fails with ENOENT if a signal has interrupted the caller.
        with suppress(FileNotFoundError), closing(Notification(self.listener, self._root)) as call:
            try:
                _HANDLERS[call.syscall_number](self, call)
            except OSError as error:
                call.send_result(error_number=error.errno or errno.EPERM)

    def emulate_stat(self, call: Notification, file: int, address: int) -> None:
        buffer = ctypes.create_string_buffer(_STAT.size)
        invoke_syscall("fstat", file, buffer)
        call.write_memory(address, self._mask_status(file, buffer.raw, _STAT))
        call.send_result()

    def emulate_statx(self, call: Notification, file: int) -> None:
        buffer = ctypes.create_string_buffer(_STATX.size)
        invoke_syscall("statx", file, b"", AT_EMPTY_PATH, call.get_integer(3), buffer)
        call.write_memory(call.arguments[4], self._mask_status(file, buffer.raw, _STATX))
        call.send_result()

    def emulate_chmod(self, call: Notification, file: int, mode: int) -> None:
        link = self._get_modifiable_link(file)
        if stat.S_ISLNK(os.fstat(file).st_mode):
            raise create_error(errno.EOPNOTSUPP)
        os.chmod(link, mode & (0o777 | stat.S_ISVTX))  # noqa: PTH101
        call.send_result()

    def emulate_chown(self, call: Notification, file: int) -> None:
        """Succeed without a change. Under root, tar and `cp -p` treat a refusal as an error."""
        self._get_modifiable_link(file)
        call.send_result()

    def emulate_utimensat(self, call: Notification) -> None:
        _, path_address, times_address = call.arguments[:3]
        flags = call.get_integer(3) | (0 if path_address else AT_EMPTY_PATH)  # NULL is futimens
        link = self._get_modifiable_link(_open_at(call, flags))
        times = call.read_memory(times_address, 2 * _TIMESPEC_SIZE) if times_address else None
        if times is not None and len(times) < 2 * _TIMESPEC_SIZE:
            raise create_error(errno.EFAULT)
        invoke_syscall("utimensat", AT_FDCWD, link, times, 0)
        call.send_result()

    def authorize_signal(self, call: Notification) -> None:
        """Resume kill or tgkill inside the group. The pid is in a register, so it cannot change."""
        pid = call.get_integer(0)
        if pid not in (0, -self.group):
            self._require_member(pid)
        call.resume_call()

    def open_process_file(self, call: Notification) -> None:
        """Open a member's file in /proc. Landlock rules cannot name processes that start later."""
        match = _PROCESS_FILE.fullmatch(call.read_path(call.arguments[1]))
        if not match:
            raise create_error(errno.EACCES)
        descriptor = call.open_file(match[0], os.O_RDONLY)
        self._require_member(int(match[1]))
        call.send_descriptor(descriptor)

    def _require_member(self, pid: int) -> None:
        if pid <= 0 or os.getpgid(pid) != self.group:
            raise create_error(errno.EPERM)

    def _is_in_scratch(self, file: int) -> bool:
        """Landlock lets no file be moved or hard-linked into or out of the scratch directory."""
        path = os.readlink(f"/proc/self/fd/{file}")  # noqa: PTH115
        return path.startswith(f"{self.scratch_directory}/")

    def _get_modifiable_link(self, file: int) -> bytes:
        """Return a path that refers to the checked inode, whatever is renamed meanwhile."""
        if not self._is_in_scratch(file):
            raise create_error(errno.EPERM)
        return b"/proc/self/fd/%d" % file

    def _mask_status(self, file: int, status: bytes, layout: _StatusLayout) -> bytes:
        """Replace the fields of `status` that another sandbox could have influenced."""
        if self._is_in_scratch(file):
            return status
        masked = bytearray(status)
        if _is_kernel_file(file):  # its timestamps and inode number date from its first lookup
            masked[layout.atime : layout.timestamps_end] = bytes(
                layout.timestamps_end - layout.atime
            )
            struct.pack_into("Q", masked, layout.inode, 1)
        else:
            mtime = status[layout.mtime : layout.mtime + _TIMESPEC_SIZE]
            masked[layout.atime : layout.atime + _TIMESPEC_SIZE] = mtime
        return bytes(masked)


def _is_kernel_file(file: int) -> bool:
    buffer = ctypes.create_string_buffer(_STATFS_SIZE)
    invoke_syscall("fstatfs", file, buffer)
    return struct.unpack_from("l", buffer)[0] in KERNEL_FILE_SYSTEMS.values()


def _open_descriptor(call: Notification) -> int:
    return call.open_descriptor(call.get_integer(0))


def _open_path(call: Notification, flags: int = 0) -> int:
    return call.open_path(AT_FDCWD, call.arguments[0], flags)


def _open_at(call: Notification, flags: int = 0) -> int:
    return call.open_path(call.get_integer(0), call.arguments[1], flags)


_Handler = Callable[[Emulator, Notification], None]
_HANDLERS_BY_NAME: dict[str, _Handler] = {
    "stat": lambda self, call: self.emulate_stat(call, _open_path(call), call.arguments[1]),
    "lstat": lambda self, call: self.emulate_stat(
        call, _open_path(call, AT_SYMLINK_NOFOLLOW), call.arguments[1]
    ),
    "fstat": lambda self, call: self.emulate_stat(call, _open_descriptor(call), call.arguments[1]),
    "newfstatat": lambda self, call: self.emulate_stat(
        call, _open_at(call, call.arguments[3]), call.arguments[2]
    ),
    "statx": lambda self, call: self.emulate_statx(call, _open_at(call, call.arguments[2])),
    "chmod": lambda self, call: self.emulate_chmod(call, _open_path(call), call.arguments[1]),
    "fchmod": lambda self, call: self.emulate_chmod(
        call, _open_descriptor(call), call.arguments[1]
    ),
    "fchmodat": lambda self, call: self.emulate_chmod(call, _open_at(call), call.arguments[2]),
    "fchmodat2": lambda self, call: self.emulate_chmod(
        call, _open_at(call, call.arguments[3]), call.arguments[2]
    ),
    "chown": lambda self, call: self.emulate_chown(call, _open_path(call)),
    "lchown": lambda self, call: self.emulate_chown(call, _open_path(call, AT_SYMLINK_NOFOLLOW)),
    "fchown": lambda self, call: self.emulate_chown(call, _open_descriptor(call)),
    "fchownat": lambda self, call: self.emulate_chown(call, _open_at(call, call.arguments[4])),
    "utimensat": Emulator.emulate_utimensat,
    "kill": Emulator.authorize_signal,
    "tgkill": Emulator.authorize_signal,
    "openat": Emulator.open_process_file,
}
_HANDLERS: dict[int, _Handler] = {}
for _name, _handler in _HANDLERS_BY_NAME.items():
    with suppress(ValueError):  # Arm lacks the old calls, such as `stat`
        _HANDLERS[syscall_nr(_name)] = _handler
