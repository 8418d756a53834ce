"""Hashable keys, under which items and labels match regardless of their container or library."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from typing import Any

import numpy as np

from bigrade.checks.formatting import format_value
from bigrade.checks.incomparable import Path, raise_incomparable
from bigrade.sandbox.serialisation.objects import Expression, Opaque
from bigrade.sandbox.serialisation.pandas_values import is_labelled, is_pandas

_SELF_KEYED_TYPES = frozenset({type(None), bool, int, float, str, bytes})
_EPOCH = datetime(1970, 1, 1)
_MICROSECOND = timedelta(microseconds=1)


@dataclass(frozen=True, repr=False)
class Key:
    """Represents `source` and prints as it. An `Opaque` that is not a record is not comparable."""

    identity: Hashable
    source: Any = field(compare=False)
    is_comparable: bool = True

    def __repr__(self) -> str:
        return format_value(self.source)


MISSING = Key("missing", float("nan"))


def make_key(item: Any) -> Any:
    if type(item) in _SELF_KEYED_TYPES:
        return item
    if isinstance(item, list | tuple):
        return tuple(map(make_key, item))
    if isinstance(item, dict | set):
        return frozenset(map(make_key, item.items() if isinstance(item, dict) else item))
    if isinstance(item, np.datetime64 | np.timedelta64 | date | timedelta):
        return _make_time_key(item)
    if isinstance(item, np.ndarray) and item.dtype.kind in "Mm":
        return tuple(map(make_key, item))  # `tolist` would return integers for nanoseconds
    if isinstance(item, np.ndarray | np.generic):
        return make_key(item.tolist())
    if isinstance(item, Opaque):
        state = make_key(item.attributes) if item.is_record else bool(item.members)
        return Key((item.type_name, state), item, item.is_record)
    if isinstance(item, Expression):
        return Key(("expression", str(item)), item)
    if is_labelled(item):
        columns = [item] if item.ndim == 1 else [column for _, column in item.items()]
        contents = [item.index, getattr(item, "columns", np.empty(0)), *columns]
        return Key(tuple(make_label_key(part.tolist()) for part in contents), item)
    if is_missing(item):
        return MISSING
    return bytes(item) if isinstance(item, bytearray) else item


def make_label_key(label: Any) -> Any:
    """Like `make_key`, but all missing values match, and floats match to 12 significant digits."""
    if isinstance(label, list | tuple):
        return tuple(map(make_label_key, label))
    if is_missing(label):
        return MISSING
    if isinstance(label, float) and not label.is_integer():
        return float(f"{label:.12g}")
    return make_key(label)


def is_missing(value: Any) -> bool:
    """Return whether `value` is None, NaN, `pd.NA` or `pd.NaT`."""
    if isinstance(value, float | np.floating):
        return bool(value != value)
    return value is None or type(value).__name__ in ("NAType", "NaTType")


def reject_incomparable(keys: Iterable[Any], path: Path) -> None:
    """Raise `IncomparableError` if a match with any of `keys` does not imply equal values."""
    for key in keys:
        if isinstance(key, tuple | frozenset):
            reject_incomparable(key, path)
        elif isinstance(key, Key):
            if not key.is_comparable:
                raise_incomparable(path, f"it contains {key}, which is not plain data")
            reject_incomparable([key.identity], path)


def _make_time_key(value: Any) -> Key:
    """Key an instant or a duration by its nanoseconds. Naive and aware instants never match."""
    if value != value:  # NaT
        return MISSING
    kind = "duration" if isinstance(value, timedelta | np.timedelta64) else "naive"
    if getattr(value, "tzinfo", None):
        kind = "aware"
    exact = value.asm8 if is_pandas(value, "Timestamp", "Timedelta") else value
    if isinstance(exact, np.datetime64 | np.timedelta64):
        unit, _ = np.datetime_data(exact.dtype)
        if unit == "ns":
            return Key((kind, int(exact.astype(np.int64))), value)
        exact = exact.item()
        if isinstance(exact, int):  # out of datetime's range, or a duration in months or years
            return Key((kind, unit, exact), value)
    if isinstance(exact, datetime):
        exact = exact.replace(tzinfo=None) - _EPOCH - (exact.utcoffset() or timedelta())
    elif isinstance(exact, date):
        exact = exact - _EPOCH.date()
    return Key((kind, exact // _MICROSECOND * 1000), value)
