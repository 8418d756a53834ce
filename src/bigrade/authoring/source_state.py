"""Records whether a build is needed and what `check` found, for one version of the sources.

Both are slow to determine, so each record has the digest of the files that it is valid for.
"""

import hashlib
import re
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import TypeVar

import msgspec
from msgspec import Struct

from bigrade.authoring.fingerprints import Fingerprint, compute_fingerprint, walk_files
from bigrade.course import Course
from bigrade.grading.spec import get_grader_paths

T = TypeVar("T")

_CONFIG_FILE_NAME = "nbgrader_config.py"
_QUOTED_NOTEBOOK = re.compile(r"""["']([^"'\n\0]+\.ipynb)["']""")  # a header or a footer


class BuildRecord(Struct, frozen=True):
    source_digest: str
    stale_paths: tuple[str, ...] = ()  # that a build would write or remove
    error: str | None = None  # why a build would fail


class CheckRecord(Struct, frozen=True):
    source_digest: str
    failures: tuple[str, ...]
    checked_at: datetime


def read_source_fingerprints(course: Course, assignment: str) -> dict[str, Fingerprint]:
    """Return the files that building or checking `assignment` reads, by path in the course."""
    root = str(course.root)
    own_graders = get_grader_paths(assignment)
    other_graders = tuple(
        path
        for other in course.assignments
        for path in get_grader_paths(other)
        if path not in own_graders
    )
    paths = [
        *walk_files(root, f"solutions/{assignment}"),
        *walk_files(root, f"assignments/{assignment}"),
        *(path for path in walk_files(root, "graders") if not path.startswith(other_graders)),
        *walk_files(root, "reference"),
        *(f"solutions/{path.name}" for path in course.root.glob("solutions/*.ipynb")),
        "autotests.yml",
        _CONFIG_FILE_NAME,
    ]
    with suppress(OSError):
        config_text = (course.root / _CONFIG_FILE_NAME).read_text(errors="replace")
        paths += _QUOTED_NOTEBOOK.findall(config_text)
    fingerprints = {}
    for path in paths:
        try:  # noqa: SIM105 (`suppress` is slower, and there may be thousands)
            fingerprints[path] = compute_fingerprint(f"{root}/{path}")
        except OSError:
            pass
    return fingerprints


def compute_source_digest(
    course: Course, assignment: str, fingerprints: dict[str, Fingerprint] | None = None
) -> str:
    """Return a digest of the files and settings of `assignment`. A copy has the same."""
    settings = course.settings
    if fingerprints is None:
        fingerprints = read_source_fingerprints(course, assignment)
    inputs = (
        sorted(fingerprints.items()),
        course.id,
        settings.get_limits(assignment),
        settings.get_preload(assignment),
        settings.get_overrides(assignment).editable_files,
        settings.data_directories,
    )
    return hashlib.sha256(ascii(inputs).encode()).hexdigest()


def load_build_record(course: Course, assignment: str) -> BuildRecord | None:
    return _load_record(_get_record_path(course, "builds", assignment), BuildRecord)


def load_check_record(course: Course, assignment: str) -> CheckRecord | None:
    return _load_record(_get_record_path(course, "checks", assignment), CheckRecord)


def save_build_record(
    course: Course,
    assignment: str,
    sources: dict[str, Fingerprint],
    stale_paths: tuple[str, ...] = (),
    error: str | None = None,
) -> None:
    """Record the state of the build, unless the code has been edited since `sources` was read."""
    if digest := _find_unedited_digest(course, assignment, sources):
        record = BuildRecord(digest, stale_paths, error)
        _save_record(_get_record_path(course, "builds", assignment), record)


def save_check_record(
    course: Course, assignment: str, sources: dict[str, Fingerprint], failures: list[str]
) -> None:
    """Record the outcome of checking `sources`."""
    digest = _find_unedited_digest(course, assignment, sources)
    digest = digest or compute_source_digest(course, assignment, sources)
    record = CheckRecord(digest, tuple(failures), datetime.now(UTC))
    _save_record(_get_record_path(course, "checks", assignment), record)


def _find_unedited_digest(
    course: Course, assignment: str, sources: dict[str, Fingerprint]
) -> str | None:
    """Return the current digest, if no notebook or Python file differs from `sources`.

    Other files may differ, since generated files and AUTOTEST's kernel write to solutions/.
    """
    current = read_source_fingerprints(course, assignment)
    changed_paths = (path for path, _ in current.items() ^ sources.items())
    if any(path.endswith((".ipynb", ".py")) for path in changed_paths):
        return None
    return compute_source_digest(course, assignment, current)


def _get_record_path(course: Course, kind: str, assignment: str) -> Path:
    return course.state_directory / kind / f"{assignment}.json"


def _load_record(path: Path, record_type: type[T]) -> T | None:
    try:
        return msgspec.json.decode(path.read_bytes(), type=record_type)
    except (FileNotFoundError, msgspec.DecodeError):
        return None


def _save_record(path: Path, record: Struct) -> None:
    from bigrade.gradebook.filesystem import write_atomically  # see `authoring.build`

    write_atomically(path, msgspec.json.encode(record))
