"""Compares a Series or DataFrame by label. Dtypes and the name of a Series are ignored."""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from bigrade.checks.formatting import (
    Accessor,
    describe_type,
    format_mismatch,
    format_path,
    format_value,
)
from bigrade.checks.incomparable import Compare, Path, find_first_difference
from bigrade.checks.keys import is_missing, make_label_key, reject_incomparable
from bigrade.checks.numeric import is_number
from bigrade.sandbox.serialisation.pandas_values import is_labelled, is_pandas

Positions = dict[Any, list[int]]  # by label key; a duplicate label has several


def compare_labelled(
    expected: Any, actual: Any, path: Path, compare: Compare, ordered: bool
) -> str | None:
    """Return the first difference. `compare` is applied to the values under matching labels."""
    if expected.ndim == 1:
        actual = _convert_to_series(actual, expected)
    if not is_labelled(actual) or actual.ndim != expected.ndim:
        return format_mismatch(path, describe_type(actual), describe_type(expected))
    nouns = ["label"] if expected.ndim == 1 else ["row", "column"]
    expected_axes = [_group_positions(axis) for axis in expected.axes]
    actual_axes = [_group_positions(axis) for axis in actual.axes]
    axes = list(zip(nouns, expected_axes, actual_axes, strict=True))
    if problem := next(filter(None, (_compare_labels(*axis) for axis in axes[::-1])), None):
        if [set(axis) for axis in expected_axes] == [set(axis) for axis in actual_axes[::-1]]:
            problem += " Are its rows and columns swapped?" * (expected.ndim == 2)
        return f"{format_path(path)} {problem}"
    problem = _compare_axis_names(expected, actual)
    if problem := problem or (_compare_order(expected, actual, nouns[0]) if ordered else None):
        return f"{format_path(path)} {problem}"
    row_order, *column_order = (_align_positions(*positions) for _, *positions in axes)
    aligned = actual.iloc[(row_order, *column_order) if column_order else row_order]
    problem = _compare_values(expected, aligned, expected_axes[0], path, compare)
    if not problem:
        reject_incomparable((key for axis in expected_axes for key in axis), path)
    return problem


def has_default_index(value: Any) -> bool:
    """Return whether the row labels of `value` are an unnamed RangeIndex from 0."""
    index = value.index
    is_range = is_pandas(index, "RangeIndex") and (index.start, index.step) == (0, 1)
    return is_range and index.name is None


def drop_zeros(value: Any) -> Any:
    """Return a Series without its zero entries, and any other value unchanged."""
    if not is_pandas(value, "Series"):
        return value
    return value.iloc[[n for n, item in enumerate(value.tolist()) if not is_number(item) or item]]


def list_labelled_values(value: Any) -> list[tuple[str, Any]]:
    """Return (labels as text, value) for each cell of a Series or DataFrame."""
    columns = [None] if value.ndim == 1 else value.columns.tolist()
    return [
        (format_value((row, column)), cell)
        for row, cells in zip(value.index.tolist(), _list_values(value), strict=True)
        for column, cell in zip(columns, cells, strict=True)
    ]


def list_rows(value: Any, with_labels: bool) -> list[Any]:
    """Return a key for each row, which does not depend on the order of the columns."""
    rows = [make_label_key(cells) for cells in _list_values(value)]
    if value.ndim == 1:
        rows = [cell for (cell,) in rows]
    else:
        columns = make_label_key(value.columns.tolist())
        order = sorted(range(len(columns)), key=lambda position: format_value(columns[position]))
        rows = [tuple((columns[n], cells[n]) for n in order) for cells in rows]
    labels = make_label_key(value.index.tolist())
    return list(zip(labels, rows, strict=True)) if with_labels else rows


def _convert_to_series(actual: Any, expected: Any) -> Any:
    """A mapping has labels. A sequence has none, which suffices only for a default index."""
    if isinstance(actual, dict):
        labels, values = np.fromiter(actual, dtype=object), list(actual.values())
    elif isinstance(actual, list | tuple | np.ndarray) and has_default_index(expected):
        labels, values = None, list(actual)
    else:
        return actual
    return type(expected)(np.fromiter(values, dtype=object), index=labels, dtype=object)


def _group_positions(index: Any) -> Positions:
    positions = defaultdict(list)
    for position, label in enumerate(index.tolist()):
        positions[make_label_key(label)].append(position)
    return dict(positions)


def _compare_labels(noun: str, expected: Positions, actual: Positions) -> str | None:
    missing = [key for key in expected if key not in actual][:1]
    extra = [key for key in actual if key not in expected][:1]
    problems = [f"is missing the {noun} {format_value(key)}" for key in missing]
    problems += [f"should not have the {noun} {format_value(key)}" for key in extra]
    if problems:
        return f"{', and '.join(problems)}."
    for key, positions in expected.items():
        if (count := len(actual[key])) != len(positions):
            return (
                f"has {count} of the {noun} {format_value(key)}, but should have {len(positions)}."
            )
    return None


def _compare_axis_names(expected: Any, actual: Any) -> str | None:
    """An axis or level may have any name, except one that the reference gives to another."""
    expected_names, actual_names = (
        [make_label_key(name) for axis in value.axes for name in axis.names]
        for value in (expected, actual)
    )
    named = [make_label_key(n) for axis in expected.axes for n in axis.names if n is not None]
    for expected_name, actual_name in zip(expected_names, actual_names, strict=False):
        if actual_name != expected_name and actual_name in named:
            return f"has the name {format_value(actual_name)} on the wrong axis or index level."
    return None


def _compare_order(expected: Any, actual: Any, noun: str) -> str | None:
    pairs = zip(expected.index.tolist(), actual.index.tolist(), strict=True)
    for position, (expected_label, actual_label) in enumerate(pairs):
        if make_label_key(expected_label) != make_label_key(actual_label):
            return (
                f"has the {noun} {format_value(actual_label)} at position {position}, "
                f"but should have {format_value(expected_label)} there."
            )
    return None


def _align_positions(expected: Positions, actual: Positions) -> list[int]:
    """Return, for each position of the expected axis, the actual position with its label."""
    pairs = (pair for key in expected for pair in zip(expected[key], actual[key], strict=True))
    return [actual_position for _, actual_position in sorted(pairs)]


def _compare_values(
    expected: Any, aligned: Any, rows: Positions, path: Path, compare: Compare
) -> str | None:
    expected_dtypes, actual_dtypes = (
        {v.dtype} if v.ndim == 1 else set(v.dtypes) for v in (expected, aligned)
    )
    if all(
        isinstance(dtype, np.dtype) and dtype.kind in "biuf"
        for dtype in expected_dtypes | actual_dtypes
    ):
        # With several dtypes, `to_numpy` would give integer columns a relative tolerance.
        is_uniform = len(expected_dtypes) == 1
        arrays = expected.to_numpy(), aligned.to_numpy(dtype=float)
        if is_uniform and not compare(*arrays, path):
            return None
    expected_rows, actual_rows = _list_values(expected), _list_values(aligned)
    columns = (
        [] if expected.ndim == 1 else [format_value(label) for label in expected.columns.tolist()]
    )

    def compare_row(expected_row: list[Any], actual_row: list[Any], row_path: Path) -> str | None:
        label = format_value(row_path[-1])
        steps = [f".loc[{label}, {column}]" for column in columns] or [f"[{label}]"]
        cells = zip(map(Accessor, steps), expected_row, actual_row, strict=False)
        return find_first_difference(compare, path, cells)

    def pair_rows() -> Iterator[tuple[Any, list[Any], list[Any]]]:
        """Rows that share a label match in any order."""
        for key, positions in rows.items():
            unmatched = [actual_rows[position] for position in positions]
            for row in (expected_rows[position] for position in positions):
                matches = (n for n, other in enumerate(unmatched) if not compare(row, other, path))
                yield key, row, unmatched.pop(next(matches, 0) if len(unmatched) > 1 else 0)

    return find_first_difference(compare_row, path, pair_rows())


def _list_values(value: Any) -> list[list[Any]]:
    """Return the cells row by row, with NaN for every kind of missing value."""
    columns = [value] if value.ndim == 1 else [column for _, column in value.items()]
    cells = [[math.nan if is_missing(x) else x for x in column.tolist()] for column in columns]
    return [[column[row] for column in cells] for row in range(len(value))]
