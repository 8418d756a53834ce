"""Compares sympy expressions by their printed form, which is never run as Python."""

import re
from typing import Any

from bigrade.checks.formatting import describe_type, format_mismatch, format_value
from bigrade.checks.incomparable import Path, raise_incomparable
from bigrade.checks.numeric import is_number
from bigrade.hand.arithmetic import evaluate_tree, reals
from bigrade.hand.parser import parse_expression
from bigrade.hand.tokens import UnreadableAnswerError
from bigrade.sandbox.serialisation.objects import Expression

_SYMBOL = re.compile(r"\b(?!pi\b|E\b|I\b|oo\b)[^\W\d]\w*\b(?!\()")
# (first value, step between symbols). A symbol's assumptions may admit only one of the two.
_SAMPLE_POINTS = (("0.37", "0.11"), ("3", "2"))
_RELATIVE_TOLERANCE = 1e-4


def compare_expressions(expected: Expression, actual: Any, path: Path) -> str | None:
    """Accept the same form and reject another value. Any other form is incomparable."""
    if not (isinstance(actual, Expression) or is_number(actual)):
        return format_mismatch(path, describe_type(actual), describe_type(expected))
    if actual == expected:
        return None
    if _have_different_values(expected, format_value(actual)):
        return format_mismatch(path, format_value(actual), format_value(expected))
    raise_incomparable(path, "it is a sympy expression in another form, which may be equivalent")


def _have_different_values(first: str, second: str) -> bool:
    symbols = sorted(set(_SYMBOL.findall(f"{first} {second}")))
    try:
        trees = parse_expression(first, symbols), parse_expression(second, symbols)
        for start, step in _SAMPLE_POINTS:
            point = {name: reals.mpf(start) + n * reals.mpf(step) for n, name in enumerate(symbols)}
            left, right = (evaluate_tree(tree, point) for tree in trees)
            if abs(left - right) <= _RELATIVE_TOLERANCE * abs(left) + 1e-30:
                return False
    except UnreadableAnswerError:
        return False
    return True
