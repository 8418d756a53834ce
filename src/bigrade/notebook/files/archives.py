"""Lists the members of a submitted zip or tar file, in bounded time and memory."""

import bz2
import io
import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice

MAX_MEMBERS = 50_000
MAX_BYTES = 64 << 20  # decompressed, for one archive

_COMPRESSED_SUFFIXES = (".gz", ".tgz", ".bz2", ".tbz2", ".xz", ".txz")
ARCHIVE_SUFFIXES = (".zip", ".tar", ".7z", ".rar", ".zst", *_COMPRESSED_SUFFIXES)

_Member = tuple[str, int, Callable[[], bytes]]  # its path, its size, and a function that reads it


def read_members(
    path: str, data: bytes, should_read: Callable[[str], bool]
) -> dict[str, bytes | None] | None:
    """Return the non-empty files in the archive `data`, or None if it cannot be listed.

    A member's value is None unless `should_read` accepts its path and it fits in `MAX_BYTES`.
    """
    contents: dict[str, bytes | None] = {}
    remaining_bytes = MAX_BYTES
    try:
        for name, size, read in _list_members(path, data):
            if size > 0 and should_read(name) and size <= remaining_bytes:
                contents[name] = read()
                remaining_bytes -= size
            elif size > 0:
                contents[name] = None
    except Exception:  # zipfile, tarfile and each decompressor raise their own types on bad input
        return None
    return contents


def _list_members(path: str, data: bytes) -> Iterator[_Member]:
    if data.startswith(b"PK"):
        return _list_zip(data)
    is_compressed = path.lower().endswith(_COMPRESSED_SUFFIXES)
    content = _decompress_data(data) if is_compressed else data
    if is_compressed and content[257:262] != b"ustar":
        return iter([(path.rpartition(".")[0], len(content), lambda: content)])
    return _list_tar(content)


def _list_zip(data: bytes) -> Iterator[_Member]:
    if data.count(b"PK\x01\x02") > MAX_MEMBERS:  # zipfile would parse all of the directory first
        raise ValueError(f"The archive has more than {MAX_MEMBERS} members.")
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        for entry in archive.infolist():
            name = entry.filename.replace("\\", "/")
            yield name, entry.file_size, partial(_read_zip_member, archive, entry)


def _read_zip_member(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> bytes:
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError(f"zipfile does not bound the output of method {entry.compress_type}.")
    with archive.open(entry) as file:
        return file.read(entry.file_size)


def _list_tar(data: bytes) -> Iterator[_Member]:
    with tarfile.open(fileobj=io.BytesIO(data), mode="r:") as archive:
        for member in islice(archive, MAX_MEMBERS):
            if member.isfile() and (file := archive.extractfile(member)):
                yield member.name.removeprefix("./"), member.size, file.read


def _decompress_data(data: bytes) -> bytes:
    decompressor = (
        zlib.decompressobj(zlib.MAX_WBITS | 16)
        if data.startswith(b"\x1f\x8b")
        else bz2.BZ2Decompressor()
        if data.startswith(b"BZh")
        else lzma.LZMADecompressor(memlimit=2 * MAX_BYTES)
    )
    content = decompressor.decompress(data, MAX_BYTES)
    if not decompressor.eof:
        raise ValueError(f"The stream is truncated, or longer than {MAX_BYTES} bytes.")
    return content
