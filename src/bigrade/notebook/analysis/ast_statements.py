"""Parses and edits the top-level statements of a cell."""

import ast
import re

_DELIMITER = re.compile(r"^.*\b(BEGIN|END) SOLUTION\b.*\n?", re.MULTILINE)
_MARK_SCHEME = re.compile(r"^.*BEGIN MARK SCHEME(?s:.*?)END MARK SCHEME.*\n?", re.MULTILINE)
_MAGIC = re.compile(r"^(\s*)[%!](?=[%A-Za-z])", re.MULTILINE)


def strip_solution_markers(full_source: str) -> str:
    """Return an instructor's answer cell without its solution delimiters and mark scheme."""
    return _DELIMITER.sub("", _MARK_SCHEME.sub("", full_source)).rstrip()


def parse_ast_statements(source: str) -> tuple[ast.stmt, ...]:
    """Return the statements of `source` without its magics, or none if it does not parse."""
    for text in (source, _MAGIC.sub(r"\1#", source)):
        try:
            return tuple(ast.parse(text).body)
        except SyntaxError:
            continue
    return ()


def find_bound_names(*body: ast.AST) -> set[str]:
    """Return the names that the statements `body` bind in their own scope."""
    names = set()
    for node in body:
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            names.add(node.name)
        elif isinstance(node, ast.alias):
            names.add((node.asname or node.name).partition(".")[0])
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            names.add(node.id)
        elif not isinstance(node, ast.comprehension):
            names |= find_bound_names(*ast.iter_child_nodes(node))
    return names


def replace_definition(source: str, name: str, definition: str) -> str:
    """Return `source` with `definition` instead of the last statement that binds `name`."""
    bindings = [node for node in parse_ast_statements(source) if name in find_bound_names(node)]
    if not bindings:
        return f"{source}\n{definition}"
    first_line = min(
        node.lineno for node in (bindings[-1], *getattr(bindings[-1], "decorator_list", ()))
    )
    lines = source.split("\n")
    return "\n".join([*lines[: first_line - 1], definition, *lines[bindings[-1].end_lineno :]])
