"""Formats values for feedback, as Python expressions where they are small enough."""

import json
from dataclasses import dataclass
from typing import Any

import numpy as np

from bigrade.checks.numeric import Array, is_number, to_numeric_array
from bigrade.sandbox.serialisation.objects import Expression, Opaque
from bigrade.sandbox.serialisation.pandas_values import is_labelled

MAX_ITEMS = 60
MAX_LENGTH = 1500


@dataclass(frozen=True)
class Named:
    """An argument of a public example that the notebook defines too, and is shown by its name."""

    name: str
    value: Any


class Accessor(str):
    """A step of a path that is shown verbatim, such as `.loc["a"]`."""


def format_value(value: Any) -> str:
    text = _format_untruncated(value)
    return text if len(text) <= MAX_LENGTH else f"{text[:MAX_LENGTH]} ..."


def format_like(value: Any, expected: Any) -> str:
    """Format `value`. If `expected` is a large array, nested lists are summarised like it."""
    is_large = isinstance(expected, np.ndarray) and expected.size > MAX_ITEMS
    array = to_numeric_array(value) if is_large else None
    return format_value(value if array is None or array.size <= MAX_ITEMS else array)


def format_call(name: str, arguments: tuple[Any, ...]) -> str:
    formatted = [format_value(argument) for argument in arguments]
    if sum(map(len, formatted)) < 80:
        return f"{name}({', '.join(formatted)})"
    return f"{name}(\n" + "".join(f"    {argument},\n" for argument in formatted) + ")"


def describe_type(value: Any) -> str:
    """Return the type of `value` as a noun phrase, such as "a number"."""
    if isinstance(value, np.ndarray):
        return f"an array of shape {value.shape}"
    if is_number(value):
        return "a number"
    if isinstance(value, Expression):
        return "a sympy expression"
    if isinstance(value, str):
        return "a string"
    if is_labelled(value):
        return f"a {type(value).__name__}"
    if isinstance(value, list | tuple | set | dict):
        return f"a {type(value).__name__}"
    return repr(value)[:100]


def format_path(path: tuple[Any, ...]) -> str:
    """Return the expression that selects a part of the result. A list is an array's index."""
    steps = (str(s) if isinstance(s, list | Accessor) else f"[{format_value(s)}]" for s in path)
    return f"result{''.join(steps)}" if path else "The result"


def format_mismatch(path: tuple[Any, ...], actual: str, expected: str) -> str:
    return f"{format_path(path)} is {actual}, but should be {expected}."


def _format_untruncated(value: Any) -> str:
    if isinstance(value, Named):
        return value.name
    if isinstance(value, Expression):
        return str(value)
    if isinstance(value, str):
        return json.dumps(value, ensure_ascii=False)
    if isinstance(value, float | np.floating):
        return repr(float(f"{value:.6g}"))
    if isinstance(value, np.ndarray) and value.dtype.kind in "Mm":
        return f"np.{value!r}"
    if isinstance(value, np.ndarray):
        return (
            f"np.array({_format_untruncated(value.tolist())})"
            if value.size <= MAX_ITEMS
            else _summarise_array(value)
        )
    if isinstance(value, dict):
        return _join_items(
            "{}",
            [
                f"{_format_untruncated(k)}: {_format_untruncated(v)}"
                for k, v in list(value.items())[: MAX_ITEMS + 1]
            ],
        )
    if isinstance(value, list | tuple | set):
        items = [_format_untruncated(item) for item in list(value)[: MAX_ITEMS + 1]]
        if isinstance(value, tuple):
            return f"({items[0]},)" if len(items) == 1 else _join_items("()", items)
        return (
            _join_items("[]", items)
            if isinstance(value, list)
            else _join_items("{}", sorted(items))
        )
    if is_labelled(value):
        return _format_labelled(value)
    if isinstance(value, Opaque) and value.is_record:
        fields = [f"{name}={_format_untruncated(item)}" for name, item in value.attributes.items()]
        return value.type_name + _join_items("()", fields)
    if isinstance(value, int) and value.bit_length() > 256:
        return "a huge number"
    return str(value)


def _format_labelled(value: Any) -> str:
    if max(value.size, *value.shape) > MAX_ITEMS:
        return f"<{type(value).__name__} of shape {value.shape}>"
    index = f"index={_format_untruncated(value.index.tolist())}"
    if value.ndim == 1:
        return f"pd.Series({_format_untruncated(value.tolist())}, {index})"
    rows = [list(row) for row in value.itertuples(index=False, name=None)]
    columns = f"columns={_format_untruncated(value.columns.tolist())}"
    return f"pd.DataFrame({_format_untruncated(rows)}, {index}, {columns})"


def _join_items(brackets: str, items: list[str]) -> str:
    truncated = items if len(items) <= MAX_ITEMS else [*items[:MAX_ITEMS], "..."]
    return f"{brackets[0]}{', '.join(truncated)}{brackets[1]}"


def _summarise_array(array: Array) -> str:
    """Format a large array's shape and, if few differ from the mode, those entries."""
    name = f"{'×'.join(map(str, array.shape))} array"
    values, counts = np.unique(array, return_counts=True)
    mode = values[counts.argmax()]
    outlier_indices = np.argwhere(array != mode)
    if len(outlier_indices) > MAX_ITEMS // 2:
        return f"<{name}>"
    entries = [
        f"{index.tolist()} = {_format_untruncated(array[tuple(index)].item())}"
        for index in outlier_indices
    ]
    exceptions = f", but {', '.join(entries)}" if entries else ""
    return f"<{name} of {_format_untruncated(mode.item())}{exceptions}>"
