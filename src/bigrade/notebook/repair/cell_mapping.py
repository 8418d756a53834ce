"""The mapping from template cells to a student's cells, which repairs modify."""

from collections.abc import Mapping
from functools import cached_property

from bigrade.notebook.analysis.required_names import get_required_names
from bigrade.notebook.parsing import Notebook
from bigrade.notebook.repair.exact_matching import StudentCell, identify_cells, is_blank
from bigrade.notebook.template import NotebookTemplate


class CellMapping:
    def __init__(self, template: NotebookTemplate, notebook: Notebook) -> None:
        self.template_cells = template.cells
        self.notes: list[str] = []
        self.review_reasons: list[str] = []
        # Plain code cells whose edited copy counts as an added cell.
        self.replaced_indices: set[int] = set()
        self.cells = identify_cells(template.cells, notebook.cells)
        self.cells_by_index: list[list[StudentCell]] = [[] for _ in template.cells]
        for cell in self.cells:
            if cell.template_index is not None:
                self.cells_by_index[cell.template_index].append(cell)
        self.answer_indices = [i for i, cell in enumerate(template.cells) if cell.role == "answer"]
        self.code_answer_indices = [i for i in self.answer_indices if template.cells[i].is_code]

    @cached_property
    def required_names(self) -> Mapping[int, frozenset[str]]:
        return get_required_names(self.template_cells)

    def list_edited_cells(self, index: int) -> list[StudentCell]:
        """Return the cells matched to `index` that are neither empty nor as released."""
        template_cell = self.template_cells[index]
        return [cell for cell in self.cells_by_index[index] if not is_blank(cell, template_cell)]

    def get_previous_index(self, index: int) -> int:
        """Return the last index before `index` that the student's notebook contains, or -1."""
        present = {cell.previous_index for cell in self.cells}
        present |= {cell.original_index for cell in self.cells if cell.original_index is not None}
        return max((i for i in present if i < index), default=-1)

    def list_extra_text_cells(self) -> list[StudentCell]:
        """Return text cells that the student added, or edited though they are not answers."""
        return [cell for cell in self.cells if not cell.is_code and self._is_extra(cell)]

    def assign_cell(self, cell: StudentCell, index: int | None) -> None:
        """Match `cell` to the template cell at `index`, or make it an added cell if None."""
        if cell.template_index is not None:
            self.cells_by_index[cell.template_index].remove(cell)
        cell.template_index = index
        if index is not None:
            cells = self.cells_by_index[index]
            cells.append(cell)
            if len(cells) > 1 and not 0 <= self._get_position(cells[-2]) <= self._get_position(
                cell
            ):
                cells.sort(key=self._get_position)

    def fill_gap(self, cells: list[StudentCell], index: int) -> None:
        """Assign consecutive `cells` to the unmatched `index`, keeping the execution order."""
        for cell in cells:
            self.assign_cell(cell, index)
        for cell in self.cells[self.cells.index(cells[-1]) + 1 :]:
            if cell.template_index is None and cell.previous_index == cells[-1].previous_index:
                cell.previous_index = index

    def _is_extra(self, cell: StudentCell) -> bool:
        index = cell.template_index
        return index is None or not (
            index in self.answer_indices or is_blank(cell, self.template_cells[index])
        )

    def _get_position(self, cell: StudentCell) -> int:
        """Return the position of `cell` in `cells`, or -1 for a copy that a repair made."""
        return self._positions.get(cell, -1)

    @cached_property
    def _positions(self) -> dict[StudentCell, int]:
        """Joining removes some of `cells`, which leaves the others in this order."""
        return {cell: position for position, cell in enumerate(self.cells)}
