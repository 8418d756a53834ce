"""Forks and reaps processes through libc, without the side effects of the `os` functions."""

import _thread
import ctypes
import errno
import os

_libc = ctypes.PyDLL(None, use_errno=True)  # a PyDLL keeps the interpreter's lock during a call


def fork() -> int:
    """Fork as `os.fork` does, but skip Python's fork hooks if the process has one thread.

    The hooks reset the locks of other threads, and reseed `random`. Skipping them keeps the random
    state in a snapshot, and saves about a tenth of a submission's page faults.
    """
    if _thread._count():
        return os.fork()
    pid: int = _libc.fork()
    if pid < 0:
        raise OSError(ctypes.get_errno(), "the process cannot fork")
    return pid


def reap_process_group(group: int) -> None:
    """Wait for every child in `group`, discarding the exit statuses.

    `os.waitpid` would copy each status into memory that the next forked child can read.
    """
    while _libc.waitpid(-group, None, 0) > 0 or ctypes.get_errno() == errno.EINTR:
        pass
