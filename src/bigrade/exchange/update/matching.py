"""Matches the cells of a student's notebook, from any earlier release, to the current release."""

import hashlib
from difflib import SequenceMatcher

from msgspec import structs

from bigrade.exchange.messages import ReleaseHistory
from bigrade.notebook.files.released import hash_cell
from bigrade.notebook.parsing import Cell, Notebook
from bigrade.notebook.repair.exact_matching import identify_cells
from bigrade.notebook.repair.heuristic_matching import CellMatcher
from bigrade.notebook.template import NotebookTemplate, TemplateCell, get_cell_role

_MIN_SIMILARITY = 0.5  # of the words of a corrected cell and of its earlier version


def build_template(released: Notebook) -> NotebookTemplate:
    cells = tuple(TemplateCell(cell, get_cell_role(cell), cell.source) for cell in released.cells)
    return NotebookTemplate("", cells, released.metadata)


def matches_checksum(cell: Cell, source: str) -> bool | None:
    """Return whether `cell` was released with `source`, or None if its metadata does not say.

    This is nbgrader's `compute_checksum`, whose import would take longer than an update.
    """
    is_grade, is_solution = cell.has_flag("grade"), cell.has_flag("solution")
    is_locked = not is_solution and (is_grade or cell.has_flag("locked"))
    try:
        metadata = cell.metadata["nbgrader"]
        points = float(metadata["points"]) if is_grade else ""
        text = f"{source}{cell.cell_type}{is_grade}{is_solution}{is_locked}{cell.grade_id}{points}"
        checksum = hashlib.md5(text.encode(), usedforsecurity=False).hexdigest()
        return bool(checksum == metadata["checksum"])
    except (KeyError, TypeError, ValueError, OverflowError):
        return None


class ReleaseMatch:
    """An "index" is that of a released cell, and a "position" is that of a student's cell."""

    def __init__(
        self, template: NotebookTemplate, notebook: Notebook, history: ReleaseHistory
    ) -> None:
        self.template, self.cells, self.history = template, notebook.cells, history
        self._positions = {id(cell): position for position, cell in enumerate(self.cells)}
        self.indices: dict[int, int] = {  # by position
            self._positions[id(cell.submitted)]: cell.template_index
            for cell in identify_cells(template.cells, self.cells)
            if cell.template_index is not None
        }
        self.obsolete_positions: set[int] = set()  # released cells that the release has dropped
        # By position, the answer that the grader reads from a cell that is not that answer's.
        self.retyped_indices: dict[int, int] = {}
        self._match_corrected_cells()

    def is_unedited(self, cell: Cell) -> bool:
        """Return whether `cell` is as some release had it."""
        is_match = matches_checksum(cell, cell.source)
        if is_match or (is_match is not None and cell.has_flag("solution")):
            return is_match
        return (
            bool(cell.source.strip()) and hash_cell(cell.source) in self.history.index.cell_hashes
        )

    def is_obsolete(self, cell: Cell) -> bool:
        """Return whether only an earlier release had `cell`, which has no current identity."""
        is_former_text = hash_cell(cell.source) in self.history.obsolete_cell_hashes
        return self.is_unedited(cell) and bool(cell.grade_id or is_former_text)

    def find_retyped_answers(self) -> None:
        """Fill `retyped_indices`. A stub beside such a cell could be graded instead of it."""
        positions = [p for p in range(len(self.cells)) if p not in self.obsolete_positions]
        cells = {position: self._get_current_cell(position) for position in positions}
        matcher = CellMatcher(self.template, Notebook(tuple(cells.values()), {}))
        position_by_id = {id(cell): position for position, cell in cells.items()}
        present = set(self.indices.values())
        for index in matcher.answer_indices:
            for cell in matcher.cells_by_index[index]:
                if cell.original_index == index:
                    continue
                is_named = index in matcher.recognised_indices
                if cell.original_index is None and index not in present:
                    if cell.submitted.grade_id:  # a renamed question, or a removed one
                        is_answer = is_named
                    else:
                        is_in_gap = cell.previous_index == matcher.get_previous_index(index)
                        is_answer = self._is_known_question(index) and (is_named or is_in_gap)
                else:
                    is_answer = cell.original_index is not None  # typed into a released cell
                if is_answer:
                    self.retyped_indices[position_by_id[id(cell.submitted)]] = index

    def _get_current_cell(self, position: int) -> Cell:
        """Return the student's cell or, if they have not edited it, a copy of its correction."""
        cell, index = self.cells[position], self.indices.get(position)
        if index is None or not self.is_unedited(cell):
            return cell
        return structs.replace(self.template.cells[index].released)

    def _is_known_question(self, index: int) -> bool:
        """Return whether the student has the prompt or the test of the answer at `index`."""
        present = set(self.indices.values())
        has_test = index + 1 in present and self.template.cells[index + 1].role == "test"
        return has_test or index == 0 or index - 1 in present

    def _match_corrected_cells(self) -> None:
        """Match each obsolete cell to a similar missing one: cell ids may be absent or new."""
        missing = sorted(set(range(len(self.template.cells))).difference(self.indices.values()))
        previous_index = -1
        for position, cell in enumerate(self.cells):
            if position not in self.indices and self.is_obsolete(cell):
                next_index = min(
                    (i for p, i in self.indices.items() if p > position and i > previous_index),
                    default=len(self.template.cells),
                )
                scores = {
                    index: _compute_similarity(cell, self.template.cells[index].released)
                    for index in missing
                    if previous_index < index < next_index
                }
                if (
                    scores
                    and scores[best := max(scores, key=scores.__getitem__)] >= _MIN_SIMILARITY
                ):
                    self.indices[position] = best
                    missing.remove(best)
                else:
                    self.obsolete_positions.add(position)
            previous_index = self.indices.get(position, previous_index)


def _compute_similarity(old: Cell, new: Cell) -> float:
    if old.cell_type != new.cell_type or old.grade_id not in ("", new.grade_id):
        return 0
    return SequenceMatcher(None, old.source.split(), new.source.split()).quick_ratio()
