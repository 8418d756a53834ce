"""Fingerprints the content of files, and reads each one again only after it has changed."""

import os
import stat
import time
import zlib
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from bigrade.notebook.submission import IGNORED_NAMES, MAX_DEPTH

_CHUNK_BYTES = 1 << 20
# A second write within the file system's time resolution could leave the status unchanged.
_TIME_RESOLUTION_NS = 50_000_000
_IGNORED_NAMES = IGNORED_NAMES | {".pytest_cache", ".DS_Store"}


class Fingerprint(NamedTuple):
    """What a zip's directory also has, so a release can be compared without unpacking it."""

    size_bytes: int
    crc32: int
    is_executable: bool


def compute_fingerprint(path: str) -> Fingerprint:
    status = os.stat(path)  # noqa: PTH116 (making a Path takes longer than this)
    version = status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
    is_recent = abs(time.time_ns() - status.st_ctime_ns) < _TIME_RESOLUTION_NS
    crc32 = (_compute_crc32.__wrapped__ if is_recent else _compute_crc32)(path, version)
    return Fingerprint(status.st_size, crc32, bool(status.st_mode & stat.S_IXUSR))


@lru_cache(maxsize=200_000)
def _compute_crc32(path: str, version: tuple[int, ...]) -> int:
    crc32 = 0
    with open(path, "rb") as file:  # noqa: PTH123
        while chunk := file.read(_CHUNK_BYTES):
            crc32 = zlib.crc32(chunk, crc32)
    return crc32


def walk_files(root: str, directory: str, ancestors: tuple[str, ...] = ()) -> Iterator[str]:
    """Yield the files under `root`/`directory`, relative to `root`. Symlinks are followed."""
    with suppress(OSError):  # it is missing, or a build is replacing it
        real_path = os.path.realpath(f"{root}/{directory}")
        if real_path in ancestors or len(ancestors) > MAX_DEPTH:
            return
        for entry in list(os.scandir(real_path)):
            if entry.name in _IGNORED_NAMES:
                continue
            if entry.is_dir():
                yield from walk_files(root, f"{directory}/{entry.name}", (*ancestors, real_path))
            elif entry.is_file():
                yield f"{directory}/{entry.name}"
