"""Follows a root cause from the statement that it interrupted to the code that depends on it.

A missing package that no answer uses explains no failure, so a cause is attached to the global
names that the interrupted statement would have set, and only code that reads those inherits it.
"""

import ast
import re
from collections.abc import Iterable, Iterator
from pathlib import PurePath, PurePosixPath
from types import CodeType, FunctionType, ModuleType
from typing import Any

from bigrade.sandbox.diagnostics.root_causes import (
    DISK_FULL,
    NETWORK,
    find_cause_in_exception,
    find_cause_in_text,
    is_disk_full,
    walk_exception_chain,
)
from bigrade.sandbox.protocol.messages import RootCause

_ANY_NAME = "*"  # what a star import or a magic may define
_UNDEFINED_NAME = re.compile(r"name '(\w+)' is not defined")
_MISSING_FILE = re.compile(r"No such file or directory: '(.+)'|([^\s']+)'?: No such file or dir")
_MAX_PATH_LENGTH = 4096
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


class TaintTracker:
    def __init__(self, namespace: dict[str, Any]) -> None:
        self._namespace = namespace
        self._causes: dict[str, RootCause] = {}  # by global name, undefined or left out of date
        # Of each interrupted statement, which may have been about to write a file: the strings
        # that it could read, or None if it could have written any, as a download can.
        self._file_causes: list[tuple[RootCause, str | None]] = []

    @property
    def is_active(self) -> bool:
        return bool(self._causes)

    def taint_statement(self, statement: ast.stmt, cause: RootCause) -> None:
        """Record that `cause` kept `statement` from having its effect."""
        for name in _find_assigned_names(statement):
            if not isinstance(self._namespace.get(name), ModuleType):
                self._causes[name] = cause
        if not isinstance(statement, (ast.Import, ast.ImportFrom, *_DEFINITIONS)):
            self._file_causes.append((cause, self._collect_strings(statement, cause)))

    def record_success(
        self, statement: ast.stmt, caught_cause: RootCause | None
    ) -> RootCause | None:
        """Record that `statement` completed, having caught `caught`. Return what it inherits."""
        assigned = set(_find_assigned_names(statement))
        inherited = None
        if not isinstance(statement, _DEFINITIONS):  # their globals are followed at each call
            names = _find_read_names(statement)
            inherited = self._find_first(names) or self.find_stale_dependency(names)
        if inherited or (caught_cause and caught_cause.kind != "missing_package"):
            self.taint_statement(statement, inherited or caught_cause)  # type: ignore[arg-type]
        elif caught_cause:  # an optional import explains nothing where it has a fallback
            self._causes |= {n: caught_cause for n in assigned if self._namespace.get(n) is None}
        else:
            for name in _find_bound_names(statement):
                self._causes.pop(name, None)
        return inherited

    def explain_error(self, error: BaseException, statement: ast.stmt | None) -> RootCause | None:
        """Return the cause of `error`, raised by `statement`, if it is not the code's own fault."""
        for link in walk_exception_chain(error):
            if cause := find_cause_in_exception(link):
                return cause
            if isinstance(link, NameError) and (cause := self.explain_text(str(link))):
                return cause
            if isinstance(link, FileNotFoundError):
                path = link.filename or str(link).removesuffix(" not found.")  # numpy's wording
                if cause := self._explain_missing_file(str(path)):
                    return cause
            if type(link) is LookupError and (NETWORK, None) in self._file_causes:
                return NETWORK  # NLTK's error for data that it could not download
        if is_disk_full():
            return DISK_FULL
        return self.explain_statement(statement) if statement else None

    def explain_text(self, text: str) -> RootCause | None:
        """As `explain_error`, for a traceback that was printed."""
        if match := _UNDEFINED_NAME.search(text):
            return self.explain_undefined(match[1])
        if (match := _MISSING_FILE.search(text)) and (
            cause := self._explain_missing_file(match[1] or match[2])
        ):
            return cause
        return find_cause_in_text(text)

    def explain_undefined(self, name: str) -> RootCause | None:
        return self._find_first((name, _ANY_NAME))

    def explain_statement(self, statement: ast.stmt) -> RootCause | None:
        """Return the cause of a tainted value that `statement` reads, or names in a string."""
        if not self._causes:
            return None
        strings = _find_strings(statement)
        words = re.findall(r"\w+", " ".join(strings)) if _is_magic(statement) else []
        names = [*_find_read_names(statement), *words]
        return self._find_first(strings) or self.find_stale_dependency(names)

    def find_stale_dependency(self, names: Iterable[str]) -> RootCause | None:
        """Return the cause of a defined but tainted global that `names` lead to.

        An undefined one needs no search, since reading it raises NameError.
        """
        if not self._causes:
            return None
        pending = list(names)
        visited = set(pending)
        for name in pending:
            if name not in self._namespace:
                continue
            if name in self._causes:
                return self._causes[name]
            referenced = set(self._find_referenced_globals(self._namespace[name])) - visited
            visited |= referenced
            pending += sorted(referenced)
        return None

    def _explain_missing_file(self, path: str) -> RootCause | None:
        for cause, strings in reversed(self._file_causes):
            if not path.startswith("/") if strings is None else PurePosixPath(path).stem in strings:
                return cause
        return None

    def _collect_strings(self, statement: ast.stmt, cause: RootCause) -> str | None:
        values = [self._namespace.get(name) for name in _find_read_names(statement)]
        runs_other_code = any(
            True for value in values for _ in self._find_referenced_globals(value)
        )
        if cause.kind != "missing_package" or runs_other_code or _is_magic(statement):
            return None
        paths = (
            str(value)[:_MAX_PATH_LENGTH] for value in values if isinstance(value, str | PurePath)
        )
        return " ".join([*_find_strings(statement), *paths])

    def _find_first(self, names: Iterable[str]) -> RootCause | None:
        return next((self._causes[name] for name in names if name in self._causes), None)

    def _find_referenced_globals(self, value: object) -> Iterator[str]:
        """Yield the names used by a function of the notebook, or by the methods of a class."""
        owner = value if isinstance(value, type) else type(value)
        for member in (value, *vars(owner).values()):
            if isinstance(member, FunctionType) and member.__globals__ is self._namespace:
                codes = [member.__code__]
                for code in codes:
                    yield from code.co_names
                    codes += [
                        constant for constant in code.co_consts if isinstance(constant, CodeType)
                    ]


def _walk_global_scope(statement: ast.stmt) -> Iterator[ast.AST]:
    nodes: list[ast.AST] = [statement]
    for node in nodes:
        yield node
        if not isinstance(node, (*_DEFINITIONS, ast.Lambda)):
            nodes += ast.iter_child_nodes(node)


def _find_read_names(statement: ast.stmt) -> list[str]:
    nodes = ast.walk(statement)
    return [n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Load)]


def _find_strings(statement: ast.stmt) -> list[str]:
    nodes = ast.walk(statement)
    return [n.value for n in nodes if isinstance(n, ast.Constant) and isinstance(n.value, str)]


def _find_bound_names(statement: ast.stmt) -> Iterator[str]:
    for node in _walk_global_scope(statement):
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            yield node.id
        elif isinstance(node, ast.alias):
            yield node.asname or node.name.partition(".")[0]
        elif isinstance(node, _DEFINITIONS):
            yield node.name


def _find_assigned_names(statement: ast.stmt) -> Iterator[str]:
    """Yield the names that `statement` binds or changes in place: `x[0] = 1`, `x.append(1)`."""
    yield from _find_bound_names(statement)
    if _is_magic(statement):
        yield _ANY_NAME
    for node in _walk_global_scope(statement):
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
            target: ast.AST = node.value.func
        elif isinstance(getattr(node, "ctx", None), ast.Store):
            target = node
        else:
            continue
        while isinstance(target, ast.Attribute | ast.Subscript):
            if isinstance(target := target.value, ast.Name):
                yield target.id


def _is_magic(statement: ast.stmt) -> bool:
    runners = ("run_line_magic", "run_cell_magic", "run_cell")
    return any(getattr(node, "attr", None) in runners for node in _walk_global_scope(statement))
