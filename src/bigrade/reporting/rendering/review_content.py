"""Renders a student's work and the instructor's solution as sanitised, anonymised HTML."""

from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from markupsafe import Markup

from bigrade import gradebook as gb
from bigrade.models.errors import BigradeError
from bigrade.notebook.markup.image_paths import DirectoryImages, ImageIndex, index_stored_images
from bigrade.notebook.parsing import Cell, Notebook, UnreadableNotebookError, parse_notebook
from bigrade.notebook.template import Question, TemplateCell, read_template
from bigrade.reporting.analytics.cohort import Cohort
from bigrade.reporting.rendering.content import ContentRenderer
from bigrade.reporting.rendering.notebook import NotebookRenderer
from bigrade.reporting.rendering.text import render_code, render_preformatted

MAX_PREVIEW_FILES = 20  # of one submission
MAX_PREVIEW_LENGTH = 30_000  # characters of one file

RenderedCells = list[tuple[str, Markup]]  # (grade id or "", HTML)


class RenderedSolution(NamedTuple):
    prompt: Markup  # the last of the instructor's Markdown cells above the answer
    answer: Markup


class FilePreview(NamedTuple):
    name: str
    size_bytes: int
    html: Markup  # empty for a binary or released file


@dataclass(frozen=True)
class ReviewRenderer:
    """Renders the work of `cohort`. All student text passes through `redact(text, student)`."""

    gradebook: gb.Gradebook
    cohort: Cohort
    redact: Callable[[str, str], str]

    def render_solution(self, question: Question) -> RenderedSolution:
        cells = self._load_template_cells(question.notebook)
        grade_ids = question.answer_ids or (question.grade_id,)
        indices = [index for index, cell in enumerate(cells) if cell.released.grade_id in grade_ids]
        if not indices:
            message = "It cannot be shown: solutions/ has changed since the last build."
            return RenderedSolution(Markup(), render_preformatted(message))
        directory = self.gradebook.course.get_solution_directory(self.cohort.assignment)
        renderer = ContentRenderer(instructor_images=[ImageIndex(DirectoryImages(directory))])
        notebook_path = directory / f"{question.notebook}.ipynb"
        answer = Markup().join(
            _render_solution_cell(cells[index], renderer, notebook_path) for index in indices
        )
        for cell in (preceding.released for preceding in reversed(cells[: indices[0]])):
            if cell.cell_type == "markdown" and not cell.has_flag("solution"):
                prompt = renderer.render_staff_markdown(cell.source, cell.attachments)
                return RenderedSolution(prompt, answer)
        return RenderedSolution(Markup(), answer)

    def render_answer(self, question: Question, response: gb.StudentResponse) -> Markup:
        """Render the answer cells with their outputs, or the source if the notebook is missing."""
        if not response.source:
            return Markup()
        with suppress(gb.StoredFileError):
            if cells := self._render_cells(
                response.student,
                question.notebook,
                lambda cell: cell.grade_id in question.answer_ids,
            ):
                return Markup().join(html for _, html in cells)
        return render_preformatted(self.redact(response.source, response.student))

    def render_notebooks(self, student: str) -> dict[str, RenderedCells]:
        """Render the cells that `student` answered or added, as graded, by notebook name."""
        notebooks = {}
        for name in dict.fromkeys(question.notebook for question in self.cohort.questions.values()):
            released_sources = {cell.released.source for cell in self._load_template_cells(name)}
            is_included = partial(_is_student_cell, released_sources=released_sources)
            notebooks[name] = self._render_cells(student, name, is_included)
        return notebooks

    def render_file_previews(self, attempt: gb.Attempt) -> list[FilePreview]:
        """Render the files of `attempt` as they were submitted, notebooks first."""
        files = gb.load_submission(self.gradebook, attempt).files
        release_directory = self.gradebook.course.get_release_directory(self.cohort.assignment)
        names = sorted(files, key=lambda name: (not name.endswith(".ipynb"), name))
        previews = []
        for name in names[:MAX_PREVIEW_FILES]:
            data, html = files[name], Markup()
            is_binary = b"\0" in data[:1000]
            if name.endswith(".ipynb") or not (is_binary or (release_directory / name).is_file()):
                text = _convert_to_text(data)[:MAX_PREVIEW_LENGTH]
                html = render_preformatted(self.redact(text, attempt.student))
            previews.append(FilePreview(self.redact(name, attempt.student), len(data), html))
        return previews

    def _load_template_cells(self, notebook_name: str) -> tuple[TemplateCell, ...]:
        try:
            notebooks = read_template(self.gradebook.course, self.cohort.assignment).notebooks
        except BigradeError:  # an unfinished edit to the solution must not stop the review
            return ()
        return next((each.cells for each in notebooks if each.name == notebook_name), ())

    def _load_graded_files(self, student: str) -> dict[str, bytes]:
        for attempt in gb.load_attempts(self.gradebook, self.cohort.assignment, [student]):
            if attempt.result_id == self.cohort.result_ids[student]:
                result = gb.find_current_result(self.gradebook, attempt)
                return result.files if result else {}
        return {}

    def _render_cells(
        self, student: str, notebook_name: str, is_included: Callable[[Cell], bool]
    ) -> RenderedCells:
        files = self._load_graded_files(student)
        data = files.get(f"{notebook_name}.ipynb", b"")
        try:
            cells = parse_notebook(data).cells
        except UnreadableNotebookError:
            return []
        document = msgspec.json.decode(data)
        document["cells"] = [
            raw_cell
            for cell, raw_cell in zip(cells, document["cells"], strict=True)
            if is_included(cell)
        ]
        images = index_stored_images(files, notebook_name)
        renderer = ContentRenderer(images, images, redact=lambda text: self.redact(text, student))
        notebook_renderer = NotebookRenderer(Notebook((), {}))
        return list(notebook_renderer.render_cells(msgspec.json.encode(document), renderer))


def _is_student_cell(cell: Cell, released_sources: Collection[str]) -> bool:
    return cell.has_flag("solution") or not (cell.grade_id or cell.source in released_sources)


def _convert_to_text(data: bytes) -> str:
    """Return the cell sources if `data` is a notebook, and otherwise `data` decoded."""
    try:
        cells = parse_notebook(data).cells
    except UnreadableNotebookError:
        return data.decode(errors="replace")
    return "\n\n".join(f"# %% {cell.cell_type}\n{cell.source}" for cell in cells)


def _render_solution_cell(
    cell: TemplateCell, renderer: ContentRenderer, notebook_path: Path
) -> Markup:
    source = "\n".join(
        line
        for line in cell.full_source.splitlines()
        if not ("BEGIN SOLUTION" in line or "END SOLUTION" in line)
    )
    if cell.released.cell_type == "code":
        return render_code(source)
    attachments = {}
    if "attachment:" in source:
        attachments = _read_attachments(notebook_path, cell.released.grade_id)
    return renderer.render_staff_markdown(source, attachments)


def _read_attachments(notebook_path: Path, grade_id: str) -> dict[str, Any]:
    """Read a solution's attachments, which the build removes from the released cell."""
    try:
        cells = parse_notebook(notebook_path.read_bytes()).cells
    except (OSError, UnreadableNotebookError):
        return {}
    return next((cell.attachments for cell in cells if cell.grade_id == grade_id), {})
