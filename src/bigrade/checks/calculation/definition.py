"""What the author declares for a calculation, and the values that follow from it on each row."""

import inspect
import itertools
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any, Self, TypeVar, cast

from bigrade.checks.calculation.exact import evaluate_irrationals, is_exact
from bigrade.checks.calculation.function import CalculationFunction
from bigrade.checks.calculation.rounding import (
    are_indistinguishable,
    matches_formula,
    matches_numbers,
)
from bigrade.checks.calculation.symbols import Symbols, Values
from bigrade.checks.calculation.table import Draw, PersonalNumberTable, Row, to_json_data
from bigrade.hand.answers import ParsedAnswer, parse_formula, parse_numbers
from bigrade.hand.arithmetic import evaluate_tree
from bigrade.hand.candidates import find_formula_candidates, find_number_candidates
from bigrade.hand.parser import Node
from bigrade.hand.personal import STUDENT_ID_VARIABLE, convert_numbers
from bigrade.hand.tokens import UnreadableAnswerError
from bigrade.models.errors import ValidationError

F = TypeVar("F", bound=Callable[..., Any])


class CalculationDefinition:
    """A key, its known mistakes and its inputs. The answer is a number, a row or a formula.

    A parameter named after an earlier calculation makes that one a step, whose data and symbols
    are inherited.
    """

    def __init__(
        self,
        key: Callable[..., Any],
        decimals: int | None,
        given: Mapping[str, Any],
        draw: Draw | None,
        symbols: Mapping[str, Mapping[str, Any]],
    ) -> None:
        self.id = key.__name__
        self.label = (inspect.getdoc(key) or "The answer is right.").split("\n\n")[0]
        self.key = CalculationFunction(key)
        self.decimals = decimals
        self.mistakes: list[CalculationFunction] = []
        self.steps: dict[str, Self] = {}
        self.given = to_json_data(given)
        self.symbols = Symbols(symbols)
        self.table = _get_or_create_table(key, draw) if draw else None
        self._shared_row = Row({})
        self._register_steps(self.key)
        if self.table:
            self.table.validators.append(self.find_row_defect)
        if self.symbols.names and decimals is not None:
            raise ValidationError(f"{self.id} is a formula, so it cannot have decimals.")

    def mistake(self, hint: str) -> Callable[[F], F]:
        """Register a known mistake. Its parameters are bound by name, like the key's."""

        def register_mistake(function: F) -> F:
            self.mistakes.append(CalculationFunction(function, hint))
            self._register_steps(self.mistakes[-1])
            return function

        return register_mistake

    @property
    def variable_names(self) -> tuple[str, ...]:
        step_variables = (name for step in self.steps.values() for name in step.variable_names)
        id_variable = [STUDENT_ID_VARIABLE] if self.table else []
        return tuple(dict.fromkeys([self.id, *step_variables, *id_variable]))

    def get_student_row(self, course_id: str, student: str) -> Row:
        if not self.table:
            return self._shared_row
        return self.table.get_row(self.table.get_row_index(course_id, student))

    @property
    def rows(self) -> list[Row]:
        if not self.table:
            return [self._shared_row]
        return [self.table.get_row(index) for index in range(self.table.row_count)]

    def get_parameter_values(self, row: Row) -> dict[str, Any]:
        """Return the data, symbols and steps that a key or a mistake may take, by name."""
        data: dict[str, Any] = row.get_or_compute((self, "data"), lambda: self._convert_inputs(row))
        steps = {name: step.get_exact_key(row) for name, step in self.steps.items()}
        return data | self.symbols.by_name | steps

    def get_exact_key(self, row: Row) -> Any:
        """Return the key on `row`: a Fraction, a sympy expression or a list of them."""
        return row.get_or_compute((self, "exact"), lambda: self._compute_exact_key(row))

    def get_expected_values(self, row: Row) -> Values:
        return row.get_or_compute(
            (self, "values"), lambda: self.symbols.evaluate_result(self.get_exact_key(row))
        )

    def get_mistake_result(self, mistake: CalculationFunction, row: Row) -> Any:
        """Return the result of `mistake` on `row`, in the same form as `get_exact_key`."""
        return row.get_or_compute(
            (mistake, "exact"),
            lambda: evaluate_irrationals(mistake(self.get_parameter_values(row))),
        )

    def get_answer_length(self, row: Row) -> int | None:
        """Return the number of entries in the key, or None if it is not a list."""
        exact = self.get_exact_key(row)
        return len(exact) if isinstance(exact, list) else None

    def list_mistake_values(self, row: Row) -> list[tuple[CalculationFunction, Values]]:
        """Return each mistake with its values, omitting those that are undefined on `row`."""
        outcomes = ((mistake, self._get_mistake_values(mistake, row)) for mistake in self.mistakes)
        return [(mistake, values) for mistake, values in outcomes if values]

    def parse_answer(self, answer: object, row: Row) -> ParsedAnswer:
        """Parse `answer`, or raise `UnreadableAnswerError`.

        A formula that is undefined at any sample point has empty `values`.
        """
        if not self.symbols.names:
            return parse_numbers(answer, self.get_answer_length(row))
        tree, tolerance, text = parse_formula(answer, self.symbols.names)
        return ParsedAnswer(_sample_formula(tree, self.symbols), tolerance, text)

    def find_candidates(self, answer: object, row: Row) -> list[ParsedAnswer]:
        """Return what an `answer` that `parse_answer` rejects could mean."""
        if not self.symbols.names:
            return find_number_candidates(answer, self.get_answer_length(row))
        formulas = find_formula_candidates(answer, self.symbols.names)
        return [
            ParsedAnswer(_sample_formula(tree, self.symbols), tolerance, text)
            for tree, tolerance, text in formulas
        ]

    def is_match(self, answer: ParsedAnswer, values: Values) -> bool:
        if self.symbols.names:
            return matches_formula(answer, values)
        return matches_numbers(answer, values, self.decimals)

    def find_row_defect(self, row: Row) -> str | None:
        """Return why `row` cannot distinguish the key and each mistake, or None if it can."""
        try:
            expected = self.get_expected_values(row)
        except ArithmeticError:
            return f"{self.id} has no value"
        mistake_values = self.list_mistake_values(row)
        if missing := [m.name for m in self.mistakes if m not in dict(mistake_values)]:
            return f"{self.id}'s mistake {missing[0]} has no value"
        outcomes = [(self.key, expected), *mistake_values]
        for (function, values), (other, other_values) in itertools.combinations(outcomes, 2):
            if function.hint != other.hint and are_indistinguishable(
                values, other_values, self.decimals
            ):
                description = "the key" if function is self.key else f"the mistake {function.name}"
                return f"{self.id}'s mistake {other.name} gives the same answer as {description}"
        return None

    def _convert_inputs(self, row: Row) -> dict[str, Any]:
        data = self.given | (row.numbers if self.table else {})
        return {
            name: convert_numbers(value, self.symbols.parse_number) for name, value in data.items()
        }

    def _compute_exact_key(self, row: Row) -> Any:
        result = self.key(self.get_parameter_values(row))
        if not is_exact(result):
            raise ValidationError(
                f"The key of {self.id} gave the float {result}, and a key is exact. "
                "Use sympy's functions, and Fraction(a, b) for a / b."
            )
        return evaluate_irrationals(result)

    def _get_mistake_values(self, mistake: CalculationFunction, row: Row) -> Values:
        def compute_values() -> Values:
            try:
                return self.symbols.evaluate_result(self.get_mistake_result(mistake, row))
            except ArithmeticError:
                return ()

        return row.get_or_compute(mistake, compute_values)

    def _register_steps(self, function: CalculationFunction) -> None:
        for name in function.parameters:
            step = function.function.__globals__.get(name)
            if not isinstance(step, type(self)) or step.id != name:
                continue
            if name in self.given | self.symbols.by_name:
                continue
            if self.id in step.variable_names:
                raise ValidationError(
                    f"{function.name} takes {name}, which is not an earlier step."
                )
            if function is self.key:
                self.table = self.table or step.table
            if step.table not in (None, self.table):
                raise ValidationError(f"{self.id} and its step {name} must have the same draw.")
            self.steps[name] = cast(Self, step)
            self.given = step.given | self.given
            self.symbols = Symbols({**step.symbols.assumptions, **self.symbols.assumptions})


@lru_cache(maxsize=1024)  # students submit few distinct formulas
def _sample_formula(formula: Node, symbols: Symbols) -> Values:
    try:
        return tuple(evaluate_tree(formula, point) for point in symbols.points)
    except UnreadableAnswerError:
        return ()


def _get_or_create_table(key: Callable[..., Any], draw: Draw) -> PersonalNumberTable:
    """Return the table for `draw`, which is shared by the calculations of `key`'s module."""
    for other in key.__globals__.values():
        if isinstance(other, CalculationDefinition) and other.table and other.table.draw is draw:
            return other.table
    return PersonalNumberTable(key.__name__, draw)
