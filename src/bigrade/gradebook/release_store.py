"""Stores each version of an assignment's released files once, for all of its attempts.

A student may hold any earlier version, so a rebuild adds to the store and removes nothing.
"""

import mmap
import os
import zipfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import msgspec
from msgspec import Struct

from bigrade.course import Course
from bigrade.gradebook.filesystem import write_atomically
from bigrade.gradebook.hashing import compute_short_hash
from bigrade.notebook.files.released import ReleasedFile, ReleaseIndex, hash_cell, hash_content
from bigrade.notebook.parsing import UnreadableNotebookError, parse_notebook
from bigrade.notebook.submission import list_release_files

_PUBLISHED, _BUILT = "published", "built"


class _Version(Struct, frozen=True):
    """What one version adds to those that were stored before it."""

    index: ReleaseIndex
    contents: dict[str, memoryview]  # by SHA-256


@dataclass(frozen=True)
class ReleaseStore:
    directory: Path
    index: ReleaseIndex
    contents: Mapping[str, memoryview]  # by SHA-256; views of memory-mapped files
    cell_hashes: Mapping[str, frozenset[str]]  # by the name of each version in `index`


@dataclass(frozen=True)
class CellHistory:
    """The cells of the releases that students could fetch, by `hash_cell`."""

    release_count: int
    stable_hashes: frozenset[str]  # in every release
    obsolete_hashes: frozenset[str]  # in an earlier release, and not in the current one


def get_snapshot_path(course: Course, assignment: str) -> Path:
    """Return the path of the archive that students fetch."""
    return course.state_directory / "releases" / f"{assignment}.zip"


def get_store_directory(course: Course, assignment: str) -> Path:
    return course.state_directory / "released-files" / assignment


def load_published_store(course: Course, assignment: str) -> ReleaseStore:
    """Return the versions that students could fetch. It reveals nothing of an unreleased build."""
    directory = get_store_directory(course, assignment)
    snapshot = get_snapshot_path(course, assignment)
    with suppress(FileNotFoundError, zipfile.BadZipFile):
        signature = _compute_signature({"": snapshot})
        _add_version(directory, _PUBLISHED, signature, lambda: _read_snapshot(snapshot))
    return _load_store(directory, _PUBLISHED)


def load_cell_history(course: Course, assignment: str) -> CellHistory:
    store = load_published_store(course, assignment)
    signature = None
    with suppress(FileNotFoundError):  # fetching reports a lost snapshot
        signature = _compute_signature({"": get_snapshot_path(course, assignment)})
    known = store.index.cell_hashes
    current = store.cell_hashes.get(f"{_PUBLISHED}-{signature}", known)
    stable = known.intersection(*store.cell_hashes.values())
    return CellHistory(len(store.cell_hashes), stable, known - current)


def load_release_store(course: Course, assignment: str) -> ReleaseStore:
    """Add the current `assignments/<assignment>/` to the store, and return every version."""
    directory = load_published_store(course, assignment).directory
    # `build` may be replacing the directory. Grading reports one that cannot be read.
    with suppress(FileNotFoundError, PermissionError):
        if paths := list_release_files(course.get_release_directory(assignment)):
            files = ((name, Path(path).read_bytes()) for name, path in paths.items())
            _add_version(directory, _BUILT, _compute_signature(paths), lambda: files)
    return _load_store(directory)


def _compute_signature(paths: Mapping[str, str | Path]) -> str:
    statuses = ((name, os.stat(path)) for name, path in paths.items())  # noqa: PTH116 (faster)
    return compute_short_hash(
        str([(name, s.st_ctime_ns, s.st_ino, s.st_size) for name, s in statuses])
    )


def _read_snapshot(path: Path) -> Iterator[tuple[str, bytes]]:
    with zipfile.ZipFile(path) as archive:
        for name in archive.namelist():
            yield name, archive.read(name)


def _add_version(
    directory: Path,
    kind: str,
    signature: str,
    read_files: Callable[[], Iterator[tuple[str, bytes]]],
) -> None:
    path = directory / f"{kind}-{signature}.version"
    if path.exists():
        return
    store = _load_store(directory, kind)
    known_files = set(store.index.files)
    files, contents, cell_hashes = [], {}, set[str]()
    for name, data in read_files():
        if name.endswith(".ipynb") and "/" not in name:
            with suppress(UnreadableNotebookError):
                cell_hashes.update(hash_cell(cell.source) for cell in parse_notebook(data).cells)
        elif (file := ReleasedFile(name, len(data), hash_content(data))) not in known_files:
            files.append(file)
            if file.sha256 not in store.contents:
                contents[file.sha256] = memoryview(data)
    version = _Version(ReleaseIndex(tuple(files), frozenset(cell_hashes)), contents)
    write_atomically(path, msgspec.msgpack.encode(version), durable=True)


def _load_store(directory: Path, kind: str = "") -> ReleaseStore:
    paths = sorted(directory.glob("*.version"))
    return _merge_versions(directory, tuple(paths), kind)


@lru_cache(maxsize=8)
def _merge_versions(directory: Path, paths: tuple[Path, ...], kind: str) -> ReleaseStore:
    """The index covers the versions whose names start with `kind`, and the contents cover all."""
    files, contents, cell_hashes = dict[ReleasedFile, None](), dict[str, memoryview](), {}
    for path in paths:
        try:
            with path.open("rb") as file:
                buffer = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
            version = msgspec.msgpack.decode(buffer, type=_Version)
        except ValueError:  # empty or damaged: its files count as the student's own
            continue
        contents |= version.contents
        if path.name.startswith(kind):
            files |= dict.fromkeys(version.index.files)
            cell_hashes[path.stem] = version.index.cell_hashes
    available = tuple(file for file in files if file.sha256 in contents)
    index = ReleaseIndex(available, frozenset[str]().union(*cell_hashes.values()))
    return ReleaseStore(directory, index, contents, cell_hashes)
