"""Separates each child from the kernel objects that a fork would share with the fork server.

An open file description has an offset, status flags and locks, and a shared mapping has contents.
All of them outlive a sandbox, so they could carry a hidden input into the next one.
"""

import ctypes
import fcntl
import mmap
import os
import stat
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from bigrade.sandbox.linux import invoke_syscall

_MAP_FIXED = 0x10


class InheritedDescriptor(NamedTuple):
    number: int
    path: str
    flags: int
    offset: int

    def reopen_file(self) -> None:
        descriptor = os.open(self.path, self.flags)
        if self.offset:
            os.lseek(descriptor, self.offset, os.SEEK_SET)
        os.dup2(descriptor, self.number, inheritable=self.number <= 2)
        os.close(descriptor)


def list_inherited_descriptors(excluded: Collection[int]) -> list[InheritedDescriptor]:
    """Describe how a child replaces each descriptor of this process that is not in `excluded`.

    A read-only file is opened again. Anything else, such as a pipe, becomes /dev/null.
    """
    descriptors = []
    for link in list(Path("/proc/self/fd").iterdir()):
        if (number := int(link.name)) in excluded or not link.exists():
            continue
        descriptor = InheritedDescriptor(number, os.devnull, os.O_RDWR, 0)
        flags = fcntl.fcntl(number, fcntl.F_GETFL)
        is_fifo = stat.S_ISFIFO(os.fstat(number).st_mode)
        path = str(link.readlink())
        if flags & os.O_ACCMODE == os.O_RDONLY and not is_fifo and os.access(path, os.R_OK):
            with suppress(OSError):
                offset = os.lseek(number, 0, os.SEEK_CUR)
                descriptor = InheritedDescriptor(number, path, flags, offset)
        descriptors.append(descriptor)
    return descriptors


def privatize_shared_mappings() -> None:
    """Replace each writable shared mapping, which a preloaded module may make, with a copy."""
    for line in Path("/proc/self/maps").read_bytes().splitlines():
        addresses, permissions = line.split()[:2]
        if permissions.startswith(b"rw") and permissions.endswith(b"s"):
            start, end = (int(address, 16) for address in addresses.split(b"-"))
            contents = ctypes.string_at(start, end - start)
            protection = mmap.PROT_READ | mmap.PROT_WRITE
            protection |= mmap.PROT_EXEC if b"x" in permissions else 0
            flags = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | _MAP_FIXED
            invoke_syscall("mmap", start, len(contents), protection, flags, -1, 0)
            ctypes.memmove(start, contents, len(contents))
