"""Backs multiprocessing's semaphores and shared memory with files in the sandbox's TMPDIR.

/dev/shm is shared by every submission and counted by no limit, so the sandbox cannot use it.
"""

import ctypes
import errno
import mmap
import os
from pathlib import Path
from typing import Any, Self

_SEMAPHORE_SIZE = 64  # at least sizeof(sem_t)
_libc = ctypes.CDLL(None, use_errno=True)
_libc.mmap.restype = ctypes.c_ssize_t
_libc.mmap.argtypes = [ctypes.c_void_p, ctypes.c_size_t, *[ctypes.c_int] * 3, ctypes.c_long]
_libc.munmap.argtypes = [ctypes.c_void_p, ctypes.c_size_t]
_libc.sem_init.argtypes = [ctypes.c_void_p, ctypes.c_int, ctypes.c_uint]


def patch_semaphores(module: Any) -> None:
    SemLock.native_type = module.SemLock
    SemLock.SEM_VALUE_MAX = module.SemLock.SEM_VALUE_MAX
    module.SemLock = SemLock
    module.sem_unlink = lambda name: _get_path("sem", name).unlink()


def patch_shared_memory(module: Any) -> None:
    module.shm_open = lambda path, flags, mode=0o777: os.open(_get_path("shm", path), flags, mode)
    module.shm_unlink = lambda path: _get_path("shm", path).unlink()


def patch_heap(module: Any) -> None:
    module.Arena._dir_candidates = []  # it then uses the temporary directory


class SemLock:
    """Replaces `_multiprocessing.SemLock`, and delegates to one built on a mapped `sem_t`."""

    SEM_VALUE_MAX: int
    native_type: Any

    def __init__(self, kind: int, value: int, maxvalue: int, name: str, unlink: bool) -> None:
        if not 0 <= value <= self.SEM_VALUE_MAX:
            raise OSError(errno.EINVAL, f"value must be 0 to {self.SEM_VALUE_MAX}, got {value}")
        path = _get_path("sem", name)
        with path.open("xb") as file:  # written, since a full disk would fault a sparse mapping
            file.write(bytes(_SEMAPHORE_SIZE))
        self._map_semaphore(kind, maxvalue, name)
        _libc.sem_init(self._native.handle, 1, value)
        if unlink:
            path.unlink()
            self.name: str | None = None

    @classmethod
    def _rebuild(cls, handle: int, kind: int, maxvalue: int, name: str) -> Self:
        self = cls.__new__(cls)
        self._map_semaphore(kind, maxvalue, name)
        return self

    def _map_semaphore(self, kind: int, maxvalue: int, name: str) -> None:
        # Python's mmap would hold one of the sandbox's 256 descriptors for each semaphore.
        with _get_path("sem", name).open("r+b") as file:
            protection = mmap.PROT_READ | mmap.PROT_WRITE
            address = _libc.mmap(
                None, _SEMAPHORE_SIZE, protection, mmap.MAP_SHARED, file.fileno(), 0
            )
        if address == -1:
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
        self.name = name
        self._native: Any = self.native_type._rebuild(address, kind, maxvalue, None)

    # Defined here and not delegated, so that a bound method keeps the mapping alive.
    def acquire(self, *args: Any, **kwargs: Any) -> Any:
        return self._native.acquire(*args, **kwargs)

    def release(self) -> None:
        self._native.release()

    __enter__ = acquire

    def __exit__(self, *exception: object) -> None:
        self._native.release()

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_native"), name)

    def __del__(self, unmap: Any = _libc.munmap, size: int = _SEMAPHORE_SIZE) -> None:
        """The defaults remain available while the interpreter clears module globals at exit."""
        if native := self.__dict__.pop("_native", None):
            unmap(native.handle, size)


def _get_path(prefix: str, name: str) -> Path:
    return Path(os.environ["TMPDIR"], f"{prefix}.{name.lstrip('/')}")
