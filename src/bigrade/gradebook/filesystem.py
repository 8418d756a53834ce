"""Atomic writes, and nbgrader's directories in submitted/, autograded/ and feedback/."""

import errno
import os
import secrets
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path

from bigrade.course import Course

RESULT_MARKER_NAME = ".bigrade"  # holds the result id, so that a stale directory is detected
_INVALID_NAME_ERRNOS = (errno.ENAMETOOLONG, errno.EEXIST, errno.ENOTDIR, errno.EISDIR)


def has_result_marker(directory: Path, result_id: str) -> bool:
    """Return whether the autograded `directory` was written from the result `result_id`."""
    try:
        return (directory / RESULT_MARKER_NAME).read_bytes() == result_id.encode()
    except OSError:
        return False


def delete_feedback(course: Course, assignment: str, students: Iterable[str]) -> None:
    """Delete pages that show an old grade. `bigrade feedback` writes new ones."""
    if (root := course.root / "feedback").exists():
        for student in students:
            shutil.rmtree(root / student / assignment, ignore_errors=True)


def write_atomically(path: Path, data: bytes, *, durable: bool = False) -> None:
    """Write all of `data` to `path` or nothing. With `durable`, wait until it is on disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{secrets.token_hex(16)}")
    try:
        temporary.write_bytes(data)
        if durable:
            sync_file(temporary)
        temporary.replace(path)
    except BaseException:
        temporary.unlink(missing_ok=True)
        raise
    if durable:
        sync_file(path)


def sync_file(path: Path) -> None:
    """Flush `path` and its directory entry to disk."""
    for written in (path, path.parent):
        descriptor = os.open(written, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def replace_directory(directory: Path, files: Mapping[str, bytes]) -> None:
    """Replace `directory` with `files`, so that no reader sees part of it. Hold the write lock."""
    staging, backup = (
        directory.with_name(f".{directory.name}.{suffix}") for suffix in ("new", "old")
    )
    try:
        staging.mkdir(parents=True)
    except FileExistsError:  # a run was killed here
        shutil.rmtree(staging)
        staging.mkdir()
    for name in sorted(files, key=lambda name: name.count("/")):
        try:
            if "/" in name:
                (staging / name).parent.mkdir(parents=True, exist_ok=True)
            (staging / name).write_bytes(files[name])
        except OSError as error:  # one invalid file name must not stop the batch
            if error.errno not in _INVALID_NAME_ERRNOS:
                raise
    shutil.rmtree(backup, ignore_errors=True)
    if is_replacing := directory.exists():
        directory.rename(backup)
    staging.rename(directory)
    if is_replacing:
        shutil.rmtree(backup, ignore_errors=True)
