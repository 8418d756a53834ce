"""Grades mutants of the solutions, and reports those that the graders do not kill."""

import ast
from collections.abc import Iterator
from itertools import compress
from typing import NamedTuple

from msgspec import structs

from bigrade.authoring.simulation.mutation import Mutant, generate_mutants
from bigrade.authoring.simulation.submission_builder import (
    CellKey,
    CellSources,
    SubmissionBuilder,
    list_answer_cell_keys,
)
from bigrade.authoring.validation.findings import (
    Finding,
    Severity,
    describe_answer,
    summarise_check,
)
from bigrade.authoring.validation.trials import (
    SIMULATED_STUDENT,
    derive_spec,
    grade_submissions,
    list_autograded_questions,
    package_trial,
)
from bigrade.grading.answer_variants import CalculationVariants
from bigrade.grading.backends.base import Backend
from bigrade.grading.requests import ProbeMutants, ProbeResult, ProbeTarget
from bigrade.grading.spec import GradingSpec
from bigrade.models.phrases import format_count
from bigrade.models.result import QuestionResult
from bigrade.notebook.analysis.ast_statements import parse_ast_statements
from bigrade.notebook.template import Question
from bigrade.sandbox.protocol.messages import RunCell

INITIAL_TIMEOUT_SECONDS = 0.5


class _MutantTrial(NamedTuple):
    cell_key: CellKey
    mutant: Mutant
    questions: list[Question]  # those whose tests should kill it

    @property
    def can_be_probed(self) -> bool:
        """Only `graders/` can generate more inputs. Those of an in-cell test are fixed."""
        return all(question.kind == "hidden" for question in self.questions)

    def apply_to(self, sources: CellSources) -> CellSources:
        return sources | {self.cell_key: self.mutant.source}

    def create_finding(self, severity: Severity, message: str, details: str = "") -> Finding:
        diff = f"- {self.mutant.original_line}\n+ {self.mutant.mutated_line}"
        text = f"{self.cell_key[1]}: this mutant {message}\n{diff}\n{details}"
        return Finding(severity, text.rstrip())


def check_mutants_lose_points(builder: SubmissionBuilder, backend: Backend) -> list[Finding]:
    sources = builder.build_cell_sources(SIMULATED_STUDENT, {})
    spec = _shorten_time_limits(builder, backend, sources)
    trials = list(_generate_trials(builder))
    submissions = (
        package_trial(builder, SIMULATED_STUDENT, trial.apply_to(sources), trial.questions)
        for trial in trials
    )
    findings, survivors, weakly_killed = [], [], []
    for trial, results in zip(trials, grade_submissions(backend, spec, submissions), strict=True):
        answers = [results[question.id] for question in trial.questions]
        if held := [answer for answer in answers if answer.verdict.credit is None]:
            details = describe_answer(held[0])
            findings.append(trial.create_finding("failed", "breaks the grader.", details))
        elif all(answer.verdict.credit == 1 for answer in answers):
            survivors.append(trial)
        elif trial.can_be_probed and _is_killed_by_one_check(answers):
            weakly_killed.append(trial)
    findings += _probe_mutants(backend, spec, sources, survivors, weakly_killed)
    message = f"{len(trials) - len(survivors)} of {format_count(len(trials), 'mutant')} lose marks."
    return summarise_check(findings, message) if trials else []


def _is_killed_by_one_check(answers: list[QuestionResult]) -> bool:
    """Return whether exactly one check failed, which may depend on the inputs that it drew."""
    failed = [each.verdict for each in answers for check in each.verdict.checks if not check.passed]
    return len(failed) == 1 and failed[0].fingerprint.kind not in ("timeout", "crash", "limit")


def _shorten_time_limits(
    builder: SubmissionBuilder, backend: Backend, sources: CellSources
) -> GradingSpec:
    """Return a spec with short limits that the solution meets, so that infinite loops end soon."""
    spec, seconds = builder.spec, INITIAL_TIMEOUT_SECONDS
    solution = builder.package_submission(SIMULATED_STUDENT, sources)
    while seconds < spec.limits.question_seconds:
        limits = structs.replace(spec.limits, cell_seconds=seconds, question_seconds=seconds)
        candidate = derive_spec(spec, limits=limits)
        (answers,) = grade_submissions(backend, candidate, [solution])
        if all(answers[each.id].verdict.credit == 1 for each in list_autograded_questions(spec)):
            return candidate
        seconds *= 4
    return derive_spec(spec)


def _generate_trials(builder: SubmissionBuilder) -> Iterator[_MutantTrial]:
    code_questions = [
        question
        for question in list_autograded_questions(builder.spec)
        if not isinstance(builder.variants.get(question.id), CalculationVariants)
    ]
    for key, source in builder.solution_sources.items():
        questions = [each for each in code_questions if key in list_answer_cell_keys(each)]
        has_function = any(
            isinstance(node, ast.FunctionDef) for node in parse_ast_statements(source)
        )
        if any(each.kind == "in_cell" for each in questions) or (has_function and not questions):
            questions = [each for each in code_questions if each.notebook == key[0]]
        if questions and builder.answer_cells[key].released.cell_type == "code":
            yield from (_MutantTrial(key, mutant, questions) for mutant in generate_mutants(source))


def _probe_mutants(
    backend: Backend,
    spec: GradingSpec,
    sources: CellSources,
    survivors: list[_MutantTrial],
    weakly_killed: list[_MutantTrial],
) -> Iterator[Finding]:
    """Separate equivalent mutants from wrong ones, and find kills that depend on the secret."""

    def list_targets(trial: _MutantTrial) -> list[ProbeTarget]:
        return [
            ProbeTarget(
                question.id,
                _list_preceding_cells(spec, sources, question),
                _list_preceding_cells(spec, trial.apply_to(sources), question),
            )
            for question in trial.questions
            if trial.can_be_probed
        ]

    query = ProbeMutants(
        [*map(list_targets, survivors)], [*map(list_targets, weakly_killed)], spec.baseline
    )
    report = backend.query_graders(spec, query)
    for trial in compress(weakly_killed, report.survives_other_secret):
        message = "keeps full marks under another secret. Add an input that it always fails."
        yield trial.create_finding("failed", message)
    for trial, result in zip(survivors, report.survivor_results, strict=True):
        yield _describe_survivor(trial, result)


def _describe_survivor(trial: _MutantTrial, result: ProbeResult) -> Finding:
    if not result.input_count:
        message = "keeps full marks. If it is wrong, add an assert that it fails."
        return trial.create_finding("warning", message)
    if not result.difference:
        inputs = format_count(result.input_count, "input")
        message = f"keeps full marks, and matches the solution on {inputs}."
        return trial.create_finding("note", message)
    if result.is_in_scope:
        message = "keeps full marks, but it is wrong. Add a check that it fails."
        return trial.create_finding("failed", message, result.difference)
    message = "keeps full marks. If the exercise allows this input, add a check for it."
    return trial.create_finding("warning", message, result.difference)


def _list_preceding_cells(
    spec: GradingSpec, sources: CellSources, question: Question
) -> tuple[RunCell, ...]:
    """Return the cells that run before the test cell of `question`."""
    notebook = next(each for each in spec.template.notebooks if each.name == question.notebook)
    grade_ids = [cell.released.grade_id for cell in notebook.cells]
    preceding_ids = grade_ids[: grade_ids.index(question.grade_id)]
    return tuple(
        RunCell(sources.get((notebook.name, grade_id), cell.released.source), grade_id)
        for grade_id, cell in zip(preceding_ids, notebook.cells, strict=False)
        if cell.released.cell_type == "code" and cell.role != "test" and not cell.is_demo
    )
