"""Hides the entries of /proc and /sys whose timestamps could carry a hidden input.

These file systems create an inode when a path is first looked up, stamp it with the current time
and cache it. A later sandbox could therefore tell which paths a hidden call had looked up.
"""

import errno
import os
from contextlib import suppress
from pathlib import Path

from bigrade.sandbox.linux import AT_FDCWD, AT_SYMLINK_NOFOLLOW, invoke_syscall

# By name in mountinfo, with the magic number that statfs(2) reports.
KERNEL_FILE_SYSTEMS = {
    "proc": 0x9FA0,
    "sysfs": 0x62656572,
    "cgroup": 0x27E0EB,
    "cgroup2": 0x63677270,
    "configfs": 0x62656570,
    "debugfs": 0x64626720,
    "tracefs": 0x74726163,
}
_CPU_DIRECTORY = Path("/sys/devices/system/cpu")
# What numerical libraries read to choose their kernels.
_CPU_FILE_PATTERNS = """
    online possible present kernel_max cpu*/topology/* cpu0/cache/index*/* cpu0/regs/*/*
"""
_OPEN_TREE_CLONE, _MOVE_MOUNT_F_EMPTY_PATH = 1, 4


def hide_kernel_files() -> None:
    """Replace /proc and /sys in this private mount namespace. Only root can, or it raises."""
    for line in Path("/proc/self/mounts").read_text(errors="replace").splitlines():
        _, mount_point, file_system = line.split(" ")[:3]
        is_hidden = f"{mount_point}/".startswith(("/proc/", "/sys/"))
        if file_system in KERNEL_FILE_SYSTEMS and not is_hidden:
            raise OSError(errno.EBUSY, f"{file_system} is also mounted at {mount_point}")
    _replace_proc()
    _replace_sys()


def _replace_proc() -> None:
    # Landlock denies ptrace access outside a sandbox, so it sees only its own processes.
    invoke_syscall("mount", b"proc", b"/proc", b"proc", 0, b"hidepid=ptraceable")
    for path in list(Path("/proc").iterdir()):
        if path.name.isdigit() or path.name in ("self", "thread-self"):
            continue
        if path.is_dir() and not path.is_symlink():
            _mount_empty_directory(path)
        else:
            _pin_inode(path)


def _replace_sys() -> None:
    contents = {}
    for pattern in _CPU_FILE_PATTERNS.split():
        for path in _CPU_DIRECTORY.glob(pattern):
            with suppress(OSError):
                contents[path] = path.read_bytes()
    _mount_empty_directory(Path("/sys"))
    for path, data in contents.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)


def _mount_empty_directory(path: Path) -> None:
    invoke_syscall("mount", b"tmpfs", bytes(path), b"tmpfs", 0, b"mode=755")


def _pin_inode(path: Path) -> None:
    """Mount `path` on itself, which keeps its inode cached and so its timestamps constant."""
    flags = _OPEN_TREE_CLONE | AT_SYMLINK_NOFOLLOW | os.O_CLOEXEC
    mount = invoke_syscall("open_tree", AT_FDCWD, bytes(path), flags)
    try:
        invoke_syscall("move_mount", mount, b"", AT_FDCWD, bytes(path), _MOVE_MOUNT_F_EMPTY_PATH)
    finally:
        os.close(mount)
