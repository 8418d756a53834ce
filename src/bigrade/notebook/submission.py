"""Reads a student's files, without following links and within the course's limits."""

import hashlib
import os
from collections.abc import Container, Mapping
from contextlib import suppress
from pathlib import Path

from msgspec import UNSET, Struct, UnsetType, field

from bigrade.course import Limits
from bigrade.notebook.files.checkpoints import (
    CHECKPOINT_DIRECTORY,
    drop_stale_checkpoints,
    has_notebook_work,
    is_checkpoint,
    limit_checkpoints,
)
from bigrade.notebook.files.released import NO_RELEASE, CopyMatcher, ReleaseIndex

# In an upload or in submitted/, this file stands for the released files that were omitted.
MANIFEST_FILE_NAME = ".bigrade-released"
# The exchange adds these. They describe the submission, and are no part of the work.
METADATA_FILE_NAMES = ("timestamp.txt", "submission_secret.txt", MANIFEST_FILE_NAME)
IGNORED_NAMES = frozenset({CHECKPOINT_DIRECTORY, "__pycache__", "__MACOSX", ".git", "feedback"})
MAX_DEPTH = 16
MAX_DIRECTORIES = 50_000
MB = 1 << 20


class OmittedCopies(Struct, frozen=True):
    """Refers to the unchanged released files that a stored submission leaves out of `files`."""

    assignment: str
    manifest_id: str
    digest: str  # of the whole submission, so that it does not depend on what is released


class ReleasedCopies(Struct, frozen=True):
    paths: tuple[str, ...]  # those of `files` that equal some version of a released file
    omitted: OmittedCopies | None = None


class Submission(Struct, frozen=True):
    """One student's files for one assignment. The encoded field names are stored on disk."""

    student: str
    files: dict[str, bytes]  # by path inside the submission
    skipped: dict[str, str] = {}  # the reason why each path was not read
    metadata_files: dict[str, bytes] = field(default={}, name="stamps")
    released_copies: ReleasedCopies | UnsetType = field(default=UNSET, name="copies")

    @property
    def digest(self) -> str:
        """A hash of `files` and `skipped`. It excludes `metadata_files`, and so the timestamp."""
        if self.omitted:
            return self.omitted.digest
        return compute_files_digest(
            self.files | {f"{p}\0": reason.encode() for p, reason in self.skipped.items()}
        )

    @property
    def omitted(self) -> OmittedCopies | None:
        return None if self.released_copies is UNSET else self.released_copies.omitted

    @property
    def own_files(self) -> dict[str, bytes]:
        """`files` without the unchanged copies of any version of a released file."""
        if self.released_copies is UNSET:
            return self.files
        copies = set(self.released_copies.paths)
        return {path: data for path, data in self.files.items() if path not in copies}


def compute_files_digest(files: Mapping[str, bytes]) -> str:
    digest = hashlib.sha256()
    for path, data in sorted(files.items()):
        digest.update(f"{path!a} {len(data)}\n".encode())
        digest.update(data)
    return digest.hexdigest()


def list_release_files(directory: Path) -> dict[str, str]:
    """Map the relative path of each file in `assignments/<A>/` to its absolute path."""
    paths = {}
    pending = [(str(directory), "")] if directory.is_dir() else []
    for path, prefix in pending:
        for entry in os.scandir(path):
            if entry.name in IGNORED_NAMES:
                continue
            if entry.is_dir(follow_symlinks=False):
                pending.append((entry.path, f"{prefix}{entry.name}/"))
            elif entry.is_file():
                paths[prefix + entry.name] = entry.path
    return dict(sorted(paths.items()))


def read_submission(
    directory: Path,
    student: str,
    limits: Limits,
    release: ReleaseIndex = NO_RELEASE,
    excluded: Container[str] = (),
) -> Submission:
    """Read `submitted/<student>/<assignment>/`. Never raises: what cannot be read is skipped.

    Unchanged copies of the files in `release` are read, and count against none of the `limits`.
    The paths in `excluded` are passed over silently. A directory's has a trailing slash.
    """
    if directory.is_symlink() or directory.parent.is_symlink():
        return Submission(student, {}, {directory.name: "it is a link"})
    reader = _DirectoryReader(limits, release)
    reader.read_tree(directory, excluded)
    reader.read_checkpoints()
    stamps = {name: reader.files.pop(name) for name in METADATA_FILE_NAMES if name in reader.files}
    return Submission(student, reader.files, reader.skipped, stamps)


class _DirectoryReader:
    def __init__(self, limits: Limits, release: ReleaseIndex) -> None:
        self.files: dict[str, bytes] = {}
        self.skipped: dict[str, str] = {}  # the digest covers these reasons: do not reword them
        self._limits, self._release, self._matcher = limits, release, CopyMatcher(release)
        self._remaining_files, self._remaining_bytes = limits.files, limits.submission_mb * MB
        self._checkpoints: dict[str, os.DirEntry[str]] = {}

    def read_tree(self, root: Path, excluded: Container[str]) -> None:
        pending = [(str(root), "")]
        for path, prefix in pending:
            try:
                entries = sorted(os.scandir(path), key=_get_read_priority)
            except OSError as error:
                self.skipped[prefix or root.name] = str(error.strerror).lower()
                continue
            for entry in entries:
                name = prefix + _decode_name(entry)
                is_directory = entry.is_dir(follow_symlinks=False)
                if name + "/" * is_directory in excluded:
                    continue
                if entry.name in IGNORED_NAMES:
                    if entry.name == CHECKPOINT_DIRECTORY and is_directory:
                        self._list_checkpoints(entry, name)
                elif is_directory and len(pending) > MAX_DIRECTORIES:
                    reason = f"the limit is {MAX_DIRECTORIES} directories"
                    self.skipped[f"{name} and the files after it"] = reason
                    return
                elif is_directory and name.count("/") < MAX_DEPTH:
                    pending.append((entry.path, f"{name}/"))
                elif not (
                    self._read_released_copy(entry, name) or self._read_student_file(entry, name)
                ):
                    reason = f"the limit is {self._limits.files} files"
                    self.skipped[f"{name} and the files after it"] = reason
                    return

    def read_checkpoints(self) -> None:
        sizes, contents = {}, {}
        for name, entry in self._checkpoints.items():
            with suppress(OSError):
                sizes[name] = entry.stat().st_size
        for name in limit_checkpoints(sizes, self._limits):
            with suppress(OSError):
                contents[name] = _read_bytes(self._checkpoints[name], sizes[name])
        if contents:
            self.files = drop_stale_checkpoints(self.files | contents, self._limits, self._release)
        oversized = [name for name, size in sizes.items() if size > self._limits.file_mb * MB]
        if oversized and not has_notebook_work(self.files, self._limits, self._release):
            self.skipped[min(oversized)] = _describe_file_limit(self._limits)

    def _list_checkpoints(self, directory: os.DirEntry[str], prefix: str) -> None:
        with suppress(OSError):
            for entry in os.scandir(directory):
                name = f"{prefix}/{_decode_name(entry)}"
                if is_checkpoint(name) and entry.is_file(follow_symlinks=False):
                    self._checkpoints[name] = entry

    def _read_released_copy(self, entry: os.DirEntry[str], name: str) -> bool:
        """Add the file if it is an unchanged released file. Return whether it is."""
        with suppress(OSError):
            if name in METADATA_FILE_NAMES or not entry.is_file(follow_symlinks=False):
                return False
            size = entry.stat().st_size
            if self._release.may_contain(name, size):
                data = _read_bytes(entry, size)
                if self._matcher.match_file(name, data):
                    self.files[name] = data
                    return True
        return False

    def _read_student_file(self, entry: os.DirEntry[str], name: str) -> bool:
        """Add or skip a file that counts against the limits. Return False past `limits.files`."""
        is_counted = name not in METADATA_FILE_NAMES
        self._remaining_files -= is_counted
        if self._remaining_files < 0:
            return False
        try:
            self.files[name] = _read_file(entry, self._remaining_bytes, self._limits)
            self._remaining_bytes -= len(self.files[name]) * is_counted
        except OSError as error:
            self.skipped[name] = str(error.strerror or error).lower()
        return True


def _decode_name(entry: os.DirEntry[str]) -> str:
    return os.fsencode(entry.name).decode(errors="replace")


def _get_read_priority(entry: os.DirEntry[str]) -> tuple[bool, bool, str]:
    """Sort metadata files and notebooks first, so that data files cannot exhaust the limits."""
    return entry.name not in METADATA_FILE_NAMES, not entry.name.endswith(".ipynb"), entry.name


def _read_file(entry: os.DirEntry[str], remaining_bytes: int, limits: Limits) -> bytes:
    if entry.is_symlink():
        raise OSError("it is a link")
    if entry.is_dir():
        raise OSError(f"it is more than {MAX_DEPTH} folders deep")
    if not entry.is_file():
        raise OSError("it is not a regular file")
    size = entry.stat().st_size
    if size > limits.file_mb * MB:
        raise OSError(_describe_file_limit(limits))
    if size > remaining_bytes:
        raise OSError(f"it is past the size limit of {limits.submission_mb} megabytes in all")
    return _read_bytes(entry, size)


def _describe_file_limit(limits: Limits) -> str:
    return f"it is past the size limit of {limits.file_mb} megabytes a file"


def _read_bytes(entry: os.DirEntry[str], size: int) -> bytes:
    with os.fdopen(os.open(entry, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
        return file.read(size)
