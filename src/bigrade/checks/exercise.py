"""A function that students write: its reference, its checks and its known mistakes."""

import inspect
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import pytest

from bigrade.checks.compare import Close, Comparison
from bigrade.checks.formatting import Named, format_call

Function = Callable[..., Any]
F = TypeVar("F", bound=Function)

CHECK_MARKER = "bigrade_check"


@dataclass(frozen=True)
class Mistake:
    """A wrong implementation, and the hint for a student whose outputs match it."""

    name: str
    hint: str
    function: Function
    compare: Comparison


class Exercise:
    """The question whose id is the name of `reference`.

    `examples` are tuples of arguments. They are public and carry no points: a student who loses
    points is shown the first that fails.
    """

    def __init__(
        self,
        reference: Function,
        *,
        compare: Comparison | None = None,
        examples: Iterable[tuple[Any, ...]] = (),
    ) -> None:
        self.id = reference.__name__
        self.reference = reference
        self.compare = compare or Close()
        self._named_examples = list(examples)
        self.examples = [_unwrap_named_arguments(example) for example in self._named_examples]
        self.mistakes: list[Mistake] = []
        self.styles: list[Function] = []

    def format_example(self, index: int) -> str:
        return format_call(self.id, self._named_examples[index])

    def check(self, test: Function | None = None, /, *, weight: float = 1) -> Function:
        """Make a pytest test count, as `@exercise.check` or `@exercise.check(weight=2)`.

        The test's docstring is the label that students read.
        """
        if test is None:
            return partial(self.check, weight=weight)
        if not (docstring := inspect.getdoc(test)):
            raise ValueError(f"{test.__name__} needs a docstring: it is the check's label.")
        if not test.__name__.startswith("test"):
            raise ValueError(f"pytest finds {test.__name__} only if its name starts with test.")
        if not weight > 0:
            raise ValueError(f"The weight of {test.__name__} must be above zero.")
        label = " ".join(docstring.split("\n\n")[0].split())
        marker = getattr(pytest.mark, CHECK_MARKER)(exercise=self, label=label, weight=weight)
        marked_test: Function = marker(test)
        return marked_test

    def mistake(self, hint: str, compare: Comparison | None = None) -> Callable[[F], F]:
        """Register a wrong implementation. `compare` decides whether a student's outputs match."""

        def register_mistake(function: F) -> F:
            self.mistakes.append(
                Mistake(function.__name__, hint, function, compare or self.compare)
            )
            return function

        return register_mistake

    def style(self, function: F) -> F:
        """Register an alternative correct implementation, which must earn full credit."""
        self.styles.append(function)
        return function


def _unwrap_named_arguments(example: tuple[Any, ...]) -> tuple[Any, ...]:
    if not isinstance(example, tuple):
        raise TypeError(f"each example is a tuple of arguments, such as (x,), not {example!r}")
    return tuple(
        argument.value if isinstance(argument, Named) else argument for argument in example
    )
