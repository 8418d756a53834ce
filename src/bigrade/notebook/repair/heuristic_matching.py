"""Matches a student's cells to template cells, and repairs split, merged and missing answers."""

import re

from bigrade.notebook.analysis.names import is_parsable, is_same_code, parse_cell
from bigrade.notebook.parsing import Notebook
from bigrade.notebook.repair.cell_mapping import CellMapping
from bigrade.notebook.repair.exact_matching import StudentCell, is_plain_code
from bigrade.notebook.repair.name_matching import match_retyped_answer
from bigrade.notebook.template import NotebookTemplate

_SENTENCE = re.compile(r"\s*[A-Z]\w*,? \w+,? \w+")
_INDENTATION = re.compile(r"[ \t]*")
_EXIT_STATEMENT = re.compile(r"[ \t]*(?:return|raise)\b")


class CellMatcher(CellMapping):
    """A `CellMapping` with every repair applied.

    A cell is matched by nbgrader metadata, cell id or text. An answer is also matched by the
    names that it defines, and last by its position.
    """

    def __init__(self, template: NotebookTemplate, notebook: Notebook) -> None:
        super().__init__(template, notebook)
        self.has_joined_cells = False
        self._remove_merged_text()
        self._join_split_cells()
        self.replaced_indices = self._find_replaced_plain_cells()
        for index in self.code_answer_indices:
            self._report_damaged_answer(index)
            match_retyped_answer(self, index)
        # Those matched by more than their position.
        self.recognised_indices = {i for i, cells in enumerate(self.cells_by_index) if cells}
        for index in self.answer_indices:
            if index in self.code_answer_indices:
                self._match_code_by_position(index)
            else:
                self._match_text_answer(index)

    def _remove_merged_text(self) -> None:
        """Remove the instructor's prose from an adjacent cell that an editor merged it with."""
        for index, template_cell in enumerate(self.template_cells):
            is_prose = not template_cell.is_code and template_cell.role != "answer"
            if self.cells_by_index[index] or not is_prose:
                continue
            prose = template_cell.released.source.strip()
            for cell in self.cells:
                if cell.template_index in (index - 1, index + 1) and not is_parsable(cell.code):
                    cell.source = cell.source.removeprefix(prose).removesuffix(prose).strip("\n")

    def _join_split_cells(self) -> None:
        """Rejoin code that was split in the middle of a block or a statement."""
        joined: list[StudentCell] = []
        for cell in self.cells:
            previous = joined[-1] if joined else None
            if previous and self._is_continuation(previous, cell):
                previous.source = f"{previous.source}\n{cell.source}"
                if previous.template_index is None and cell.template_index is not None:
                    self.assign_cell(previous, cell.template_index)
                self.assign_cell(cell, None)
                self.has_joined_cells = True
                self.notes.append("a cell that was split in two was joined again")
            else:
                joined.append(cell)
        self.cells = joined

    def _is_continuation(self, first: StudentCell, second: StudentCell) -> bool:
        """Return whether `first` and `second` are the halves of one answer or one added cell."""
        indices = {first.template_index, second.template_index} - {None}
        if len(indices) > 1 or not indices.issubset(self.answer_indices):
            return False
        if indices.isdisjoint(self.code_answer_indices) and not (first.is_code and second.is_code):
            return False
        if is_parsable(first.code) and (
            is_parsable(second.code) or _is_indented_cell(first.code, second.code)
        ):
            return False
        return is_parsable(f"{first.code}\n{second.code}")

    def _find_replaced_plain_cells(self) -> set[int]:
        """Return the indices of missing plain code cells that have an added cell in their gap.

        Without cell ids, that is how an edited plain cell appears. Its original must not run too.
        """
        replaced_indices = set()
        for index, template_cell in enumerate(self.template_cells):
            if not self.cells_by_index[index] and is_plain_code(template_cell):
                added_cells, missing_answers = self._get_gap(index)
                if len(added_cells) > len(missing_answers):
                    replaced_indices.add(index)
        return replaced_indices

    def _get_gap(self, index: int) -> tuple[list[StudentCell], list[int]]:
        """Return the added code cells and the missing answers where `index` is missing."""
        previous_index = self.get_previous_index(index)
        added = [c for c in self.cells if c.is_added_code and c.previous_index == previous_index]
        missing = (i for i in self.code_answer_indices if not self.cells_by_index[i])
        return added, [i for i in missing if self.get_previous_index(i) == previous_index]

    def _report_damaged_answer(self, index: int) -> None:
        grade_id = self.template_cells[index].released.grade_id
        edited_cells = self.list_edited_cells(index)
        if (cell_count := len(self.cells_by_index[index])) > 1:
            self.notes.append(f"the answer to {grade_id} is in {cell_count} cells, run in order")
        if not all(cell.is_code for cell in edited_cells):
            self.notes.append(f"the answer to {grade_id} was in a text cell, and was run as code")
        if any(cell.submitted.grade_id != grade_id for cell in edited_cells):
            self.notes.append(f"the answer to {grade_id} was in a cell without metadata")

    def _match_code_by_position(self, index: int) -> None:
        if self.cells_by_index[index]:
            return
        grade_id = self.template_cells[index].released.grade_id
        added_cells, missing_answers = self._get_gap(index)
        if added_cells:
            self.fill_gap(added_cells if len(missing_answers) == 1 else added_cells[:1], index)
            self.notes.append(f"the answer to {grade_id} was found by its position")
        elif not self.required_names[index] and any(cell.is_added_code for cell in self.cells):
            self.review_reasons.append(
                f"the cell for {grade_id} is missing, and an added cell may be its answer"
            )
        else:
            self.notes.append(f"the cell for {grade_id} is missing")

    def _match_text_answer(self, index: int) -> None:
        """Assign to `index` all text that could be the written answer, for a TA to read."""
        text_cells = self.list_extra_text_cells()
        added_text_cells = [cell for cell in text_cells if cell.template_index is None]
        if self.list_edited_cells(index):
            for cell in added_text_cells:
                if cell.previous_index == index:  # the answer continues in this cell
                    self.assign_cell(cell, index)
            return
        prose_cells = [c for c in self.cells if c.is_added_code and _is_prose(c.source)]
        nearby_indices = range(self.get_previous_index(index), index + 1)
        nearby = [
            cell
            for cell in text_cells + prose_cells
            if (cell.previous_index if cell.template_index is None else cell.template_index)
            in nearby_indices
        ]
        elsewhere = added_text_cells + [c for c in prose_cells if _SENTENCE.match(c.source)]
        for cell in nearby or elsewhere:
            self.assign_cell(cell, index)
        grade_id = self.template_cells[index].released.grade_id
        if self.list_edited_cells(index):
            self.notes.append(
                f"the answer to {grade_id} was not in its own cell: check that this is it"
            )
        elif not self.cells_by_index[index]:
            self.notes.append(f"the cell for {grade_id} is missing")


def _is_prose(source: str) -> bool:
    """Return whether the `source` of a code cell is invalid Python, or only comments."""
    return not parse_cell(source) or is_same_code(source, "")


def _is_indented_cell(previous_source: str, source: str) -> bool:
    """Return whether `source` is a separate cell, which IPython dedents.

    As the continuation of `previous_source` it would be unreachable, after `return` or `raise`.
    """
    last_line = previous_source.rstrip().rpartition("\n")[2]
    if not (_EXIT_STATEMENT.match(last_line) and parse_cell(source)):
        return False
    indentations = (_INDENTATION.findall(line)[0] for line in (last_line, source.lstrip("\n")))
    return len(set(indentations)) == 1
