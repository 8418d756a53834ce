"""Finds a code answer outside its own cell, by the names that it must define.

Variables such as `x` and `result` are reused throughout a notebook, so a cell that binds one is
weaker evidence than a cell that defines the required function or class.
"""

from bigrade.notebook.analysis.names import (
    is_parsable,
    is_placeholder,
    is_same_code,
    scan_bound_names,
    scan_definitions,
)
from bigrade.notebook.analysis.statements import get_bound_names, get_free_names, parse_statements
from bigrade.notebook.repair.cell_mapping import CellMapping
from bigrade.notebook.repair.exact_matching import StudentCell, is_blank


def match_retyped_answer(mapping: CellMapping, index: int) -> None:
    """Assign to `index` the cells that define the required names that its own cells do not."""
    if not _is_complete(mapping, index):
        _AnswerSearch(mapping, index).run()


def _is_complete(mapping: CellMapping, index: int) -> bool:
    """Return whether the answer at `index` defines its required names, without parsing it."""
    edited_cells = mapping.list_edited_cells(index)
    if len(edited_cells) != 1 or len(mapping.cells_by_index[index]) != 1:
        return False
    source = edited_cells[0].code
    if is_placeholder(source, mapping.template_cells[index].released.source):
        return False
    return mapping.required_names[index] <= scan_bound_names(source)


class _AnswerSearch:
    """Searches the student's notebook for the cells of the code answer at `index`."""

    def __init__(self, mapping: CellMapping, index: int) -> None:
        self.mapping, self.index = mapping, index
        released = mapping.template_cells[index].released
        self.grade_id, self.stub = released.grade_id, released.source
        self.required_names = mapping.required_names[index]
        self.is_missing = not mapping.cells_by_index[index]
        self.is_answered = bool(self._list_answer_cells())
        test_indices = [i for i, cell in enumerate(mapping.template_cells) if cell.role == "test"]
        boundaries = test_indices + mapping.code_answer_indices
        cell_count = len(mapping.template_cells)
        # The answer's section runs from the previous test or answer to the next test.
        self.section_start = max((i for i in boundaries if i < index), default=-1)
        self.section_end = min((i for i in test_indices if i > index), default=cell_count)

    def run(self) -> None:
        if not self.is_answered:
            self._match_from_section()
        for name in sorted(self.required_names):
            if not any(name in get_bound_names(cell.code) for cell in self._list_answer_cells()):
                self._match_from_elsewhere(name)

    def _list_answer_cells(self) -> list[StudentCell]:
        """Return the cells matched to the answer that contain more than its stub."""
        edited_cells = self.mapping.list_edited_cells(self.index)
        return [cell for cell in edited_cells if not is_placeholder(cell.code, self.stub)]

    def _get_new_names(self, cell: StudentCell) -> frozenset[str]:
        """Return the names that `cell` binds, except those of a plain cell that it replaces."""
        mapping, names = self.mapping, get_bound_names(cell.code)
        for index in () if self.is_missing else mapping.replaced_indices:
            if mapping.get_previous_index(index) == cell.previous_index:
                names -= get_bound_names(mapping.template_cells[index].released.source)
        return names

    def _is_shared_name(self, name: str) -> bool:
        """Return whether several answers must define `name`."""
        return sum(name in names for names in self.mapping.required_names.values()) > 1

    def _match_from_section(self) -> None:
        """Assign the added cells that are next to the answer, keeping the execution order."""
        mapping, index = self.mapping, self.index
        added = [cell for cell in mapping.cells if cell.is_added_code]
        defining_cells = [cell for cell in added if self.required_names & self._get_new_names(cell)]
        previous_index = mapping.get_previous_index(index)
        in_gap = [
            cell
            for cell in defining_cells
            if self.is_missing and cell.previous_index == previous_index
        ]
        if in_gap and self._is_gap_shared():
            in_gap = in_gap[:1]
        cells = in_gap or [cell for cell in defining_cells if self._is_in_section(cell)]
        if not cells:
            return
        first = next(cell for cell in cells if cell.previous_index == cells[-1].previous_index)
        cells = added[added.index(first) : added.index(cells[-1]) + 1]
        self._record_match("a cell without metadata")
        if in_gap:
            mapping.fill_gap(cells, index)
            return
        for cell in cells:
            cell.keeps_position = True
            mapping.assign_cell(cell, index)

    def _is_gap_shared(self) -> bool:
        """Return whether the next answer is missing from the same gap, and so needs a cell too."""
        next_index = next((i for i in self.mapping.code_answer_indices if i > self.index), None)
        return next_index is not None and not any(
            self.mapping.cells_by_index[i] for i in range(self.index + 1, next_index + 1)
        )

    def _is_in_section(self, cell: StudentCell) -> bool:
        """Return whether the added `cell` is in the answer's section and belongs to no other."""
        mapping, start = self.mapping, self.section_start
        if not start <= cell.previous_index < self.section_end:
            return False
        if cell.previous_index == start and start in mapping.code_answer_indices:
            others = [start]
        else:
            others = [i for i in mapping.code_answer_indices if self.index < i < self.section_end]
            others = [i for i in others if mapping.get_previous_index(i) <= cell.previous_index]
        # Of several answers before one test, a cell belongs to the one that it is next to.
        bound = get_bound_names(cell.code)
        if any(bound & mapping.required_names[i] for i in others):
            return False
        if cell.previous_index >= self.index:
            return True
        # Above the stub, a reused name is more likely to be scratch work on an earlier question.
        is_reused = any(map(self._is_shared_name, bound & self.required_names))
        return not is_reused and not self._is_rebound_before_stub(cell)

    def _is_rebound_before_stub(self, cell: StudentCell) -> bool:
        between = range(cell.previous_index + 1, self.index)
        others = (c for i in between for c in self.mapping.cells_by_index[i] if c.is_code)
        return any(self.required_names & get_bound_names(other.code) for other in others)

    def _match_from_elsewhere(self, name: str) -> None:
        """Assign the cells that define `name`, from the likeliest kind of cell that has any."""
        mapping = self.mapping
        defining_cells = [
            cell
            for cell in mapping.cells
            if name in cell.source and cell.template_index != self.index
            if name in get_bound_names(cell.code)
        ]
        code_cells = [cell for cell in defining_cells if cell.is_code]
        added = [
            cell
            for cell in code_cells
            if cell.original_index is None and name in self._get_new_names(cell)
        ]
        misplaced = [
            cell
            for cell in code_cells
            if cell.original_index is not None and self._is_misplaced(cell, name)
        ]
        text_cells = [cell for cell in mapping.list_extra_text_cells() if cell in defining_cells]
        runnable_text = [
            cell for cell in text_cells if cell.template_index is None and is_parsable(cell.code)
        ]
        for cells, location in (
            (added, "a cell without metadata"),
            (misplaced, "a cell meant for something else"),
            (runnable_text, "a text cell"),
        ):
            if cells := [cell for cell in cells if self._is_answer(cell, name, code_cells)]:
                self._match_cells(cells, name, location)
                return
        if not self.is_answered and any(
            cell not in runnable_text and self._is_answer(cell, name, code_cells)
            for cell in text_cells
        ):
            mapping.review_reasons.append(f"a text cell seems to define {name}, but cannot be run")

    def _is_misplaced(self, cell: StudentCell, name: str) -> bool:
        """Return whether the student typed this answer into `cell`, another of the template's."""
        mapping, index = self.mapping, cell.original_index
        assert index is not None
        template_cell = mapping.template_cells[index]
        if is_blank(cell, template_cell) or name in get_bound_names(template_cell.released.source):
            return False
        is_distinctive = self._is_distinctive(cell, name)
        if index not in mapping.code_answer_indices:
            return is_distinctive or self.section_start < index <= self.section_end
        own_names = mapping.required_names[index]
        if name in own_names:
            return False
        is_own_answer = not own_names or bool(own_names & get_bound_names(cell.code))
        if self.is_missing and index == mapping.get_previous_index(self.index):
            return True  # the two cells were merged
        is_copy = len(mapping.cells_by_index[index]) > 1
        if is_own_answer:
            return self.is_missing and _defines_function(cell, name)
        return _defines_function(cell, name) or (is_distinctive and (is_copy or self.is_missing))

    def _is_distinctive(self, cell: StudentCell, name: str) -> bool:
        return name == self.grade_id or _defines_function(cell, name)

    def _is_answer(self, cell: StudentCell, name: str, defining_cells: list[StudentCell]) -> bool:
        """Return whether `cell` is this answer, given all code cells that bind `name`."""
        mapping = self.mapping
        original_index = cell.original_index
        previous_index = cell.previous_index if original_index is None else original_index - 1
        is_discarded = not cell.is_code or (
            cell.template_index is not None
            and mapping.template_cells[cell.template_index].role in ("test", "locked")
        )
        if self.is_answered and not is_discarded:
            runs_before_test = previous_index < self.section_end and not self._has_stub_of(name)
            if runs_before_test or not _defines_function(cell, name):
                return False
        if is_discarded and self.section_start <= previous_index < self.section_end:
            return True
        if self._is_shared_name(name):
            return False
        if _defines_function(cell, name):
            return True
        others = [other for other in defining_cells if not is_same_code(other.code, cell.code)]
        if self.is_missing or self._is_distinctive(cell, name):
            others = [other for other in others if other.original_index is not None]
        return not others and (self.is_missing or not self._affects_other_questions(cell))

    def _has_stub_of(self, name: str) -> bool:
        """Return whether one of the answer's cells is a leftover stub that would rebind `name`."""
        cells = self.mapping.cells_by_index[self.index]
        return any(name in get_bound_names(cell.code) for cell in cells)

    def _affects_other_questions(self, cell: StudentCell) -> bool:
        """Return whether moving `cell` to the answer changes a variable that other cells read."""
        mapping = self.mapping
        written = {
            name
            for statement in parse_statements(cell.code)
            if statement.kind not in ("import", "definition")
            for name in statement.bound | statement.mutated
        }
        others = [other for other in mapping.cells if other is not cell and other.is_code]
        shared = {
            name
            for other in others
            if other.template_index not in mapping.code_answer_indices
            or mapping.list_edited_cells(other.template_index)
            for name in get_bound_names(other.code) - get_bound_names(other.code, "import")
        }
        shared -= self.required_names
        last_unaffected_index = min(self.index, cell.previous_index)
        for other in others:
            if other.template_index is None or other.template_index <= last_unaffected_index:
                continue
            expected = get_free_names(mapping.template_cells[other.template_index].full_source)
            read = get_free_names(other.code)
            if written & (((read | expected) & shared) | (read - expected)):
                return True
        return False

    def _match_cells(self, cells: list[StudentCell], name: str, location: str) -> None:
        mapping, index = self.mapping, self.index
        self._record_match(location)
        if not all(is_same_code(cell.code, cells[0].code) for cell in cells):
            mapping.review_reasons.append(
                f"{len(cells)} cells define {name}, and none is its answer cell"
            )
        for cell in cells:
            if self._serves_other_question(cell):
                mapping.cells_by_index[index].append(
                    StudentCell(cell.submitted, cell.source, index, cell.previous_index)
                )
            else:
                mapping.assign_cell(cell, index)

    def _serves_other_question(self, cell: StudentCell) -> bool:
        """Return whether another question needs `cell` where it is, so that it must be copied."""
        mapping, bound = self.mapping, get_bound_names(cell.code)
        if cell.template_index in mapping.code_answer_indices:
            own_names = mapping.required_names[cell.template_index]
            return not own_names or bool(own_names & bound)
        if not cell.is_added_code:
            return False
        between = range(cell.previous_index + 1, self.index)
        others = (c for i in between for c in mapping.cells_by_index[i] if c.is_code)
        return any(bound & get_free_names(other.code) for other in others)

    def _record_match(self, location: str) -> None:
        """Add the note, and discard stubs that differ from the release only in placeholders."""
        self.mapping.notes.append(f"the answer to {self.grade_id} was in {location}")
        for cell in self.mapping.list_edited_cells(self.index):
            if is_placeholder(cell.code, self.stub):
                cell.source = self.stub


def _defines_function(cell: StudentCell, name: str) -> bool:
    return name in scan_definitions(cell.code) | get_bound_names(cell.code, "definition")
