"""Evaluates a parsed answer to 100 digits. Values are bounded, which bounds each step's time."""

import operator
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import mpmath

from bigrade.hand.parser import Node
from bigrade.hand.tokens import UnreadableAnswerError

Real: TypeAlias = Any  # an `mpf` of the context `reals`

DIGITS = 100
MAX_BITS = 4000  # intermediate magnitudes lie between 2**-4000 and 2**4000, about 10**1200

reals = mpmath.MPContext()  # private, because any code can change the global context's precision
reals.dps = DIGITS
_CONSTANTS = {"e": reals.mpf(reals.e), "pi": reals.mpf(reals.pi)}


def evaluate_tree(tree: Node, point: Mapping[str, Real]) -> Real:
    """Return the value of `tree`, with the values of its symbols taken from `point`."""
    if tree.kind == "symbol":
        return point[tree.text]
    if tree.kind == "constant":
        return _CONSTANTS[tree.text]
    if tree.kind == "number":
        return reals.mpf(tree.text)
    operands = [evaluate_tree(operand, point) for operand in tree.operands]
    try:
        value = _OPERATIONS[tree.text](*operands)
    except ZeroDivisionError:
        raise UnreadableAnswerError("it divides by zero") from None
    if not isinstance(value, reals.mpf) or reals.isinf(value):
        raise UnreadableAnswerError(f"{tree.text} has no real value there")
    if value and abs(reals.mag(value)) > MAX_BITS:
        raise _create_range_error()
    return value


def _create_range_error() -> UnreadableAnswerError:
    return UnreadableAnswerError("a number in it is too large or too small to work with")


def _compute_power(base: Real, exponent: Real) -> Real:
    if base and abs(exponent) * (abs(reals.mag(base)) + 1) > 100 * MAX_BITS:
        raise _create_range_error()
    return reals.exp(exponent) if base is _CONSTANTS["e"] else base**exponent


def _limit_argument(function: Callable[[Real], Real]) -> Callable[[Real], Real]:
    """Wrap `function`, whose running time grows with its argument, in a range check."""

    def call_in_range(argument: Real) -> Real:
        if abs(argument) > 1_000_000:
            raise _create_range_error()
        return function(argument)

    return call_in_range


_OPERATIONS: dict[str, Callable[..., Real]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "^": _compute_power,
    "negate": operator.neg,
    "abs": abs,
    "sqrt": reals.sqrt,
    "log": reals.ln,
    "log2": lambda x: reals.ln(x) / reals.ln2,
    "log10": lambda x: reals.ln(x) / reals.ln10,
    "sigmoid": _limit_argument(lambda x: 1 / (1 + reals.exp(-x))),
    **{
        name: _limit_argument(getattr(reals, name))
        for name in ("exp", "tanh", "sech", "sinh", "cosh", "sin", "cos", "tan")
    },
}
