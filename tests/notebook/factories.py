"""Builds assignments in memory, and scores their cells with `exec` in place of the sandbox."""

from contextlib import suppress

from msgspec import structs

from bigrade.notebook.parsing import Cell, Notebook
from bigrade.notebook.template import NotebookTemplate, TemplateCell

STUB = "# YOUR CODE HERE\nraise NotImplementedError()"


def create_answer_cell(grade_id, solution, stub=STUB, points=None, cell_type="code"):
    metadata = {"nbgrader": {"grade_id": grade_id, "solution": True}}
    return TemplateCell(Cell(cell_type, stub, metadata=metadata), "answer", solution, points)


def create_test_cell(grade_id, source):
    metadata = {"nbgrader": {"grade_id": grade_id, "grade": True}}
    return TemplateCell(Cell("code", source, metadata=metadata), "test", source, 1)


def create_plain_cell(source, cell_type="code", cell_id=""):
    return TemplateCell(Cell(cell_type, source, cell_id), "plain", source)


def create_template(*cells, name="notebook"):
    return NotebookTemplate(name, cells, {})


def edit_cell(template_cell, source):
    return structs.replace(template_cell.released, source=source)


def create_notebook(*entries):
    """Each entry is an unedited `TemplateCell`, a `Cell`, or the source of an added code cell."""
    cells = (Cell("code", e) if isinstance(e, str) else getattr(e, "released", e) for e in entries)
    return Notebook(tuple(cells), {})


def execute_cells(cells):
    """Run (test id or None, source) pairs. Return whether each test passed, by its id."""
    namespace, passed = {}, {}
    for test_id, source in cells:
        passed[test_id] = False
        with suppress(Exception):
            exec(source, namespace)
            passed[test_id] = True
    passed.pop(None, None)
    return passed


def score_in_order(notebook):
    code = (cell for cell in notebook.cells if cell.cell_type == "code")
    return execute_cells((c.grade_id if c.has_flag("grade") else None, c.source) for c in code)


def score_rebuilt(rebuilt):
    cells = []
    for cell in rebuilt.cells:
        if cell.is_executable:
            cells += [(None, source) for source in cell.sources]
        elif cell.template_cell and cell.template_cell.role == "test":
            cells.append((cell.template_cell.released.grade_id, cell.template_cell.full_source))
    return execute_cells(cells)
