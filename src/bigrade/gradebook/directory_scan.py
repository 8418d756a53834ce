"""Lists the directories in submitted/, and detects changes to one without reading its files."""

import os
import re
import stat
import time

from msgspec import Struct

from bigrade.course import Course, Limits
from bigrade.gradebook.hashing import compute_short_hash
from bigrade.gradebook.students import compute_student_match_key
from bigrade.notebook.files.checkpoints import CHECKPOINT_DIRECTORY
from bigrade.notebook.submission import IGNORED_NAMES

CTIME_RESOLUTION_NS = 2 * 10**9  # two writes this close may leave a file with the same times
# A directory with this many entries beyond `limits.files` has no signature, and is always read.
MAX_EXTRA_ENTRIES = 200_000
READER_VERSION = 2  # in each signature, so that a change to `read_submission` takes effect
UNSCANNED_NAMES = IGNORED_NAMES - {CHECKPOINT_DIRECTORY}


class DirectoryState(Struct, frozen=True, gc=False):
    path: str
    signature: str  # changes with the directory's content, and with the limits on reading it
    is_cacheable: bool  # the last write is old enough for another to change `signature`


def scan_submissions(
    course: Course, assignment: str, *students: str
) -> tuple[dict[str, DirectoryState], list[str]]:
    """Return the state of each `submitted/<name>/<assignment>/` by name, and a list of errors.

    An error reports a path whose name only resembles `assignment`. If `students` are given, scan
    only their directories.
    """
    if not (course.root / "submitted").is_dir():
        return {}, []
    root, limits = (
        course.ensure_private_directory("submitted"),
        course.settings.get_limits(assignment),
    )
    selected_ids = set(map(compute_student_match_key, students))
    states, errors = {}, []
    for entry in sorted(os.scandir(root), key=lambda entry: entry.name):
        name = entry.name
        if name.startswith("."):
            continue
        if selected_ids and compute_student_match_key(name) not in selected_ids:
            continue
        if state := scan_directory(f"{entry.path}/{assignment}", limits):
            states[name] = state
        elif entry.is_dir(follow_symlinks=False):
            errors += [
                f"submitted/{name}/{child.name} must be a directory named {assignment}."
                for child in os.scandir(entry)
                if _is_similar_name(child.name, assignment)
                and not course.get_solution_directory(child.name).exists()
            ]
    return states, errors


def scan_directory(path: str, limits: Limits) -> DirectoryState | None:
    """Return the state of the tree at `path`, or None if `path` does not exist."""
    max_entries = limits.files + MAX_EXTRA_ENTRIES
    try:
        entries = [(path, os.lstat(path))]
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError:  # `read_submission` will report it
        return DirectoryState(path, "", False)
    try:
        for entry_path, status in entries:
            if stat.S_ISDIR(status.st_mode) and len(entries) <= max_entries:
                for entry in os.scandir(entry_path):
                    if entry.name not in UNSCANNED_NAMES:
                        entries.append((entry.path, entry.stat(follow_symlinks=False)))
    except OSError:
        return DirectoryState(path, "", False)
    # A rename changes the parent directory's ctime, which no program can set back.
    statuses = [(status.st_ctime_ns, status.st_ino, status.st_size) for _, status in entries]
    is_old = max(statuses)[0] < time.time_ns() - CTIME_RESOLUTION_NS
    reader_settings = READER_VERSION, limits.files, limits.file_mb, limits.submission_mb
    signature = compute_short_hash(f"{statuses} {reader_settings}")
    return DirectoryState(path, signature, is_old and len(entries) <= max_entries)


def _is_similar_name(name: str, assignment: str) -> bool:
    """Return whether `name` resembles `assignment`, as "PS_1" and "ps1.zip" resemble "ps1"."""
    expected, actual = (
        re.sub(r"\.(zip|ipynb)$|[\W_]", "", text.casefold()) for text in (assignment, name)
    )
    return actual == expected and not name.startswith(".")
