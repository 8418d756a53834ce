"""Parses a notebook file into cells. Stored outputs are never read, as they can be forged."""

import json
from functools import cached_property
from typing import Any

import msgspec
from msgspec import Struct

_FLAGS = ("solution", "locked", "grade", "task")


class UnreadableNotebookError(Exception):
    """The file cannot be parsed as a notebook. The message is a clause that gives the cause."""


class Cell(Struct, frozen=True, dict=True):
    cell_type: str
    source: str
    id: str = ""
    metadata: dict[str, Any] = {}
    attachments: dict[str, Any] = {}

    def has_flag(self, flag: str) -> bool:
        """Return whether nbgrader's metadata sets `flag`: grade, solution, locked or task."""
        nbgrader = self.metadata.get("nbgrader")
        return isinstance(nbgrader, dict) and bool(nbgrader.get(flag))

    @cached_property
    def grade_id(self) -> str:
        """nbgrader's name for the cell, or "" for a cell with none of its flags."""
        nbgrader = self.metadata.get("nbgrader")
        is_named = isinstance(nbgrader, dict) and any(map(nbgrader.get, _FLAGS))
        return str(self.metadata["nbgrader"].get("grade_id", "")) if is_named else ""


class Notebook(Struct, frozen=True):
    cells: tuple[Cell, ...]
    metadata: dict[str, Any]


def parse_notebook(data: bytes, max_cells: int | None = None) -> Notebook:
    """Parse nbformat 3 or 4, as leniently as Jupyter does. Raises `UnreadableNotebookError`."""
    if not data.strip():
        raise UnreadableNotebookError("the file is empty")
    try:
        document = json.loads(data)
    except RecursionError:
        raise UnreadableNotebookError("its JSON is nested too deeply") from None
    except ValueError as error:
        is_json = b"{" in data[:8]
        problem = f"is cut short or damaged ({error})" if is_json else "is not a notebook"
        raise UnreadableNotebookError(f"the file {problem}") from None
    try:
        stored = msgspec.convert(document, _StoredNotebook)
    except msgspec.ValidationError as error:
        raise UnreadableNotebookError(f"the file is JSON but not a notebook ({error})") from None
    if stored.cells is None and not stored.worksheets:
        raise UnreadableNotebookError("the file is JSON but not a notebook (it has no cells)")
    cells = stored.cells or [cell for worksheet in stored.worksheets for cell in worksheet.cells]
    if max_cells is not None and len(cells) > max_cells:
        raise UnreadableNotebookError(
            f"it has {len(cells):,} cells, and the limit is {max_cells:,}"
        )
    return Notebook(tuple(map(_convert_cell, cells)), _coerce_to_dict(stored.metadata))


class _StoredCell(Struct):
    cell_type: str = "code"
    source: str | list[str] | None = None
    input: str | list[str] | None = None  # nbformat 3's name for a code cell's source
    id: Any = None
    metadata: Any = None
    attachments: Any = None


class _Worksheet(Struct):
    cells: list[_StoredCell]


class _StoredNotebook(Struct):
    cells: list[_StoredCell] | None = None
    worksheets: list[_Worksheet] = []
    metadata: Any = None


def _convert_cell(stored: _StoredCell) -> Cell:
    text = "".join(stored.source or stored.input or "")
    text = text.encode(errors="replace").decode()  # JSON can contain a lone surrogate
    return Cell(
        stored.cell_type if stored.cell_type in ("code", "raw") else "markdown",
        text.replace("\r\n", "\n").replace("\r", "\n"),
        stored.id if isinstance(stored.id, str) else "",
        _coerce_to_dict(stored.metadata),
        _coerce_to_dict(stored.attachments),
    )


def _coerce_to_dict(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}
