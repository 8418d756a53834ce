"""Stores submissions, replacing their copies of a large release with a reference to it."""

import re
from collections.abc import Mapping

import msgspec

from bigrade.course import Course
from bigrade.gradebook.attempts import StoredFileError, get_storage_directory, is_intact
from bigrade.gradebook.filesystem import sync_file, write_atomically
from bigrade.gradebook.release_store import ReleaseStore, load_release_store
from bigrade.notebook.files.released import hash_content, match_copies
from bigrade.notebook.submission import (
    MB,
    OmittedCopies,
    ReleasedCopies,
    Submission,
)

# Up to these totals, the copies are stored with the attempt, which then depends on nothing else.
MAX_INLINE_FILES = 100
MAX_INLINE_BYTES = MB


def store_submission(
    course: Course, submission: Submission, store: ReleaseStore, *, durable: bool
) -> str:
    """Write `submission` under its digest, unless that file exists, and return the digest.

    With `durable`, wait until it is on disk.
    """
    compacted = _compact_submission(submission, store)
    digest = compacted.digest
    if not is_intact(path := get_storage_directory(course, "attempts") / digest):
        (course.state_directory / path.parent.name).mkdir(exist_ok=True)
        anonymous = msgspec.structs.replace(compacted, student="")
        write_atomically(path, msgspec.msgpack.encode(anonymous))
    if durable:
        sync_file(path)
    return digest


def _compact_submission(submission: Submission, store: ReleaseStore) -> Submission:
    """Return `submission` in its stored form, which has the same digest and no metadata files."""
    files = submission.files
    matcher = match_copies(files, store.index)
    if not matcher.roots:
        return Submission(submission.student, files, submission.skipped)
    copies = matcher.get_redundant_copies(files)
    if len(copies) <= MAX_INLINE_FILES and sum(len(files[p]) for p in copies) <= MAX_INLINE_BYTES:
        record = ReleasedCopies(tuple(matcher.roots))
        return Submission(submission.student, files, submission.skipped, released_copies=record)
    manifest = msgspec.msgpack.encode(copies)
    manifest_id = hash_content(manifest)
    if not is_intact(path := store.directory / f"{manifest_id}.manifest"):
        write_atomically(path, manifest, durable=True)
    kept = {path: data for path, data in files.items() if path not in copies}
    record = ReleasedCopies(
        tuple(path for path in matcher.roots if path in kept),
        OmittedCopies(store.directory.name, manifest_id, submission.digest),
    )
    return Submission(submission.student, kept, submission.skipped, released_copies=record)


def restore_files(course: Course, submission: Submission) -> dict[str, bytes]:
    """Return all the files of a stored `submission`, as they were submitted."""
    if not (omitted := submission.omitted):
        return submission.files
    store = load_release_store(course, omitted.assignment)
    if (copies := read_omitted_files(store, omitted.manifest_id)) is None:
        raise StoredFileError(
            f"{store.directory} lacks the released files of {submission.student}'s attempt."
        )
    return copies | submission.files


def read_omitted_files(store: ReleaseStore, manifest_id: str) -> dict[str, bytes] | None:
    """Return the files that a manifest lists, or None if it or any of them is not in `store`."""
    if not re.fullmatch(r"[0-9a-f]{64}", manifest_id):
        return None
    try:
        manifest = (store.directory / f"{manifest_id}.manifest").read_bytes()
        hashes = msgspec.msgpack.decode(manifest, type=Mapping[str, str])
        return {path: bytes(store.contents[sha256]) for path, sha256 in hashes.items()}
    except (FileNotFoundError, msgspec.DecodeError, KeyError):
        return None
