"""Renders a rebuilt notebook's cells as HTML, and caches the instructor's for the class."""

import re
from collections.abc import Iterator
from functools import lru_cache

import msgspec
from markupsafe import Markup

from bigrade.notebook.parsing import Cell, Notebook, parse_notebook
from bigrade.notebook.template import DEMO_TAG
from bigrade.reporting.rendering import text
from bigrade.reporting.rendering.content import ContentRenderer

_HEADING = re.compile(r"^#{1,3} +(.+)", re.MULTILINE)
_CELL = Markup('<div class="cell rendered">{}</div>')
_ANSWER = Markup('<div class="cell answer rendered"><p class="label">Your answer</p>{}</div>')
_PROVIDED_CODE = Markup('<details class="cell rendered"><summary>{}</summary>{}</details>')
_COLLAPSED = Markup('<details class="lesson"><summary>{}</summary>{}</details>')

_RenderedCell = tuple[str, Markup]  # a cell's markdown, if any, and its HTML


class NotebookRenderer:
    """Renders the student notebooks that were rebuilt from one released notebook."""

    def __init__(self, released: Notebook) -> None:
        self._sources = {cell.source for cell in released.cells if not cell.has_flag("solution")}
        self._rendered: dict[tuple[str, str, str], Markup] = {}

    def render_cells(
        self, rebuilt: bytes, renderer: ContentRenderer
    ) -> Iterator[tuple[str, Markup]]:
        """Yield grade ids and HTML. Lesson cells, except question statements, are collapsed."""
        lesson_cells: list[_RenderedCell] = []
        for cell, html in self._render_each_cell(rebuilt, renderer):
            if not (self._is_student_cell(cell) or cell.has_flag("grade") or cell.has_flag("task")):
                lesson_cells.append((cell.source if cell.cell_type == "markdown" else "", html))
                continue
            yield "", _render_question_preamble(*lesson_cells)
            yield cell.grade_id, html
            lesson_cells = []
        yield "", _render_collapsed(*lesson_cells)

    def _is_student_cell(self, cell: Cell) -> bool:
        return cell.has_flag("solution") or not (cell.grade_id or cell.source in self._sources)

    def _render_each_cell(
        self, rebuilt: bytes, renderer: ContentRenderer
    ) -> Iterator[tuple[Cell, Markup]]:
        raw_cells = msgspec.json.decode(rebuilt)["cells"]
        for cell, raw_cell in zip(parse_notebook(rebuilt).cells, raw_cells, strict=True):
            if not (cell.source.strip() or cell.has_flag("solution")):
                continue
            outputs = raw_cell.get("outputs", ())
            if self._is_student_cell(cell):
                body = renderer.render_student_cell(cell) + renderer.render_outputs(outputs)
                html = (_ANSWER if cell.grade_id else _CELL).format(body)
            else:
                html = self._render_instructor_cell(cell, renderer)
                if outputs and not cell.has_flag("grade"):  # a test's verdict is rendered apart
                    html += _CELL.format(renderer.render_outputs(outputs))
            yield cell, html

    def _render_instructor_cell(self, cell: Cell, renderer: ContentRenderer) -> Markup:
        key = cell.cell_type, cell.grade_id, cell.source
        if key not in self._rendered:
            if cell.cell_type != "code":
                html = _CELL.format(renderer.render_staff_markdown(cell.source, cell.attachments))
                if "<img" in html:  # depends on the submission's files and on the rest of the page
                    return html
            elif cell.has_flag("grade"):
                html = _PROVIDED_CODE.format("Visible checks", text.render_code(cell.source))
            elif DEMO_TAG in cell.metadata.get("tags", ()):
                html = _PROVIDED_CODE.format(
                    "Demonstration (not run)", text.render_code(cell.source)
                )
            else:
                html = _CELL.format(text.render_code(cell.source))
            self._rendered[key] = html
        return self._rendered[key]


@lru_cache(maxsize=64)
def _render_question_preamble(*lesson_cells: _RenderedCell) -> Markup:
    """Render the cells before an answer, and collapse those before the last heading."""
    statement_index = max(
        (index for index, (source, _) in enumerate(lesson_cells) if _HEADING.search(source)),
        default=0,
    )
    return _render_collapsed(*lesson_cells[:statement_index]) + Markup().join(
        html for _, html in lesson_cells[statement_index:]
    )


@lru_cache(maxsize=64)
def _render_collapsed(*lesson_cells: _RenderedCell) -> Markup:
    if not lesson_cells:
        return Markup()
    title = " · ".join(
        heading for source, _ in lesson_cells for heading in _HEADING.findall(source)
    )
    return _COLLAPSED.format(
        text.render_inline(title or "The lesson goes on"),
        Markup().join(html for _, html in lesson_cells),
    )
