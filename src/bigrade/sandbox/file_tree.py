"""A directory's contents as data, written into a sandbox and read back from it."""

import os
import stat
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

_MAX_DEPTH = 64
_MAX_PATH_BYTES = 2048  # leaves room below PATH_MAX for the next sandbox's working directory
# O_NONBLOCK, because a running process can replace a file with a FIFO after it was listed.
_READ_FLAGS = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK


@dataclass(frozen=True)
class FileTree:
    """Paths are relative and use `/`. The parents of a file need not be in `directories`."""

    files: Mapping[str, bytes]
    executables: frozenset[str] = frozenset()
    directories: frozenset[str] = frozenset()


def write_tree(tree: FileTree, root: Path) -> None:
    """Write `tree` into the empty directory `root`."""
    for name in (*tree.files, *tree.directories):
        if name.startswith("/") or ".." in name.split("/"):
            raise ValueError(f"A FileTree path must stay inside its root, got {name!r}.")
    for name in sorted({name.rpartition("/")[0] for name in tree.files} | tree.directories):
        if name:
            (root / name).mkdir(parents=True, exist_ok=True)
    for name, data in tree.files.items():
        with (root / name).open("xb") as file:
            os.fchmod(file.fileno(), 0o755 if name in tree.executables else 0o644)
            file.write(data)


def read_tree(root: Path, max_bytes: int, max_entries: int) -> FileTree:
    """Read the regular files and directories under `root`, which untrusted code may be changing.

    Each name is opened relative to its parent's descriptor, so no symlink is followed. Entries
    that are unreadable, or past `max_bytes` or `max_entries`, are omitted.
    """
    reader = _TreeReader(max_bytes, max_entries)
    with suppress(OSError):
        reader.read_entry(str(root), None, "")
    return FileTree(reader.files, frozenset(reader.executables), frozenset(reader.directories))


class _TreeReader:
    def __init__(self, max_bytes: int, max_entries: int) -> None:
        self.files: dict[str, bytes] = {}
        self.executables: set[str] = set()
        self.directories: set[str] = set()
        self._remaining_bytes, self._remaining_entries = max_bytes, max_entries

    def read_entry(self, name: str, parent_descriptor: int | None, path: str) -> None:
        descriptor = os.open(name, _READ_FLAGS, dir_fd=parent_descriptor)
        try:
            status = os.fstat(descriptor)
            if stat.S_ISDIR(status.st_mode):
                self._read_directory(descriptor, path)
            elif stat.S_ISREG(status.st_mode) and status.st_size <= self._remaining_bytes:
                self._remaining_bytes -= status.st_size
                with open(descriptor, "rb", closefd=False) as file:
                    self.files[path] = file.read(status.st_size)
                if status.st_mode & stat.S_IXUSR:
                    self.executables.add(path)
        finally:
            os.close(descriptor)

    def _read_directory(self, descriptor: int, path: str) -> None:
        if path:
            self.directories.add(path)
        if path.count("/") >= _MAX_DEPTH:
            return
        names = []
        with os.scandir(descriptor) as entries:
            for entry in entries:
                if self._remaining_entries <= 0:
                    break
                self._remaining_entries -= 1
                if entry.is_file(follow_symlinks=False) or entry.is_dir(follow_symlinks=False):
                    names.append(entry.name)
        for name in sorted(names):
            entry_path = f"{path}/{name}" if path else name
            if len(os.fsencode(entry_path)) <= _MAX_PATH_BYTES:
                with suppress(OSError):
                    self.read_entry(name, descriptor, entry_path)
