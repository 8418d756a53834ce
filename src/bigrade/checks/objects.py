"""Compares objects by class name and attributes, as far as those decide the outcome."""

from contextlib import suppress
from typing import Any

from bigrade.checks.formatting import Accessor, describe_type, format_mismatch, format_path
from bigrade.checks.incomparable import (
    Compare,
    IncomparableError,
    Path,
    find_first_difference,
    raise_incomparable,
)
from bigrade.sandbox.serialisation.objects import Opaque


def compare_objects(expected: Opaque, actual: Any, path: Path, compare: Compare) -> str | None:
    """Return the first difference, or raise `IncomparableError` if `actual` may be right or not."""
    if not isinstance(actual, Opaque):
        return format_mismatch(path, describe_type(actual), describe_type(expected))
    if actual.type_name != expected.type_name:
        if "__call__" in expected.members and "__call__" in actual.members:
            raise_incomparable(path, "it is a callable")
        return format_mismatch(path, describe_type(actual), describe_type(expected))
    if (expected.attributes or expected.members) and not (actual.attributes or actual.members):
        return f"{format_path(path)} is an empty {actual.type_name}, without attributes or methods."

    public_names = [name for name in expected.attributes if not name.startswith("_")]
    if expected.is_record and "__dict__" not in actual.members:
        for name in public_names:
            if name not in actual.attributes and name not in actual.members:
                return f"{format_path(path)} is missing the attribute {name}."
    # Other attribute names imply another representation, in which equal names may differ in value.
    if expected.is_record or expected.attributes.keys() == actual.attributes.keys():
        shared_names = [name for name in public_names if name in actual.attributes]
        if problem := _compare_attributes(expected, actual, shared_names, path, compare):
            return problem
    if expected.is_record and expected.attributes.keys() <= actual.attributes.keys():
        private_names = [name for name in expected.attributes if name.startswith("_")]
        with suppress(IncomparableError):
            if not _compare_attributes(expected, actual, private_names, path, compare):
                return None
    raise_incomparable(
        path, f"the class {expected.type_name} has methods or state beyond its public attributes"
    )


def _compare_attributes(
    expected: Opaque, actual: Opaque, names: list[str], path: Path, compare: Compare
) -> str | None:
    parts = ((Accessor(f".{n}"), expected.attributes[n], actual.attributes[n]) for n in names)
    return find_first_difference(compare, path, parts)
