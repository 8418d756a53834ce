"""Reads each student's files from the zip of a Canvas or Moodle download."""

import re
import zipfile
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import IO

from bigrade.course import Limits
from bigrade.exchange.archive import (
    ZIP_ERRORS,
    format_path,
    get_entry_path,
    is_ignored,
    leave_out_tool_files,
    list_parents,
    read_checkpoints,
    read_entry,
    unpack_upload,
    validate_entry,
    validate_path,
)
from bigrade.exchange.upload_limits import UploadLimitChecker, compute_packed_size
from bigrade.models.errors import BigradeError, LimitExceededError, ValidationError
from bigrade.notebook.files.checkpoints import drop_stale_checkpoints, is_checkpoint
from bigrade.notebook.files.released import ReleaseIndex
from bigrade.notebook.submission import MB, METADATA_FILE_NAMES
from bigrade.services.lms.downloads import Submitter, parse_entry_path

MAX_FILES = 200_000
MAX_UNPACKED_MB = 20_000
MAX_PATH_LENGTH = 1024

# What Canvas adds to the name of a file that is uploaded again, and what a browser adds.
_COPY_SUFFIX_PATTERN = re.compile(r"(-\d{1,2}|-[0-9a-f]{8}-[0-9a-f-]{27}| ?\(\d+\))$")

Entries = list[tuple[str, zipfile.ZipInfo]]  # each with the file name that the student gave it


@dataclass(frozen=True)
class SkippedFile:
    path: str  # in the download
    reason: str


def open_download(download: IO[bytes]) -> zipfile.ZipFile:
    try:
        return zipfile.ZipFile(download)
    except ZIP_ERRORS as error:
        raise ValidationError(f"This is not a zip archive that can be read: {error}.") from None


def group_entries(
    archive: zipfile.ZipFile, release: ReleaseIndex
) -> tuple[dict[Submitter, Entries], list[SkippedFile]]:
    """Return the entries of each submitter, and the files whose paths name no submitter."""
    entries = archive.infolist()
    counted = [e for e in entries if not release.may_contain(get_entry_path(e), e.file_size)]
    if len(counted) > MAX_FILES:
        raise LimitExceededError(f"The zip is past the limit of {MAX_FILES:,} files.")
    if sum(entry.file_size for entry in counted) > MAX_UNPACKED_MB * MB:
        raise LimitExceededError(f"The zip unpacks to more than {MAX_UNPACKED_MB:,} megabytes.")
    entries_by_submitter: dict[Submitter, Entries] = defaultdict(list)
    unmatched = []
    for entry in entries:
        path = get_entry_path(entry)
        if path.endswith(("/", ".DS_Store")) or is_ignored(path):
            continue
        if parsed := len(path) <= MAX_PATH_LENGTH and parse_entry_path(path):
            submitter, name = parsed
            entries_by_submitter[submitter].append((name, entry))
        elif not is_checkpoint(path):
            reason = "its name does not say whose it is"
            unmatched.append(SkippedFile(path[:MAX_PATH_LENGTH], reason))
    if not (entries_by_submitter or unmatched):
        raise ValidationError("The zip holds no files.")
    return entries_by_submitter, unmatched


def read_student_files(
    archive: zipfile.ZipFile,
    entries: Entries,
    released_names: Collection[str],
    limits: Limits,
    release: ReleaseIndex,
) -> tuple[dict[str, bytes], list[SkippedFile]]:
    """Return one student's files by path, and the `entries` that are invalid or past `limits`."""
    files: dict[str, bytes] = {}
    submitter_path = get_entry_path(entries[0][1]).removesuffix(entries[0][0]) if entries else ""
    entries, left_out = leave_out_tool_files(entries, release)
    rejected = _describe_left_out(submitter_path, left_out)
    checkpoints = read_checkpoints(archive, dict(entries), limits)
    quota, directories = UploadLimitChecker(limits, release), set[str]()
    for name, entry in sorted(entries, key=lambda pair: not pair[0].endswith(".ipynb")):
        if is_checkpoint(name):
            continue
        try:
            validate_entry(entry)
            validate_path(name)
            original_name = _strip_copy_suffix(name)
            is_released = original_name in released_names
            counted_name = original_name if is_released and name not in released_names else name
            size = entry.file_size
            if name.lower().endswith(".zip") and not is_released:
                size = max(0, size - compute_packed_size(release))  # checked again once unpacked
                if size <= limits.submission_mb * MB:  # much of it may be left out
                    size = 0
            quota.validate_sizes({counted_name: size})
            added = {name: read_entry(archive, entry)}
            if not is_released:
                added = unpacked = unpack_upload(added, limits, release)
                rejected += _describe_left_out(f"{get_entry_path(entry)}/", unpacked.left_out)
            unpacked_checkpoints = {p: added.pop(p) for p in list(filter(is_checkpoint, added))}
            # Only one source of checkpoints is kept, so that its quota bounds them all.
            checkpoints = checkpoints or unpacked_checkpoints
            added = _resolve_path_conflicts(added, files, directories)
            quota.add_files({counted_name if p == name else p: data for p, data in added.items()})
            files |= added
            directories.update(parent for path in added for parent in list_parents(path))
        except (BigradeError, *ZIP_ERRORS) as error:
            rejected.append(SkippedFile(get_entry_path(entry), str(error)))
    files = {p: data for p, data in files.items() if p.split("/")[0] not in METADATA_FILE_NAMES}
    files = _restore_file_names(files, released_names)
    return drop_stale_checkpoints(files | checkpoints, limits, release), rejected


def _describe_left_out(prefix: str, left_out: Mapping[str, str]) -> list[SkippedFile]:
    return [
        SkippedFile(format_path(prefix + path), f"It is left out: {reason}.")
        for path, reason in left_out.items()
    ]


def _resolve_path_conflicts(
    added: dict[str, bytes], files: Mapping[str, bytes], directories: Collection[str]
) -> dict[str, bytes]:
    """Return `added` without duplicates of `files`, with a prefix if it would overwrite any."""
    if any(files.get(path, data) != data for path, data in added.items()):
        added = {f"{len(files)}-{path}": data for path, data in added.items()}
    for path in added:
        validate_path(path)
        if path in directories or any(parent in files for parent in list_parents(path)):
            raise ValidationError(f"{path!r} needs one name for a file and a directory.")
    return {path: data for path, data in added.items() if path not in files}


def _strip_copy_suffix(name: str) -> str:
    path = PurePosixPath(name)
    return str(path.parent / (_COPY_SUFFIX_PATTERN.sub("", path.stem) + path.suffix))


def _restore_file_names(
    files: Mapping[str, bytes], released_names: Collection[str]
) -> dict[str, bytes]:
    """Rename ps1-2.ipynb to ps1.ipynb and helpers-1.py to helpers.py, unless two names collide."""
    originals = {n: n if n in released_names else _strip_copy_suffix(n) for n in files}
    counts = Counter(originals.values())
    restored = {}
    for name, original in originals.items():
        is_known = original in released_names or original.endswith(".py")
        restored[original if is_known and counts[original] == 1 else name] = files[name]
    return restored
