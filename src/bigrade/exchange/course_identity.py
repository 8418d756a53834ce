"""Identifies a copy of a course, so that a client can compare its own with the service's."""

import socket
import stat
from pathlib import Path

from bigrade.exchange.archive import FileSet
from bigrade.notebook.submission import list_release_files


def get_course_location(root: Path) -> str:
    """Return the host name and absolute path of the course at `root`."""
    return f"{socket.gethostname()}:{root.resolve()}"


def read_release_files(directory: Path) -> FileSet:
    """Return the files that `build` wrote to `directory`, with their executable bits."""
    paths = {name: Path(path) for name, path in list_release_files(directory).items()}
    executables = [name for name, path in paths.items() if path.stat().st_mode & stat.S_IXUSR]
    return FileSet({name: path.read_bytes() for name, path in paths.items()}, executables)
