"""Finds the files that tools put beside a student's work, so that an upload can leave them out.

Imports from submitted/ do not use this: the digests of existing directories must not change.
"""

import os
from collections import defaultdict
from collections.abc import Collection, Container, Iterator
from pathlib import Path

from bigrade.notebook.files.released import find_released_path

_ENVIRONMENT = "a Python environment"
_REASONS = {
    **dict.fromkeys(("site-packages", "node_modules", "__pypackages__"), "installed packages"),
    **dict.fromkeys((".conda", ".pixi", ".tox", ".nox", ".direnv"), _ENVIRONMENT),
    **dict.fromkeys((".git", ".hg", ".svn"), "version control data"),
    **dict.fromkeys((".cache", ".pytest_cache", ".mypy_cache", ".ruff_cache"), "a cache"),
    **dict.fromkeys((".hypothesis", ".virtual_documents"), "a cache"),
    **dict.fromkeys((".idea", ".vscode", ".vs", ".spyproject"), "an editor's settings"),
    **dict.fromkeys(
        ("icon\r", "thumbs.db", "ehthumbs.db", "desktop.ini", "$recycle.bin", ".trashes"),
        "the operating system's data",
    ),
}
_ENVIRONMENT_NAMES = frozenset({".venv", "venv", "virtualenv"})
_ENVIRONMENT_MARKERS = frozenset({"pyvenv.cfg", "conda-meta"})
_ENVIRONMENT_ENTRIES = _ENVIRONMENT_MARKERS | {
    *("bin", "scripts", "lib", "lib64", "library", "include", "share", "etc", "man", "ssl", "pkgs"),
}
_MAX_DEPTH = 16  # deeper files are left out anyway


def find_tool_files(paths: Collection[str], released: Container[str] = ()) -> dict[str, str]:
    """Map each file or directory to leave out of `paths` to what it is.

    A directory's key ends in "/". One that contains a file of `released` is kept.
    """
    children: dict[str, set[str]] = defaultdict(set)  # by directory, which ends in "/" or is ""
    for path in paths:
        directory = ""
        *parents, name = path.split("/", _MAX_DEPTH)
        for parent in parents:
            children[directory].add(f"{parent}/")
            directory += f"{parent}/"
        children[directory].add(name)
    notebooks = [path for path in paths if path.endswith(".ipynb")]
    notebook_parents = {
        parent for path in notebooks for parent in _list_possible_work_directories(path)
    }
    found, pending = {}, [""]
    for directory in pending:
        is_environment = _is_environment(directory, children[directory])
        if is_environment and directory and directory not in notebook_parents:
            found[directory] = _ENVIRONMENT
            continue
        for child in sorted(children[directory]):
            name = child.removesuffix("/").lower()
            if is_environment and name in _ENVIRONMENT_ENTRIES:  # after `python -m venv .`
                found[directory + child] = _ENVIRONMENT
            elif name in _REASONS:
                found[directory + child] = _REASONS[name]
            elif child.endswith("/") and directory + child in children:
                pending.append(directory + child)
    if found and released:
        for path in paths:
            key = find_enclosing_key(path, found)
            released_path = key and find_released_path(path, released)
            # Only a released path that runs through the directory is the instructor's own.
            if key and released_path and len(path) - len(released_path) < len(key):
                del found[key]
    return found


def find_enclosing_key(path: str, keys: Container[str]) -> str | None:
    """Return the one of `keys` that is `path` or, with a trailing slash, a directory above it."""
    end = 0
    for _ in range(_MAX_DEPTH):
        if not (end := path.find("/", end) + 1):
            break
        if path[:end] in keys:
            return path[:end]
    return path if path in keys else None


def scan_tool_files(root: Path, released: Container[str] = ()) -> dict[str, str]:
    """Apply `find_tool_files` to the tree at `root`. A link counts as a file."""
    paths = []
    for directory, directory_names, file_names in os.walk(root):
        prefix = f"{Path(directory).relative_to(root).as_posix()}/".removeprefix("./")
        paths += [prefix + name for name in file_names]
        for name in list(directory_names):
            if Path(directory, name).is_symlink():
                paths.append(prefix + name)
            elif name in (".git", "site-packages", "node_modules"):  # large, and never released
                directory_names.remove(name)
                paths.append(f"{prefix}{name}/")
    return find_tool_files(paths, released)


def _is_environment(directory: str, children: Collection[str]) -> bool:
    """A directory named env may be the student's own package, so its name is not enough."""
    names = {child.removesuffix("/").lower() for child in children}
    name = directory.removesuffix("/").rpartition("/")[2].lower()
    has_layout = "lib" in names and not names.isdisjoint(("bin", "scripts"))
    return (
        name in _ENVIRONMENT_NAMES
        or not names.isdisjoint(_ENVIRONMENT_MARKERS)
        or (name.endswith("env") and has_layout)
    )


def _list_possible_work_directories(notebook_path: str) -> Iterator[str]:
    """Yield the directories above a notebook, up to one in which packages install theirs."""
    parents = notebook_path.split("/", _MAX_DEPTH)[:-1]
    while parents:
        yield "/".join(parents) + "/"
        if parents.pop().lower() in _ENVIRONMENT_ENTRIES:
            return
