"""Extracts the text of a released file, including that of archives and exported documents."""

import bz2
import gzip
import html
import io
import json
import lzma
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from bigrade.authoring.build.solution_metadata import iterate_strings
from bigrade.authoring.build.support_files import decode_text

_MAX_MEMBER_BYTES = 16 << 20
_MAX_ARCHIVE_BYTES = 128 << 20
_DECOMPRESSORS: dict[str, Callable[[io.BytesIO], Any]] = {
    "gz": gzip.open,
    "bz2": bz2.open,
    "xz": lzma.open,
}
_ARCHIVE_ERRORS = (
    *(zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError),
    *(OSError, EOFError, RuntimeError),  # RuntimeError: encrypted, or an unknown compression
)


def extract_texts(name: str, data: bytes) -> Iterator[tuple[str, str]]:
    """Yield the name and text of the file, then of each of its members if it is an archive."""
    yield name, _extract_text(name, data)
    remaining_bytes = _MAX_ARCHIVE_BYTES
    with suppress(*_ARCHIVE_ERRORS):
        for member_name, content in _read_members(name, data):
            yield f"{name} ({member_name})", _extract_text(member_name, content)
            if (remaining_bytes := remaining_bytes - len(content)) <= 0:
                break


def _extract_text(name: str, data: bytes) -> str:
    """A notebook's text is all its strings, so that outputs and metadata count too."""
    if name.endswith((".ipynb", ".json")):
        with suppress(ValueError):
            return "".join(iterate_strings(json.loads(data)))
    if name.endswith((".html", ".htm", ".xml")):
        return html.unescape(re.sub(r"<[^<>]*>", "", decode_text(data)))
    return decode_text(data)


def _read_members(name: str, data: bytes) -> Iterator[tuple[str, bytes]]:
    stem, _, suffix = name.rpartition(".")
    if data.startswith(b"PK\3\4"):  # also .docx and .xlsx
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            for info in archive.infolist():
                with archive.open(info) as member:
                    yield info.filename, member.read(_MAX_MEMBER_BYTES)
    elif suffix in ("tar", "tgz") or stem.endswith(".tar"):
        with tarfile.open(fileobj=io.BytesIO(data)) as tar:
            for entry in tar:
                if entry.isfile() and (content := tar.extractfile(entry)):
                    yield entry.name, content.read(_MAX_MEMBER_BYTES)
    elif suffix in _DECOMPRESSORS:
        with _DECOMPRESSORS[suffix](io.BytesIO(data)) as stream:
            yield stem, stream.read(_MAX_MEMBER_BYTES)
