"""Follow-through: a step is also correct if it is computed from the student's earlier answers."""

import itertools
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from bigrade.checks.calculation.definition import CalculationDefinition
from bigrade.checks.calculation.exact import to_real, to_sympy
from bigrade.checks.calculation.function import CalculationFunction
from bigrade.checks.calculation.rounding import get_max_rounding_error, matches_numbers
from bigrade.checks.calculation.symbols import Values
from bigrade.checks.calculation.table import Row
from bigrade.hand.answers import ParsedAnswer
from bigrade.hand.arithmetic import DIGITS, Real, reals
from bigrade.hand.tokens import UnreadableAnswerError

MAX_COMBINATIONS = 32  # of rounded and unrounded earlier answers
MAX_DRIFT = 10  # in half units of the last decimal: the effect of a wrong answer's untyped digits
MAX_GROWTH = 1000  # ratio of a wrong answer to the key. A later key may loop that many times.


class CarriedAnswer(NamedTuple):
    """An earlier answer, in each form that the student may have used in a later step."""

    step: CalculationDefinition
    variants: tuple[Values, ...]  # as typed, then before rounding
    relative_tolerance: float = 0
    has_error: bool = False


class FollowThrough:
    """Evaluates steps on one student's `answers` and `row`."""

    def __init__(self, row: Row, answers: Mapping[str, Any]) -> None:
        self.row = row
        self.answers = answers
        self._carried_answers: dict[str, CarriedAnswer] = {}

    def is_derived_from_steps(
        self, question: CalculationDefinition, function: CalculationFunction, answer: ParsedAnswer
    ) -> bool:
        """Return whether `answer` is the result of `function` on the student's earlier answers."""
        return self._find_unrounded_values(question, function, answer) is not None

    def list_incorrect_steps(self, question: CalculationDefinition) -> list[str]:
        return [c.step.id for c in self._get_carried_answers(question, question.key) if c.has_error]

    def _find_unrounded_values(
        self, question: CalculationDefinition, function: CalculationFunction, answer: ParsedAnswer
    ) -> Values | None:
        """Return the unrounded result of `function` that `answer` matches, or None."""
        inputs = self._get_carried_answers(question, function)
        if not inputs:
            return None
        answer = answer._replace(
            relative_tolerance=max(
                answer.relative_tolerance, *(c.relative_tolerance for c in inputs)
            )
        )
        for outcome in self._iter_results(question, function, inputs):
            if question.is_match(answer, outcome):
                return outcome
        if question.decimals is not None and any(c.has_error for c in inputs):
            return self._match_within_drift(question, function, inputs, answer, question.decimals)
        return None

    def _get_carried_answers(
        self, question: CalculationDefinition, function: CalculationFunction
    ) -> list[CarriedAnswer]:
        steps = [question.steps[name] for name in function.parameters if name in question.steps]
        for step in steps:
            if step.id not in self._carried_answers:
                self._carried_answers[step.id] = self._build_carried_answer(step)
        return [self._carried_answers[step.id] for step in steps]

    def _build_carried_answer(self, step: CalculationDefinition) -> CarriedAnswer:
        exact = step.get_expected_values(self.row)
        try:
            typed = step.parse_answer(self.answers.get(step.id), self.row)
        except UnreadableAnswerError:
            typed = None
        if typed is None or not typed.values:  # not typed, but perhaps computed from a wrong step
            inputs = self._get_carried_answers(step, step.key)
            variants = tuple(self._iter_results(step, step.key, inputs)) if inputs else ()
            return CarriedAnswer(
                step, (*variants[:2], exact), has_error=any(c.has_error for c in inputs)
            )
        if step.is_match(typed, exact):
            return CarriedAnswer(step, (typed.values, exact), typed.relative_tolerance)
        if unrounded := self._find_unrounded_values(step, step.key, typed):
            return CarriedAnswer(
                step,
                (typed.values, unrounded),
                typed.relative_tolerance,
                bool(self.list_incorrect_steps(step)),
            )
        for _, mistake_values in step.list_mistake_values(self.row):
            if step.is_match(typed, mistake_values):
                return CarriedAnswer(
                    step, (typed.values, mistake_values), typed.relative_tolerance, has_error=True
                )
        is_row = step.get_answer_length(self.row) is not None
        if _is_placeholder(typed.values, exact, is_row):
            return CarriedAnswer(step, (exact,))
        return CarriedAnswer(step, (typed.values,), typed.relative_tolerance, has_error=True)

    def _iter_results(
        self,
        question: CalculationDefinition,
        function: CalculationFunction,
        inputs: list[CarriedAnswer],
    ) -> Iterator[Values]:
        unrounded = tuple(c.variants[-1] for c in inputs)
        combinations = itertools.product(*(dict.fromkeys(c.variants) for c in inputs))
        for combination in dict.fromkeys(
            [*itertools.islice(combinations, MAX_COMBINATIONS), unrounded]
        ):
            outcome = self._evaluate_combination(question, function, inputs, combination)
            if outcome and self._is_nontrivial(question, outcome, inputs):
                yield outcome

    def _is_nontrivial(
        self, question: CalculationDefinition, outcome: Values, inputs: list[CarriedAnswer]
    ) -> bool:
        """Return False if a wrong input reduces the step to 0 or to a copy of that input."""
        exact = question.get_expected_values(self.row)
        for carried in (c for c in inputs if c.has_error):
            if any(exact) and not any(outcome):
                return False
            step_key = carried.step.get_expected_values(self.row)
            if outcome == carried.variants[0] and exact != step_key:
                return False
        return True

    def _match_within_drift(
        self,
        question: CalculationDefinition,
        function: CalculationFunction,
        inputs: list[CarriedAnswer],
        answer: ParsedAnswer,
        decimals: int,
    ) -> Values | None:
        """Allow for a wrong input that was used with more digits than the student typed."""
        typed = [c.variants[0] for c in inputs]
        centre = self._evaluate_combination(question, function, inputs, tuple(typed))
        if not centre or not self._is_nontrivial(question, centre, inputs):
            return None
        drift = [reals.zero] * len(centre)
        for index, carried in enumerate(inputs):
            for perturbed in _iter_perturbations(typed[index], carried.step.decimals):
                combination = (*typed[:index], perturbed, *typed[index + 1 :])
                perturbed_result = (
                    self._evaluate_combination(question, function, inputs, combination) or centre
                )
                drift = [
                    d + abs(a - b) for d, a, b in zip(drift, perturbed_result, centre, strict=True)
                ]
        max_drift = MAX_DRIFT * get_max_rounding_error(decimals)
        nearest = [
            max(middle - min(d, max_drift), min(value, middle + min(d, max_drift)))
            for value, middle, d in zip(answer.values, centre, drift, strict=True)
        ]
        return centre if matches_numbers(answer, nearest, decimals) else None

    def _evaluate_combination(
        self,
        question: CalculationDefinition,
        function: CalculationFunction,
        inputs: list[CarriedAnswer],
        combination: tuple[Values, ...],
    ) -> Values | None:
        """Return `function` on `combination`, or None if it is undefined there.

        The row caches the result if all inputs are correct, since other students repeat those.
        """
        values_by_step = {c.step: values for c, values in zip(inputs, combination, strict=True)}

        def compute_values() -> Values | None:
            try:
                return _evaluate_with_steps(question, function, self.row, values_by_step)
            except Exception:  # a wrong input may be outside the key's domain
                return None

        if any(c.has_error for c in inputs):
            return compute_values()
        return self.row.get_or_compute((function, combination), compute_values)


def _evaluate_with_steps(
    question: CalculationDefinition,
    function: CalculationFunction,
    row: Row,
    values_by_step: Mapping[CalculationDefinition, Values],
) -> Values | None:
    import sympy

    parameter_values = question.get_parameter_values(row)
    formulas = {}  # only a formula's sampled values are known, so an undefined function replaces it
    for step, values in values_by_step.items():
        if step.symbols.names:
            parameter_values[step.id] = sympy.Function(step.id)(*step.symbols.by_name.values())
            formulas[parameter_values[step.id]] = values
        else:
            numbers = list(map(_to_sympy_number, values))
            parameter_values[step.id] = (
                numbers if step.get_answer_length(row) is not None else numbers[0]
            )
    result = function(parameter_values)
    if not formulas:
        outcome = question.symbols.evaluate_result(result)
    elif (formula := to_sympy(result)).has(sympy.Derivative, sympy.Integral):
        return None
    else:
        outcome = tuple(
            to_real(
                formula.xreplace(
                    point | {f: _to_sympy_number(samples[index]) for f, samples in formulas.items()}
                )
            )
            for index, point in enumerate(question.symbols.exact_points)
        )
    return outcome if len(outcome) == len(question.get_expected_values(row)) else None


def _to_sympy_number(value: Real) -> Any:
    """Return an Integer or a Float: sympy can take minutes over the exact root of a fraction."""
    import sympy

    return sympy.Integer(int(value)) if reals.isint(value) else sympy.Float(value, DIGITS)


def _is_placeholder(typed: Values, exact: Values, is_row: bool) -> bool:
    """Return whether the wrong answer `typed` is a filler, such as zeros, or exceeds MAX_GROWTH."""
    is_filler = not any(typed) or (is_row and len(set(typed)) == 1 < len(set(exact)))
    return is_filler or max(map(abs, typed)) > MAX_GROWTH * max(1, *map(abs, exact))


def _iter_perturbations(typed: Values, decimals: int | None) -> Iterator[Values]:
    if decimals is not None:
        for index, value in enumerate(typed):
            yield (*typed[:index], value + get_max_rounding_error(decimals), *typed[index + 1 :])
