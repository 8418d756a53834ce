"""Handles `MeasureBaseline`."""

import ast
import math
import re
from dataclasses import replace

from msgspec import structs

from bigrade.checks.suite import Suite
from bigrade.course import Limits
from bigrade.grading.baseline import Baseline, QuestionBaseline, extend_limits_for_solution
from bigrade.grading.evaluators.in_cell import RUNNER_SYMPTOMS, infer_scoring, is_failure_report
from bigrade.grading.evaluators.submission import Evaluation, evaluate_notebooks
from bigrade.grading.spec import GradingSpec
from bigrade.models.result import Verdict, describe_hold
from bigrade.notebook.repair.rebuild import build_blank_notebook
from bigrade.notebook.repair.rebuilt_notebook import RebuiltCell, RebuiltNotebook
from bigrade.notebook.template import NotebookTemplate, Question, TemplateCell
from bigrade.sandbox.launcher import ForkServerClient

_TIME_FACTOR = 12  # limit / the solution's time: ten, plus a margin for measurement error
_CELL_TIMEOUTS_PER_SUBMISSION = 4  # the minimum of submission limit / cell limit
_TOP_LEVEL_ASSERT = re.compile(r"^assert\b", re.MULTILINE)
_RAISE_NOT_IMPLEMENTED = re.compile(r"^\s*raise NotImplementedError\b", re.MULTILINE)


def measure_baseline(spec: GradingSpec, suite: Suite, server: ForkServerClient) -> Baseline:
    baseline = _measure_solution(spec, suite, server)
    blanks = {notebook.name: build_blank_notebook(notebook) for notebook in spec.template.notebooks}
    calibrated_spec = structs.replace(spec, baseline=baseline)
    verdicts = evaluate_notebooks(calibrated_spec, suite, server, blanks, {}, None).verdicts
    questions = dict(baseline.questions)
    for question in spec.template.questions:
        if question.answer_ids or spec.editable_files:
            credit = verdicts[question.id].credit if question.id in verdicts else None
            questions[question.id] = structs.replace(
                baseline.get_question(question.id), blank_score=(credit or 0) * question.points
            )
    return structs.replace(baseline, questions=questions)


def _measure_solution(spec: GradingSpec, suite: Suite, server: ForkServerClient) -> Baseline:
    notebooks = {notebook.name: _build_solution(notebook) for notebook in spec.template.notebooks}
    cells = {
        (notebook.name, cell.released.grade_id): cell
        for notebook in spec.template.notebooks
        for cell in notebook.cells
    }
    solved_keys = {
        key for key, cell in cells.items() if cell.role == "answer" and _has_solution(cell)
    }
    solution = Evaluation()
    if solved_keys or spec.solution_files:
        limits = extend_limits_for_solution(spec.limits, spec.configured_limits)
        relaxed_spec = structs.replace(spec, baseline=Baseline({}, limits))
        solution = evaluate_notebooks(
            relaxed_spec, suite, server, notebooks, spec.solution_files, None
        )
    questions = {}
    for question in spec.template.questions:
        answer_keys = {(question.notebook, name) for name in question.answer_ids}
        has_solution = bool(
            spec.solution_files or (solved_keys & answer_keys if answer_keys else solved_keys)
        )
        if question.kind != "manual" and has_solution:
            source = cells[question.notebook, question.grade_id].full_source
            questions[question.id] = _summarise_solution(question, source, solution)
    return Baseline(questions, _scale_limits(spec, solution))


def _build_solution(notebook: NotebookTemplate) -> RebuiltNotebook:
    blank = build_blank_notebook(notebook)
    cells = tuple(
        RebuiltCell(
            template_cell, cell.cell_type, (template_cell.full_source,), (template_cell.released,)
        )
        if template_cell.role == "answer"
        else cell
        for template_cell, cell in zip(notebook.cells, blank.cells, strict=True)
    )
    return replace(blank, cells=cells)


def _has_solution(template_cell: TemplateCell) -> bool:
    """Return whether an answer cell holds a solution. Some courses' sources hold only stubs."""
    try:
        tree = ast.parse(template_cell.full_source)
    except (SyntaxError, ValueError):  # magics, or prose
        return template_cell.released.cell_type == "code" and not _RAISE_NOT_IMPLEMENTED.search(
            template_cell.full_source
        )
    return not all(map(_is_placeholder, tree.body))


def _is_placeholder(node: ast.stmt) -> bool:
    match node:
        case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
            return all(map(_is_placeholder, node.body))
        case ast.Return(value=None) | ast.Expr(value=ast.Constant()):
            return True
        case (
            ast.Return(value=ast.Constant(value=value))
            | ast.Assign(value=ast.Constant(value=value))
        ):
            return value is None or value is Ellipsis
    return isinstance(node, ast.Pass | ast.Raise)


def _summarise_solution(question: Question, source: str, solution: Evaluation) -> QuestionBaseline:
    verdict, result = (
        solution.verdicts.get(question.id),
        solution.test_cell_results.get(question.id),
    )
    if verdict is None:
        return QuestionBaseline("It ran out of time before the question, or kept crashing.")
    if verdict.fingerprint.kind == "error:NotImplementedError":
        return QuestionBaseline()  # the solution is incomplete
    if result is None:
        return QuestionBaseline(None if verdict.credit == 1 else _describe_failure(verdict))
    # A cell with its own assert may expect a run to fail, as in a test of students' tests.
    expected = RUNNER_SYMPTOMS if _TOP_LEVEL_ASSERT.search(source) else ()
    if result.failure or any(
        is_failure_report(s) for s in result.symptoms if s.kind not in expected
    ):
        failure = _describe_failure(verdict)
        if verdict.fingerprint.kind == "error:NameError" and solution.failures[:1] != [
            result.failure
        ]:
            failure += "".join(f" The first error: {_join_lines(f)}" for f in solution.failures[:1])
        return QuestionBaseline(failure)
    scoring = infer_scoring(source, question.points, result)
    earns_nothing = scoring == "partial" and question.points and not result.number
    reason = "Its test cell gives it no points." if earns_nothing else None
    return QuestionBaseline(reason, scoring, result.number, tuple(result.symptoms))


def _describe_failure(verdict: Verdict) -> str:
    if hold := describe_hold(verdict.fingerprint):
        return f"Cause: {hold}."
    failed_checks = (
        f"It fails the check: {check.label}" for check in verdict.checks if not check.passed
    )
    if verdict.status == "grader_error":
        last_line = (verdict.traceback or "").strip().rpartition("\n")[2]
        return f"The graders fail on it: {_join_lines(last_line)}"
    return _join_lines(verdict.traceback or verdict.cause or next(failed_checks, "It loses marks."))


def _join_lines(text: object) -> str:
    return " · ".join(filter(None, map(str.strip, str(text).splitlines())))[:300]


def _scale_limits(spec: GradingSpec, solution: Evaluation) -> Limits:
    """Raise each default time limit by an integer factor, which timing noise rarely changes."""

    def scale_limit(name: str, needed_seconds: float) -> float:
        limit: float = getattr(spec.limits, name)
        factor = 1 if name in spec.configured_limits else math.ceil(needed_seconds / limit)
        return limit * max(factor, 1)

    cell_seconds = scale_limit("cell_seconds", _TIME_FACTOR * solution.max_cell_seconds)
    question_seconds = scale_limit("question_seconds", _TIME_FACTOR * solution.max_question_seconds)
    total = max(
        _TIME_FACTOR * solution.total_seconds,
        _CELL_TIMEOUTS_PER_SUBMISSION * max(cell_seconds, question_seconds),
    )
    return structs.replace(
        spec.limits,
        cell_seconds=cell_seconds,
        question_seconds=question_seconds,
        submission_seconds=scale_limit("submission_seconds", total),
    )
