"""Copies a course directory for the next term. Archives use the same traversal."""

import os
import re
import secrets
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from bigrade.course import Course
from bigrade.course.settings import CONFIG_FILE_NAME, COOKIE_SECRET_FILE_NAME
from bigrade.gradebook.transfer import list_database_files
from bigrade.models.errors import ConfigurationError, ConflictError
from bigrade.services.term.config_editor import write_settings
from bigrade.services.term.course_material import MaterialFilter

RECORD_DIRECTORIES = frozenset({"submitted", "autograded", "feedback", ".bigrade"})
_TOOL_DIRECTORY_PATTERN = re.compile(r"\.git|\.hypothesis|\.\w+_cache|__pycache__|node_modules")
_ENVIRONMENT_MARKERS = ("pyvenv.cfg", "conda-meta")
_MAX_LISTED_FILE_COUNT = 5  # of a directory that is skipped whole


@dataclass(frozen=True)
class CreatedTerm:
    course_id: str
    directory: Path
    cleared_settings: list[str]
    skipped_paths: list[str]


def create_next_term(course: Course, directory: Path, course_id: str | None = None) -> CreatedTerm:
    """Copy the material of `course` to `directory`, with no deadlines and a new secret."""
    cleared_settings: dict[str, object] = {}
    if course.settings.due:
        cleared_settings["due"] = {}  # last term's deadlines would make everyone late
    if course.settings.database:
        cleared_settings["database"] = None
    with create_directory_atomically(directory) as root:
        skipped_paths = _copy_material(course, root)
        # The hub keys its passwords and accounts by it, so that no term reuses another's.
        term_id = secrets.token_hex(3)
        write_settings(root, term_id=term_id)
        if course_id:
            write_settings(root, course_id=course_id)
        write_settings(root, **cleared_settings)
        new_course = Course.load(root)
        settings = new_course.settings
        if settings.due or settings.database or settings.term_id != term_id:
            raise ConfigurationError(
                f"{CONFIG_FILE_NAME} sets due, database or term_id in a way that cannot be cleared."
            )
        new_course.load_secret()  # creates it
    return CreatedTerm(new_course.id, directory, list(cleared_settings), skipped_paths)


def _copy_material(course: Course, output_directory: Path) -> list[str]:
    """Copy the course's material, and return the paths of the rest."""
    material_filter = MaterialFilter(course)
    skipped_paths: list[str] = []
    skipped_files = defaultdict(list)  # by top-level name
    for name in walk_course(course, skipped_paths, output_directory, include_records=False):
        source, target = course.root / name, output_directory / name
        if not material_filter.is_material(name):
            if source.is_file():
                skipped_files[name.partition("/")[0]].append(name)
        elif source.is_dir():
            target.mkdir(parents=True)
        else:
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(source, target)
    for top_level_name, names in skipped_files.items():
        if len(names) > _MAX_LISTED_FILE_COUNT and not (output_directory / top_level_name).exists():
            skipped_paths.append(f"{top_level_name}/ ({len(names):,} files)")
        else:
            skipped_paths += names
    return skipped_paths


def walk_course(
    course: Course, skipped_paths: list[str], output_directory: Path, include_records: bool = True
) -> Iterator[str]:
    """Yield the relative path of each directory and file in `course`, parents first.

    SQLite's files, the cookie secret, jobs, tool directories and `output_directory` are excluded.
    Symlinks are followed, except in `RECORD_DIRECTORIES`, where students control them. Those,
    symlink cycles, special files and unprintable names are appended to `skipped_paths`.
    """
    excluded = [*list_database_files(course), output_directory.resolve()]
    excluded += [course.root / ".bigrade" / name for name in (COOKIE_SECRET_FILE_NAME, "jobs")]
    if not include_records:
        excluded += [course.root / name for name in RECORD_DIRECTORIES]
    excluded_paths = set(map(str, excluded))

    def walk_directory(prefix: str, ancestors: frozenset[str]) -> Iterator[str]:
        is_record = prefix.partition("/")[0] in RECORD_DIRECTORIES
        for entry in sorted(os.scandir(course.root / prefix), key=lambda entry: entry.name):
            name = prefix + entry.name
            if entry.path in excluded_paths or (not is_record and _is_tool_directory(entry)):
                continue
            real_path = os.path.realpath(entry) if entry.is_dir() and not is_record else ""
            is_cycle = real_path in ancestors
            if (is_record and entry.is_symlink()) or is_cycle or not name.isprintable():
                skipped_paths.append(ascii(name))
            elif entry.is_dir():
                yield name
                yield from walk_directory(f"{name}/", ancestors | {real_path} - {""})
            elif entry.is_file():
                yield name
            else:
                skipped_paths.append(name)

    return walk_directory("", frozenset(map(str, (course.root, *course.root.parents))))


def _is_tool_directory(entry: os.DirEntry[str]) -> bool:
    if _TOOL_DIRECTORY_PATTERN.fullmatch(entry.name):
        return True
    return entry.is_dir() and any(Path(entry, name).exists() for name in _ENVIRONMENT_MARKERS)


@contextmanager
def create_directory_atomically(directory: Path) -> Iterator[Path]:
    """Yield a temporary directory with mode 0700, which becomes `directory` on success."""
    directory = directory.resolve()
    if directory.exists() and (not directory.is_dir() or any(directory.iterdir())):
        raise ConflictError(f"{directory} is not empty. Name a new directory.")
    directory.parent.mkdir(parents=True, exist_ok=True)
    temporary_directory = Path(tempfile.mkdtemp(prefix=f".{directory.name}-", dir=directory.parent))
    try:
        yield temporary_directory
        if not directory.exists():
            temporary_directory.rename(directory)
            return
        directory.chmod(0o700)  # not replaced, since it may be a process's working directory
        for path in temporary_directory.iterdir():
            path.rename(directory / path.name)
    finally:
        shutil.rmtree(temporary_directory, ignore_errors=True)
