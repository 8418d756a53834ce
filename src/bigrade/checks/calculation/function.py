"""A key or a mistake: a function whose parameters are bound by name to data, symbols and steps."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from bigrade.checks.calculation.exact import to_exact
from bigrade.models.errors import ValidationError


@dataclass(frozen=True, eq=False)
class CalculationFunction:
    function: Callable[..., Any]
    hint: str = ""

    @property
    def name(self) -> str:
        return self.function.__name__

    @cached_property
    def parameters(self) -> tuple[str, ...]:
        return tuple(inspect.signature(self.function).parameters)

    def __call__(self, parameter_values: Mapping[str, Any]) -> Any:
        if unknown := [name for name in self.parameters if name not in parameter_values]:
            raise ValidationError(
                f"{self.name} takes {unknown[0]}, which is no number, symbol or earlier step of "
                f"its question. There are: {', '.join(parameter_values) or 'none'}."
            )
        return to_exact(self.function(**{name: parameter_values[name] for name in self.parameters}))
