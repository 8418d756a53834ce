"""Packs and unpacks the exchange's zip archives in memory. No entry is extracted to disk."""

import io
import re
import stat
import time
import zipfile
import zlib
from collections.abc import Collection, Mapping
from contextlib import suppress

from bigrade.course import Limits
from bigrade.exchange.upload_limits import UploadLimitChecker
from bigrade.models.errors import LimitExceededError, ValidationError
from bigrade.notebook.files.checkpoints import (
    CHECKPOINT_DIRECTORY,
    drop_stale_checkpoints,
    is_checkpoint,
    limit_checkpoints,
)
from bigrade.notebook.files.released import MAX_COPIES, NO_RELEASE, ReleaseIndex, match_copies
from bigrade.notebook.files.tool_files import find_enclosing_key, find_tool_files
from bigrade.notebook.submission import IGNORED_NAMES, MANIFEST_FILE_NAME, MAX_DEPTH

# What zipfile raises on a damaged or encrypted archive.
ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OverflowError)

MAX_LEFT_OUT_ENTRIES = 200_000  # a large conda environment has about half as many

Entries = list[tuple[str, zipfile.ZipInfo]]  # each with its path in the submission

_ENTRY_SIGNATURE = b"PK\x01\x02"  # starts each entry of a zip's central directory
_MANIFEST_ENTRY_BYTES = 1024  # for a path and its hash
_UTF8_FLAG = 0x800  # in `ZipInfo.flag_bits`
# zipfile decompresses the other types without a limit.
_BOUNDED_COMPRESSION_TYPES = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)


class FileSet(dict[str, bytes]):
    """File contents by path, the paths that have the executable bit, and why any were left out."""

    def __init__(
        self,
        files: Mapping[str, bytes],
        executables: Collection[str] = (),
        left_out: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(files)
        self.executables = frozenset(executables)
        self.left_out = dict(left_out or {})  # a directory's path ends in "/"


def get_executables(files: Mapping[str, bytes]) -> frozenset[str]:
    return files.executables if isinstance(files, FileSet) else frozenset()


def pack_files(files: Mapping[str, bytes]) -> bytes:
    buffer, executables, now = io.BytesIO(), get_executables(files), time.localtime()[:6]
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, data in sorted(files.items()):
            entry = zipfile.ZipInfo(name, now)
            entry.external_attr = (stat.S_IFREG | (0o755 if name in executables else 0o644)) << 16
            archive.writestr(entry, data, zipfile.ZIP_DEFLATED, compresslevel=1)
    return buffer.getvalue()


def unpack_files(
    data: bytes, limits: Limits | None = None, release: ReleaseIndex = NO_RELEASE
) -> FileSet:
    """Return the files of the zip `data` by path. Raise if any entry is unsafe.

    With `limits`, it is a student's upload: what tools created, and what cannot be stored, is left
    out. Unchanged copies of the files in `release` count against none of the `limits`.
    """
    # zipfile parses the whole central directory before its entries can be counted. The margins
    # are for directories, the resource forks that macOS adds, and nested archives.
    exempt_count = MAX_LEFT_OUT_ENTRIES + 4 * MAX_COPIES * len(release.files)
    if limits and data.count(_ENTRY_SIGNATURE) > 20 * limits.files + exempt_count:
        raise LimitExceededError(f"The archive holds more than the limit of {limits.files} files.")
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            kept = [(get_entry_path(each), each) for each in archive.infolist()]
            left_out: dict[str, str] = {}
            if limits:
                kept, left_out = _filter_upload_entries(kept, release)
            entries = _select_file_entries(kept)
            if limits:
                files = _read_within_limits(archive, entries, limits, release)
            else:
                files = {name: read_entry(archive, entry) for name, entry in entries.items()}
    except ZIP_ERRORS as error:
        raise ValidationError(f"This is not a zip archive that can be read: {error}") from None
    executables = [name for name in files if entries[name].external_attr >> 16 & stat.S_IXUSR]
    return FileSet(files, executables, left_out)


def _filter_upload_entries(
    entries: Entries, release: ReleaseIndex
) -> tuple[Entries, dict[str, str]]:
    """Return the `entries` that may be work, and why each other file or directory is left out.

    A notebook that cannot be stored is kept, so that `validate_entry` refuses it.
    """
    for path, _ in entries:
        _validate_containment(path.removesuffix("/"))
    entries, left_out = leave_out_tool_files(entries, release)
    kept = []
    for path, entry in entries:
        if not path.endswith(".ipynb") and (reason := _describe_unstorable(path, entry)):
            left_out[path] = reason
        else:
            kept.append((path, entry))
    return kept, left_out


def leave_out_tool_files(entries: Entries, release: ReleaseIndex) -> tuple[Entries, dict[str, str]]:
    """Return the files in `entries` that no tool created, and what each other path is."""
    entries = [pair for pair in entries if not _is_silently_ignored(pair[0])]
    tool_files = find_tool_files([path for path, _ in entries], release.paths)
    return [pair for pair in entries if not find_enclosing_key(pair[0], tool_files)], tool_files


def _is_silently_ignored(path: str) -> bool:
    """Directory entries and these files are in most uploads, so a remark would be noise."""
    name = path.rpartition("/")[2]
    is_finder_file = name == ".DS_Store" or name.startswith("._")
    return not name or is_finder_file or (is_ignored(path) and "/.git/" not in f"/{path}")


def _describe_unstorable(path: str, entry: zipfile.ZipInfo) -> str | None:
    if not _is_plain_entry(entry):
        return "it is a link or a device"
    try:
        validate_path(path)
    except ValidationError:
        return "its name cannot be stored"
    return None


def _is_plain_entry(entry: zipfile.ZipInfo) -> bool:
    return stat.S_IFMT(entry.external_attr >> 16) in (0, stat.S_IFREG, stat.S_IFDIR)


def format_left_out(left_out: Mapping[str, str]) -> list[str]:
    """Return a printable line for each path of `left_out`, for the receipt."""
    return [f"{format_path(path)[:150]}: {reason}" for path, reason in left_out.items()]


def format_path(path: str) -> str:
    return path if path.isprintable() else repr(path)


def read_entry(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> bytes:
    """Decompress no more than the size that `entry` declares."""
    with archive.open(entry) as file:
        return file.read(entry.file_size)


def read_checkpoints(
    archive: zipfile.ZipFile, entries: Mapping[str, zipfile.ZipInfo], limits: Limits
) -> dict[str, bytes]:
    """Read the checkpoints among `entries`. A damaged or oversized one is left out."""
    sizes = {name: entry.file_size for name, entry in entries.items() if is_checkpoint(name)}
    checkpoints = {}
    for name in limit_checkpoints(sizes, limits):
        with suppress(ValidationError, *ZIP_ERRORS):
            validate_path(name)
            validate_entry(entries[name])
            if not is_ignored(get_entry_path(entries[name])):
                checkpoints[name] = read_entry(archive, entries[name])
    return checkpoints


def _read_within_limits(
    archive: zipfile.ZipFile,
    entries: Mapping[str, zipfile.ZipInfo],
    limits: Limits,
    release: ReleaseIndex,
) -> dict[str, bytes]:
    quota, files = UploadLimitChecker(limits, release), {}
    sizes = {name: entry.file_size for name, entry in entries.items() if not is_checkpoint(name)}
    max_manifest_bytes = _MANIFEST_ENTRY_BYTES * MAX_COPIES * len(release.files)
    if 0 < sizes.get(MANIFEST_FILE_NAME, 0) < max_manifest_bytes:
        del sizes[MANIFEST_FILE_NAME]
        files[MANIFEST_FILE_NAME] = read_entry(archive, entries[MANIFEST_FILE_NAME])
    quota.validate_sizes(sizes)
    for name in sizes:
        files[name] = read_entry(archive, entries[name])
        quota.add_files({name: files[name]})
    return drop_stale_checkpoints(
        files | read_checkpoints(archive, entries, limits), limits, release
    )


def unpack_upload(
    files: dict[str, bytes], limits: Limits, release: ReleaseIndex = NO_RELEASE
) -> FileSet:
    """Return `files`, with a single zip replaced by its contents unless a notebook is beside it."""
    entries = [(name, zipfile.ZipInfo()) for name in files]
    kept, left_out = _filter_upload_entries(entries, release)
    files = {name: files[name] for name, _ in kept}
    own_names = files.keys() - match_copies(files, release).hashes.keys()
    zip_names = [name for name in own_names if name.lower().endswith(".zip")]
    if len(zip_names) != 1 or any(name.endswith(".ipynb") for name in own_names):
        return FileSet(files, left_out=left_out)
    (zip_name,) = zip_names
    other_files = {name: data for name, data in files.items() if name != zip_name}
    unpacked = unpack_files(files[zip_name], limits, release)
    contents = _strip_common_directory(unpacked)
    if duplicates := sorted(contents.keys() & other_files.keys()):
        raise ValidationError(
            f"{duplicates[0]} is both in {zip_name} and beside it. Hand in one of them."
        )
    merged = contents | other_files
    validate_paths(merged)
    UploadLimitChecker(limits, release).add_files(merged)
    return FileSet(merged, left_out=left_out | unpacked.left_out)


def _strip_common_directory(files: dict[str, bytes]) -> dict[str, bytes]:
    """Remove the leading directories that all paths share, as in a zip of one directory."""
    while True:
        roots = {name.partition("/")[0] for name in files}
        if len(roots) != 1 or not roots.isdisjoint((*files, CHECKPOINT_DIRECTORY)):
            return files
        files = {name.partition("/")[2]: data for name, data in files.items()}


def validate_paths(paths: Collection[str]) -> None:
    """Raise unless all `paths` can be written inside one directory."""
    for name in paths:
        validate_path(name)
        if any(parent in paths for parent in list_parents(name)):
            raise ValidationError(f"{name!r} is inside something that is a file.")


def list_parents(path: str) -> list[str]:
    return [path[: separator.start()] for separator in re.finditer("/", path)]


def is_ignored(path: str) -> bool:
    """Return whether `path` is in a directory that tools create. Checkpoints may hold work."""
    parts = path.split("/")
    return not IGNORED_NAMES.isdisjoint(parts[:-2] if is_checkpoint(path) else parts)


def _validate_containment(name: str) -> None:
    if {"", ".", ".."} & {*re.split(r"[/\\]", name)} or re.match(r"[A-Za-z]:[/\\]", name):
        raise ValidationError(f"The path {name[:200]!r} leads out of the assignment's directory.")


def validate_path(name: str) -> None:
    _validate_containment(name)
    if (
        len(name.split("/")) > MAX_DEPTH + 1
        or len(name) > 512
        or max(map(len, name.encode().split(b"/"))) > 255
    ):
        raise ValidationError(f"The path {name[:200]!r} is too long or too deep.")
    if re.search(r"[\x00-\x1f]", name):
        raise ValidationError(f"The name {name!r} holds a control character.")


def get_entry_path(entry: zipfile.ZipInfo) -> str:
    """Return the POSIX path. PowerShell writes backslashes, and macOS omits the UTF-8 flag."""
    path = entry.filename.replace("\\", "/")
    if not entry.flag_bits & _UTF8_FLAG:
        with suppress(UnicodeError):
            return path.encode("cp437").decode()
    return path


def validate_entry(entry: zipfile.ZipInfo) -> None:
    """Raise if `entry` has an unsafe path, file type or compression type."""
    name = get_entry_path(entry)
    validate_path(name.removesuffix("/"))
    if not _is_plain_entry(entry):
        raise ValidationError(f"{name} is a link or a device. Only plain files can be handed in.")
    if entry.compress_type not in _BOUNDED_COMPRESSION_TYPES:
        raise ValidationError(f"{name} is compressed in an unusual way. Use ordinary zip.")


def _select_file_entries(all_entries: Entries) -> dict[str, zipfile.ZipInfo]:
    """Validate every entry. Return those that are neither directories nor ignored, by path."""
    selected = []
    for path, entry in all_entries:
        validate_entry(entry)
        if not (path.endswith("/") or is_ignored(path)):
            selected.append((path, entry))
    entries = dict(selected)
    if len(entries) < len(selected):
        raise ValidationError("The archive holds two files of the same name.")
    validate_paths(entries)
    return entries
