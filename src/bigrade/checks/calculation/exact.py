"""Converts a key's result to the numbers that answers are compared with.

An exact value is a Fraction or a sympy expression. Importing sympy would slow the start of every
grading worker, so a key that uses only fractions never imports it.
"""

from fractions import Fraction
from numbers import Rational
from typing import Any

from bigrade.hand.arithmetic import DIGITS, Real, reals


class UndefinedValueError(ArithmeticError):
    """A key has no real value on its inputs."""


def to_sympy(value: Any) -> Any:
    import sympy

    return sympy.sympify(value, strict=True)


def to_exact(result: Any) -> Any:
    """Convert a key's `result` to one exact value or a list of them."""
    if isinstance(result, list | tuple) or getattr(result, "shape", None):
        return list(map(_to_exact_scalar, result))
    return _to_exact_scalar(result)


def is_exact(result: Any) -> bool:
    """Return whether `result` has no Python float in it. A step may be a high-precision Float."""
    if isinstance(result, list):
        return all(map(is_exact, result))
    return isinstance(result, Rational) or all(
        atom._prec > 64 for atom in result.atoms() if atom.is_Float
    )


def evaluate_irrationals(result: Any) -> Any:
    """Replace irrational numbers with long Floats, because sympy is slow on nested expressions."""
    if isinstance(result, list):
        return list(map(evaluate_irrationals, result))
    return result if isinstance(result, Rational) or result.free_symbols else result.evalf(DIGITS)


def to_real(number: Any) -> Real:
    if isinstance(number, Rational):
        return reals.mpf(number.numerator) / number.denominator
    value = number if number.is_Float else number.evalf(DIGITS)
    if not value.is_Number or not value.is_finite:
        raise UndefinedValueError(f"{number} is not a real number")
    # sympy evaluates an expression that cancels to zero as a tiny Float with no significant digit.
    return reals.mpf(value._mpf_) if value.is_Float and value._prec > 1 else reals.zero


def _to_exact_scalar(value: Any) -> Any:
    if isinstance(value, Rational):
        return Fraction(int(value.numerator), int(value.denominator))
    return to_sympy(value)
