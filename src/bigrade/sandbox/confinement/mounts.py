"""Keeps student code from changing access times, by making every mount read-only.

Reading, executing or listing a file updates its access time, and so does following a symlink,
which Landlock does not restrict. A later sandbox could read a hidden input from those times.
"""

import os
import re
import struct
from pathlib import Path

from bigrade.sandbox.confinement.kernel_files import hide_kernel_files
from bigrade.sandbox.linux import AT_FDCWD, AT_RECURSIVE, invoke_syscall

_CLONE_NEWNS, _CLONE_NEWUSER = 0x20000, 0x10000000
_MS_BIND, _MS_PRIVATE = 0x1000, 0x40000
_MOUNT_ATTR_RDONLY = 1
_MOUNT_ATTR = struct.Struct("QQQQ")  # attr_set, attr_clr, propagation, userns_fd
# Their servers record access times whatever the client's mount options are.
_REMOTE_FILE_SYSTEM = re.compile(r"nfs4?|cifs|smb3|9p|virtiofs|ceph|lustre|gpfs|afs|fuse\.sshfs")


def enter_read_only_namespace(workspace: Path, hides_kernel_files: bool) -> None:
    """Move to a mount namespace where only `workspace` is writable, or raise `OSError`.

    A failure cannot be undone, so call this after a fork. Then exec, because /proc/self/exe still
    refers to the writable mount of the old namespace.
    """
    user_id, group_id = os.geteuid(), os.getegid()
    try:
        invoke_syscall("unshare", _CLONE_NEWNS)
    except PermissionError:
        invoke_syscall("unshare", _CLONE_NEWUSER | _CLONE_NEWNS)
        Path("/proc/self/setgroups").write_bytes(b"deny")
        Path("/proc/self/uid_map").write_bytes(b"%d %d 1" % (user_id, user_id))
        Path("/proc/self/gid_map").write_bytes(b"%d %d 1" % (group_id, group_id))
    # Private, so that no mount propagates to the host and no writable one arrives from it.
    _set_mount_attributes(b"/", AT_RECURSIVE, propagation=_MS_PRIVATE)
    if hides_kernel_files:
        hide_kernel_files()
    _set_mount_attributes(b"/", AT_RECURSIVE, added=_MOUNT_ATTR_RDONLY)
    path = os.fsencode(workspace)
    invoke_syscall("mount", path, path, None, _MS_BIND, None)
    _set_mount_attributes(path, 0, removed=_MOUNT_ATTR_RDONLY)


def _set_mount_attributes(
    path: bytes, flags: int, added: int = 0, removed: int = 0, propagation: int = 0
) -> None:
    attributes = _MOUNT_ATTR.pack(added, removed, propagation, 0)
    invoke_syscall("mount_setattr", AT_FDCWD, path, flags, attributes, len(attributes))


def records_access_times(mountinfo: bytes, workspace: Path) -> bool:
    """Return whether a mount other than `workspace` can update access times.

    `mountinfo` has the format of proc_pid_mountinfo(5).
    """
    for line in mountinfo.splitlines():
        fields = line.split(b" ")
        mount_point = re.sub(rb"\\([0-7]{3})", lambda match: bytes([int(match[1], 8)]), fields[4])
        if _REMOTE_FILE_SYSTEM.fullmatch(os.fsdecode(fields[fields.index(b"-", 6) + 1])):
            return True
        is_updated = {b"ro", b"noatime"}.isdisjoint(fields[5].split(b","))
        if is_updated and mount_point != os.fsencode(workspace):
            return True
    return False
