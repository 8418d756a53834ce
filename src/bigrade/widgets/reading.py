"""Validates and converts the result of a student's function, whatever its container."""

import reprlib
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray


class Misshapen(Exception):
    """A value that a widget cannot draw. The message completes "Your function returned …"."""

    def __init__(self, value: object, expected: str) -> None:
        shape = getattr(value, "shape", ())
        actual = f"an array of shape {tuple(shape)}" if shape else reprlib.repr(value)
        super().__init__(f"{actual} where the picture needs {expected}")


def numbers(value: Any, *shape: int) -> NDArray[np.float64]:
    """Return `value` as a float array of exactly `shape`. NaN and infinities are kept."""
    expected = f"numbers of shape {shape}" if shape else "one number"
    try:
        array = np.asarray(list(value) if isinstance(value, Iterator) else value)
        if array.dtype == object:  # such as fractions. astype would take None for NaN.
            array = np.array([float(item) for item in array.flat]).reshape(array.shape)
    except (TypeError, ValueError):
        raise Misshapen(value, expected) from None
    if array.dtype.kind not in "biuf":
        raise Misshapen(value, expected)
    if array.shape != shape:
        raise Misshapen(array if array.shape else value, expected)
    return array.astype(float)


def number(value: Any) -> float:
    return float(numbers(value))


def items(value: Any, expected: str, count: int | None = None) -> list[Any]:
    """Return the items of a list, tuple, array or generator. `count` is the required length."""
    if isinstance(value, str | Mapping) or not isinstance(value, Iterable):
        raise Misshapen(value, expected)
    members = list(value)
    if count not in (None, len(members)):
        raise Misshapen(value, expected)
    return members


def texts(value: Any, expected: str, count: int | None = None) -> list[str]:
    members = items(value, expected, count)
    if not all(isinstance(item, str) for item in members):
        raise Misshapen(members, expected)
    return [str(item) for item in members]


def entries(value: Any, expected: str) -> list[tuple[Any, Any]]:
    """Return the (key, value) pairs of any mapping."""
    if not isinstance(value, Mapping):
        raise Misshapen(value, expected)
    return list(value.items())
