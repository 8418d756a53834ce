"""Rebuilds one notebook: arranges a student's answers and added cells in the template's order."""

import re
from collections.abc import Iterator
from itertools import groupby

from bigrade.notebook.analysis.names import analyse_names, is_parsable, is_same_code, parse_cell
from bigrade.notebook.analysis.statements import get_bound_names
from bigrade.notebook.parsing import Notebook
from bigrade.notebook.repair.exact_matching import StudentCell
from bigrade.notebook.repair.heuristic_matching import CellMatcher
from bigrade.notebook.repair.hoisting import hoist_dependencies
from bigrade.notebook.repair.rebuilt_notebook import RebuiltCell, RebuiltNotebook
from bigrade.notebook.template import NotebookTemplate, TemplateCell

_STUDENT_ID_CELL = "student_id"  # an answer cell of every assignment with personal numbers
_MIN_MATCHED_FRACTION = 0.3
_RETURN_STATEMENT = re.compile(r"^[ \t]*return\b", re.MULTILINE)


def build_blank_notebook(template: NotebookTemplate) -> RebuiltNotebook:
    """Return the notebook as it was released."""
    return RebuiltNotebook(template, tuple(map(_build_released_cell, template.cells)))


def rebuild_notebook(template: NotebookTemplate, notebook: Notebook) -> RebuiltNotebook:
    """Return `template` with the answers and added cells of the student's `notebook`."""
    matcher = CellMatcher(template, notebook)
    cells = _arrange_cells(matcher)
    notes = [*matcher.notes, *_describe_restored_cells(matcher)]
    submitted_order = [
        cell.template_index
        for cell in matcher.cells
        if cell.template_index is not None and not cell.keeps_position
    ]
    if submitted_order != sorted(submitted_order):
        notes.append("cells had been moved, and were put back in order")
    redefinitions = _describe_redefined_answers(cells, matcher, submitted_order)
    is_damaged = bool(notes)
    cells, hoisting_notes = hoist_dependencies(
        template.cells, cells, _list_discarded_code(matcher), is_damaged
    )
    has_fragments = matcher.has_joined_cells or any(
        _is_fragment(cell, is_damaged) for cell in _list_fragment_candidates(matcher)
    )
    return RebuiltNotebook(
        template,
        tuple(cells),
        notes=tuple(dict.fromkeys(notes + hoisting_notes)),
        review_reasons=(*matcher.review_reasons, *redefinitions),
        has_fragments=has_fragments,
        similarity=_compute_similarity(matcher),
    )


def _arrange_cells(matcher: CellMatcher) -> list[RebuiltCell]:
    """Return a cell for each template cell and each added cell, in execution order."""
    inserted_after: dict[int, list[RebuiltCell]] = {}  # by template index
    previous_indices: dict[int, int] = {}  # of each answer that keeps its position
    for cell in matcher.cells:
        index, previous_index = cell.template_index, cell.previous_index
        if index is None:
            inserted_after.setdefault(previous_index, []).append(_build_added_cell(cell))
        elif cell.keeps_position and index not in previous_indices:
            previous_indices[index] = previous_index
            stubs = _list_stub_cells(matcher, index) if previous_index < index else []
            answer = _build_editable_cell(matcher, index)
            inserted_after.setdefault(previous_index, []).extend([*stubs, answer])
    cells = inserted_after.get(-1, [])
    for index, template_cell in enumerate(matcher.template_cells):
        if template_cell.role in ("test", "locked"):
            cells.append(_build_released_cell(template_cell))
        elif index in previous_indices:
            cells += _list_stub_cells(matcher, index) if previous_indices[index] >= index else []
        elif index not in matcher.replaced_indices:
            cells += [*_list_stub_cells(matcher, index), _build_editable_cell(matcher, index)]
        cells += inserted_after.get(index, [])
    return cells


def _list_stub_cells(matcher: CellMatcher, index: int) -> list[RebuiltCell]:
    """Return the stub to run before a retyped answer, if it has imports or variables."""
    cells = matcher.cells_by_index[index]
    if len(cells) < 2 or index not in matcher.code_answer_indices:
        return []
    edited_cells = matcher.list_edited_cells(index)
    if not edited_cells or any(cell.original_index == index for cell in edited_cells):
        return []
    stub = next((cell.code for cell in cells if cell not in edited_cells), "")
    has_state = get_bound_names(stub) - get_bound_names(stub, "definition")
    has_helpers = get_bound_names(stub) - matcher.required_names[index]
    return [RebuiltCell(None, "code", (stub,))] if has_state or has_helpers else []


def _build_editable_cell(matcher: CellMatcher, index: int) -> RebuiltCell:
    template_cell, cells = matcher.template_cells[index], matcher.cells_by_index[index]
    if edited_cells := matcher.list_edited_cells(index):
        return _build_answer_cell(template_cell, edited_cells)
    stub = template_cell.released.source
    is_emptied = cells and not any(is_same_code(cell.code, stub) for cell in cells)
    if is_emptied and template_cell.is_code:  # the deleted stub must not rebind its names
        return RebuiltCell(template_cell, "code", (cells[0].code,))
    return _build_released_cell(template_cell)


def _build_released_cell(template_cell: TemplateCell) -> RebuiltCell:
    released = template_cell.released
    return RebuiltCell(template_cell, released.cell_type, (released.source,))


def _build_added_cell(cell: StudentCell) -> RebuiltCell:
    return RebuiltCell(None, cell.submitted.cell_type, (cell.source,), (cell.submitted,))


def _build_answer_cell(template_cell: TemplateCell, cells: list[StudentCell]) -> RebuiltCell:
    sources = (cell.code if template_cell.is_code else cell.source for cell in cells)
    return RebuiltCell(
        template_cell,
        template_cell.released.cell_type,
        tuple(source for source, _ in groupby(sources)),  # an exact duplicate runs once
        tuple(cell.submitted for cell in cells),
    )


def _list_read_only_indices(matcher: CellMatcher) -> list[int]:
    """Return the indices of the test cells and the locked code cells."""
    cells = enumerate(matcher.template_cells)
    return [index for index, cell in cells if cell.role in ("test", "locked") and cell.is_code]


def _list_discarded_code(matcher: CellMatcher) -> list[RebuiltCell]:
    """Return the student's code that is not run: in read-only cells, or in added text cells.

    An added text cell is included even if it now counts towards a written answer.
    """
    edited_cells = [
        _build_added_cell(cell)
        for index in _list_read_only_indices(matcher)
        for cell in matcher.list_edited_cells(index)
    ]
    return edited_cells + [
        RebuiltCell(None, "code", (cell.code,), (cell.submitted,))
        for cell in matcher.cells
        if cell.original_index is None and not cell.is_code
        if cell.template_index not in matcher.code_answer_indices and is_parsable(cell.code)
    ]


def _describe_restored_cells(matcher: CellMatcher) -> Iterator[str]:
    """Yield a note for each read-only code cell that was duplicated, deleted or edited."""
    for index in _list_read_only_indices(matcher):
        template_cell, copy_count = (
            matcher.template_cells[index],
            len(matcher.cells_by_index[index]),
        )
        kind = "test" if template_cell.role == "test" else "locked cell"
        label = f"the {kind} {template_cell.released.grade_id}"
        if copy_count > 1:
            yield f"{label} was there {copy_count} times, and counts once"
        elif copy_count == 0:
            yield f"{label} was missing; the instructor's was used"
        elif matcher.list_edited_cells(index):
            yield f"{label} was edited; the instructor's was used"


def _list_fragment_candidates(matcher: CellMatcher) -> Iterator[StudentCell]:
    """Yield the added cells, and an answer's cells unless it has exactly one recognised cell."""
    for cell in matcher.cells:
        index = cell.template_index
        if index is None or (
            index in matcher.answer_indices
            and (len(matcher.cells_by_index[index]) > 1 or index not in matcher.recognised_indices)
        ):
            yield cell


def _is_fragment(cell: StudentCell, is_damaged: bool) -> bool:
    """Return whether `cell` is the body of a block: Python that parses only under a `def`."""
    code = cell.code.strip("\n")
    if not code[:1].isspace() or is_parsable(code):
        return False
    if not is_damaged and parse_cell(code) and not _RETURN_STATEMENT.search(code):
        return False  # IPython dedents it
    return cell.is_code or is_parsable(f"def f():\n{code}") or "return" in code


def _describe_redefined_answers(
    cells: list[RebuiltCell], matcher: CellMatcher, submitted_order: list[int]
) -> list[str]:
    """Return a review reason for each answer that an added cell redefines.

    There is none unless cells were moved or a test cell is missing. Only then is it ambiguous
    whether the added cell precedes the test.
    """
    test_indices = {i for i, cell in enumerate(matcher.template_cells) if cell.role == "test"}
    if submitted_order == sorted(submitted_order) and test_indices <= set(submitted_order):
        return []
    review_reasons = []
    answered_ids: set[str] = set()
    for cell in cells:
        if cell.template_cell is None and cell.is_executable and cell.is_student_written:
            review_reasons += [
                f"an added cell defines {name} again, and its position is ambiguous"
                for name in sorted(answered_ids & analyse_names(cell.source).defined)
            ]
        elif cell.template_cell and cell.role == "answer" and cell.is_student_written:
            answered_ids.add(cell.template_cell.released.grade_id)
    return review_reasons


def _compute_similarity(matcher: CellMatcher) -> float:
    """Return the Jaccard similarity of the two notebooks' cells, or 0 for another notebook.

    Another assignment's notebook can share ids with this one, but not its questions' text.
    """
    template_cells, recognised = matcher.template_cells, matcher.recognised_indices
    provided_texts = {
        index: text
        for index, cell in enumerate(template_cells)
        if cell.role != "answer" and (text := cell.released.source.strip())
    }
    unchanged_count = sum(
        any(cell.source.strip() == text for cell in matcher.cells_by_index[index])
        for index, text in provided_texts.items()
    )
    answer_indices = matcher.code_answer_indices or matcher.answer_indices
    matched_count = unchanged_count + len(recognised.intersection(answer_indices))
    specific_indices = (
        index
        for index in matcher.code_answer_indices
        if template_cells[index].released.grade_id != _STUDENT_ID_CELL
    )
    is_same_notebook = (
        matched_count >= _MIN_MATCHED_FRACTION * (len(provided_texts) + len(answer_indices))
        or any(i in recognised and matcher.list_edited_cells(i) for i in specific_indices)
        # In a notebook without answer cells, the student may edit any cell.
        or (not answer_indices and any(matcher.cells_by_index[i] for i in provided_texts))
    )
    shared_count = unchanged_count + len(recognised.intersection(matcher.answer_indices))
    union_count = len(template_cells) + max(len(matcher.cells) - shared_count, 0)
    return (shared_count + 1) / (union_count + 1) if is_same_notebook else 0
