"""Rewrites assignments in course_config.py, preserving the rest of the file and its encoding."""

import ast
import re
import tokenize
from pathlib import Path

from bigrade.course.settings import CONFIG_FILE_NAME


def write_settings(root: Path, **values: object) -> None:
    """Replace all top-level assignments to each name in `values` with a single one.

    It takes the position of the first, or is appended if there was none.
    """
    path = root / CONFIG_FILE_NAME
    for name, value in values.items():
        with tokenize.open(path) as file:
            source = file.read()
        lines = source.rstrip("\n").split("\n")
        line_index = len(lines)
        for statement in reversed(ast.parse(source).body):
            if re.match(rf"{name}(\[.*?\])?(:| \|?=)", ast.unparse(statement)):
                line_index = statement.lineno - 1
                del lines[line_index : statement.end_lineno]
        lines.insert(line_index, f"{name} = {_format_literal(value)}")
        path.write_text("\n".join(lines) + "\n", encoding=file.encoding)


def _format_literal(value: object) -> str:
    if not (isinstance(value, dict) and value):
        return repr(value)
    return "{\n" + "".join(f"    {key!r}: {item!r},\n" for key, item in value.items()) + "}"
