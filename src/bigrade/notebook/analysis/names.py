"""Finds the global names that a cell defines and references, without running it."""

import ast
import builtins
import re
import symtable
import textwrap
import warnings
from functools import lru_cache
from typing import NamedTuple

ANY_NAME = "*"  # what `from module import *` defines
PREDEFINED_NAMES = frozenset({*vars(builtins), "display", "get_ipython", "In", "Out", "_"})
PARSE_ERRORS = (SyntaxError, ValueError, RecursionError, MemoryError)
_MAX_SOURCE_LENGTH = 200_000
_NON_PYTHON_CELL = re.compile(r"\s*%%(?!(?:time|timeit|capture|prun)\b)\w")
_TIME_MAGIC = re.compile(r"^([ \t]*)%time +", re.MULTILINE)
_ASSIGNED_MAGIC = re.compile(r"^([ \t]*\w[\w, ]*= *)[%!].*$", re.MULTILINE)
_MAGIC = re.compile(r"^([ \t]*)(?:[%!?].*|[\w.]+\?\??|(?:pip|conda) install .*)$", re.MULTILINE)
_DEFINITION = re.compile(r"^(?:(?:async +)?def|class) +(\w+)", re.MULTILINE)
_ASSIGNMENT = re.compile(r"^(\w+) *(?::[^=\n]+)?=(?!=)", re.MULTILINE)
_IMPORTED = re.compile(r"^(?:from +\S+ +)?import +(?:\(([^()]+)\)|([^#;\n]+))", re.MULTILINE)
_PLACEHOLDER = re.compile(r"\bpass\b|raise NotImplementedError\(\)|(?:\b\w+ ?= ?)?\.\.\.")
_COMMENT_OR_SPACE = re.compile(r"^[ \t]*#.*$|\s+", re.MULTILINE)


class CellNames(NamedTuple):
    defined: frozenset[str]
    referenced: frozenset[str]
    is_parsable: bool


def analyse_names(source: str) -> CellNames:
    """Return the global names of `source`. If it does not parse, use `scan_bound_names`."""
    table = build_symbol_table(source) or build_symbol_table(_replace_magics(source))
    if table is None:
        return CellNames(scan_bound_names(source), frozenset(), False)
    defined = {s.get_name() for s in table.get_symbols() if s.is_assigned() or s.is_imported()}
    defined |= scan_bound_names(source) & {ANY_NAME}
    referenced = {s.get_name() for s in get_global_symbols([table]) if s.is_referenced()}
    return CellNames(frozenset(defined), frozenset(referenced - defined - PREDEFINED_NAMES), True)


def is_parsable(source: str) -> bool:
    return analyse_names(source).is_parsable


def scan_bound_names(source: str) -> frozenset[str]:
    """Return the names of unindented declarations and assignments, without parsing."""
    return scan_declarations(source).union(_ASSIGNMENT.findall(source))


@lru_cache(maxsize=512)
def scan_declarations(source: str) -> frozenset[str]:
    """Return the names of unindented `import`, `def` and `class` statements, without parsing."""
    clauses = ("".join(groups) for groups in _IMPORTED.findall(source))
    aliases = (alias.split() for clause in clauses for alias in clause.split(","))
    imported = (words[-1].partition(".")[0] for words in aliases if words)
    return scan_definitions(source).union(imported)


def scan_definitions(source: str) -> frozenset[str]:
    """Return the names of unindented `def` and `class` statements, without parsing."""
    return frozenset(_DEFINITION.findall(source))


def is_placeholder(source: str, stub: str) -> bool:
    """Return whether `source` differs from `stub` only in comments, `pass`, `...` and the like."""
    return _remove_comments_and_whitespace(
        _PLACEHOLDER.sub("", source)
    ) == _remove_comments_and_whitespace(_PLACEHOLDER.sub("", stub))


def is_same_code(first: str, second: str) -> bool:
    """Return whether two sources differ only in comment lines and insignificant whitespace."""
    if first == second:
        return True
    if _remove_comments_and_whitespace(first) != _remove_comments_and_whitespace(second):
        return False
    return _normalise_code(first) == _normalise_code(second)


def parse_cell(source: str) -> tuple[ast.Module, str] | None:
    """Return the syntax tree of an IPython cell and the Python source it was parsed from."""
    if tree := _parse_python(source):
        return tree, source
    python_source = textwrap.dedent(_replace_magics(source))
    return (tree, python_source) if (tree := _parse_python(python_source)) else None


def build_symbol_table(source: str) -> symtable.SymbolTable | None:
    """Return the module's symbol table, or None if `source` is invalid or too long."""
    if len(source) > _MAX_SOURCE_LENGTH:
        return None
    try:
        with warnings.catch_warnings(action="ignore"):
            return symtable.symtable(source, "<cell>", "exec")
    except PARSE_ERRORS:
        return None


def get_global_symbols(tables: list[symtable.SymbolTable]) -> list[symtable.Symbol]:
    """Return the global symbols of `tables` and of all scopes nested in them."""
    scopes = list(tables)
    for scope in scopes:
        scopes += scope.get_children()
    return [symbol for scope in scopes for symbol in scope.get_symbols() if symbol.is_global()]


def _replace_magics(source: str) -> str:
    """Replace IPython syntax with Python that binds the same names."""
    if _NON_PYTHON_CELL.match(source):
        return ""
    source = _ASSIGNED_MAGIC.sub(r"\1get_ipython()", _TIME_MAGIC.sub(r"\1", source))
    return _MAGIC.sub(r"\1pass", source)


@lru_cache(maxsize=256)
def _remove_comments_and_whitespace(source: str) -> str:
    return _COMMENT_OR_SPACE.sub("", source)


def _normalise_code(source: str) -> str | list[str]:
    """Return the dumped syntax tree, or the nonblank lines if `source` is not plain Python."""
    try:
        if tree := _parse_python(source):
            return ast.dump(tree)
    except RecursionError:
        pass
    return [line.rstrip() for line in source.splitlines() if line.strip()[:1] not in ("", "#")]


def _parse_python(source: str) -> ast.Module | None:
    if len(source) > _MAX_SOURCE_LENGTH:
        return None
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source)
    except PARSE_ERRORS:
        return None
