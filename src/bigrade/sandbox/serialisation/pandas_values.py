"""Encodes pandas values, with their labels and dtypes, as a type name and plain fields.

pandas is optional, and is imported only to build one of its values. The builders receive untrusted
fields, so no string reaches a pandas parser unless it is in an allowlist or matches a pattern.
"""

import importlib
import re
import sys
from collections.abc import Callable
from datetime import timedelta
from typing import Any

import numpy as np

from bigrade.sandbox.serialisation.scalars import Description, build_timezone, describe_timezone

MAX_EMPTY_ROWS = 10_000  # a DataFrame without columns could claim any row count at no cost

_NULLABLE_DTYPES = frozenset(
    {f"{sign}Int{bits}" for sign in ("", "U") for bits in (8, 16, 32, 64)}
    | {"Float32", "Float64", "boolean", "string", "str"}
)
_FREQUENCY = re.compile(r"\d{0,3}(?![Cc])[A-Za-z]{1,4}(-[A-Z]{3})?")


def is_pandas(value: Any, *class_names: str) -> bool:
    """Return whether `value` is an instance of a named pandas class, without importing pandas."""
    pandas = sys.modules.get("pandas")
    return pandas is not None and any(
        isinstance(value, getattr(pandas, name, ())) for name in class_names
    )


def is_labelled(value: Any) -> bool:
    return is_pandas(value, "Series", "DataFrame")


def describe_pandas(value: Any) -> Description | None:
    """Return the description of `value`, or None if it is not a supported pandas value."""
    pandas = sys.modules.get("pandas")
    if pandas is None or not hasattr(pandas, "DataFrame"):
        return None
    if isinstance(value, pandas.Series):
        return "series", _describe_column(value), _describe_index(value.index), value.name
    if isinstance(value, pandas.DataFrame):
        dtypes = list(set(value.dtypes))
        if len(dtypes) == 1 and isinstance(dtypes[0], np.dtype) and dtypes[0].kind in "biufc":
            data = value.to_numpy()
        else:
            data = [_describe_column(column) for _, column in value.items()]
        return "frame", data, _describe_index(value.index), _describe_index(value.columns)
    if value is pandas.NA or value is pandas.NaT:
        return "missing", value is pandas.NaT
    if isinstance(value, pandas.Timestamp):
        return "timestamp", value.asm8, describe_timezone(value.tzinfo, value.utcoffset())
    if isinstance(value, pandas.Timedelta):
        return "duration", value.asm8
    if isinstance(value, pandas.Interval):
        return "interval", value.left, value.right, value.closed
    if isinstance(value, pandas.Period):
        return "period", value.ordinal, value.freqstr
    return None


def _describe_column(column: Any) -> Description:
    """Describe the values and dtype of a Series or a single-level Index."""
    pandas, dtype, array = sys.modules["pandas"], column.dtype, column.array
    if isinstance(dtype, np.dtype) and dtype.kind != "O":
        return "numpy", column.to_numpy()
    if isinstance(dtype, pandas.CategoricalDtype):
        # Values instead of codes: codes could repeat one long category at a byte each.
        present = _describe_column(dtype.categories.take(array.codes[array.codes >= 0]))
        categories = _describe_column(dtype.categories)
        return "category", present, array.codes >= 0, categories, bool(dtype.ordered)
    if isinstance(dtype, pandas.DatetimeTZDtype):
        zone = describe_timezone(dtype.tz, dtype.tz.utcoffset(None) or timedelta())
        return "zoned", array.tz_convert(None).to_numpy(), zone
    if isinstance(dtype, pandas.PeriodDtype):
        return "period", array.asi8, array.freqstr
    if isinstance(dtype, pandas.IntervalDtype):
        return "interval", _describe_column(array.left), _describe_column(array.right), array.closed
    if dtype.name in _NULLABLE_DTYPES:
        return "nullable", array.to_numpy(dtype=object, na_value=None).tolist(), dtype.name
    return "object", column.tolist()


def _describe_index(index: Any) -> Description:
    if is_pandas(index, "RangeIndex"):
        return "range", index.start, index.stop, index.step, index.name
    if is_pandas(index, "MultiIndex"):
        levels = [_describe_column(index.get_level_values(n)) for n in range(index.nlevels)]
        return "multi", levels, list(index.names)
    is_temporal = is_pandas(index, "DatetimeIndex", "TimedeltaIndex")
    has_frequency = is_temporal and _FREQUENCY.fullmatch(index.freqstr or "")
    return "index", _describe_column(index), index.name, index.freqstr if has_frequency else None


def build_pandas(type_name: str, fields: list[Any], count_object: Callable[[], None]) -> Any:
    """Build a described value. `count_object` is called for each column and index."""
    return _Builder(count_object).build_value((type_name, *fields))


class _Builder:
    def __init__(self, count_object: Callable[[], None]) -> None:
        self._pandas = importlib.import_module("pandas")
        self._count_object = count_object

    def build_value(self, description: Description) -> Any:
        pandas = self._pandas
        match description:
            case ("series", column, index, name):
                values = self._build_column(column)
                labels = self._build_index(index, len(values))
                return pandas.Series(values, labels, dtype=values.dtype, name=name)
            case ("frame", np.ndarray(shape=(row_count, column_count)) as data, index, columns):
                labels = self._build_index(index, row_count)
                return pandas.DataFrame(data, labels, self._build_index(columns, column_count))
            case ("frame", list(data), index, columns):
                return self._build_mixed_frame(list(map(self._build_column, data)), index, columns)
            case ("missing", bool(is_time)):
                return pandas.NaT if is_time else pandas.NA
            case ("timestamp", np.datetime64() as instant, None):
                return pandas.Timestamp(instant)
            case ("timestamp", np.datetime64() as instant, zone):
                return pandas.Timestamp(instant, tz="UTC").tz_convert(build_timezone(zone))
            case ("duration", np.timedelta64() as duration):
                return pandas.Timedelta(duration)
            case ("interval", left, right, str(closed)):
                return pandas.Interval(left, right, closed)
            case ("period", int(ordinal), str(frequency)) if _FREQUENCY.fullmatch(frequency):
                return pandas.Period(ordinal=ordinal, freq=frequency)
        raise ValueError("invalid description of a pandas value")

    def _build_mixed_frame(self, arrays: list[Any], index: Any, columns: Any) -> Any:
        labels = self._build_index(index, len(arrays[0]) if arrays else MAX_EMPTY_ROWS)
        series = [self._pandas.Series(array, dtype=array.dtype) for array in arrays]
        if any(len(column) != len(labels) for column in series):
            raise ValueError("each column must have one value for each label")
        frame = self._pandas.DataFrame(dict(enumerate(series)), index=range(len(labels)))
        frame.index, frame.columns = labels, self._build_index(columns, len(arrays))
        return frame

    def _build_column(self, description: Any) -> Any:
        self._count_object()
        pandas = self._pandas
        match description:
            case ("numpy", np.ndarray(ndim=1) as values):
                return values
            case ("object", list(values)):
                return np.fromiter(values, dtype=object, count=len(values))
            case ("nullable", list(values), str(dtype)) if dtype in _NULLABLE_DTYPES:
                if not {type(None), bool, int, float, str}.issuperset(map(type, values)):
                    raise TypeError("a nullable column must hold scalars")
                return pandas.array(values, dtype=dtype)
            case ("category", present, np.ndarray(ndim=1) as mask, categories, bool(ordered)):
                categories = self._build_level(categories)
                codes = np.full(len(mask), -1)
                codes[mask.astype(bool)] = categories.get_indexer(self._build_level(present))
                return pandas.Categorical.from_codes(codes, categories, ordered)
            case ("zoned", np.ndarray(ndim=1) as instants, zone):
                utc = pandas.DatetimeIndex(instants).tz_localize("UTC")
                return utc.tz_convert(build_timezone(zone)).array
            case ("period", np.ndarray(ndim=1) as ordinals, str(frequency)):
                if _FREQUENCY.fullmatch(frequency):
                    return pandas.arrays.PeriodArray(ordinals, pandas.PeriodDtype(frequency))
            case ("interval", left, right, str(closed)):
                bounds = self._build_level(left), self._build_level(right)
                return pandas.arrays.IntervalArray.from_arrays(*bounds, closed)
        raise ValueError("invalid description of a column")

    def _build_level(self, column: Any, name: Any = None) -> Any:
        values = self._build_column(column)
        return self._pandas.Index(values, dtype=values.dtype, name=name, tupleize_cols=False)

    def _build_index(self, description: Any, max_length: int) -> Any:
        self._count_object()
        pandas = self._pandas
        match description:
            case ("range", int(start), int(stop), int(step), name):
                if len(range(start, stop, step)) <= max_length:
                    return pandas.RangeIndex(start, stop, step, name=name)
            case ("multi", list(levels), list(names)):
                return pandas.MultiIndex.from_arrays(
                    list(map(self._build_level, levels)), names=names
                )
            case ("index", column, name, None):
                return self._build_level(column, name)
            case ("index", column, name, str(frequency)) if _FREQUENCY.fullmatch(frequency):
                index = self._build_level(column, name)
                if isinstance(index, pandas.DatetimeIndex | pandas.TimedeltaIndex):
                    return type(index)(index, freq=frequency)
        raise ValueError("invalid description of an index")
