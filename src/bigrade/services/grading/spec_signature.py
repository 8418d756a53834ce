"""Detects that an assignment's spec may have changed, without reading its files."""

import os
from contextlib import suppress

from bigrade.course import Course
from bigrade.notebook.submission import IGNORED_NAMES

_UNSCANNED_NAMES = IGNORED_NAMES | {".pytest_cache"}


def compute_spec_signature(course: Course, assignment: str) -> int:
    """Return a hash of the settings and of the status of each file that the spec is read from.

    It is comparable only within one process.
    """
    statuses: list[object] = [repr(course.settings)]
    for path in (course.secret_path, course.root / "nbgrader_config.py"):
        with suppress(OSError):
            statuses.append(_summarise_status(path.stat()))
    names = ("graders", "reference", f"solutions/{assignment}", f"assignments/{assignment}")
    directories = [f"{course.root}/{name}" for name in names]
    for directory in directories:  # the list grows
        with suppress(OSError), os.scandir(directory) as entries:
            for entry in entries:
                if entry.name in _UNSCANNED_NAMES:
                    continue
                if entry.is_dir(follow_symlinks=False):
                    directories.append(entry.path)
                elif entry.is_file():
                    statuses.append((entry.path, _summarise_status(entry.stat())))
    return hash(frozenset(statuses))


def _summarise_status(status: os.stat_result) -> tuple[int, int, int]:
    return status.st_ctime_ns, status.st_ino, status.st_size
