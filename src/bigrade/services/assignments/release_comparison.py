"""Compares `assignments/<A>/` with the archive that students fetch, without unpacking it."""

import stat
import zipfile
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from bigrade.authoring.fingerprints import Fingerprint, compute_fingerprint
from bigrade.course import Course
from bigrade.gradebook.release_store import get_snapshot_path
from bigrade.notebook.submission import list_release_files


def list_unreleased_changes(course: Course, assignment: str) -> list[str]:
    """Return the files that a new release of `assignment` would add, change or remove."""
    built, released = {}, {}
    with suppress(FileNotFoundError):  # a build is replacing the directory
        for name, path in list_release_files(course.get_release_directory(assignment)).items():
            built[name] = compute_fingerprint(path)
    snapshot_path = get_snapshot_path(course, assignment)
    with suppress(FileNotFoundError, zipfile.BadZipFile):  # a new release repairs both
        status = snapshot_path.stat()
        released = _read_zip_fingerprints(snapshot_path, (status.st_ino, status.st_ctime_ns))
    return sorted({name for name, _ in built.items() ^ released.items()})


@lru_cache(maxsize=64)
def _read_zip_fingerprints(path: Path, version: tuple[int, int]) -> dict[str, Fingerprint]:
    with zipfile.ZipFile(path) as archive:
        return {
            entry.filename: Fingerprint(
                entry.file_size, entry.CRC, bool(entry.external_attr >> 16 & stat.S_IXUSR)
            )
            for entry in archive.infolist()
        }
