"""Compares a result with the expected value in any container, and describes the first difference.

The order of diagnosis is: missing, type, shape, values.
"""

import cmath
import math
from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from bigrade.checks.conversion import convert_like
from bigrade.checks.expressions import compare_expressions
from bigrade.checks.formatting import describe_type, format_mismatch, format_path, format_value
from bigrade.checks.incomparable import Path, find_first_difference
from bigrade.checks.keys import make_key, make_label_key, reject_incomparable
from bigrade.checks.labels import compare_labelled, drop_zeros, has_default_index, list_rows
from bigrade.checks.numeric import Array, is_number, to_numeric_array
from bigrade.checks.objects import compare_objects
from bigrade.sandbox.serialisation.objects import Expression, Opaque
from bigrade.sandbox.serialisation.pandas_values import is_labelled

_NO_RETURN_MESSAGE = "The result is None. Is a return statement missing?"
_BASIC_TYPES = frozenset({type(None), bool, int, float, str, list, tuple, dict, set, np.ndarray})


class Comparison(Protocol):
    def difference(self, expected: Any, actual: Any) -> str | None:
        """Return a sentence on the first error in `actual`, or None if it is correct."""

    def canonical(self, value: Any) -> Any:
        """Return `value` without what this comparison ignores, for grouping equal results."""


@dataclass(frozen=True)
class Close:
    """The same structure and text, with numbers equal within a tolerance that float32 can meet.

    With `sparse`, an entry of a mapping that is zero or empty is the same as no entry.
    A Series or DataFrame is compared by label. With `ordered`, its rows must be in order too.
    """

    rtol: float = 1e-4
    atol: float = 1e-6
    sparse: bool = False
    ordered: bool = False

    def difference(self, expected: Any, actual: Any) -> str | None:
        if actual is None and expected is not None:
            return _NO_RETURN_MESSAGE
        return self._compare_values(self.canonical(expected), self.canonical(actual), ())

    def canonical(self, value: Any) -> Any:
        if not self.sparse:
            return value
        if not isinstance(value, dict):
            return drop_zeros(value)
        entries = ((key, self.canonical(item)) for key, item in value.items())
        return {k: v for k, v in entries if not (is_number(v) or isinstance(v, dict)) or v}

    def _compare_values(self, expected: Any, actual: Any, path: tuple[Any, ...]) -> str | None:
        if type(actual) not in _BASIC_TYPES:
            actual = convert_like(actual, expected)
        if isinstance(expected, np.ndarray):
            return self._compare_arrays(expected, actual, path)
        if isinstance(expected, dict) and isinstance(actual, dict):
            return self._compare_mappings(expected, actual, path)
        if isinstance(expected, set):
            return Multiset().difference(expected, actual)
        if isinstance(expected, list | tuple) and isinstance(actual, list | tuple | np.ndarray):
            return self._compare_sequences(expected, actual, path)
        if is_number(expected) and is_number(actual):
            is_equal = self._are_numbers_close(expected, actual)
        elif type(expected) is type(actual) and type(expected) in _BASIC_TYPES:
            is_equal = expected == actual
        else:
            return self._compare_extended(expected, actual, path)
        return (
            None
            if is_equal
            else format_mismatch(path, format_value(actual), format_value(expected))
        )

    def _compare_extended(self, expected: Any, actual: Any, path: Path) -> str | None:
        """Compare values of different types, or of a type outside `_BASIC_TYPES`."""
        if is_labelled(expected):
            return compare_labelled(expected, actual, path, self._compare_values, self.ordered)
        if isinstance(expected, Opaque):
            return compare_objects(expected, actual, path, self._compare_values)
        if isinstance(expected, Expression):
            return compare_expressions(expected, actual, path)
        is_extended = type(expected) not in _BASIC_TYPES
        if is_extended and make_label_key(expected) == make_label_key(actual):
            return None
        describe = format_value if type(expected) is type(actual) else describe_type
        return format_mismatch(path, describe(actual), describe(expected))

    def _are_numbers_close(self, expected: Any, actual: Any) -> bool:
        try:
            expected_number, actual_number = complex(expected), complex(actual)
        except OverflowError:
            return bool(expected == actual)
        if not (cmath.isfinite(expected_number) and cmath.isfinite(actual_number)):
            return expected_number == actual_number or (
                cmath.isnan(expected_number) and cmath.isnan(actual_number)
            )
        rtol = 0 if isinstance(expected, int) else self.rtol  # integers get no relative tolerance
        error = actual_number - expected_number  # `abs` of a complex number can overflow
        return math.hypot(error.real, error.imag) <= self.atol + rtol * abs(expected_number)

    def _compare_sequences(self, expected: Any, actual: Any, path: tuple[Any, ...]) -> str | None:
        if len(actual) != len(expected):
            lengths = f"has length {len(actual)}, but should have length {len(expected)}"
            return f"{format_path(path)} {lengths}."
        if isinstance(actual, np.ndarray) and actual.ndim == 1:
            actual = list(actual) if actual.dtype.kind in "Mm" else actual.tolist()
        parts = zip(range(len(expected)), expected, actual, strict=True)
        return find_first_difference(self._compare_values, path, parts)

    def _compare_mappings(
        self, expected: dict[Any, Any], actual: dict[Any, Any], path: tuple[Any, ...]
    ) -> str | None:
        if expected.keys() == actual.keys():
            parts = zip(expected, expected.values(), map(actual.get, expected), strict=True)
            return find_first_difference(self._compare_values, path, parts)
        expected_keys, actual_keys = (
            {make_key(k): k for k in mapping} for mapping in (expected, actual)
        )
        missing = [key for match, key in expected_keys.items() if match not in actual_keys][:1]
        extra = [key for match, key in actual_keys.items() if match not in expected_keys][:1]
        problems = [f"is missing the key {format_value(key)}" for key in missing]
        problems += [f"should not have the key {format_value(key)}" for key in extra]
        if problems:
            return f"{format_path(path)} {', and '.join(problems)}."
        if len(actual) != len(expected):
            return f"{format_path(path)} has {len(actual)} keys, but should have {len(expected)}."
        reject_incomparable(expected_keys, path)
        matched = ((k, expected[k], actual[actual_keys[m]]) for m, k in expected_keys.items())
        return find_first_difference(self._compare_values, path, matched)

    def _compare_arrays(self, expected: Array, actual: Any, path: tuple[Any, ...]) -> str | None:
        actual_array = to_numeric_array(actual)
        if actual_array is None or expected.dtype.kind in "Mm":
            if isinstance(actual, list | tuple | np.ndarray):
                return self._compare_sequences(expected, actual, path)
            return format_mismatch(path, describe_type(actual), describe_type(expected))
        if actual_array.shape != expected.shape:
            if actual_array.size == expected.size == 0 and len(actual_array) == len(expected):
                return None  # [] has no column count to compare
            shapes = f"has shape {actual_array.shape}, but should have shape {expected.shape}"
            return f"{format_path(path)} {shapes}."
        rtol = self.rtol if expected.dtype.kind in "fc" else 0
        expected_floats = expected * 1.0
        with np.errstate(all="ignore"):
            if (
                abs(actual_array - expected_floats) - rtol * abs(expected_floats) <= self.atol
            ).all():
                return None
            mismatches = np.argwhere(
                ~np.isclose(actual_array, expected_floats, rtol, self.atol, equal_nan=True)
            )
        if not len(mismatches):
            return None
        index = tuple(mismatches[0].tolist())
        problem = format_mismatch(
            (*path, list(index)),
            format_value(actual_array[index].item()),
            format_value(expected[index].item()),
        )
        return problem + f" {len(mismatches)} of its {actual_array.size} entries differ." * (
            len(mismatches) > 1
        )


@dataclass(frozen=True)
class Multiset:
    """The same items, each as many times, in any order. A Counter of the items will do."""

    def difference(self, expected: Any, actual: Any) -> str | None:
        if actual is None:
            return _NO_RETURN_MESSAGE
        actual = convert_like(actual, expected) if type(actual) not in _BASIC_TYPES else actual
        if is_labelled(expected):
            return self._compare_rows(expected, actual)
        expected_counts, actual_counts = _count_items(expected), _count_items(actual)
        if expected_counts is None and isinstance(expected, Opaque):
            return Close().difference(expected, actual)
        if expected_counts is None or actual_counts is None:
            return format_mismatch((), describe_type(actual), describe_type(expected))
        for item, count in (expected_counts - actual_counts).items():
            return f"The result is missing {format_value(item)}{_format_count(count)}."
        for item, count in (actual_counts - expected_counts).items():
            return f"The result has an extra {format_value(item)}{_format_count(count)}."
        reject_incomparable(expected_counts, ())
        return None

    def _compare_rows(self, expected: Any, actual: Any) -> str | None:
        """Compare the rows of a Series or DataFrame. A default index is not part of a row."""
        if not is_labelled(actual) or actual.ndim != expected.ndim:
            return Close().difference(expected, actual)
        with_labels = not has_default_index(expected)
        return self.difference(list_rows(expected, with_labels), list_rows(actual, with_labels))

    def canonical(self, value: Any) -> Any:
        counts = _count_items(value)
        return value if counts is None else sorted(map(repr, counts.items()))


def _count_items(value: Any) -> Counter[Hashable] | None:
    if isinstance(value, dict) and all(type(count) is int for count in value.values()):
        return +Counter({make_key(item): count for item, count in value.items()})
    if isinstance(value, list | tuple | set | np.ndarray):
        return Counter(map(make_key, value))
    return None


def _format_count(count: int) -> str:
    return {1: "", 2: ", twice"}.get(count, f", {format_value(count)} times")
