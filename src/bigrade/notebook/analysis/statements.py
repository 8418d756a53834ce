"""Static data flow of a cell: the global names that each top-level statement binds and reads."""

import ast
from collections.abc import Iterator
from functools import lru_cache
from typing import Literal, NamedTuple

from bigrade.notebook.analysis.names import (
    ANY_NAME,
    build_symbol_table,
    get_global_symbols,
    parse_cell,
    scan_bound_names,
)

StatementKind = Literal["import", "definition", "constant", "assignment", "other"]

# Functions and methods that change no state and draw no random numbers.
_PURE_CALLS = frozenset(
    {"bool", "dict", "float", "frozenset", "int", "len", "list", "range", "set", "sorted", "str"}
    | {"tuple", "compile", "lower", "maketrans", "split", "upper", "defaultdict", "namedtuple"}
    | {"arange", "array", "linspace", "ones", "zeros", "exp", "log", "sqrt", "Fraction", "partial"}
)


class Statement(NamedTuple):
    """A top-level statement. An import of several names yields one for each name.

    A "definition" is a `def`, a `class` or an assigned lambda. A "constant" is an assignment
    whose value has no side effects.
    """

    kind: StatementKind
    source: str
    bound: frozenset[str]
    read: frozenset[str] = frozenset()  # when the statement runs
    deferred: frozenset[str] = frozenset()  # read when the function that it defines is called
    mutated: frozenset[str] = frozenset()


# Repair scans all cells many times. A cache smaller than `Limits.cells` would never be hit.
@lru_cache(maxsize=4096)
def parse_statements(source: str) -> tuple[Statement, ...]:
    """Return the statements of a cell. A cell that does not parse is one "other" statement."""
    try:
        if parsed := parse_cell(source):
            tree, lines = parsed[0], parsed[1].split("\n")
            return tuple(
                statement for node in tree.body for statement in _analyse_statement(node, lines)
            )
    except RecursionError:
        pass
    return (Statement("other", source, scan_bound_names(source)),)


def get_bound_names(source: str, *kinds: StatementKind) -> frozenset[str]:
    """Return the names bound by statements of `kinds`, or by all statements if none is given."""
    statements = (s for s in parse_statements(source) if not kinds or s.kind in kinds)
    return frozenset(name for statement in statements for name in statement.bound)


def get_free_names(source: str) -> frozenset[str]:
    """Return the names that a cell reads before it binds them."""
    bound: set[str] = set()
    free: set[str] = set()
    deferred: set[str] = set()
    for statement in parse_statements(source):
        free |= statement.read - bound
        deferred |= statement.deferred
        bound |= statement.bound
    return frozenset(free | (deferred - bound))


def _analyse_statement(node: ast.stmt, lines: list[str]) -> Iterator[Statement]:
    if isinstance(node, ast.Import | ast.ImportFrom):
        yield from _split_import(node)
        return
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        first_line = min(part.lineno for part in [node, *node.decorator_list])
        source = "\n".join(lines[first_line - 1 : node.end_lineno])
    else:
        source = ast.unparse(node)
    if (table := build_symbol_table(source)) is None:
        return
    kind = _classify_statement(node)
    symbols, nested = table.get_symbols(), get_global_symbols(table.get_children())
    bound = frozenset(s.get_name() for s in symbols + nested if s.is_assigned() or s.is_imported())
    read = frozenset(s.get_name() for s in symbols if s.is_referenced())
    deferred = frozenset(s.get_name() for s in nested if s.is_referenced())
    if kind == "definition":
        yield Statement(kind, source, bound, read, deferred)
    elif isinstance(node, ast.AugAssign):
        yield Statement(kind, source, bound, read | deferred | bound, mutated=_find_mutated(node))
    else:
        # A compound statement, such as a loop, is assumed to bind a name before it reads it.
        read = (read | deferred) - (bound if kind == "other" else frozenset())
        yield Statement(kind, source, bound, read, mutated=_find_mutated(node))


def _split_import(node: ast.Import | ast.ImportFrom) -> Iterator[Statement]:
    prefix = ""
    if isinstance(node, ast.ImportFrom):
        prefix = f"from {'.' * node.level}{node.module or ''} "
    for alias in node.names:
        name = ANY_NAME if alias.name == "*" else alias.asname or alias.name.partition(".")[0]
        yield Statement("import", f"{prefix}import {ast.unparse(alias)}", frozenset({name}))


def _classify_statement(node: ast.stmt) -> StatementKind:
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        return "definition"
    if not isinstance(node, ast.Assign | ast.AnnAssign) or node.value is None:
        return "other"
    if isinstance(node.value, ast.Lambda):
        return "definition"
    calls = (child.func for child in ast.walk(node) if isinstance(child, ast.Call))
    is_pure = all(getattr(f, "attr", getattr(f, "id", "")) in _PURE_CALLS for f in calls)
    return "constant" if is_pure and not _find_mutated(node) else "assignment"


def _find_mutated(node: ast.stmt) -> frozenset[str]:
    """Return each `x` of `x[i] = ...`, `x.a = ...` and `x.method()` with the result unused."""
    names = set()
    for child in ast.walk(node):
        target: ast.expr
        if isinstance(child, ast.Expr) and isinstance(child.value, ast.Call):
            target = child.value.func
        elif isinstance(child, ast.Attribute | ast.Subscript) and type(child.ctx) is not ast.Load:
            target = child
        else:
            continue
        while isinstance(target, ast.Attribute | ast.Subscript):
            target = target.value
            if isinstance(target, ast.Name):
                names.add(target.id)
    return frozenset(names)
