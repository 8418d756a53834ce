"""Resolves an image reference in a notebook's text, such as `./img/My%20scan.JPG`, to a file."""

import os
import posixpath
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote

from bigrade.notebook.markup.images import get_mime_type

_PARENT_DIRECTORY = "__parent__"  # replaces `..`, so that a stored path stays in its directory


def normalise_path(path: str) -> str:
    """Return `path` as a relative POSIX path with no `.` or `..` component."""
    components = posixpath.normpath(path.replace("\\", "/")).strip("/").split("/")
    return "/".join(_PARENT_DIRECTORY if name == ".." else name for name in components)


def get_override_prefix(notebook_name: str) -> str:
    """Return the directory in `Result.files` for submitted images whose own path is in use."""
    return f"__submitted__/{notebook_name}/"


def list_candidate_paths(reference: str) -> list[str]:
    """Return the image paths that `reference` may mean: as a URL, then as a literal path."""
    url_path = unquote(re.split(r"[?#]", reference, maxsplit=1)[0])
    paths = map(normalise_path, (url_path, unquote(reference), reference))
    return [path for path in dict.fromkeys(paths) if get_mime_type(path)]


class ImageIndex:
    """The images among `files`. Exact lookups do not iterate over `files`."""

    def __init__(self, files: Mapping[str, bytes]) -> None:
        self.files = files

    def find_similar_path(self, path: str) -> str | None:
        """Return the only path that equals `path` but for case, or else has its base name.

        Students' file systems may ignore case, and an LMS upload discards directories.
        """
        for key in _list_lookup_keys(path):
            if len(matches := self._paths_by_key.get(key, [])) == 1:
                return matches[0]
        return None

    @cached_property
    def _paths_by_key(self) -> dict[str, list[str]]:
        paths_by_key: dict[str, list[str]] = {}
        for path in filter(get_mime_type, self.files):
            for key in _list_lookup_keys(path):
                paths_by_key.setdefault(key, []).append(path)
        return paths_by_key


def find_image(reference: str, indexes: Sequence[ImageIndex]) -> tuple[ImageIndex, str] | None:
    """Return the index and path for `reference`. Any exact match precedes any similar path."""
    candidates = [(index, path) for path in list_candidate_paths(reference) for index in indexes]
    for index, path in candidates:
        if path in index.files:
            return index, path
    for index, path in candidates:
        if similar_path := index.find_similar_path(path):
            return index, similar_path
    return None


def index_stored_images(files: Mapping[str, bytes], notebook_name: str) -> list[ImageIndex]:
    """Return indexes of `Result.files`, in the order in which a student's cell searches them."""
    prefix = get_override_prefix(notebook_name)
    overrides = {p.removeprefix(prefix): files[p] for p in files if p.startswith(prefix)}
    return [ImageIndex(overrides), ImageIndex(files)]


class DirectoryImages(Mapping[str, bytes]):
    """The image files under `directory`, by normalised path. They are read on demand."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory

    def __contains__(self, path: object) -> bool:
        if not (isinstance(path, str) and get_mime_type(path) and path == normalise_path(path)):
            return False
        # Unlike `Path.is_file`, this does not raise for a name that is too long.
        return os.path.isfile(self._directory / path)  # noqa: PTH113

    def __getitem__(self, path: str) -> bytes:
        if path not in self:
            raise KeyError(path)
        return (self._directory / path).read_bytes()

    def __iter__(self) -> Iterator[str]:
        paths = (str(path.relative_to(self._directory)) for path in self._directory.rglob("*"))
        return (path for path in paths if path in self)

    def __len__(self) -> int:
        return sum(1 for _ in self)


def _list_lookup_keys(path: str) -> tuple[str, str]:
    folded_path = unicodedata.normalize("NFC", path).casefold()  # macOS stores names as NFD
    return f"/{folded_path}", posixpath.basename(folded_path)
