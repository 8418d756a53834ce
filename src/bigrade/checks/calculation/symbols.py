"""The symbols that a formula may use, and the sample points at which formulas are compared."""

import math
import random
from collections.abc import Mapping
from fractions import Fraction
from functools import cached_property
from typing import Any

from bigrade.checks.calculation.exact import to_real, to_sympy
from bigrade.hand.arithmetic import Real

Values = tuple[Real, ...]  # a number, the entries of a row, or a formula at each sample point

SAMPLE_POINT_COUNT = 8

# Of both signs and several sizes, and not round: two formulas may well agree at 0, 1/2 or 1.
_FRACTIONS = [Fraction(n, 10_007) for n in (613, 3_709, 8_291, 17_389, 52_361, 371_291)]
_INTEGERS = (2, 3, 5, 8, 13, 22, 37, 64)


class Symbols:
    """The symbols of one question. It is empty if the answer is numeric."""

    def __init__(self, assumptions: Mapping[str, Mapping[str, Any]]) -> None:
        self.assumptions = assumptions
        self.names = tuple(assumptions)
        self.by_name = {
            name: _create_symbol(name, assumed) for name, assumed in assumptions.items()
        }

    @cached_property
    def exact_points(self) -> list[dict[Any, Any]]:
        samples = [_draw_samples(name, assumed) for name, assumed in self.assumptions.items()]
        points = zip(*samples, strict=True)
        return [dict(zip(self.by_name.values(), point, strict=True)) for point in points]

    @cached_property
    def points(self) -> list[dict[str, Real]]:
        return [
            {symbol.name: to_real(value) for symbol, value in point.items()}
            for point in self.exact_points
        ]

    def parse_number(self, text: str) -> Any:
        """Parse an input for a key. With symbols it is sympy's: `Fraction ** symbol` is a float."""
        return to_sympy(Fraction(text)) if self.names else Fraction(text)

    def evaluate_result(self, result: Any) -> Values:
        """Convert the exact `result` of a key or a mistake to `Values`."""
        if self.names:
            return tuple(to_real(to_sympy(result).xreplace(point)) for point in self.exact_points)
        return tuple(map(to_real, result if isinstance(result, list) else [result]))


def _create_symbol(name: str, assumptions: Mapping[str, Any]) -> Any:
    import sympy

    return sympy.Symbol(name, **{"real": True} | _drop_range(assumptions))


def _drop_range(assumptions: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in assumptions.items() if name != "between"}


def _draw_samples(name: str, assumptions: Mapping[str, Any]) -> list[Any]:
    """Return values that satisfy `assumptions`. The seed is `name`, so symbols differ."""
    from sympy.core.assumptions import check_assumptions

    rng = random.Random(name)
    shift = Fraction(int(rng.random() * 300), 10_007)
    fractions = [sign * (size + shift) for size in _FRACTIONS for sign in (1, -1)]
    integers = [sign * size for size in _INTEGERS for sign in (1, -1)]
    if "between" in assumptions:
        low, high = (Fraction(str(end)) for end in assumptions["between"])
        fractions = [low + (high - low) * (Fraction(n, 11) + shift) for n in range(1, 11)]
        integers = [math.floor(value) for value in fractions if math.floor(value) >= low]
    for candidates in (map(to_sympy, fractions), map(to_sympy, integers)):
        if allowed := [x for x in candidates if check_assumptions(x, **_drop_range(assumptions))]:
            inner = sorted(allowed)[1:-1]
            inner.sort(key=lambda _: rng.random())
            chosen = ([min(allowed), max(allowed), *inner] * SAMPLE_POINT_COUNT)[
                :SAMPLE_POINT_COUNT
            ]
            return sorted(chosen, key=lambda _: rng.random())
    raise ValueError(f"No sample value meets the assumptions on {name}: {dict(assumptions)}.")
