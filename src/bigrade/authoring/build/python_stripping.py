"""Removes the solutions, hidden tests and mark schemes from a Python file."""

import ast
import re
import warnings
from collections.abc import Iterator

from bigrade.notebook.markers import Delimiters, Markers
from bigrade.notebook.python_source import decode_python

_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")  # `splitlines` also splits at form feeds
_NumberedLine = tuple[int, str]


class MarkerError(Exception):
    """The markers of a file are invalid. The message does not name the file."""


def create_stub(data: bytes, markers: Markers) -> bytes:
    """Return the students' version of `data`, with the same encoding and newlines."""
    source, encoding = decode_python(data)
    stripped = _strip_source(source, markers, placeholder="")
    if marker := markers.find_misspelt_marker(stripped):
        raise MarkerError(
            f"{marker!r} is not a marker, so students would get what it should hide. "
            "Check its spelling and capitals"
        )
    if stripped == source:
        return data
    if _find_syntax_error(stripped) and not _find_syntax_error(source):
        stripped = _strip_source(source, markers, placeholder="pass")  # a block may be empty now
        if error := _find_syntax_error(stripped):
            raise MarkerError(
                f"its stub is not valid Python ({error.msg}). "
                "Put the markers around whole statements"
            )
    try:
        return stripped.encode(encoding, "surrogateescape")
    except UnicodeEncodeError:
        raise MarkerError(f"ClearSolutions.code_stub cannot be encoded in {encoding}") from None


def _strip_source(source: str, markers: Markers, placeholder: str) -> str:
    """Replace solutions by the code stub, and the other regions by `placeholder`."""
    lines = list(enumerate(_LINE.findall(source), 1))
    has_code = any(map(_is_code, markers.code_stub.splitlines()))
    stub = markers.code_stub.splitlines() + ([] if has_code else placeholder.splitlines())
    lines = list(_replace_regions(lines, markers.solution, stub))
    for delimiters in (markers.hidden_tests, markers.mark_scheme):
        lines = list(_replace_regions(lines, delimiters, placeholder.splitlines()))
    return "".join(line for _, line in lines)


def _replace_regions(
    lines: list[_NumberedLine], delimiters: Delimiters, replacement: list[str]
) -> Iterator[_NumberedLine]:
    begin, end = delimiters
    region: list[str] = []
    begin_number = 0
    for number, line in lines:
        if _has_delimiter(line, begin):
            if region:
                raise MarkerError(f"line {number} has {begin} inside another {begin}")
            region, begin_number = [line], number
        elif _has_delimiter(line, end):
            if not region:
                raise MarkerError(f"line {number} has {end} without {begin}")
            # A comment may have any indentation, so the code's takes precedence over the marker's.
            first_line = next(filter(_is_code, region), region[0])
            indentation = first_line.removesuffix(first_line.lstrip(" \t"))
            newline = region[0].removeprefix(region[0].rstrip("\r\n"))
            yield from ((begin_number, f"{indentation}{text}{newline}") for text in replacement)
            region = []
        elif region:
            region.append(line)
        else:
            yield number, line
    if region:
        raise MarkerError(f"line {begin_number} has {begin} without {end}")


def _has_delimiter(line: str, delimiter: str) -> bool:
    """As in nbgrader, it may be anywhere in `line`. A quoted one after other text is a mention."""
    if delimiter not in line:
        return False
    return not re.search(rf"""\w.*(["'`])[# ]*{re.escape(delimiter)}.*\1""", line)


def _is_code(line: str) -> bool:
    return bool(line.strip()) and not line.lstrip().startswith("#")


def _find_syntax_error(source: str) -> SyntaxError | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            ast.parse(source.encode(errors="replace").decode())
    except SyntaxError as error:
        return error
    return None
