"""Converts a result's richer containers to the plain ones that the reference returns there.

So a comparison or an `assert` that was written for lists, arrays and dicts receives only those.
"""

from itertools import chain, repeat
from typing import Any

import numpy as np

from bigrade.sandbox.serialisation.objects import Opaque
from bigrade.sandbox.serialisation.pandas_values import is_labelled


def convert_like(actual: Any, expected: Any) -> Any:
    """Return `actual` without the labels and attributes that `expected` has no counterpart for."""
    if isinstance(actual, list | tuple):
        items = expected if isinstance(expected, list | tuple) and expected else [None]
        return type(actual)(map(convert_like, actual, chain(items, repeat(items[0]))))
    if isinstance(actual, dict):
        entries = expected if isinstance(expected, dict) else {}
        default = next(iter(entries.values()), None)
        return {key: convert_like(item, entries.get(key, default)) for key, item in actual.items()}
    if isinstance(actual, Opaque) and not isinstance(expected, Opaque):
        if actual.contents is None:
            return Opaque(actual.type_name)
        return convert_like(actual.contents, expected)
    if isinstance(actual, bytearray) and not isinstance(expected, bytearray):
        return bytes(actual) if isinstance(expected, bytes) else list(actual)
    if is_labelled(actual) and not is_labelled(expected):
        return _convert_labelled(actual, expected)
    return actual


def _convert_labelled(actual: Any, expected: Any) -> Any:
    """A Series is a mapping where one is expected. Otherwise only the values count, in order."""
    if isinstance(expected, dict) and actual.ndim == 1:
        try:
            entries = dict(zip(actual.index.tolist(), actual.tolist(), strict=True))
        except TypeError:  # an unhashable label
            entries = {}
        if len(entries) == len(actual):
            return convert_like(entries, expected)
    array = np.asarray(actual)
    return array.copy() if array.dtype.kind in "biufcMm" else convert_like(array.tolist(), expected)
