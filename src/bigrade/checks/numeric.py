"""Recognises numbers and numeric arrays among decoded values."""

from fractions import Fraction
from typing import Any

import numpy as np

Array = np.ndarray[Any, Any]

_NUMBER_TYPES = (int, float, complex, Fraction, np.number, np.bool_)


def is_number(value: Any) -> bool:
    return isinstance(value, _NUMBER_TYPES) and not isinstance(value, np.timedelta64)


def to_numeric_array(value: Any) -> Array | None:
    """Return `value` as a rectangular numeric array, or None if it is not one."""
    if isinstance(value, np.ndarray):
        return None if value.dtype.kind in "Mm" else value
    if not isinstance(value, list | tuple):
        return None
    try:
        grid = np.array(value, dtype=object)  # a direct conversion would read "1" as a number
        samples = dict(zip(map(type, grid.flat), grid.flat, strict=True))
        if all(map(is_number, samples.values())):
            return grid.astype(int if samples.keys() <= {int} else float)
    except (ValueError, TypeError, OverflowError):
        pass
    return None
