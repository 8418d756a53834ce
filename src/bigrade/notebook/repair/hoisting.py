"""Runs an import or a helper early when an answer needs it and only a later cell defines it.

Students run cells in any order, so a helper below its use worked for them. Only the defining
statement is copied, only for a name that would be undefined, and its own cell still runs in order.
"""

import re
import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from bigrade.notebook.analysis.names import (
    ANY_NAME,
    PREDEFINED_NAMES,
    scan_bound_names,
    scan_declarations,
)
from bigrade.notebook.analysis.required_names import get_required_names, get_tested_names
from bigrade.notebook.analysis.statements import Statement, get_bound_names, parse_statements
from bigrade.notebook.repair.rebuilt_notebook import RebuiltCell
from bigrade.notebook.template import TemplateCell, find_tested_question

_MAX_DEPTH = 20
_WORD = re.compile(r"\w+")
# Code that binds names which its source does not show.
_DYNAMIC_BINDING = re.compile(
    r"\bimport \*|%(?:run|store|pylab)\b|%%capture +[\w-]|\b(?:exec|globals|locals|vars)\("
)


def hoist_dependencies(
    template_cells: Sequence[TemplateCell],
    cells: list[RebuiltCell],
    discarded_cells: list[RebuiltCell],
    is_damaged: bool,
) -> tuple[list[RebuiltCell], list[str]]:
    """Return `cells` with the hoisted statements inserted, and a note for each.

    `discarded_cells` holds the student's code that is otherwise not run. Assignments with side
    effects are hoisted only if `is_damaged`, when the student's own order has been lost already.
    """
    if not discarded_cells and not _may_have_forward_reference(cells):
        return cells, []
    hoister = _Hoister(template_cells, cells, discarded_cells, is_damaged)
    for position, cell in enumerate(cells):
        hoister.visit_cell(position, cell)
    return hoister.output_cells, hoister.notes


def _may_have_forward_reference(cells: list[RebuiltCell]) -> bool:
    """Return whether student code mentions a name before its definition runs. Nothing is parsed."""
    earlier_words, defined, skipped = set[str](), set[str](), set[str]()
    for cell in cells:
        if cell.cell_type != "code":
            continue
        source = cell.source
        scan_names = scan_bound_names if cell.is_student_written else scan_declarations
        names = scan_names(source) - defined
        if earlier_words and (ANY_NAME in names or not earlier_words.isdisjoint(names)):
            return True
        (defined if _is_executed(cell) else skipped).update(names - {ANY_NAME})
        if cell.is_student_written and cell.is_executable:
            words = set(_WORD.findall(source))
            if (words & skipped) - defined:
                return True
            earlier_words |= words
    return False


def _is_executed(cell: RebuiltCell) -> bool:
    if cell.template_cell and cell.template_cell.role == "test":
        return not find_tested_question(cell.template_cell.full_source)
    return cell.is_executable


def _list_statements(cell: RebuiltCell) -> Iterator[Statement]:
    for source in cell.sources if cell.cell_type == "code" else ():
        yield from parse_statements(source)


class _Hoister:
    """Tracks the bound names through the notebook, statement by statement."""

    def __init__(
        self,
        template_cells: Sequence[TemplateCell],
        cells: list[RebuiltCell],
        discarded_cells: list[RebuiltCell],
        is_damaged: bool,
    ) -> None:
        self.output_cells: list[RebuiltCell] = []
        self.notes: list[str] = []
        self._cells, self._discarded_cells, self._is_damaged = cells, discarded_cells, is_damaged
        self._position = 0
        self._required_names = {
            template_cells[index].released.grade_id: names
            for index, names in get_required_names(template_cells).items()
        }
        released_sources = (cell.released.source for cell in template_cells if cell.is_code)
        # The variables of the instructor's code and of the answers, which are never hoisted.
        self._template_names = frozenset[str]().union(
            *self._required_names.values(), *map(get_bound_names, released_sources)
        )
        self._reserved_names: set[str] = set()  # required of the answers so far; never hoisted
        self._bound_names = set(PREDEFINED_NAMES)
        self._deferred_names: dict[str, frozenset[str]] = {}  # read by each student function
        self._has_dynamic_bindings = False
        statements = [s for cell in cells if _is_executed(cell) for s in _list_statements(cell)]
        # A cell that was duplicated binds its names once.
        self._binding_counts = Counter(name for s in set(statements) for name in s.bound)
        self._read_names = frozenset(name for s in statements for name in s.read | s.deferred)

    def visit_cell(self, position: int, cell: RebuiltCell) -> None:
        self._position = position
        if cell.template_cell and cell.role == "answer":
            grade_id = cell.template_cell.released.grade_id
            self._reserved_names |= self._required_names.get(grade_id, frozenset())
        if cell.template_cell and cell.role == "test":
            test_source = cell.template_cell.full_source
            called = get_tested_names(test_source) & self._deferred_names.keys()
            self._hoist_undefined_names(called, ignored=get_bound_names(test_source))
        if _is_executed(cell):
            self._has_dynamic_bindings |= bool(_DYNAMIC_BINDING.search(cell.source))
            is_answer = cell.role == "answer"
            for statement in _list_statements(cell):
                if cell.is_student_written and (is_answer or self._is_helper(statement)):
                    self._hoist_undefined_names(statement.read)
                self._bind_names(statement, cell.is_student_written)
        self.output_cells.append(cell)

    def _is_helper(self, statement: Statement) -> bool:
        """Return whether `statement` binds only new names, of which other code reads some."""
        names = statement.bound
        return bool(names & self._read_names) and names.isdisjoint(self._bound_names)

    def _bind_names(self, statement: Statement, is_student_written: bool) -> None:
        self._bound_names |= statement.bound
        for name in statement.bound:
            self._deferred_names[name] = statement.deferred if is_student_written else frozenset()

    def _hoist_undefined_names(
        self, names: Iterable[str], depth: int = 0, ignored: Iterable[str] = ()
    ) -> None:
        """Hoist the undefined names among `names` and among those that their functions read."""
        pending = sorted(names)
        seen = {*pending, *ignored}
        for name in pending:
            is_undefined = name not in self._bound_names
            if is_undefined and name not in self._reserved_names and depth < _MAX_DEPTH:
                self._hoist_definition(name, depth)
            pending += sorted(self._deferred_names.get(name, frozenset()) - seen)
            seen |= self._deferred_names.get(name, frozenset())

    def _hoist_definition(self, name: str, depth: int) -> None:
        statements = self._find_defining_statements(name)
        if not statements:
            return
        self._bound_names.add(name)  # ends a dependency cycle
        for statement in statements:
            self._hoist_undefined_names(statement.read, depth + 1)
            self._bind_names(statement, is_student_written=True)
        source = "\n".join(statement.source for statement in statements)
        if self._has_dynamic_bindings:
            # Whether `name` is defined is known only at run time, so no repair is reported.
            source = f"if {name!r} not in globals():\n    exec({source!r})"
        else:
            self.notes.append(
                f"the statement that defines {name} was run early, where it is needed"
            )
        self.output_cells.append(RebuiltCell(None, "code", (source,)))

    def _find_defining_statements(self, name: str) -> list[Statement]:
        """Return the first hoistable statement that binds `name`, or else narrowed star imports."""
        for statement, cell in self._list_pending_bindings(name):
            if self._is_hoistable(statement, cell):
                return [statement]
        if self._binding_counts[name] or name in self._template_names:
            return []
        bindings = self._list_pending_bindings(ANY_NAME)
        star_imports = dict.fromkeys(each for each, _ in bindings if each.kind == "import")
        return [_narrow_star_import(statement, name) for statement in star_imports]

    def _list_pending_bindings(self, name: str) -> Iterator[tuple[Statement, RebuiltCell]]:
        """Yield what binds `name` in later cells, then in discarded ones, then in skipped ones."""
        bindings = self._bindings.get(name, [])
        for position, statement, cell in bindings:
            if position > self._position:
                yield statement, cell
        for position, statement, cell in bindings:
            if position < self._position and not _is_executed(cell):
                yield statement, cell

    @cached_property
    def _bindings(self) -> dict[str, list[tuple[int, Statement, RebuiltCell]]]:
        """The statements that bind each name, with the position of their cell."""
        bindings = defaultdict(list)
        for position, cell in enumerate([*self._cells, *self._discarded_cells]):
            for statement in _list_statements(cell):
                for name in statement.bound:
                    bindings[name].append((position, statement, cell))
        return bindings

    def _is_hoistable(self, statement: Statement, cell: RebuiltCell) -> bool:
        if statement.kind == "import":
            return True
        if cell.role == "test" or statement.bound & (self._bound_names | self._reserved_names):
            return False
        if statement.kind == "definition":
            return cell.is_student_written or (cell.is_executable and cell.role != "answer")
        if cell.role == "answer" or not cell.is_student_written:
            return False
        is_safe = statement.kind == "constant" or (
            statement.kind == "assignment" and self._is_damaged
        )
        is_unique = all(self._binding_counts[name] <= 1 for name in statement.bound)
        return is_safe and is_unique and statement.bound.isdisjoint(self._template_names)


def _narrow_star_import(statement: Statement, name: str) -> Statement:
    """Import only `name`, since the module's other names could shadow the notebook's."""
    source = textwrap.indent(statement.source.removesuffix("*") + name, "    ")
    return Statement("import", f"try:\n{source}\nexcept ImportError:\n    pass", frozenset({name}))
