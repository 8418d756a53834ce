"""Translates a call to the student's own function into a call to its reference."""

import copy
import inspect
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from bigrade.sandbox.serialisation import codec

Arguments = tuple[tuple[Any, ...], dict[str, Any]]
_VARIADIC_KINDS = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)


def translate_arguments(
    student_function: Callable[..., Any] | None, parameters: Sequence[str], arguments: Arguments
) -> Arguments | None:
    """Map the `arguments` of `student_function` onto the reference's `parameters`.

    Students rename parameters and add optional ones. An added argument is dropped where that
    changes nothing; where it might, the result is None.
    """
    args, kwargs = arguments
    if student_function is None or (not kwargs and len(args) <= len(parameters)):
        return arguments
    try:
        signature = inspect.signature(student_function)
        bound = signature.bind(*args, **kwargs).arguments
    except (TypeError, ValueError):
        return arguments
    declared = signature.parameters
    if any(parameter.kind in _VARIADIC_KINDS for parameter in declared.values()):
        return arguments
    names = list(declared)
    shared = {name: bound[name] for name in names[: len(parameters)] if name in bound}
    added = [name for name in names[len(parameters) :] if name in bound]
    adds_only_defaults = all(_is_same_value(bound[name], declared[name].default) for name in added)
    if not (adds_only_defaults or _is_same_result(student_function, arguments, ((), shared))):
        return None
    if list(shared) == names[: len(shared)]:
        return tuple(shared.values()), {}
    return (), {parameters[names.index(name)]: value for name, value in shared.items()}


def _is_same_value(first: Any, second: Any) -> bool:
    with suppress(codec.SerialisationError):
        return first is second or codec.encode(first) == codec.encode(second)
    return False


def _is_same_result(function: Callable[..., Any], *calls: Arguments) -> bool:
    with suppress(Exception):
        first, second = (function(*args, **kwargs) for args, kwargs in map(copy.deepcopy, calls))
        return _is_same_value(first, second)
    return False
