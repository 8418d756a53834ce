"""Converts a grader's mistake or style to notebook source, with its dependencies."""

import ast
import inspect
import itertools
import sys
import textwrap
from collections.abc import Callable, Collection
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from bigrade.models.errors import ValidationError
from bigrade.notebook.analysis.ast_statements import find_bound_names

_COURSE_PACKAGES = ("graders", "reference")


class FunctionInliner:
    """Allocates each dependency one name for the whole notebook, so that cells do not collide."""

    def __init__(self, reserved_names: Collection[str]) -> None:
        self._reserved_names = set(reserved_names)
        self._names: dict[tuple[str, int], str] = {}

    def inline_function(
        self, function: Callable[..., Any], name: str, available_names: Collection[str]
    ) -> str:
        """Return source that defines `function` as `name`, in a cell that has `available_names`."""
        definitions: dict[str, str] = {}
        self._add_function(function, name, available_names, definitions)
        ordered = sorted(definitions.values(), key=lambda definition: not _is_import(definition))
        return "\n\n\n".join(ordered)

    def _add_function(
        self,
        function: Any,
        name: str,
        available_names: Collection[str],
        definitions: dict[str, str],
    ) -> None:
        tree = _parse_definition(function)
        enclosing_scope = function.__globals__ | inspect.getclosurevars(function).nonlocals
        free_names = _find_free_names(tree) & enclosing_scope.keys()
        renamed = {}
        definitions[name] = ""  # stops the recursion on mutually recursive functions
        for original_name in sorted(free_names):
            value = enclosing_scope[original_name]
            if value is function:
                renamed[original_name] = name
            elif not (
                original_name in available_names and _is_notebook_binding(original_name, value)
            ):
                renamed[original_name] = self._add_dependency(
                    original_name, value, available_names, definitions
                )
        for node in ast.walk(tree):
            if isinstance(node, ast.Name):
                node.id = renamed.get(node.id, node.id)
        tree.name = name
        del definitions[name]
        definitions[name] = ast.unparse(tree)

    def _add_dependency(
        self,
        original_name: str,
        value: Any,
        available_names: Collection[str],
        definitions: dict[str, str],
    ) -> str:
        if isinstance(value, ModuleType) and not _is_course_module(value.__name__):
            definitions[original_name] = f"import {value.__name__}" + (
                f" as {original_name}" * (original_name != value.__name__)
            )
            return original_name
        name = self._allocate_name(original_name, value)
        if name in definitions:
            return name
        if isinstance(value, FunctionType) and _is_course_function(value):
            self._add_function(value, name, available_names, definitions)
        elif module := _find_library_module(value):
            alias = f" as {name}" * (name != value.__name__)
            definitions[name] = f"from {module} import {value.__name__}{alias}"
        else:
            definitions[name] = f"{name} = {_format_literal(original_name, value)}"
            if isinstance(value, np.ndarray):
                self._add_dependency("np", np, available_names, definitions)
        return name

    def _allocate_name(self, original_name: str, value: Any) -> str:
        if (original_name, id(value)) not in self._names:
            candidates = itertools.chain(
                [original_name], (f"{original_name}_{n}" for n in itertools.count(2))
            )
            name = next(
                candidate for candidate in candidates if candidate not in self._reserved_names
            )
            self._reserved_names.add(name)
            self._names[original_name, id(value)] = name
        return self._names[original_name, id(value)]


def _parse_definition(function: Any) -> ast.FunctionDef:
    try:
        tree = ast.parse(textwrap.dedent(inspect.getsource(function))).body[0]
    except (OSError, TypeError, SyntaxError):
        tree = None
    if not isinstance(tree, ast.FunctionDef):
        raise ValidationError(f"{function!r} must be written with def")
    tree.decorator_list = []
    if ast.get_docstring(tree) and len(tree.body) > 1:
        del tree.body[0]  # the docstring would identify the function as a known mistake
    for node in ast.walk(tree):
        if isinstance(node, ast.arg):
            node.annotation = None
        elif isinstance(node, ast.FunctionDef):
            node.returns = None
    return tree


def _find_free_names(tree: ast.FunctionDef) -> set[str]:
    nodes = list(ast.walk(tree))
    local_names = find_bound_names(*tree.body) | {
        node.arg for node in nodes if isinstance(node, ast.arg)
    }
    return {node.id for node in nodes if isinstance(node, ast.Name)} - local_names


def _is_course_module(module: str) -> bool:
    return module.partition(".")[0] in _COURSE_PACKAGES


def _is_course_function(function: FunctionType) -> bool:
    return _is_course_module(function.__module__) or _find_library_module(function) is None


def _is_notebook_binding(name: str, value: Any) -> bool:
    """Return whether `name` has the same `value` in a notebook: numpy, or from `reference/`."""
    modules = [module for path, module in sys.modules.items() if path.startswith("reference.")]
    return value is np or any(vars(module).get(name) is value for module in modules)


def _find_library_module(value: Any) -> str | None:
    """Return the module outside the course from which `value` can be imported."""
    module = getattr(value, "__module__", None) or ""
    attribute = getattr(sys.modules.get(module), getattr(value, "__name__", ""), None)
    return module if attribute is value and not _is_course_module(module) else None


def _format_literal(name: str, value: Any) -> str:
    if isinstance(value, np.ndarray):
        return f"np.array({_format_literal(name, value.tolist())}, dtype={value.dtype.name!r})"
    if isinstance(value, float | np.floating) and not np.isfinite(value):
        return f"float('{value}')"
    text = repr(value.item() if isinstance(value, np.generic) else value)
    try:
        ast.literal_eval(text)
    except (ValueError, SyntaxError):
        raise ValidationError(
            f"it uses {name}, which is neither a plain function nor a plain constant"
        ) from None
    return text


def _is_import(definition: str) -> bool:
    return definition.startswith(("import ", "from "))
