"""Prevents scripts in a student's notebook from running in formgrader's page."""

from pathlib import Path
from typing import Any

from nbconvert.preprocessors import Preprocessor
from nbformat import NotebookNode, from_dict

from bigrade.notebook.markup.image_paths import DirectoryImages, index_stored_images
from bigrade.notebook.markup.images import read_bundle_text
from bigrade.notebook.parsing import Cell
from bigrade.reporting.rendering.content import ContentRenderer

# nbconvert's Markdown filter must find one block of HTML, and no maths or link.
_ENTITIES = {ord(character): f"&#{ord(character)};" for character in "\n\r$\\["}
# MathJax has \href, which can run a script. `contain` clips the content to its container.
_CONTAINER = '<div class="tex2jax_ignore" style="contain: paint; overflow-x: auto">{}</div>'


class SanitisingPreprocessor(Preprocessor):
    """Replaces text cells and outputs, which formgrader shows as raw HTML, with sanitised HTML."""

    def preprocess(self, nb: NotebookNode, resources: Any) -> tuple[NotebookNode, Any]:
        metadata = resources.get("metadata", {})
        files = DirectoryImages(Path(metadata["path"])) if metadata.get("path") else {}
        indexes = index_stored_images(files, metadata.get("name", ""))
        renderer = ContentRenderer(student_images=indexes, instructor_images=indexes[::-1])
        for cell in nb.cells:
            if cell.cell_type == "code":
                _render_outputs(cell, renderer)
            else:
                _render_text_cell(cell, renderer)
        return nb, resources


def _render_outputs(cell: NotebookNode, renderer: ContentRenderer) -> None:
    for output in cell.outputs:
        if "data" in output:
            bundle = {"text/plain": read_bundle_text(output.data, "text/plain")}
            if html := renderer.render_rich_data(output.data):
                bundle["text/html"] = _CONTAINER.format(html)
            output.data, output.metadata = from_dict(bundle), from_dict({})


def _render_text_cell(cell: NotebookNode, renderer: ContentRenderer) -> None:
    text_cell = Cell("markdown", cell.source, "", cell.metadata, cell.pop("attachments", {}))
    if text_cell.has_flag("locked") and not text_cell.has_flag("solution"):
        html = renderer.render_staff_markdown(text_cell.source, text_cell.attachments)
    else:
        html = renderer.render_student_cell(text_cell)
    cell.cell_type = "markdown"
    cell.source = _CONTAINER.format(str(html).translate(_ENTITIES))
