"""One system call that seccomp has suspended for the supervisor. See seccomp_unotify(2).

Student code controls every argument, and can change its memory while the call is suspended. So a
pointer is read once, and a call that has one is emulated and never resumed.
"""

import errno
import fcntl
import os
import re
import struct
from contextlib import suppress

from bigrade.sandbox.linux import (
    AT_EMPTY_PATH,
    AT_FDCWD,
    AT_SYMLINK_NOFOLLOW,
    RESOLVE_IN_ROOT,
    RESOLVE_NO_MAGICLINKS,
    open_restricted,
)

_RECEIVE, _SEND, _ID_VALID, _ADD_DESCRIPTOR = 0xC0502100, 0xC0182101, 0x40082102, 0x40182103
_NOTIFICATION = struct.Struct("QIIiIQ6Q")  # id, pid, flags, nr, arch, instruction_pointer, args
_RESPONSE = struct.Struct("QqiI")  # id, val, error, flags
_ADDED_DESCRIPTOR = struct.Struct("QIIII")  # id, flags, srcfd, newfd, newfd_flags
_SET_FLAGS = 0x40082104
_FLAG_CONTINUE = _SYNC_WAKE_UP = 1
_PATH_MAX = 4096
_MAX_RESOLVE_ATTEMPTS = 100
_STANDARD_STREAMS = {b"/dev/stdin": b"fd/0", b"/dev/stdout": b"fd/1", b"/dev/stderr": b"fd/2"}
_OWN_LINK = re.compile(rb"/dev/(fd/\d+)|/proc/self/(fd/\d+|cwd|exe)")


def create_error(error_number: int) -> OSError:
    return OSError(error_number, os.strerror(error_number))


def enable_synchronous_wakeup(listener: int) -> None:
    """Have the caller and the supervisor wake each other on one core, where the kernel can."""
    with suppress(OSError):  # before Linux 6.6
        fcntl.ioctl(listener, _SET_FLAGS, _SYNC_WAKE_UP)


class Notification:
    """The next call on a readable `listener`. `close` closes the descriptors that it opened.

    `root` is a descriptor for the root directory of the caller's mount namespace.
    """

    def __init__(self, listener: int, root: int) -> None:
        self._listener, self._root = listener, root
        self._descriptors: list[int] = []
        self._memory: int | None = None
        buffer = bytearray(_NOTIFICATION.size)
        fcntl.ioctl(listener, _RECEIVE, buffer)
        fields: tuple[int, ...] = _NOTIFICATION.unpack(buffer)
        self._id, self.thread_id, _, self.syscall_number = fields[:4]
        self.arguments = fields[6:]

    def close(self) -> None:
        for descriptor in self._descriptors:
            os.close(descriptor)

    def get_integer(self, index: int) -> int:
        """Return an argument as the kernel reads a C int."""
        return ((self.arguments[index] & 0xFFFFFFFF) ^ 0x80000000) - 0x80000000

    def send_result(self, value: int = 0, error_number: int = 0) -> None:
        fcntl.ioctl(self._listener, _SEND, _RESPONSE.pack(self._id, value, -error_number, 0))

    def resume_call(self) -> None:
        """Have the kernel run the call."""
        fcntl.ioctl(self._listener, _SEND, _RESPONSE.pack(self._id, 0, 0, _FLAG_CONTINUE))

    def send_descriptor(self, descriptor: int) -> None:
        """Complete the call with a copy of `descriptor` as its result."""
        request = bytearray(_ADDED_DESCRIPTOR.pack(self._id, 0, descriptor, 0, os.O_CLOEXEC))
        self.send_result(fcntl.ioctl(self._listener, _ADD_DESCRIPTOR, request))

    def read_memory(self, address: int, size: int) -> bytes:
        """Return up to `size` bytes, stopping at the first unmapped page."""
        try:
            return os.pread(self._open_memory(), size, address)
        except (OSError, OverflowError):
            raise create_error(errno.EFAULT) from None

    def write_memory(self, address: int, data: bytes) -> None:
        with suppress(OSError, OverflowError):
            if os.pwrite(self._open_memory(), data, address) == len(data):
                return
        raise create_error(errno.EFAULT)

    def read_path(self, address: int) -> bytes:
        path, terminator, _ = self.read_memory(address, _PATH_MAX).partition(b"\0")
        if not terminator:
            raise create_error(errno.ENAMETOOLONG)
        return path

    def open_descriptor(self, number: int) -> int:
        """Return an O_PATH descriptor for the file that the caller has open as `number`."""
        name = b"cwd" if number == AT_FDCWD else b"fd/%d" % number
        try:
            return self.open_file(b"/proc/%d/%s" % (self.thread_id, name), os.O_PATH)
        except FileNotFoundError:
            raise create_error(errno.EBADF) from None

    def open_path(self, directory_number: int, address: int, flags: int) -> int:
        """Return an O_PATH descriptor for the file that an `*at` call's arguments refer to."""
        path = self.read_path(address) if address or not flags & AT_EMPTY_PATH else b""
        if not path:
            if flags & AT_EMPTY_PATH:
                return self.open_descriptor(directory_number)
            raise create_error(errno.ENOENT)
        open_flags = os.O_PATH | (os.O_NOFOLLOW if flags & AT_SYMLINK_NOFOLLOW else 0)
        process_directory = b"/proc/%d/" % self.thread_id
        if path in _STANDARD_STREAMS and not flags & AT_SYMLINK_NOFOLLOW:
            return self.open_file(process_directory + _STANDARD_STREAMS[path], open_flags)
        if match := _OWN_LINK.fullmatch(path):
            return self.open_file(process_directory + (match[1] or match[2]), open_flags)
        if path.startswith(b"/proc/self/"):
            path = process_directory + path.removeprefix(b"/proc/self/")
        elif not path.startswith(b"/"):
            link = b"/proc/self/fd/%d" % self.open_descriptor(directory_number)
            path = os.readlink(link) + b"/" + path  # noqa: PTH115
        return self._resolve_path(path, open_flags)

    def open_file(self, path: bytes, flags: int) -> int:
        descriptor = os.open(path, flags)
        self._descriptors.append(descriptor)
        return descriptor

    def _resolve_path(self, path: bytes, flags: int) -> int:
        """Resolve `path` in the caller's mount namespace, so that no access time changes.

        Landlock denies the caller other processes' /proc links, so none is followed here.
        """
        for _ in range(_MAX_RESOLVE_ATTEMPTS):
            with suppress(BlockingIOError):  # any concurrent rename makes `..` fail with EAGAIN
                descriptor = open_restricted(
                    self._root, path, flags, RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS
                )
                self._descriptors.append(descriptor)
                return descriptor
        raise create_error(errno.EAGAIN)

    def _open_memory(self) -> int:
        if self._memory is None:
            descriptor = self.open_file(b"/proc/%d/mem" % self.thread_id, os.O_RDWR)
            # If the call is still pending, the thread id has not been reused by another process.
            fcntl.ioctl(self._listener, _ID_VALID, struct.pack("Q", self._id))
            self._memory = descriptor
        return self._memory
