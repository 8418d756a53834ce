"""The instructor's version of an assignment: its notebooks, their cells and its questions."""

import logging
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct, structs

from bigrade.course import Course
from bigrade.course.nbgrader_config import load_nbgrader_config
from bigrade.models.errors import ConflictError, ValidationError
from bigrade.notebook.parsing import Cell, Notebook, UnreadableNotebookError, parse_notebook

DEMO_TAG = "demo"
_HIDDEN_TESTS = re.compile(r"""^[^#\n]*\bhidden_tests\(\s*["']([^"']+)["']\s*\)""", re.MULTILINE)
_AUTOTEST = re.compile(r"^\s*#+\s*(HASHED )?AUTOTEST\b", re.MULTILINE)

CellRole = Literal["answer", "test", "locked", "plain"]


class TemplateCell(Struct, frozen=True):
    """One cell of the instructor's notebook."""

    released: Cell  # as students receive it
    role: CellRole
    full_source: str  # with its solution or its hidden tests
    points: float | None = None

    @property
    def is_code(self) -> bool:
        return self.released.cell_type == "code"

    @property
    def is_demo(self) -> bool:
        """Whether the cell only displays something, so that grading need not run it."""
        return DEMO_TAG in self.released.metadata.get("tags", ())


class Question(Struct, frozen=True):
    """A unit that is scored. The gradebook stores these fields in columns of the same names."""

    id: str
    kind: Literal["hidden", "in_cell", "manual"]  # graded by graders/, by its own cell, by a TA
    points: float
    notebook: str
    grade_id: str  # of the cell that has the points in nbgrader's gradebook
    answer_ids: tuple[str, ...]  # grade ids of the cells in which the student answers


class NotebookTemplate(Struct, frozen=True):
    """One notebook of an assignment, named without its suffix."""

    name: str
    cells: tuple[TemplateCell, ...]
    metadata: dict[str, Any]


class AssignmentTemplate(Struct, frozen=True):
    """An assignment's notebooks and questions, in order."""

    assignment: str
    notebooks: tuple[NotebookTemplate, ...]
    questions: tuple[Question, ...]


def read_template(
    course: Course, assignment: str, autotests: Mapping[tuple[str, str], str] | None = None
) -> AssignmentTemplate:
    """Read the cells, flags and points from the release, and hidden regions from the solutions.

    nbgrader expands AUTOTEST lines while it builds, and stores the result only in the gradebook.
    `autotests` maps (notebook, grade id) to that source.
    """
    solution_directory = course.get_solution_directory(course.require_assignment(assignment))
    release_directory = course.get_release_directory(assignment)
    solution_names = {path.name for path in solution_directory.glob("[!.]*.ipynb")}
    released = {path.name: path for path in release_directory.glob("[!.]*.ipynb")}
    if unbuilt := solution_names - released.keys():
        raise ConflictError(_describe_stale_release(assignment, min(unbuilt), "it is not built"))
    for name in sorted(released.keys() - solution_names):
        if _has_points(released[name]):
            raise ConflictError(_describe_stale_release(assignment, name, "it was removed"))
    notebooks = {name: _read_notebook(released[name]) for name in solution_names}
    return create_template(course, assignment, notebooks, autotests or {})


def create_template(
    course: Course,
    assignment: str,
    released: Mapping[str, Notebook],
    autotests: Mapping[tuple[str, str], str],
) -> AssignmentTemplate:
    """As `read_template`, for the `released` notebooks by file name, which need not be on disk."""
    solution_directory = course.get_solution_directory(assignment)
    notebooks = tuple(
        _create_notebook_template(course, solution_directory / name, released[name], autotests)
        for name in sorted(released)
    )
    questions = [question for notebook in notebooks for question in _list_questions(notebook)]
    id_counts = Counter(question.id for question in questions)
    for index, question in enumerate(questions):
        if id_counts[question.id] == 1:
            continue
        if question.kind == "hidden":
            raise ValidationError(f"{assignment} has two questions called {question.id}.")
        questions[index] = structs.replace(question, id=f"{question.notebook}/{question.id}")
    return AssignmentTemplate(assignment, notebooks, tuple(questions))


def find_tested_question(source: str) -> str | None:
    """Return the question id that the `source` of a test cell passes to `hidden_tests`."""
    match = _HIDDEN_TESTS.search(source)
    return match[1] if match else None


def has_autotests(cell: TemplateCell) -> bool:
    """Return whether `cell` has unexpanded AUTOTEST lines, which as comments pass any answer."""
    return cell.role == "test" and bool(_AUTOTEST.search(cell.full_source))


def _create_notebook_template(
    course: Course,
    solution_path: Path,
    released: Notebook,
    autotests: Mapping[tuple[str, str], str],
) -> NotebookTemplate:
    assignment, name = solution_path.parent.name, solution_path.stem

    def describe_change(grade_id: str, change: str) -> str:
        return _describe_stale_release(assignment, solution_path.name, f"cell {grade_id} {change}")

    solution_cells = _read_named_cells(solution_path)
    if added := solution_cells.keys() - {cell.grade_id for cell in released.cells}:
        raise ConflictError(describe_change(min(added), "was added"))
    required = {c.grade_id for c in released.cells if c.has_flag("grade") or c.has_flag("solution")}
    if required - solution_cells.keys():
        solution_cells = _read_header_and_footer_cells(course) | solution_cells
    if removed := required - solution_cells.keys():
        raise ConflictError(describe_change(min(removed), "was removed"))
    template_cells = []
    for cell in released.cells:
        solution = solution_cells.get(cell.grade_id, cell)
        role, points = get_cell_role(cell), _get_points(cell)
        has_new_type = (role, cell.cell_type) != (get_cell_role(solution), solution.cell_type)
        if has_new_type and role == "test":  # the solution no longer contains its hidden tests
            raise ConflictError(describe_change(cell.grade_id, "is no longer a test"))
        if has_new_type or points != _get_points(solution):
            change = f"has changed {'type' if has_new_type else 'points'}, which grading ignores"
            _warn_once(course.root, describe_change(cell.grade_id, change))
        template_cell = TemplateCell(cell, role, solution.source, points)
        if has_autotests(template_cell) and (name, cell.grade_id) in autotests:
            template_cell = TemplateCell(cell, role, autotests[name, cell.grade_id], points)
        template_cells.append(template_cell)
    return NotebookTemplate(name, tuple(template_cells), released.metadata)


def _describe_stale_release(assignment: str, file_name: str, change: str) -> str:
    return (
        f"assignments/{assignment}/{file_name} is behind its solution: {change}. "
        f"Run `bigrade build {assignment}`."
    )


@cache  # the hub reads the template for every batch of submissions
def _warn_once(course_root: Path, message: str) -> None:
    logging.getLogger(__name__).warning(message)


def _read_named_cells(path: Path) -> dict[str, Cell]:
    return {cell.grade_id: cell for cell in _read_notebook(path).cells if cell.grade_id}


def _read_header_and_footer_cells(course: Course) -> dict[str, Cell]:
    options = load_nbgrader_config(course.root).IncludeHeaderFooter
    cells: dict[str, Cell] = {}
    for option in ("header", "footer"):
        if path := options.get(option):
            cells |= _read_named_cells(course.root / path)
    return cells


def _has_points(path: Path) -> bool:
    try:
        cells = parse_notebook(path.read_bytes()).cells
    except UnreadableNotebookError:
        return False
    return any(_get_points(cell) is not None for cell in cells)


def _read_notebook(path: Path) -> Notebook:
    try:
        return parse_notebook(path.read_bytes())
    except UnreadableNotebookError as error:
        raise ValidationError(f"{path} cannot be read: {error}.") from None


def get_cell_role(cell: Cell) -> CellRole:
    if cell.has_flag("solution"):
        return "answer"
    if cell.has_flag("grade") and cell.cell_type == "code":
        return "test"
    return "locked" if cell.grade_id else "plain"


def _get_points(cell: Cell) -> float | None:
    """Return the points of `cell`, if it is scored.

    Invalid points are 0, as after nbgrader's upgrade of old metadata. `build` releases none.
    """
    if not (cell.has_flag("grade") or cell.has_flag("task")):
        return None
    try:
        return max(float(cell.metadata["nbgrader"].get("points", 0)), 0.0)
    except (TypeError, ValueError):
        return 0.0


def _list_questions(template: NotebookTemplate) -> Iterator[Question]:
    all_answer_ids = {cell.released.grade_id for cell in template.cells if cell.role == "answer"}
    preceding_ids: tuple[str, ...] = ()  # the run of code answers that the next test cell tests
    is_after_test = False
    for cell in template.cells:
        grade_id = cell.released.grade_id
        if cell.role == "answer" and cell.is_code:
            preceding_ids = (grade_id,) if is_after_test else (*preceding_ids, grade_id)
            is_after_test = False
        is_after_test |= cell.role == "test"
        if cell.points is None:
            continue
        if cell.role != "test":
            answer_ids: tuple[str, ...] = (grade_id,) if cell.role == "answer" else ()
            yield Question(grade_id, "manual", cell.points, template.name, grade_id, answer_ids)
        elif question_id := find_tested_question(cell.full_source):
            answer_ids = (question_id,) if question_id in all_answer_ids else preceding_ids
            yield Question(question_id, "hidden", cell.points, template.name, grade_id, answer_ids)
        else:
            yield Question(grade_id, "in_cell", cell.points, template.name, grade_id, preceding_ids)
