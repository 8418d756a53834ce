"""System calls that Python's `os` module lacks."""

import ctypes
import os
import signal
import struct

from seccompy.syscalls import syscall_nr

AT_FDCWD = -100
AT_SYMLINK_NOFOLLOW, AT_EMPTY_PATH, AT_RECURSIVE = 0x100, 0x1000, 0x8000
RESOLVE_NO_MAGICLINKS, RESOLVE_NO_SYMLINKS, RESOLVE_IN_ROOT = 0x02, 0x04, 0x10
_OPEN_HOW = struct.Struct("QQQ")  # flags, mode, resolve
_PR_SET_PDEATHSIG, _PR_SET_CHILD_SUBREAPER = 1, 36
_CAPABILITY_VERSION_3 = 0x20080522
_libc = ctypes.CDLL(None, use_errno=True)
_PADDING = (0,) * 6
_syscall = _libc.syscall
_syscall.restype, _syscall.argtypes = ctypes.c_long, [ctypes.c_long, *[ctypes.c_void_p] * 6]


def invoke_syscall(name: str, *arguments: object) -> int:
    """Raise `OSError` on failure. Each argument is an integer, a buffer or None."""
    result: int = _syscall(syscall_nr(name), *arguments, *_PADDING[len(arguments) :])
    if result < 0:
        error_number = ctypes.get_errno()
        raise OSError(error_number, f"{name}: {os.strerror(error_number)}")
    return result


def open_restricted(directory_descriptor: int, path: bytes, flags: int, resolve: int) -> int:
    """Open `path` with openat2(2), where the `RESOLVE_*` flags restrict path resolution."""
    how = _OPEN_HOW.pack(flags | os.O_CLOEXEC, 0, resolve)
    return invoke_syscall("openat2", directory_descriptor, path, how, len(how))


def drop_capabilities() -> None:
    """Clear this process's capabilities. `no_new_privs` keeps root from regaining them by exec."""
    header = (ctypes.c_uint32 * 2)(_CAPABILITY_VERSION_3, 0)
    invoke_syscall("capset", header, (ctypes.c_uint32 * 6)())


def adopt_orphans() -> None:
    """Become the parent of every descendant whose own parent exits."""
    _libc.prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def set_parent_death_signal() -> None:
    """Have the kernel kill this process when its parent exits."""
    _libc.prctl(_PR_SET_PDEATHSIG, signal.SIGKILL.value, 0, 0, 0)
