"""The names that each answer cell must define, which exclude its solution's temporaries."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from bigrade.notebook.analysis.statements import get_bound_names, get_free_names, parse_statements
from bigrade.notebook.template import CellRole, TemplateCell, find_tested_question


class _CodeCell(NamedTuple):
    """The hashable fields of a `TemplateCell`."""

    template_index: int
    role: CellRole
    grade_id: str
    stub: str
    solution: str


def get_required_names(template_cells: Sequence[TemplateCell]) -> Mapping[int, frozenset[str]]:
    """Map each code answer's index to the names that its grade id, stub or tests require."""
    code_cells = (
        _CodeCell(index, cell.role, cell.released.grade_id, cell.released.source, cell.full_source)
        for index, cell in enumerate(template_cells)
        if cell.role in ("answer", "test") and cell.is_code
    )
    return _compute_required_names(tuple(code_cells))


def get_tested_names(test_source: str) -> frozenset[str]:
    """Return the names that a test cell reads, itself or through `hidden_tests`."""
    question_id = find_tested_question(test_source)
    return get_free_names(test_source).union([question_id] if question_id else [])


@lru_cache(maxsize=64)
def _compute_required_names(cells: tuple[_CodeCell, ...]) -> dict[int, frozenset[str]]:
    tested: set[str] = set()  # read by a later test, and bound by no solution in between
    required = {}
    for cell in reversed(cells):
        if cell.role == "test":
            tested |= get_tested_names(cell.solution)
            continue
        solution_names = get_bound_names(cell.solution)
        names = solution_names & (tested | get_bound_names(cell.stub))
        names -= get_bound_names(cell.solution, "import")
        names = (names & _get_completed_names(cell)) or (names & tested)
        required[cell.template_index] = names | (solution_names & {cell.grade_id})
        tested -= solution_names
    return required


def _get_completed_names(cell: _CodeCell) -> frozenset[str]:
    """Return the names bound or mutated by the solution's statements that the stub lacks."""
    stub_statements = {statement.source for statement in parse_statements(cell.stub)}
    completed = (s for s in parse_statements(cell.solution) if s.source not in stub_statements)
    return frozenset(name for s in completed for name in s.bound | s.mutated)
