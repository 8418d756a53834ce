"""The third outcome of a comparison: the result is not known to be right or wrong."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NoReturn

from bigrade.checks.formatting import format_path

Path = tuple[Any, ...]
Compare = Callable[[Any, Any, Path], str | None]  # expected, actual, path


class IncomparableError(Exception):
    """Holds the score as a `grader_error`. The message is for the author of the graders."""


@dataclass(frozen=True)
class Undecided:
    """Replaces a bool, and raises when its truth value is used.

    Every call is compared with the exercise's comparison, but a check that has its own `assert` or
    `compare=` never uses that verdict, and must not fail because of it.
    """

    message: str

    def __bool__(self) -> bool:
        raise IncomparableError(self.message)


def raise_incomparable(path: Path, reason: str) -> NoReturn:
    raise IncomparableError(
        f"{format_path(path)} cannot be compared with the reference's: {reason}. Make the "
        "reference return plain data (numbers, text, containers, arrays, Series, DataFrames, or "
        "objects with only public attributes), pass your own `compare=`, or test the function in "
        "its test cell."
    )


def find_first_difference(
    compare: Compare, path: Path, parts: Iterable[tuple[Any, Any, Any]]
) -> str | None:
    """Compare each (step, expected, actual). A wrong part outranks an incomparable one."""
    deferred = None
    for step, expected, actual in parts:
        try:
            if problem := compare(expected, actual, (*path, step)):
                return problem
        except IncomparableError as error:
            deferred = deferred or error
    if deferred:
        raise deferred
    return None
