"""Finds the scores on which the graders differ, and the documented case that explains each."""

import math
import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from benchmarks.parity.results import ExecutedCell, GraderRun, QuestionScore
from benchmarks.parity.submissions import BLANK, SOLUTION
from bigrade.notebook.analysis.ast_statements import find_bound_names, parse_ast_statements

SCORE_TOLERANCE = 1e-3  # bigrade rounds a score to four decimal places

# A warning, a tqdm progress bar, or the last line of a passing unittest run.
_HARMLESS_STDERR = re.compile(r"Warning: |\d%\||^OK$", re.MULTILINE)
_NUMPY_SCALAR = re.compile(r"np\.(?:float|u?int)\d+\((.+)\)")
_UNDEFINED_NAME = re.compile(r"NameError: name '(\w+)' is not defined")
_MISSING_DEPENDENCY = ("ModuleNotFoundError", "ImportError", "FileNotFoundError", "NameError")


class Difference(NamedTuple):
    """A question of one submission that bigrade holds, or scores differently from stock."""

    stock: QuestionScore
    bigrade: QuestionScore
    stock_solution_score: float | None
    stock_cells: list[ExecutedCell]  # the whole notebook
    bigrade_cells: list[ExecutedCell]
    stub_files: list[str]

    @property
    def is_held(self) -> bool:
        return self.bigrade.score is None

    @property
    def test_index(self) -> int:
        return [cell.grade_id for cell in self.stock_cells].index(self.stock.grade_id)

    @property
    def stock_test(self) -> ExecutedCell:
        return self.stock_cells[self.test_index]

    @property
    def bigrade_test(self) -> ExecutedCell:
        tests = (cell for cell in self.bigrade_cells if cell.grade_id == self.stock.grade_id)
        return next(tests, ExecutedCell(""))


def find_differences(stock: GraderRun, bigrade: GraderRun) -> list[Difference]:
    solution_scores = {
        (question.notebook, question.grade_id): question.score
        for question in stock.scores
        if question.student == SOLUTION
    }
    return [
        Difference(
            expected,
            actual,
            solution_scores[expected.notebook, expected.grade_id],
            stock.cells[expected.student][expected.notebook],
            bigrade.cells[actual.student].get(actual.notebook, []),
            bigrade.stub_files,
        )
        for expected, actual in zip(stock.scores, bigrade.scores, strict=True)
        if not (
            _is_close(actual.score, expected.score)
            and _is_close(actual.max_score, expected.max_score)
        )
    ]


def find_documented_case(difference: Difference) -> str | None:
    """Return the first key of `DOCUMENTED_CASES` that the evidence in `difference` supports."""
    if not _is_close(difference.bigrade.max_score, difference.stock.max_score):
        return None
    return next((case for case, matches in DOCUMENTED_CASES.items() if matches(difference)), None)


def _is_close(actual: float | None, expected: float | None) -> bool:
    if actual is None or expected is None:
        return False
    return math.isclose(actual, expected, abs_tol=SCORE_TOLERANCE)


def _parse_number(text: str) -> float | None:
    try:
        return float(match[1] if (match := _NUMPY_SCALAR.fullmatch(text)) else text)
    except ValueError:
        return None


def _passes_only_in_bigrade(difference: Difference) -> bool:
    stock, bigrade = difference.stock, difference.bigrade
    return stock.score == 0 and _is_close(bigrade.score, stock.max_score)


def _is_passing_test_with_warning(difference: Difference) -> bool:
    test = difference.stock_test
    is_harmless = _HARMLESS_STDERR.search(test.stderr) and "Traceback" not in test.stderr
    return bool(is_harmless) and not test.error and _passes_only_in_bigrade(difference)


def _is_numpy_partial_credit(difference: Difference) -> bool:
    result = difference.stock_test.result
    return (
        _NUMPY_SCALAR.fullmatch(result) is not None
        and difference.stock.score == difference.stock.max_score
        and _is_close(difference.bigrade.score, _parse_number(result))
    )


def _is_invalid_partial_credit(difference: Difference) -> bool:
    value = _parse_number(difference.stock_test.result)
    return difference.is_held and value is not None and (math.isnan(value) or value < 0)


def _is_excess_partial_credit(difference: Difference) -> bool:
    value = _parse_number(difference.stock_test.result)
    return difference.is_held and value is not None and value > difference.stock.max_score


def _is_number_but_not_score(difference: Difference) -> bool:
    """Stock read the cell's value as a score, although the solution's value is not its points."""
    stock, test = difference.stock, difference.stock_test
    return (
        _parse_number(test.result) is not None
        and not (test.error or test.stderr)
        and not _is_close(difference.stock_solution_score, stock.max_score)
        and (difference.is_held or _is_close(difference.bigrade.score, stock.max_score))
    )


def _is_definition_after_missing_dependency(difference: Difference) -> bool:
    """Stock's test lacks a name, because the cell that defines it stopped at a missing one."""
    match = _UNDEFINED_NAME.match(difference.stock_test.error)
    return (
        match is not None
        and _passes_only_in_bigrade(difference)
        and any(
            cell.error.startswith(_MISSING_DEPENDENCY)
            and match[1] in find_bound_names(*parse_ast_statements(cell.source))
            for cell in difference.stock_cells[: difference.test_index]
        )
    )


def _is_failed_by_solution(difference: Difference) -> bool:
    scores = (difference.stock_solution_score, difference.stock.score)
    return difference.is_held and None not in scores and max(scores) < difference.stock.max_score


def _is_passed_by_released_solution(difference: Difference) -> bool:
    """A blank passes under stock, in a test that imports a file whose solution stock released."""
    modules = (re.escape(Path(path).stem) for path in difference.stub_files)
    source = difference.stock_test.source
    return (difference.stock.student, difference.bigrade.score) == (BLANK, 0) and any(
        re.search(rf"\b(?:from|import) {module}\b", source) for module in modules
    )


# Each key is the start of a "Case" in the table in docs/nbgrader.md.
DOCUMENTED_CASES: dict[str, Callable[[Difference], bool]] = {
    "A test cell passes, but there is a warning": _is_passing_test_with_warning,
    "A test cell computes a score of `np.float64(0.0)`": _is_numpy_partial_credit,
    "A test cell computes a score of `None`, `nan` or below 0": _is_invalid_partial_credit,
    "A test cell computes a score above its points": _is_excess_partial_credit,
    "A test cell ends in a number that [may not be a score]": _is_number_but_not_score,
    "A `.py` file has a solution region": _is_passed_by_released_solution,
    "An answer fails a test that the solution fails too": _is_failed_by_solution,
    "A right answer follows a missing module, file or name in its cell": (
        _is_definition_after_missing_dependency
    ),
}
