"""Generates mutants of a cell by changing operators, bounds, axes and constants."""

import ast
import copy
import difflib
from collections.abc import Iterator
from typing import Any, NamedTuple

from bigrade.notebook.analysis.ast_statements import parse_ast_statements

_OPERATORS: dict[type, tuple[type, ...]] = {
    ast.Add: (ast.Sub,),
    ast.Sub: (ast.Add,),
    ast.Mult: (ast.Div, ast.Add),
    ast.Div: (ast.Mult, ast.FloorDiv),
    ast.FloorDiv: (ast.Div,),
    ast.Mod: (ast.FloorDiv,),
    ast.Pow: (ast.Mult,),
    ast.MatMult: (ast.Mult,),
    ast.And: (ast.Or,),
    ast.Or: (ast.And,),
    ast.BitAnd: (ast.BitOr,),
    ast.BitOr: (ast.BitAnd,),
    ast.Lt: (ast.LtE, ast.Gt),
    ast.LtE: (ast.Lt, ast.GtE),
    ast.Gt: (ast.GtE, ast.Lt),
    ast.GtE: (ast.Gt, ast.LtE),
    ast.Eq: (ast.NotEq,),
    ast.NotEq: (ast.Eq,),
    ast.In: (ast.NotIn,),
    ast.NotIn: (ast.In,),
    ast.Is: (ast.IsNot,),
    ast.IsNot: (ast.Is,),
}
_OPPOSITE_PAIRS = [("min", "max"), ("argmin", "argmax"), ("minimum", "maximum"), ("any", "all")]
_OPPOSITE_PAIRS += [("sum", "mean"), ("zeros", "ones"), ("tril", "triu"), ("hstack", "vstack")]
_OPPOSITE_NAMES = dict(_OPPOSITE_PAIRS) | {second: first for first, second in _OPPOSITE_PAIRS}
_DROPPED_KEYWORDS = ("axis", "keepdims", "reverse", "key", "side")
_DROPPED_CALLS = ("sqrt", "exp", "log", "tanh", "abs", "sorted", "reversed", "set")


class Mutant(NamedTuple):
    source: str  # of the whole cell
    original_line: str  # the only line that differs
    mutated_line: str


def generate_mutants(source: str) -> list[Mutant]:
    """Return each distinct version of `source` with one mutation."""
    tree = ast.Module(list(parse_ast_statements(source)), [])
    original = ast.unparse(tree)
    versions = dict.fromkeys(ast.unparse(tree) for _ in _apply_each_mutation(tree))
    return [
        Mutant(mutated, *_diff_lines(original, mutated))
        for mutated in versions
        if mutated != original
    ]


def _apply_each_mutation(parent: ast.AST) -> Iterator[None]:
    """Mutate `parent` in place, yielding once for each mutation and reverting it afterwards."""
    for field, value in ast.iter_fields(parent):
        if field in ("annotation", "returns", "decorator_list"):
            continue
        siblings = value if isinstance(value, list) else vars(parent)
        for index in range(len(value)) if isinstance(value, list) else [field]:
            node = siblings[index]  # type: ignore[index]
            if not isinstance(node, ast.AST) or isinstance(node, ast.Assert | ast.Raise):
                continue
            for replacement in _generate_replacements(node):
                siblings[index] = replacement  # type: ignore[index]
                yield
            siblings[index] = node  # type: ignore[index]
            yield from _apply_each_mutation(node)


def _generate_replacements(node: ast.AST) -> Iterator[ast.AST]:
    yield from (operator() for operator in _OPERATORS.get(type(node), ()))
    match node:
        case ast.Constant(bool(value)):
            yield ast.Constant(not value)
        case ast.Constant(int(value) | float(value)):
            yield from (_create_number_node(value + step) for step in (1, -1))
        case ast.UnaryOp(ast.USub() | ast.Not() | ast.Invert(), operand):
            yield operand
        case ast.BinOp(left, ast.Sub() | ast.Div() | ast.MatMult(), right):
            yield _replace_fields(node, left=right, right=left)
        case ast.AugAssign(target, _, value):
            yield ast.Assign([target], value, lineno=node.lineno)
        case ast.Attribute(value, "T"):
            yield value
        case ast.Attribute(_, name) if name in _OPPOSITE_NAMES:
            yield _replace_fields(node, attr=_OPPOSITE_NAMES[name])
        case ast.Break():
            yield ast.Continue()
        case ast.Continue():
            yield ast.Break()
        case ast.Subscript(_, ast.Tuple([row, column])):
            yield _replace_fields(node, slice=ast.Tuple([column, row]))
        case ast.Slice():
            for end in ("lower", "upper"):
                yield from (
                    _replace_fields(node, **{end: b}) for b in _shift_bound(getattr(node, end))
                )
        case ast.Call():
            yield from _generate_call_replacements(node)


def _generate_call_replacements(call: ast.Call) -> Iterator[ast.AST]:
    name = getattr(call.func, "id", None) or getattr(call.func, "attr", "")
    if name in ("min", "max", "any", "all") and isinstance(call.func, ast.Name):
        yield _replace_fields(call, func=ast.Name(_OPPOSITE_NAMES[name]))
    if name in _DROPPED_CALLS and call.args:
        yield call.args[0]
    if name == "range":
        for position, bound in enumerate(call.args[:2]):
            for shifted in _shift_bound(bound):
                yield _replace_fields(
                    call, args=[*call.args[:position], shifted, *call.args[position + 1 :]]
                )
    for keyword in call.keywords:
        if keyword.arg in _DROPPED_KEYWORDS:
            yield _replace_fields(
                call, keywords=[other for other in call.keywords if other is not keyword]
            )


def _shift_bound(bound: ast.expr | None) -> list[ast.expr]:
    """Return `bound` plus and minus one, unless it ends in a constant, which is mutated itself."""
    if bound is None or isinstance(getattr(bound, "right", bound), ast.Constant | ast.Starred):
        return []
    return [ast.BinOp(bound, sign(), ast.Constant(1)) for sign in (ast.Add, ast.Sub)]


def _create_number_node(value: float) -> ast.expr:
    """A negative `value` becomes a unary minus, so that it is parenthesised under `**`."""
    return ast.Constant(value) if value >= 0 else ast.UnaryOp(ast.USub(), ast.Constant(-value))


def _replace_fields(node: ast.AST, **fields: Any) -> ast.AST:
    changed = copy.copy(node)
    vars(changed).update(fields)
    return changed


def _diff_lines(original: str, mutated: str) -> tuple[str, str]:
    lines = list(difflib.unified_diff(original.split("\n"), mutated.split("\n"), n=0))[2:]
    before, after = (
        " ".join(line[1:].strip() for line in lines if line.startswith(sign)) for sign in "-+"
    )
    return before, after
