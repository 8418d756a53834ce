"""Gives student code the same CPU count and user on every machine, and its own process files."""

from __future__ import annotations

import os

TYPE_CHECKING = False  # importing `typing` would slow the start of every Python process
if TYPE_CHECKING:
    from typing import Any

CPU_COUNT = 2
# The seccomp filter sends an openat with these flags to the supervisor. See seccomp_filter.py.
_PROCESS_FILE_FLAGS = os.O_NOCTTY | os.O_DSYNC


def patch_os(module: Any) -> None:
    module.cpu_count = _get_cpu_count
    module.sched_getaffinity = _get_affinity
    if hasattr(module, "process_cpu_count"):
        module.process_cpu_count = _get_cpu_count


def patch_pwd(module: Any) -> None:
    """/etc/passwd lists other users, so it is not readable."""

    def find_user(key: int | str) -> Any:
        name, home = os.environ.get("USER", ""), os.environ.get("HOME", "/")
        if key not in (os.getuid(), name):
            raise KeyError(f"user not found: {key!r}")
        return module.struct_passwd((name, "x", os.getuid(), os.getgid(), name, home, "/bin/sh"))

    module.getpwuid = module.getpwnam = find_user


def patch_psutil(module: Any) -> None:
    module.cpu_count = _get_cpu_count
    module.Process.cpu_affinity = lambda self, cpus=None: sorted(_get_affinity(self.pid))
    module._common.open = _open_for_psutil


def _get_cpu_count(logical: bool = True) -> int:
    return CPU_COUNT


def _get_affinity(pid: int) -> set[int]:
    return set(range(CPU_COUNT))


def _open_for_psutil(path: str, *args: Any, **kwargs: Any) -> Any:
    if str(path).removeprefix("/proc/").partition("/")[0].isdigit():
        kwargs["opener"] = lambda path, flags: os.open(path, flags | _PROCESS_FILE_FLAGS)
    return open(path, *args, **kwargs)  # noqa: PTH123
