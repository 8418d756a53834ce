"""Describes an invalid setting. msgspec's own messages omit keys, values and the valid choices."""

import reprlib
from collections.abc import Iterator, Mapping
from typing import Annotated, Any

import msgspec
from msgspec import inspect

from bigrade.models.phrases import format_suggestion

_COLLECTION_TYPES = (list, tuple, set, frozenset)


def describe_invalid_setting(value: Any, annotation: Any, key_path: str = "") -> str | None:
    """Return a sentence on the first part of `value` that is not valid for `annotation`."""
    return next(_iterate_errors(value, inspect.type_info(annotation), key_path), None)


def _iterate_errors(value: Any, expected: inspect.Type, key_path: str) -> Iterator[str]:
    if isinstance(expected, inspect.UnionType) and isinstance(value, (Mapping, *_COLLECTION_TYPES)):
        containers = (inspect.StructType, inspect.DictType, inspect.VarTupleType)
        expected = next((each for each in expected.types if isinstance(each, containers)), expected)
    if isinstance(expected, inspect.StructType) and isinstance(value, Mapping):
        yield from _iterate_field_errors(value, expected, f"{key_path}." if key_path else "")
    elif isinstance(expected, inspect.DictType) and isinstance(value, Mapping):
        for key, item in value.items():
            if not isinstance(key, str):
                yield f"{key_path}: expected a string as each key, got {_format_value(key)}."
            yield from _iterate_errors(item, expected.value_type, f"{key_path}[{key!r}]")
    elif isinstance(expected, inspect.VarTupleType) and isinstance(value, _COLLECTION_TYPES):
        for index, item in enumerate(value):
            yield from _iterate_errors(item, expected.item_type, f"{key_path}[{index}]")
    elif not _is_valid_scalar(value, expected):
        yield f"{key_path}: expected {_describe_type(expected)}, got {_format_value(value)}."


def _iterate_field_errors(
    values: Mapping[Any, Any], expected: inspect.StructType, prefix: str
) -> Iterator[str]:
    fields = {each.encode_name: each for each in expected.fields if each.encode_name[0] != "_"}
    for name, value in values.items():
        if name in fields:
            yield from _iterate_errors(value, fields[name].type, prefix + name)
        else:
            suggestion = format_suggestion(str(name), fields)
            hint = (
                f" Choose from {', '.join(fields)}." if prefix else " Start your own names with _."
            )
            yield f"{prefix}{name} is not a setting.{suggestion or hint}"
    for name, field in fields.items():
        if field.required and name not in values:
            yield f"{prefix}{name} must be set."


def _is_valid_scalar(value: Any, expected: inspect.Type) -> bool:
    match expected:
        case inspect.Metadata():
            return _is_valid_scalar(value, expected.type)
        case inspect.UnionType():
            return any(_is_valid_scalar(value, each) for each in expected.types)
        case inspect.LiteralType():
            return isinstance(value, str) and value in expected.values
        case inspect.StrType():
            return _can_convert(value, str, pattern=expected.pattern)
        case inspect.IntType() | inspect.FloatType():
            number_type = int if isinstance(expected, inspect.IntType) else float
            return _can_convert(value, number_type, gt=expected.gt, ge=expected.ge, le=expected.le)
        case inspect.NoneType():
            return value is None
    return not isinstance(expected, inspect.StructType | inspect.DictType | inspect.VarTupleType)


def _can_convert(value: Any, base_type: type, **constraints: Any) -> bool:
    try:
        msgspec.convert(value, Annotated[base_type, msgspec.Meta(**constraints)])
    except msgspec.ValidationError:
        return False
    return True


def _describe_type(expected: inspect.Type) -> str:
    match expected:
        case inspect.Metadata():
            return str((expected.extra_json_schema or {})["description"])
        case inspect.UnionType():
            return ", or ".join(map(_describe_type, expected.types))
        case inspect.LiteralType():
            return f"one of {', '.join(map(repr, expected.values))}"
        case inspect.IntType() | inspect.FloatType():
            noun = "a whole number" if isinstance(expected, inspect.IntType) else "a number"
            if expected.gt is not None:
                noun += f" above {expected.gt:,}{',' * (expected.le is not None)}"
            elif expected.ge is not None and expected.le is not None:
                return f"{noun} from {expected.ge:,} to {expected.le:,}"
            elif expected.ge is not None:
                noun += f" of at least {expected.ge:,}"
            return noun if expected.le is None else f"{noun} up to {expected.le:,}"
        case inspect.StrType():
            return "a string"
        case inspect.NoneType():
            return "None"
        case inspect.VarTupleType():
            return "a list"
    return "a dict"


def _format_value(value: Any) -> str:
    """Name only the type of a container, which may hold a password."""
    if isinstance(value, (Mapping, *_COLLECTION_TYPES)):
        return f"a {type(value).__name__}"
    shortener = reprlib.Repr()
    shortener.maxstring = shortener.maxother = 80
    return shortener.repr(value)
