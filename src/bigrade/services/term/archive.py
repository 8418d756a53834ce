"""Saves a term in one zip file: the course, every attempt, the secret and the gradebook."""

import shutil
import stat
import tempfile
import zipfile
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import IO

import msgspec

from bigrade import __version__
from bigrade.course import Course, Settings
from bigrade.exchange.archive import ZIP_ERRORS
from bigrade.gradebook import Gradebook
from bigrade.gradebook.transfer import copy_gradebook, write_sqlite_snapshot
from bigrade.models.errors import (
    ConflictError,
    LimitExceededError,
    NotFoundError,
    ValidationError,
)
from bigrade.services.term.config_editor import write_settings
from bigrade.services.term.course_copy import create_directory_atomically, walk_course

ARCHIVE_FORMAT = 1  # of the zip's layout; the gradebook inside has its own schema revision
MANIFEST_NAME = "bigrade-archive.json"
MAX_MANIFEST_BYTES = 1 << 16
DATABASE_NAME = "gradebook.db"  # always SQLite, so that an old term opens without a server


class ManifestHeader(msgspec.Struct):
    """The part of a manifest that no later format will change."""

    format: int


class Manifest(ManifestHeader):
    bigrade_version: str = msgspec.field(name="bigrade")
    course_id: str
    created_at: datetime = msgspec.field(name="made")
    # Whether course_config.py sets `database`.
    has_external_database: bool = msgspec.field(name="database_elsewhere")


@dataclass(frozen=True)
class CreatedArchive:
    course_id: str
    path: Path
    file_count: int
    size_bytes: int
    skipped_paths: list[str]  # symlinks and special files


@dataclass(frozen=True)
class RestoredArchive:
    course_id: str
    directory: Path
    archived_at: datetime
    was_database_reset: bool  # from the archived course's `database` to gradebook.db


def create_archive(gradebook: Gradebook, path: Path) -> CreatedArchive:
    """Write the term to a new file at `path`, atomically and with mode 0600.

    It is safe to call while the hub runs.
    """
    if path.exists():
        raise ConflictError(f"{path} exists already.")
    if not path.parent.is_dir():
        raise NotFoundError(f"There is no directory {path.parent}.")
    course = gradebook.course
    skipped_paths: list[str] = []
    with tempfile.TemporaryDirectory(prefix=".archive-", dir=path.parent) as temporary_name:
        temporary_directory = Path(temporary_name)
        zip_path = temporary_directory / "term.zip"
        # Snapshot the rows first: the files that they refer to are immutable.
        write_sqlite_snapshot(gradebook, temporary_directory / DATABASE_NAME)
        with zipfile.ZipFile(
            zip_path, "w", zipfile.ZIP_DEFLATED, compresslevel=1, strict_timestamps=False
        ) as archive:
            archive.writestr(MANIFEST_NAME, msgspec.json.encode(_build_manifest(course)))
            archive.write(temporary_directory / DATABASE_NAME, DATABASE_NAME)
            for name in walk_course(course, skipped_paths, temporary_directory):
                with suppress(FileNotFoundError):  # a result that the grader has since replaced
                    archive.write(course.root / name, name)
            file_count = sum(not entry.is_dir() for entry in archive.infolist())
        zip_path.chmod(0o600)
        zip_path.rename(path)
    return CreatedArchive(course.id, path, file_count, path.stat().st_size, skipped_paths)


def restore_archive(
    source: IO[bytes], directory: Path, database_url: str | None = None
) -> RestoredArchive:
    """Extract `source` into the new or empty `directory`, and migrate its gradebook.

    The gradebook goes to the empty database at `database_url`, or else to gradebook.db. The
    restored course never uses the original course's database.
    """
    try:
        with zipfile.ZipFile(source) as archive, create_directory_atomically(directory) as root:
            manifest = _read_manifest(archive)
            _extract_entries(archive, root)
            if database_url or manifest.has_external_database:
                write_settings(root, database=database_url)
            # Migrations see default settings, since loading the archive's would run its code.
            with Gradebook(Course(root, Settings(manifest.course_id))) as gradebook:
                if database_url:
                    copy_gradebook(gradebook, database_url)
            if database_url:
                (root / DATABASE_NAME).unlink()
    except ZIP_ERRORS as error:
        message = f"The archive is damaged, so nothing was restored: {error}."
        raise ValidationError(message) from None
    was_database_reset = manifest.has_external_database and not database_url
    return RestoredArchive(manifest.course_id, directory, manifest.created_at, was_database_reset)


def format_megabytes(size_bytes: int) -> str:
    return f"{size_bytes / (1 << 20):,.1f} MB"


def _build_manifest(course: Course) -> Manifest:
    has_external_database = course.settings.database is not None
    now = datetime.now(UTC)
    return Manifest(ARCHIVE_FORMAT, __version__, course.id, now, has_external_database)


def _read_manifest(archive: zipfile.ZipFile) -> Manifest:
    if not {MANIFEST_NAME, DATABASE_NAME} <= set(archive.namelist()):
        raise ValidationError("This zip is not one that `bigrade archive` wrote.")
    with archive.open(MANIFEST_NAME) as file:
        data = file.read(MAX_MANIFEST_BYTES)
    try:
        header = msgspec.json.decode(data, type=ManifestHeader)
        if header.format > ARCHIVE_FORMAT:
            raise ValidationError(
                f"The archive is in format {header.format}, from a newer bigrade. Upgrade."
            )
        return msgspec.json.decode(data, type=Manifest)
    except msgspec.DecodeError as error:
        raise ValidationError(f"The archive's {MANIFEST_NAME} cannot be read: {error}.") from None


def _extract_entries(archive: zipfile.ZipFile, directory: Path) -> None:
    entries = [entry for entry in archive.infolist() if entry.filename != MANIFEST_NAME]
    size_bytes = sum(entry.file_size for entry in entries)
    free_bytes = shutil.disk_usage(directory).free
    if size_bytes > free_bytes:
        raise LimitExceededError(
            f"The archive unpacks to {format_megabytes(size_bytes)}, "
            f"and {format_megabytes(free_bytes)} is free."
        )
    for entry in entries:
        if entry.filename.startswith("/") or ".." in entry.filename.split("/"):
            raise ValidationError(f"The path {entry.filename[:200]!r} leads out of the course.")
        path = Path(archive.extract(entry, directory))
        owner_mode = stat.S_IRWXU if entry.is_dir() else stat.S_IRUSR
        path.chmod((entry.external_attr >> 16) & 0o777 | owner_mode)
