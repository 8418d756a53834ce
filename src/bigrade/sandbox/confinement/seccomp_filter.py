"""The seccomp filter: the system calls that student code may make. All others fail.

An allowlist stays safe when a kernel gains a call. Omitted on purpose: sockets, xattrs, setsid
and setpgid, ptrace, namespaces, mounts, io_uring, keys, System V and POSIX IPC, inotify, and
memory that no process accounts for (memfd, anonymous shared mappings). Calls that are safe only
for some files or processes go to the supervisor, which answers them in supervisor/emulation.py.
"""

import errno
import fcntl
import mmap
import os
import signal
import socket
import termios
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from seccompy import Action, ArgCmp, CmpOp, Filter, FilterFlag, flag_supported, supported
from seccompy.syscalls import syscall_nr

from bigrade.models.errors import ConfigurationError
from bigrade.sandbox.confinement.landlock_rules import SIGNAL_SCOPE_ABI

_FILES = """
    read write close lseek pread64 pwrite64 readv writev preadv pwritev creat mknod mknodat
    getdents64 access faccessat faccessat2 readlink readlinkat getcwd chdir fchdir dup dup2 dup3
    close_range pipe pipe2 mkdir mkdirat rmdir unlink unlinkat rename renameat renameat2 link linkat
    symlink symlinkat ftruncate fsync fdatasync flock umask statfs fstatfs fadvise64 sendfile
"""
_FILE_STATUS = "stat lstat fstat newfstatat statx"
_FILE_METADATA = "chmod fchmod fchmodat fchmodat2 chown lchown fchown fchownat utimensat"
_SIGNALS = "kill tgkill"
# Copying tools skip these on a file system that lacks them, but report EPERM as a failure.
_UNSUPPORTED = """
    getxattr lgetxattr fgetxattr listxattr llistxattr flistxattr setxattr lsetxattr fsetxattr
    removexattr lremovexattr fremovexattr fallocate
"""
_MEMORY = "brk munmap mprotect mremap madvise msync mbind get_mempolicy membarrier"
_PROCESSES = """
    fork vfork execve exit exit_group wait4 waitid futex set_tid_address set_robust_list rseq
    getpid getppid gettid getpgrp getuid geteuid getgid getegid getgroups getresuid getresgid
    sched_yield sched_getaffinity sched_getparam sched_getscheduler sched_get_priority_max
    sched_get_priority_min getpriority getcpu getrusage times uname sysinfo getrandom arch_prctl
"""
_SIGNALS_TIME_AND_POLLING = """
    rt_sigaction rt_sigprocmask rt_sigreturn rt_sigsuspend rt_sigtimedwait sigaltstack alarm pause
    setitimer getitimer restart_syscall nanosleep clock_nanosleep clock_gettime clock_getres
    gettimeofday poll ppoll select pselect6 epoll_create1 epoll_ctl epoll_wait epoll_pwait eventfd2
    sendto recvfrom recvmsg shutdown getsockname getpeername getsockopt time
"""
_NEW_NAMESPACES = 0x7E020000  # every CLONE_NEW* flag that clone takes
_CLONE_PARENT = 0x8000
_PR_SET_NAME, _PR_GET_NAME = 15, 16
_SECCOMP_GET_NOTIF_SIZES = 3
_SOCK_TYPE_MASK = 0xF
_INT_MASK = 0xFFFFFFFF
_PROCESS_FILE_FLAGS = os.O_NOCTTY | os.O_DSYNC  # set by startup/bigrade_machine.py


class Supervision(NamedTuple):
    handoff_descriptor: int  # on which the child sends its listener to the supervisor
    masks_timestamps: bool


def supports_supervision() -> bool:
    """Return whether a child can have a seccomp listener, and its parent can open its memory.

    Some container runtimes hold the one listener that a process may have, and Yama can deny the
    memory access.
    """
    if not supported():  # asking also makes seccompy find libc here, and not in every child
        raise ConfigurationError("This kernel has no seccomp filters (CONFIG_SECCOMP_FILTER).")
    if not (pid := os.fork()):
        try:
            Filter(flags=FilterFlag.NEW_LISTENER).load()
            os.kill(os.getpid(), signal.SIGSTOP)
        finally:
            os._exit(0)
    if not os.WIFSTOPPED(os.waitpid(pid, os.WUNTRACED)[1]):
        return False
    try:
        os.close(os.open(f"/proc/{pid}/mem", os.O_RDONLY))
    except OSError:
        return False
    finally:
        os.kill(pid, signal.SIGKILL)
        os.waitpid(pid, 0)
    return True


def build_filter(landlock_abi: int, supervision: Supervision | None) -> Filter:
    """Compile the filter, with extra rules for what Landlock at `landlock_abi` cannot restrict."""
    filter_flags = FilterFlag.NEW_LISTENER if supervision else FilterFlag.NONE
    if supervision and flag_supported(FilterFlag.WAIT_KILLABLE_RECV):
        filter_flags |= FilterFlag.WAIT_KILLABLE_RECV  # no signal interrupts a call being emulated
    rules = Filter(Action.ERRNO | errno.EPERM, flags=filter_flags)

    def allow_calls(names: str, *conditions: ArgCmp) -> None:
        for name in _list_native_syscalls(names):
            rules.allow(name, args=conditions)

    def allow_values(name: str, index: int, values: Iterable[int]) -> None:
        for value in values:
            allow_calls(name, _match_bits(index, _INT_MASK, value))

    def notify_supervisor(names: str, *conditions: ArgCmp) -> None:
        for name in _list_native_syscalls(names):
            rules.notify(name, args=conditions)

    # The first matching rule for a call applies.
    if landlock_abi >= SIGNAL_SCOPE_ABI:  # Landlock keeps signals inside the sandbox
        allow_calls(_SIGNALS)
    if supervision:
        allow_values("sendmsg", 0, [supervision.handoff_descriptor])
        allow_values("seccomp", 0, [_SECCOMP_GET_NOTIF_SIZES])  # seccompy asks after loading
        notify_supervisor(f"{_FILE_METADATA} {_SIGNALS}")
        notify_supervisor(
            "openat", _match_bits(2, os.O_ACCMODE | _PROCESS_FILE_FLAGS, _PROCESS_FILE_FLAGS)
        )
        if supervision.masks_timestamps:
            notify_supervisor(_FILE_STATUS)
    allow_calls(f"{_FILES} {_FILE_STATUS} {_MEMORY} {_PROCESSES} {_SIGNALS_TIME_AND_POLLING}")
    for name in _list_native_syscalls(_UNSUPPORTED):
        rules.errno(name, errno.EOPNOTSUPP)
    rules.errno("copy_file_range", errno.ENOSYS)  # callers fall back to read and write
    # Before version 3, Landlock lets a file that can only be read be truncated.
    for name, flags_index in (("open", 1), ("openat", 2)):
        allow_calls(name, _match_bits(flags_index, os.O_TRUNC, 0))
        allow_calls(name, _match_bits(flags_index, os.O_ACCMODE, os.O_WRONLY))
        allow_calls(name, _match_bits(flags_index, os.O_ACCMODE, os.O_RDWR))
    if landlock_abi >= 3:
        allow_calls("truncate")
    allow_calls("mmap", _match_bits(3, mmap.MAP_SHARED, 0))
    allow_calls("mmap", _match_bits(3, mmap.MAP_ANONYMOUS, 0))
    allow_calls("clone", _match_bits(0, _NEW_NAMESPACES | _CLONE_PARENT, 0))
    rules.errno("clone3", errno.ENOSYS)  # its flags are behind a pointer; libc falls back
    # asyncio needs a pair. A connected stream, unlike a datagram socket, can reach no other.
    allow_calls(
        "socketpair",
        _match_bits(0, _INT_MASK, socket.AF_UNIX),
        _match_bits(1, _SOCK_TYPE_MASK, socket.SOCK_STREAM),
    )
    allow_values("prlimit64", 0, [0])
    allow_values("prctl", 0, [_PR_SET_NAME, _PR_GET_NAME])
    allow_values("ioctl", 1, [termios.FIONREAD, termios.FIONBIO, termios.FIOCLEX, termios.FIONCLEX])
    rules.errno("ioctl", errno.ENOTTY)
    # Descriptor flags and locks. Not owners, leases or notifications, which send signals.
    allow_calls("fcntl", ArgCmp(1, CmpOp.LE, fcntl.F_SETLKW))
    allow_values("fcntl", 1, [fcntl.F_DUPFD_CLOEXEC])
    rules.program  # noqa: B018 - compiled once here, not in every child
    return rules


def _match_bits(index: int, mask: int, value: int) -> ArgCmp:
    return ArgCmp(index, CmpOp.MASKED_EQ, value, mask)


def _list_native_syscalls(names: str) -> list[str]:
    """List those of `names` that this architecture has: Arm lacks the old ones, such as `open`."""
    native_names = []
    for name in names.split():
        with suppress(ValueError):
            syscall_nr(name)
            native_names.append(name)
    return native_names
