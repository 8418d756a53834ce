"""Formats the comparison of stock nbgrader and bigrade as text."""

import re
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from benchmarks.parity.differences import Difference, find_documented_case
from benchmarks.parity.results import ExecutedCell, GraderRun
from benchmarks.parity.submissions import PARTLY_WRONG, SOLUTION, STUDENTS
from bigrade.cli.terminal import format_columns

MAX_EVIDENCE_LENGTH = 200

_IMPORT = re.compile(r"^\s*(?:import (\w+)|from (\w+)[\w.]* import )", re.MULTILINE)
_ANSI_ESCAPE = re.compile(r"\x1b\[[\d;]*m")


class Comparison(NamedTuple):
    """Both graders' results for one assignment."""

    stock: GraderRun
    bigrade: GraderRun
    differences: list[Difference]


def format_comparison(comparison: Comparison) -> Iterator[str]:
    stock, bigrade, differences = comparison
    questions = [question for question in stock.scores if question.student == SOLUTION]
    max_score = sum(question.max_score for question in questions)
    yield f"Libraries: {', '.join(list_libraries(stock)) or 'none'}"
    yield f"Questions: {len(questions)}, worth {max_score:g} points"
    rows = [("submission", "stock", "bigrade", "differing", "held")]
    for student in STUDENTS:
        is_held = [entry.is_held for entry in differences if entry.stock.student == student]
        totals = (f"{sum_scores(run, student):g}" for run in (stock, bigrade))
        rows.append((student, *totals, str(is_held.count(False)), str(is_held.count(True))))
    rows.append(("seconds", f"{stock.wall_seconds:.1f}", f"{bigrade.wall_seconds:.1f}", "", ""))
    yield format_columns(rows, right_aligned=[1, 2, 3, 4])
    yield "bigrade's output:"
    yield from (f"  {line}" for line in bigrade.messages if line)
    for heading, is_held in (("Differing scores:", False), ("Held questions:", True)):
        if selected := [entry for entry in differences if entry.is_held == is_held]:
            yield heading
            for difference in selected:
                yield from format_difference(difference)


def format_difference(difference: Difference) -> Iterator[str]:
    stock, bigrade = difference.stock, difference.bigrade
    case = find_documented_case(difference) or "UNEXPLAINED"
    stock_score = "error" if stock.score is None else f"{stock.score:g}/{stock.max_score:g}"
    bigrade_score = "held" if difference.is_held else f"{bigrade.score:g}/{bigrade.max_score:g}"
    bigrade_evidence = _truncate_text(bigrade.cause) or _format_outputs(difference.bigrade_test)
    yield f"  {stock.student}, {stock.notebook}/{stock.grade_id}: {case}"
    yield f"    stock {stock_score}: {_format_outputs(difference.stock_test)}"
    yield f"    bigrade {bigrade_score}, {bigrade.status}: {bigrade_evidence}"


def format_summary(comparisons: Sequence[Comparison], error_count: int) -> Iterator[str]:
    score_count = sum(len(comparison.stock.scores) for comparison in comparisons)
    differences = [entry for comparison in comparisons for entry in comparison.differences]
    wrong_count = sum(count_wrong_answers(comparison.stock) for comparison in comparisons)
    yield f"Assignments: {len(comparisons)} compared, {error_count} not compared"
    yield f"Scores: {score_count} compared, {score_count - len(differences)} equal"
    yield f"Assertions that only the mutated or missing answers fail: {wrong_count}"
    case_counts = Counter(
        ("Held" if entry.is_held else "Differing", find_documented_case(entry) or "UNEXPLAINED")
        for entry in differences
    )
    yield from (f"{kind}: {count}: {case}" for (kind, case), count in sorted(case_counts.items()))


def sum_scores(run: GraderRun, student: str) -> float:
    return sum(question.score or 0 for question in run.scores if question.student == student)


def count_wrong_answers(stock: GraderRun) -> int:
    """Count the test cells that raise `AssertionError` for `PARTLY_WRONG` and pass `SOLUTION`."""
    return sum(
        cell.error.startswith("AssertionError") and not solution_cell.error
        for notebook, cells in stock.cells[PARTLY_WRONG].items()
        for cell, solution_cell in zip(cells, stock.cells[SOLUTION][notebook], strict=True)
        if cell.grade_id and not cell.is_answer
    )


def list_libraries(run: GraderRun) -> list[str]:
    """Return the top-level modules outside the standard library that the solution imports."""
    modules = {
        match[1] or match[2]
        for cells in run.cells[SOLUTION].values()
        for cell in cells
        for match in _IMPORT.finditer(cell.source)
    }
    return sorted(modules - sys.stdlib_module_names)


def _format_outputs(cell: ExecutedCell) -> str:
    outputs = {"error": cell.error, "stderr": cell.stderr, "result": cell.result}
    parts = [f"{kind}: {_truncate_text(text)}" for kind, text in outputs.items() if text]
    return "; ".join(parts) or "no error, stderr or result"


def _truncate_text(text: str) -> str:
    return " ".join(_ANSI_ESCAPE.sub("", text).split())[:MAX_EVIDENCE_LENGTH]
