"""Handles `ListAnswerVariants`."""

from numbers import Rational
from typing import TYPE_CHECKING, Any, cast

from bigrade.checks.exercise import Exercise
from bigrade.checks.suite import Suite
from bigrade.grading.answer_variants import (
    ANSWER_KEY,
    AnswerVariants,
    CalculationValue,
    CalculationVariants,
    CodeVariants,
)
from bigrade.grading.handlers.function_inlining import FunctionInliner
from bigrade.models.errors import ValidationError
from bigrade.notebook.analysis.ast_statements import find_bound_names, parse_ast_statements
from bigrade.notebook.template import AssignmentTemplate

if TYPE_CHECKING:  # these import sympy, which is slow
    from bigrade.checks.calculation.question import Calculation
    from bigrade.checks.calculation.table import Row


def list_answer_variants(suite: Suite, template: AssignmentTemplate) -> dict[str, AnswerVariants]:
    all_names, available_names = _collect_notebook_names(template)
    inliner = FunctionInliner(all_names)
    return {
        name: _build_code_variants(question, inliner, available_names[name])
        if isinstance(question, Exercise)
        else _build_calculation_variants(cast("Calculation", question))
        for name, question in suite.questions.items()
        if name in available_names
    }


def _collect_notebook_names(template: AssignmentTemplate) -> tuple[set[str], dict[str, set[str]]]:
    """Return all names that the notebooks bind, and those available to each question's answer."""
    questions = {(q.notebook, q.grade_id): q.id for q in template.questions if q.kind == "hidden"}
    all_names, available_names = set(), {}
    for notebook in template.notebooks:
        preceding_names: set[str] = set()
        for cell in notebook.cells:
            if cell.released.cell_type != "code":
                continue
            bound_names = find_bound_names(*parse_ast_statements(cell.full_source))
            all_names |= bound_names
            if question := questions.get((notebook.name, cell.released.grade_id)):
                available_names[question] = preceding_names - {question}
                preceding_names.add(question)
            elif cell.role in ("locked", "plain") and not cell.is_demo:
                preceding_names |= bound_names
    return all_names, available_names


def _build_code_variants(
    exercise: Exercise, inliner: FunctionInliner, available_names: set[str]
) -> CodeVariants:
    sources = {}
    for function in (*exercise.styles, *(mistake.function for mistake in exercise.mistakes)):
        name = function.__name__
        if name in sources:
            raise ValidationError(f"{exercise.id} has two versions called {name}.")
        try:
            sources[name] = inliner.inline_function(function, exercise.id, available_names)
        except ValidationError as error:
            raise ValidationError(
                f"{exercise.id}: {name} cannot be pasted into a notebook: {error}."
            ) from None
    styles = tuple(style.__name__ for style in exercise.styles)
    hints = {mistake.name: mistake.hint for mistake in exercise.mistakes}
    return CodeVariants(styles, hints, sources)


def _build_calculation_variants(question: "Calculation") -> CalculationVariants:
    hints = {mistake.name: mistake.hint for mistake in question.mistakes}
    rows = [_compute_row_values(question, row) for row in question.rows]
    table = question.table.owner_id if question.table else None
    return CalculationVariants(question.decimals, hints, table, rows)


def _compute_row_values(question: "Calculation", row: "Row") -> dict[str, CalculationValue]:
    results = {ANSWER_KEY: question.get_exact_key(row)}
    for mistake, _ in question.list_mistake_values(row):
        results[mistake.name] = question.get_mistake_result(mistake, row)
    convert = _convert_formula_result if question.symbols.names else _convert_numeric_result
    return {name: convert(result) for name, result in results.items()}


def _convert_formula_result(result: Any) -> CalculationValue:
    return CalculationValue((), (str(result),), is_row=False)


def _convert_numeric_result(result: Any) -> CalculationValue:
    entries = result if isinstance(result, list) else [result]
    exact = (str(entry if isinstance(entry, Rational) else float(entry)) for entry in entries)
    return CalculationValue(tuple(map(float, entries)), tuple(exact), isinstance(result, list))
