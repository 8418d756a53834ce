"""Writes attempts to submitted/ for nbgrader's tools, and recognises those directories later.

An unchanged export is never imported. Reading it would apply the current limits and ignore rules,
and could store a second, truncated attempt.
"""

import os
from collections.abc import Collection, Mapping
from pathlib import Path

import msgspec
from msgspec import Struct
from sqlalchemy import select

from bigrade.course import Course
from bigrade.gradebook import attempt_tables
from bigrade.gradebook.attempts import get_storage_directory, load_metadata_files
from bigrade.gradebook.database import Gradebook
from bigrade.gradebook.directory_scan import UNSCANNED_NAMES
from bigrade.gradebook.filesystem import replace_directory
from bigrade.gradebook.scoring.attempt import Attempt
from bigrade.gradebook.sql_builders import match_columns, upsert_rows
from bigrade.notebook.submission import MANIFEST_FILE_NAME, Submission


class ExportedDirectory(Struct, frozen=True):
    """The content of an exported directory: one attempt's submission and metadata files."""

    attempt_id: int
    digest: str
    metadata_files: dict[str, bytes]


def write_exports(
    gradebook: Gradebook, assignment: str, exports: Mapping[str, ExportedDirectory]
) -> None:
    """Replace `submitted/<name>/<assignment>/` for each directory name in `exports`."""
    root = gradebook.course.ensure_private_directory("submitted")
    rows = [
        {"assignment": assignment, "origin": name, "attempt": export.attempt_id}
        for name, export in exports.items()
    ]
    with gradebook.write_transaction() as connection:
        upsert_rows(connection, attempt_tables.exported_directory, rows)
        for name, export in exports.items():
            replace_directory(root / name / assignment, _read_files(gradebook.course, export))


def export_attempts(gradebook: Gradebook, assignment: str, attempts: Collection[Attempt]) -> None:
    """Write each of `attempts` to the directory that it came from."""
    metadata_files = load_metadata_files(gradebook, attempts)
    exports = {
        attempt.directory_name: ExportedDirectory(
            attempt.id, attempt.digest, metadata_files[attempt.id]
        )
        for attempt in attempts
    }
    write_exports(gradebook, assignment, exports)


def load_exports(
    gradebook: Gradebook, assignment: str, name: str | None = None
) -> dict[str, ExportedDirectory]:
    """Return the exports of `assignment` by directory name: all, or only the one named `name`."""
    table, attempt = attempt_tables.exported_directory, attempt_tables.attempt
    query = (
        select(table.c.origin, attempt.c.id, attempt.c.digest, attempt.c.stamps)
        .join_from(table, attempt, table.c.attempt == attempt.c.id)
        .where(match_columns(table, assignment=assignment, origin=name))
    )
    with gradebook.read_transaction() as connection:
        return {
            directory_name: ExportedDirectory(attempt_id, digest, msgspec.msgpack.decode(metadata))
            for directory_name, attempt_id, digest, metadata in connection.execute(query)
        }


def delete_export_records(gradebook: Gradebook, assignment: str, names: Collection[str]) -> None:
    """Record that the directories in `names` no longer hold exports."""
    table = attempt_tables.exported_directory
    if names:
        with gradebook.write_transaction() as connection:
            condition = match_columns(table, assignment=assignment, origin=names)
            connection.execute(table.delete().where(condition))


def is_unchanged_export(course: Course, directory: Path, export: ExportedDirectory) -> bool:
    """Return whether `directory` holds exactly the files of `export`.

    Return False if the stored submission is lost, so that importing the directory restores it.
    """
    try:
        return _contains_exactly(directory, _read_files(course, export))
    except (OSError, msgspec.DecodeError):
        return False


def _read_files(course: Course, export: ExportedDirectory) -> dict[str, bytes]:
    """Return the files to write. A manifest id replaces the omitted copies of released files."""
    data = (get_storage_directory(course, "attempts") / export.digest).read_bytes()
    submission = msgspec.msgpack.decode(data, type=Submission)
    omitted = submission.omitted
    manifest = {MANIFEST_FILE_NAME: omitted.manifest_id.encode()} if omitted else {}
    return submission.files | manifest | export.metadata_files


def _contains_exactly(directory: Path, expected: Mapping[str, bytes]) -> bool:
    """Compare without following links, and read no more bytes than `expected` has."""
    if directory.is_symlink() or directory.parent.is_symlink():
        return False
    parents = {str(parent) for name in expected if "/" in name for parent in Path(name).parents}
    match_count, pending = 0, [(str(directory), "")]
    for path, prefix in pending:
        for entry in list(os.scandir(path)):
            name = prefix + entry.name
            if name in parents and entry.is_dir(follow_symlinks=False):
                pending.append((entry.path, f"{name}/"))
            elif name in expected and _has_content(entry, expected[name]):
                match_count += 1
            elif entry.name not in UNSCANNED_NAMES:
                return False
    return match_count == len(expected)


def _has_content(entry: os.DirEntry[str], expected: bytes) -> bool:
    return (
        entry.is_file(follow_symlinks=False)
        and entry.stat().st_size == len(expected)
        and Path(entry.path).read_bytes() == expected
    )
