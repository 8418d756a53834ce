"""Random arrays for hidden tests, and how results are compared with the right ones."""

from dataclasses import dataclass

import numpy as np

from bigrade.checks import Close

# Sums of products cancel, so a right answer in float32 can be 1e-6 off a value near zero.
CLOSE = Close(atol=1e-5)

_VALUES = np.r_[-130:-29, 30:131] / 100


@dataclass(frozen=True)
class HalfOfPair:
    """Compares one of a function's two results, so that it earns marks when the other is wrong."""

    index: int

    def canonical(self, value):
        match value.tolist() if isinstance(value, np.ndarray) else value:
            case [_, _] as pair:
                return pair[self.index]
        return None

    def difference(self, expected, actual):
        return CLOSE.difference(self.canonical(expected), self.canonical(actual))


@dataclass(frozen=True)
class WhereFinite:
    """Recognises a mistake however the student's code meets 0 / 0 or an overflow on the way."""

    def canonical(self, value):
        return value

    def difference(self, expected, actual):
        if isinstance(expected, tuple) and isinstance(actual, tuple | list) and len(actual) == 2:
            return next(filter(None, map(self.difference, expected, actual)), None)
        try:
            wanted, got = np.array([expected, actual], dtype=float)
        except (TypeError, ValueError, OverflowError):
            return CLOSE.difference(expected, actual)
        finite = np.isfinite(wanted) & np.isfinite(got)
        return CLOSE.difference(wanted[finite], got[finite])


def values(rng, *shape):
    """Numbers of either sign between 0.3 and 1.3, so that no wrong term hides behind a zero."""
    return _VALUES[(rng.random(shape) * len(_VALUES)).astype(int)]  # faster than rng.choice


def eighths(rng, *shape):
    """Distinct multiples of 1/8 along the last axis, which float32 holds exactly even near 1000."""
    return (rng.random((*shape[:-1], 32)).argsort()[..., : shape[-1]] - 16) / 8
