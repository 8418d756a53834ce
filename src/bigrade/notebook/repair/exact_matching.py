"""Identifies a student's cells by nbgrader metadata, cell id or unchanged text."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from bigrade.notebook.analysis.names import is_same_code, scan_definitions
from bigrade.notebook.parsing import Cell
from bigrade.notebook.template import TemplateCell

_FENCE = re.compile(r"^[ \t]*```.*\n?", re.MULTILINE)


@dataclass(eq=False)
class StudentCell:
    """A submitted cell and its current match, which repairs modify."""

    submitted: Cell
    source: str  # `submitted.source` after any repair
    template_index: int | None  # of the template cell that it matches; None for an added cell
    previous_index: int  # `template_index` of the last identified cell above it, or -1
    keeps_position: bool = False  # it runs after `previous_index`, and not at `template_index`
    original_index: int | None = field(init=False)  # `template_index` before any repair

    def __post_init__(self) -> None:
        self.original_index = self.template_index

    @property
    def code(self) -> str:
        """`source` as Python: of a text cell with fenced blocks, only those blocks."""
        if self.submitted.cell_type == "code":
            return self.source
        segments = _FENCE.split(self.source)
        return "".join(segments[1::2] if len(segments) > 2 else segments)

    @property
    def is_code(self) -> bool:
        return self.submitted.cell_type == "code"

    @property
    def is_added_code(self) -> bool:
        return self.template_index is None and self.is_code


def is_blank(cell: StudentCell, template_cell: TemplateCell) -> bool:
    """Return whether `cell` is empty, or equivalent to the released `template_cell`."""
    released_source = template_cell.released.source
    if cell.source == released_source:
        return True
    if template_cell.is_code and template_cell.points is None:
        return is_same_code(cell.code, released_source) or is_same_code(cell.code, "")
    if not (words := cell.source.split()):
        return True
    return words == released_source.split() and (
        not template_cell.is_code or is_same_code(cell.code, released_source)
    )


def is_plain_code(template_cell: TemplateCell) -> bool:
    return template_cell.role == "plain" and template_cell.is_code


def identify_cells(
    template_cells: Sequence[TemplateCell], cells: Sequence[Cell]
) -> list[StudentCell]:
    """Return `cells` with their template indices, without empty or redundant added cells."""
    indices = _match_by_id(template_cells, cells)
    redundant_texts = {""}
    if None in indices:
        _match_by_text(template_cells, cells, indices)
        redundant_cells = filter(_is_copy_redundant, template_cells)
        redundant_texts.update(cell.released.source.strip() for cell in redundant_cells)
    student_cells, previous_index = [], -1
    for cell, index in zip(cells, indices, strict=True):
        if index is not None or cell.source.strip() not in redundant_texts:
            student_cells.append(StudentCell(cell, cell.source, index, previous_index))
            previous_index = previous_index if index is None else index
    return student_cells


def _is_copy_redundant(template_cell: TemplateCell) -> bool:
    """Return whether an added copy of `template_cell` is omitted: prose, a demo or a stub."""
    source = template_cell.released.source
    is_function_stub = template_cell.role == "answer" and bool(scan_definitions(source))
    return not template_cell.is_code or template_cell.is_demo or is_function_stub


def _match_by_id(template_cells: Sequence[TemplateCell], cells: Sequence[Cell]) -> list[int | None]:
    """Return the template index for the grade id, or else the cell id, of each of `cells`.

    A plain cell's id is ignored if it is repeated, since each copy runs at its own position.
    """
    id_counts = Counter(cell.id for cell in cells)
    by_grade_id: dict[str, int] = {}
    by_cell_id: dict[str, int] = {}
    for index, template_cell in enumerate(template_cells):
        released = template_cell.released
        if released.grade_id:
            by_grade_id[released.grade_id] = index
        if released.id and (template_cell.role != "plain" or id_counts[released.id] == 1):
            by_cell_id[released.id] = index
    return [by_grade_id.get(cell.grade_id, by_cell_id.get(cell.id)) for cell in cells]


def _match_by_text(
    template_cells: Sequence[TemplateCell], cells: Sequence[Cell], indices: list[int | None]
) -> None:
    """Fill in `indices` with unmatched template cells of equal text: in order, then moved ones."""
    unmatched = set(range(len(template_cells))).difference(indices)
    by_text: dict[str, list[int]] = {}
    for index in sorted(unmatched):
        if text := template_cells[index].released.source.strip():
            by_text.setdefault(text, []).append(index)
    candidates = [by_text.get(cell.source.strip(), []) for cell in cells]
    # Students copy and edit plain code, so the other cells are aligned first.
    plain_code = {i for i in unmatched if is_plain_code(template_cells[i])}
    for group in (unmatched - plain_code, plain_code):
        gaps = _compute_gaps(indices, len(template_cells))
        candidates_in_gap = [
            [i for i in cell_candidates if i in group and i in gap]
            for cell_candidates, gap in zip(candidates, gaps, strict=True)
        ]
        for position, index in _align_cells(candidates_in_gap):
            indices[position] = index
            unmatched.remove(index)
    # Plain code with other code at its position was edited, and a cell with its text is a copy.
    for cell, gap in zip(cells, _compute_gaps(indices, len(template_cells)), strict=True):
        if cell.cell_type == "code" and cell.source.strip():
            unmatched -= plain_code.intersection(gap)
    for position, cell_candidates in enumerate(candidates):
        remaining = (i for i in cell_candidates if i in unmatched)
        if indices[position] is None and (moved_index := next(remaining, None)) is not None:
            indices[position] = moved_index
            unmatched.remove(moved_index)


def _compute_gaps(indices: list[int | None], template_cell_count: int) -> list[range]:
    """Return for each unidentified cell the indices between those of its identified neighbours."""
    upper_bounds, upper = [], template_cell_count
    for index in reversed(indices):
        upper = upper if index is None else index
        upper_bounds.append(upper)
    gaps, lower = [], -1
    for index, upper in zip(indices, reversed(upper_bounds), strict=True):
        lower = lower if index is None else index
        gaps.append(range(lower + 1, upper))
    return gaps


def _align_cells(candidates: list[list[int]]) -> list[tuple[int, int]]:
    """Return a longest common subsequence as (position, template index), by Hunt-Szymanski."""
    last_indices: list[int] = []  # the least index that ends a subsequence of each length
    subsequences: list[list[tuple[int, int]]] = [[]]
    for position, cell_candidates in enumerate(candidates):
        for index in reversed(cell_candidates):
            length = bisect_left(last_indices, index)
            if last_indices[length : length + 1] != [index]:
                last_indices[length : length + 1] = [index]
                subsequences[length + 1 : length + 2] = [[*subsequences[length], (position, index)]]
    return subsequences[-1]
