"""Turns an upload into an inspected submission. The uploader controls how long this takes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import msgspec
from tornado.httputil import HTTPFile, HTTPInputError, parse_body_arguments

from bigrade.course import Course, Limits
from bigrade.exchange.archive import (
    FileSet,
    format_left_out,
    unpack_files,
    unpack_upload,
    validate_paths,
)
from bigrade.exchange.messages import MAX_SKIPPED_FILES
from bigrade.exchange.upload_limits import UploadLimitChecker
from bigrade.gradebook.release_store import ReleaseStore, load_published_store
from bigrade.models.errors import ValidationError
from bigrade.notebook.files.checkpoints import drop_stale_checkpoints
from bigrade.notebook.files.released import CopyMatcher, ReleaseIndex
from bigrade.notebook.submission import (
    MANIFEST_FILE_NAME,
    METADATA_FILE_NAMES,
    ReleasedCopies,
    Submission,
)
from bigrade.services.exchange.inspection import Inspection, inspect_submission

Copies = Mapping[str, str]  # the SHA-256 of each released file that a client did not upload


@dataclass(frozen=True)
class FileUpload:
    """Files that are already unpacked."""

    files: Mapping[str, bytes]
    copies: Copies

    def read_files(self, limits: Limits, release: ReleaseIndex) -> tuple[FileSet, Copies]:
        return FileSet(self.files), self.copies


@dataclass(frozen=True)
class ArchiveUpload:
    """The zip that the exchange's client sends."""

    body: bytes

    def read_files(self, limits: Limits, release: ReleaseIndex) -> tuple[FileSet, Copies]:
        files = unpack_files(self.body, limits, release)
        try:
            manifest = files.pop(MANIFEST_FILE_NAME, b"{}")
            return files, msgspec.json.decode(manifest, type=dict[str, str])
        except (msgspec.DecodeError, UnicodeError) as error:
            raise ValidationError(
                f"{MANIFEST_FILE_NAME} must map paths to SHA-256 hashes: {error}"
            ) from None


@dataclass(frozen=True)
class FormUpload:
    """The body of the upload form, whose field `files` has the files or one zip."""

    body: bytes
    content_type: str

    def read_files(self, limits: Limits, release: ReleaseIndex) -> tuple[FileSet, Copies]:
        fields: dict[str, list[HTTPFile]] = {}
        try:
            parse_body_arguments(self.content_type, self.body, {}, fields)
        except HTTPInputError as error:
            raise ValidationError(f"The form could not be read: {error}") from None
        uploads = fields.get("files", [])
        files = {upload.filename: upload.body for upload in uploads}
        if len(files) < len(uploads):
            raise ValidationError("There are two files of the same name. Nothing was handed in.")
        return unpack_upload(files, limits, release), {}


Upload = FileUpload | ArchiveUpload | FormUpload


@dataclass(frozen=True)
class PreparedSubmission:
    submission: Submission
    inspection: Inspection
    skipped_files: Sequence[str]  # each path that was left out, with the reason


def prepare_submission(
    course: Course,
    assignment: str,
    student: str,
    upload: Upload,
    inspect: Callable[[Course, str, Submission], Inspection] = inspect_submission,
) -> PreparedSubmission:
    """Unpack, validate and inspect `upload`. Drop metadata files, which a client could forge."""
    store = load_published_store(course, assignment)
    limits = course.settings.get_limits(assignment)
    uploaded, copies = upload.read_files(limits, store.index)
    files = _resolve_copies(copies, store) | uploaded
    files = {p: data for p, data in files.items() if p.split("/")[0] not in METADATA_FILE_NAMES}
    validate_paths(files)
    quota = UploadLimitChecker(limits, store.index)
    quota.add_files(files)
    files = drop_stale_checkpoints(files, limits, store.index)
    if not files:
        raise ValidationError("There are no files to hand in.")
    submission = Submission(student, files, released_copies=ReleasedCopies(quota.released_paths))
    skipped_files = format_left_out(uploaded.left_out)[:MAX_SKIPPED_FILES]
    return PreparedSubmission(submission, inspect(course, assignment, submission), skipped_files)


def _resolve_copies(copies: Copies, store: ReleaseStore) -> dict[str, bytes]:
    """Return the content of each released file that a client lists by its path and hash."""
    matcher = CopyMatcher(store.index)
    for path, sha256 in copies.items():
        if not matcher.match_hash(path, len(store.contents.get(sha256, b"")), sha256):
            raise ValidationError(f"{path[:200]!r} does not match a released file. Submit again.")
    return {path: bytes(store.contents[sha256]) for path, sha256 in copies.items()}
