"""Encodes dates, times, paths and other scalars as a type name and plain fields."""

from collections.abc import Callable
from datetime import date, datetime, time, timedelta, timezone, tzinfo
from pathlib import Path, PurePath
from typing import Any
from zoneinfo import ZoneInfo

from bigrade.sandbox.serialisation.objects import Expression

Description = tuple[Any, ...]  # a type name, then the arguments of that type's builder


def describe_scalar(value: Any) -> Description | None:
    """Return the description of `value`, or None if its type is not in `SCALAR_BUILDERS`."""
    if isinstance(value, datetime | time):
        type_name = "datetime" if isinstance(value, datetime) else "time"
        zone = describe_timezone(value.tzinfo, value.utcoffset())
        return type_name, value.replace(tzinfo=None).isoformat(), zone, value.fold
    if isinstance(value, date):
        return "date", value.isoformat()
    if isinstance(value, timedelta):
        return "timedelta", value.days, value.seconds, value.microseconds
    if isinstance(value, PurePath):
        return "path", str(value)
    if isinstance(value, bytearray):
        return "bytearray", bytes(value)
    if isinstance(value, Expression):
        return "expression", "".join(value)
    return None


def describe_timezone(zone: tzinfo | None, offset: timedelta | None) -> str | float | None:
    """Return the IANA key of `zone`, or else `offset` in seconds. None is a naive time."""
    key = zone.key if isinstance(zone, ZoneInfo) else getattr(zone, "zone", None)  # pytz
    if key:
        return key
    return None if offset is None else offset.total_seconds()


def build_timezone(zone: Any) -> tzinfo | None:
    if zone is None:
        return None
    return ZoneInfo(zone) if isinstance(zone, str) else timezone(timedelta(seconds=zone))


def _build_datetime(text: str, zone: Any, fold: int) -> datetime:
    return datetime.fromisoformat(text).replace(tzinfo=build_timezone(zone), fold=fold)


def _build_time(text: str, zone: Any, fold: int) -> time:
    return time.fromisoformat(text).replace(tzinfo=build_timezone(zone), fold=fold)


SCALAR_BUILDERS: dict[str, Callable[..., Any]] = {
    "datetime": _build_datetime,
    "time": _build_time,
    "date": date.fromisoformat,
    "timedelta": timedelta,
    "path": Path,
    "bytearray": lambda data: bytearray(memoryview(data)),  # bytearray(n) would allocate n bytes
    "expression": lambda text: Expression(str.__str__(text)),
}
