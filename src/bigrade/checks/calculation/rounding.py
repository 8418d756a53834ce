"""The rules by which a typed number or formula matches a key."""

import math
from collections.abc import Sequence

from bigrade.hand.answers import ParsedAnswer
from bigrade.hand.arithmetic import Real, reals


def matches_numbers(answer: ParsedAnswer, key: Sequence[Real], decimals: int | None) -> bool:
    """Return whether each value equals the key's, or its rounding to `decimals` places or more."""
    return len(answer.values) == len(key) and all(
        _is_rounding_of(value, exact, decimals, answer.relative_tolerance)
        for value, exact in zip(answer.values, key, strict=True)
    )


def matches_formula(formula: ParsedAnswer, key: Sequence[Real]) -> bool:
    """Return whether `formula` has the key's value at every sample point.

    The tolerance is absolute below 1, because terms that cancel leave only rounding error.
    """
    return len(formula.values) == len(key) and all(
        abs(value - exact) <= formula.relative_tolerance * max(1, abs(exact))
        for value, exact in zip(formula.values, key, strict=True)
    )


def are_indistinguishable(
    first: Sequence[Real], second: Sequence[Real], decimals: int | None
) -> bool:
    """Return whether one typed answer could match both `first` and `second`."""
    return len(first) == len(second) and all(
        math.isclose(a, b, rel_tol=1e-6)
        or (decimals is not None and _have_common_rounding(a * 10**decimals, b * 10**decimals))
        for a, b in zip(map(float, first), map(float, second), strict=True)
    )


def get_max_rounding_error(decimals: int) -> Real:
    """Return half a unit in the last of `decimals` places."""
    return reals.mpf(1) / (2 * 10**decimals)


def _is_rounding_of(
    value: Real, exact: Real, decimals: int | None, relative_tolerance: float
) -> bool:
    absolute_tolerance = relative_tolerance * (abs(exact) or 1)
    error = abs(value - exact) - absolute_tolerance
    if error <= 0:
        return True
    if decimals is None:
        return False
    scale = 10**decimals
    while error * scale <= 0.5:
        rounded = reals.nint(value * scale) / scale
        if abs(value - rounded) <= relative_tolerance * abs(value):
            return bool(abs(rounded - exact) * scale <= _TIE_THRESHOLD)
        scale *= 10
    return False


def _have_common_rounding(a: float, b: float) -> bool:
    """Return whether some integer is a rounding of both `a` and `b`. A near tie counts as a tie."""
    max_distance = 0.5 + 1e-9
    return abs(a - b) < 2 and math.ceil(max(a, b) - max_distance) <= math.floor(
        min(a, b) + max_distance
    )


_TIE_THRESHOLD = reals.mpf(0.5) + 1e-40  # a decimal tie is not exact in binary
