"""Removes the solutions and hidden tests from a notebook, with nbgrader's preprocessors."""

import logging
import re
import warnings
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from copy import deepcopy
from itertools import count
from pathlib import Path
from typing import Any

import nbformat
from nbformat import NotebookNode
from nbgrader import preprocessors as stock
from nbgrader.converters import GenerateAssignment
from nbgrader.nbgraderformat import MetadataValidator, SchemaTooOldError
from traitlets.config.loader import Config
from traitlets.utils.importstring import import_item

from bigrade.authoring.build.otter import find_otter_syntax
from bigrade.authoring.build.solution_metadata import remove_solution_metadata
from bigrade.course import Course
from bigrade.models.errors import BigradeError, ValidationError
from bigrade.notebook.markers import Markers
from bigrade.notebook.parsing import UnreadableNotebookError, parse_notebook

# The preprocessors log a traceback and the cell's source before they raise. One message is enough.
_SILENT_LOGGER = logging.Logger(__name__, logging.CRITICAL)
_ANSI_COLOUR = re.compile(r"\x1b\[[\d;]*m")


def strip_notebook(
    course: Course, path: Path, config: Config, markers: Markers
) -> tuple[bytes, dict[str, str]]:
    """Return the released notebook, and each cell's source with its hidden tests by grade id.

    These are the steps of `nbgrader generate_assignment`, except the one that writes the gradebook.
    """
    resources = {
        "metadata": {"name": path.stem, "path": str(path.parent)},
        "nbgrader": {"assignment": path.parent.name, "notebook": path.stem, "student": "."},
    }
    sources: dict[str, str] = {}
    location = str(path.relative_to(course.root))
    with _report_errors_at(location), chdir(course.root):
        notebook = _read_source_notebook(path, markers)
        _upgrade_metadata(notebook, location)
        original = deepcopy(notebook)
        for preprocessor in _create_preprocessors(config):
            if isinstance(preprocessor, stock.ClearMarkScheme):
                preprocessor.check_attachment_leakage = False  # see remove_solution_metadata
            if isinstance(preprocessor, stock.SaveCells):
                sources = {_get_grade_id(cell): cell.source for cell in notebook.cells}
            elif isinstance(preprocessor, stock.CheckCellMetadata):
                _validate_metadata(notebook, location)
            else:
                _add_cell_location_to_errors(preprocessor, location)
                notebook, resources = preprocessor(notebook, resources)
            if isinstance(preprocessor, stock.IncludeHeaderFooter):
                original = deepcopy(notebook)
        remove_solution_metadata(notebook, original)
        _assign_stable_cell_ids(notebook)
        nbformat.validate(notebook, relax_add_props=True)  # as nbconvert does
        return f"{nbformat.writes(notebook)}\n".encode(), sources


def _read_source_notebook(path: Path, markers: Markers) -> NotebookNode:
    """Parse `path`. Unlike `nbformat.read`, assign no random id to a cell that lacks one."""
    data = path.read_bytes()
    parsed = parse_notebook(data)  # its errors name the cause, unlike nbformat's
    if evidence := find_otter_syntax(parsed):
        raise UnreadableNotebookError(
            f"it is an otter-grader notebook ({evidence}), and bigrade reads nbgrader's format. "
            "Mark its answer and test cells with nbgrader's Create Assignment toolbar and delete "
            "otter's delimiters and configuration, or move it out of solutions/"
        )
    for number, cell in enumerate(parsed.cells, 1):
        for begin, end in markers.regions:
            # nbgrader silently drops the unmatched line, and releases the lines above it.
            end_lines = re.findall(rf"(?m)^[^\w\n]*{re.escape(end)}[^\w\n]*$", cell.source)
            if end_lines and cell.source.count(begin) < cell.source.count(end):
                raise UnreadableNotebookError(f"cell {number} has {end} without {begin}")
    notebook = nbformat.reader.reads(data.decode("utf-8-sig"))
    if notebook.nbformat < 4:
        notebook = nbformat.convert(notebook, 4)
        for cell in notebook.cells:
            del cell["id"]
    return notebook  # type: ignore[no-any-return]


def _upgrade_metadata(notebook: NotebookNode, location: str) -> None:
    """Apply `nbgrader update`, and convert points from strings in every schema version."""
    validator = MetadataValidator()
    validator.log = validator.v1.log = validator.v2.log = _SILENT_LOGGER
    for index, cell in enumerate(notebook.cells):
        with _report_errors_at(_format_cell_location(location, cell, index)):
            validator.upgrade_cell_metadata(cell)
            points = cell.metadata.get("nbgrader", {}).get("points")
            if isinstance(points, str) and re.fullmatch(r"\s*(\d+\.?\d*|\.\d+)\s*", points):
                cell.metadata.nbgrader.points = float(points)


def _create_preprocessors(config: Config) -> Iterator[Any]:
    for preprocessor in GenerateAssignment(config=config).preprocessors:
        if isinstance(preprocessor, str):
            preprocessor = import_item(preprocessor)
        yield (
            preprocessor(config=config, log=_SILENT_LOGGER)
            if isinstance(preprocessor, type)
            else preprocessor
        )


def _assign_stable_cell_ids(notebook: NotebookNode) -> None:
    """Number the cell ids that are missing or repeated. Ids exist from nbformat 4.5 on."""
    existing_ids = {cell.get("id") for cell in notebook.cells}
    unused_ids = (name for number in count(1) if (name := f"cell-{number}") not in existing_ids)
    seen_ids = {None}
    for cell in notebook.cells:
        if notebook.nbformat_minor < 5:
            cell.pop("id", None)
        elif cell.get("id") in seen_ids:
            cell["id"] = next(unused_ids)
        seen_ids.add(cell.get("id"))


def _validate_metadata(notebook: NotebookNode, location: str) -> None:
    """Run the checks of `CheckCellMetadata`, which reports every cause as 'may be corrupted'."""
    validator = MetadataValidator()
    validator.log = _SILENT_LOGGER
    for index, cell in enumerate(notebook.cells):
        with _report_errors_at(_format_cell_location(location, cell, index)):
            validator.validate_cell(cell)
    grade_ids = [name for cell in notebook.cells if (name := _get_grade_id(cell))]
    if duplicates := [name for name in grade_ids if grade_ids.count(name) > 1]:
        raise ValidationError(f"{location}: two cells have the grade id {duplicates[0]}.")


def _add_cell_location_to_errors(preprocessor: Any, location: str) -> None:
    if not (original_method := getattr(preprocessor, "preprocess_cell", None)):
        return

    def preprocess_cell(cell: NotebookNode, resources: Any, index: int) -> Any:
        with _report_errors_at(_format_cell_location(location, cell, index)):
            return original_method(cell, resources, index)

    preprocessor.preprocess_cell = preprocess_cell


def _get_grade_id(cell: NotebookNode) -> str:
    metadata = cell.metadata.get("nbgrader", {})
    has_flag = any(metadata.get(flag) for flag in ("grade", "solution", "locked", "task"))
    return str(metadata.get("grade_id", "")) if has_flag else ""


def _format_cell_location(location: str, cell: NotebookNode, index: int) -> str:
    name = _get_grade_id(cell)
    return f"{location}, cell {index + 1}" + (f" ({name})" if name else "")


@contextmanager
def _report_errors_at(location: str) -> Iterator[None]:
    """Convert the exceptions of nbgrader, which name no cell, to errors that name `location`."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except BigradeError:
        raise
    except SchemaTooOldError:  # from IncludeHeaderFooter, which reads its own files
        raise ValidationError(
            f"{location}: the header or footer has old metadata. Run `nbgrader update` on it."
        ) from None
    except Exception as error:
        raise ValidationError(f"{location}: {_describe_error(error)}.") from error


def _describe_error(error: Exception) -> str:
    if hasattr(error, "ename") and hasattr(error, "evalue"):  # from AUTOTEST's kernel
        return _ANSI_COLOUR.sub("", f"it raises {error.ename}: {error.evalue}")
    if isinstance(error, KeyError):
        return f"{error} is missing"
    text = " ".join(str(getattr(error, "message", error)).split()).rstrip(".")
    return text[:300] or "AUTOTEST lines belong in a test cell"  # which nbgrader raises bare
