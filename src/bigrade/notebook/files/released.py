"""Recognises the copies of released files in a submission, unchanged or modified."""

import hashlib
from collections import defaultdict
from collections.abc import Container, Iterable, Mapping
from functools import cached_property
from posixpath import basename

from msgspec import Struct

from bigrade.notebook.files.editable import find_modified_files
from bigrade.notebook.parsing import UnreadableNotebookError, parse_notebook

# Exempt copies of each released file: the fetched directory, and one duplicate of it.
MAX_COPIES = 2


class ReleasedFile(Struct, frozen=True, array_like=True, gc=False):
    path: str
    size: int
    sha256: str


class ReleaseIndex(Struct, frozen=True, dict=True):
    """Every known version of an assignment's released files, without their contents."""

    files: tuple[ReleasedFile, ...] = ()  # excludes the notebooks that students complete
    cell_hashes: frozenset[str] = frozenset()  # `hash_cell` of each cell of those notebooks

    @cached_property
    def byte_count(self) -> int:
        return sum(file.size for file in self.files)

    @cached_property
    def paths(self) -> frozenset[str]:
        return frozenset(file.path for file in self.files)

    @cached_property
    def _paths(self) -> dict[tuple[str, int], dict[str, list[str]]]:
        """The released paths by base name and size, then by hash."""
        paths: dict[tuple[str, int], dict[str, list[str]]] = defaultdict(dict)
        for file in self.files:
            paths[basename(file.path), file.size].setdefault(file.sha256, []).append(file.path)
        return dict(paths)

    def may_contain(self, path: str, size: int) -> bool:
        """Return whether a released file has the base name of `path` and this `size`."""
        return (basename(path), size) in self._paths

    def get_paths(self, path: str, size: int, sha256: str) -> list[str]:
        """Return the released paths with the base name of `path` and this content."""
        return self._paths.get((basename(path), size), {}).get(sha256, [])


NO_RELEASE = ReleaseIndex()


class CopyMatcher:
    """Finds the unchanged released files of one submission, which count against no limit."""

    def __init__(self, release: ReleaseIndex) -> None:
        self._release = release
        self._counts = dict[tuple[str, str], int]()
        self.hashes: dict[str, str] = {}  # of each matched path
        self.roots: dict[str, str] = {}  # the prefix of each matched path before its released path

    def match_file(self, path: str, data: bytes) -> bool:
        """Record `path` as an exempt copy if `data` is released content. Return whether it is."""
        if not self._release.may_contain(path, len(data)):
            return False
        return self.match_hash(path, len(data), hash_content(data))

    def match_hash(self, path: str, size: int, sha256: str) -> bool:
        released_paths = self._release.get_paths(path, size, sha256)
        key = basename(path), sha256
        copy_count = self._counts.get(key, 0)
        if copy_count >= MAX_COPIES * len(released_paths):
            return False
        self._counts[key] = copy_count + 1
        self.hashes[path] = sha256
        if released_path := find_released_path(path, released_paths):
            self.roots[path] = path.removesuffix(released_path)
        return True

    def get_redundant_copies(self, paths: Iterable[str]) -> dict[str, str]:
        """Return the hash of each match that grading supplies itself, at the same relative path.

        `paths` are all of the submission's. A copy that the student moved is not redundant.
        """
        notebooks = (p for p in paths if p.endswith(".ipynb") and p not in self.hashes)
        roots = {"", *map(get_directory_prefix, notebooks)}
        return {path: self.hashes[path] for path, root in self.roots.items() if root in roots}


def match_copies(files: Mapping[str, bytes], release: ReleaseIndex) -> CopyMatcher:
    """Match all of `files`, shallowest first, so that the result does not depend on their order."""
    matcher = CopyMatcher(release)
    for path in sorted(files, key=lambda path: (path.count("/"), path)):
        matcher.match_file(path, files[path])
    return matcher


def hash_content(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def hash_cell(source: str) -> str:
    """Return a hash of `source` that ignores whitespace."""
    return hash_content("".join(source.split()).encode())[:16]


def get_directory_prefix(path: str) -> str:
    """Return the directory of `path` with a trailing slash, or "" at the top level."""
    return path[: path.rfind("/") + 1]


def list_suffixes(path: str) -> list[str]:
    """Return `path` relative to each of its ancestors, longest first."""
    parts = path.split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))]


def find_released_path(path: str, released: Container[str]) -> str | None:
    """Return the entry of `released` that `path` ends with: work may be in a subdirectory."""
    while path and path not in released:
        path = path.partition("/")[2]
    return path or None


def find_edited_files(
    files: Mapping[str, bytes], released: Mapping[str, bytes], roots: Iterable[str]
) -> dict[str, str]:
    """Map each path of `files` that is an edited released file to its released path.

    `roots` are the prefixes under which the release may be. Running a notebook does not edit it.
    """
    edited = {}
    for root in sorted(roots):
        inside = {p.removeprefix(root): data for p, data in files.items() if p.startswith(root)}
        for path in find_modified_files(inside, released):
            if not (path.endswith(".ipynb") and _has_same_cells(inside[path], released[path])):
                edited[root + path] = path
    return edited


def _has_same_cells(first: bytes, second: bytes) -> bool:
    try:
        sources = [
            [cell.source for cell in parse_notebook(data).cells if cell.source.strip()]
            for data in (first, second)
        ]
    except UnreadableNotebookError:
        return False
    return sources[0] == sources[1]
