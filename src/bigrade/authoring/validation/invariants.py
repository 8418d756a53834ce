"""Checks how the graders score correct answers, blank answers and known mistakes."""

from collections.abc import Iterator
from random import Random
from typing import NamedTuple

from msgspec import structs

from bigrade.authoring.simulation.submission_builder import SubmissionBuilder
from bigrade.authoring.validation.findings import Finding, describe_answer, summarise_check
from bigrade.authoring.validation.trials import (
    SIMULATED_STUDENT,
    derive_spec,
    grade_submissions,
    list_autograded_questions,
    package_trial,
)
from bigrade.grading.answer_variants import (
    ANSWER_KEY,
    AnswerVariants,
    CalculationVariants,
    CodeVariants,
)
from bigrade.grading.backends.base import Backend
from bigrade.grading.baseline import QuestionBaseline
from bigrade.grading.requests import CheckSeedRobustness
from bigrade.grading.spec import GradingSpec
from bigrade.models.errors import ValidationError
from bigrade.models.phrases import format_count
from bigrade.models.result import QuestionResult
from bigrade.notebook.submission import Submission
from bigrade.notebook.template import NotebookTemplate

TYPED_ANSWER_STUDENT_COUNT = 6  # each types every hand answer, on their own numbers


class _CorrectTrial(NamedTuple):
    questions: list[str]  # on which `submission` must earn full credit
    description: str
    submission: Submission


def check_solution_scores_full(builder: SubmissionBuilder, backend: Backend) -> list[Finding]:
    (answers,) = grade_submissions(backend, builder.spec, [_package_solution(builder)])
    questions = list_autograded_questions(builder.spec)
    problems = (
        Finding("failed", f"{question.id}: the solution {describe_answer(answers[question.id])}")
        for question in questions
        if answers[question.id].verdict.credit != 1
    )
    points = sum(question.points for question in questions)
    return summarise_check(problems, f"The solution earns all {points:g} points that no TA marks.")


def check_blank_scores_zero(builder: SubmissionBuilder, backend: Backend) -> list[Finding]:
    submission = builder.package_submission(SIMULATED_STUDENT, {}, solve_files=False)
    (answers,) = grade_submissions(backend, builder.spec, [submission])
    problems = (
        Finding("failed", f"{each.id}: a blank notebook {describe_answer(answers[each.id])}")
        for each in list_autograded_questions(builder.spec)
        if answers[each.id].score != 0
    )
    return summarise_check(problems, "A blank notebook earns nothing.")


def check_styles_score_full(builder: SubmissionBuilder, backend: Backend) -> list[Finding]:
    """Check each style of each exercise, and the key of each calculation in several formats."""
    style_trials = [
        _CorrectTrial([name], f"the style {style}", _build_variant_submission(builder, name, style))
        for name, variants in builder.variants.items()
        if isinstance(variants, CodeVariants)
        for style in variants.styles
    ]
    typed_trials = list(_generate_typed_answer_trials(builder))
    trials = style_trials + typed_trials
    results = grade_submissions(backend, builder.spec, [trial.submission for trial in trials])
    problems = (
        Finding("failed", f"{name}: {trial.description} {describe_answer(answers[name])}")
        for trial, answers in zip(trials, results, strict=True)
        for name in trial.questions
        if answers[name].verdict.credit != 1
    )
    styles = format_count(len(style_trials), "style")
    typed_answers = format_count(sum(len(each.questions) for each in typed_trials), "typed answer")
    message = f"Other right answers lose nothing ({styles} of code, {typed_answers})."
    return summarise_check(problems, message) if trials else []


def check_mistake_hints(builder: SubmissionBuilder, backend: Backend) -> list[Finding]:
    trials = [(name, mistake) for name, each in builder.variants.items() for mistake in each.hints]
    submissions = [_build_variant_submission(builder, name, mistake) for name, mistake in trials]
    results = grade_submissions(backend, builder.spec, submissions)
    problems = (
        problem
        for (name, mistake), answers in zip(trials, results, strict=True)
        for problem in _check_mistake_verdict(answers[name], mistake, builder.variants[name])
    )
    message = f"Each known mistake loses marks and gets its own hint ({len(trials)} tried)."
    return summarise_check(problems, message) if trials else []


def check_seed_robustness(spec: GradingSpec, backend: Backend) -> list[Finding]:
    report = backend.query_graders(spec, CheckSeedRobustness())
    problems = (
        Finding("failed", f"{question}: under another secret, {description}")
        for question, description in report.problems
    )
    message = f"Styles and mistakes fare the same under {report.secret_count} other secrets."
    return summarise_check(problems, message)


def check_visible_tests_pass(builder: SubmissionBuilder, backend: Backend) -> list[Finding]:
    """Grading never runs the visible checks, so grade them as in-cell tests."""
    template = builder.spec.template
    questions = tuple(
        structs.replace(question, kind="in_cell", points=1)
        for question in template.questions
        if question.kind == "hidden"
    )
    if not questions:
        return []
    notebooks = tuple(map(_remove_hidden_source, template.notebooks))
    template = structs.replace(template, notebooks=notebooks, questions=questions)
    scoring = {question.id: QuestionBaseline(scoring="pass_fail") for question in questions}
    baseline = structs.replace(builder.spec.baseline, questions=scoring)
    spec = derive_spec(builder.spec, template=template, grader_files={}, baseline=baseline)
    (answers,) = grade_submissions(backend, spec, [_package_solution(builder)])
    problems = (
        Finding("failed", f"{name}: the solution fails the visible check.\n{answer.verdict.cause}")
        for name, answer in answers.items()
        if answer.verdict.cause
    )
    return summarise_check(problems, "The solution passes the visible checks.")


def warn_about_in_cell_tests(spec: GradingSpec) -> Iterator[Finding]:
    if names := [question.id for question in spec.template.questions if question.kind == "in_cell"]:
        yield Finding(
            "warning",
            "These tests run in the student's process, where a patched comparison can fool them: "
            f"{', '.join(names)}.\ndocs/authoring.md shows how to move one to graders/.",
        )


def _package_solution(builder: SubmissionBuilder) -> Submission:
    return builder.package_submission(builder.solution_student_id, builder.solution_sources)


def _remove_hidden_source(notebook: NotebookTemplate) -> NotebookTemplate:
    cells = (structs.replace(cell, full_source=cell.released.source) for cell in notebook.cells)
    return structs.replace(notebook, cells=tuple(cells))


def _generate_typed_answer_trials(builder: SubmissionBuilder) -> Iterator[_CorrectTrial]:
    names = [n for n, each in builder.variants.items() if isinstance(each, CalculationVariants)]
    if not names:
        return
    questions = [builder.questions[name] for name in names]
    for index in range(TYPED_ANSWER_STUDENT_COUNT):
        student = f"{SIMULATED_STUDENT}{index}"
        sources = builder.build_cell_sources(student, {}, Random(student))
        submission = package_trial(builder, student, sources, questions)
        yield _CorrectTrial(names, f"the key, as {student} types it,", submission)


def _build_variant_submission(builder: SubmissionBuilder, question: str, choice: str) -> Submission:
    student = _find_student_for_mistake(builder, question, choice)
    sources = builder.build_cell_sources(student, {question: choice})
    return package_trial(builder, student, sources, [builder.questions[question]])


def _find_student_for_mistake(builder: SubmissionBuilder, question: str, mistake: str) -> str:
    """Return a student id on whose personal numbers `mistake` differs from the key.

    A table that was released before the mistake was added may have rows on which it does not.
    """
    variants = builder.variants[question]
    if not isinstance(variants, CalculationVariants):
        return SIMULATED_STUDENT
    for student in (f"{SIMULATED_STUDENT}{index}" for index in range(len(variants.rows))):
        values = variants.get_values(builder.spec.course_id, student)
        if mistake in values and (values[mistake] != values[ANSWER_KEY] or not variants.table):
            return student
    raise ValidationError(
        f"{question}: the mistake {mistake} has no value of its own on these numbers."
    )


def _check_mistake_verdict(
    answer: QuestionResult, mistake: str, variants: AnswerVariants
) -> Iterator[Finding]:
    verdict, subject = answer.verdict, f"{answer.question}: the mistake {mistake}"
    if verdict.credit is None:
        yield Finding("failed", f"{subject} {describe_answer(answer)}")
    elif verdict.credit == 1:
        is_calculation = isinstance(variants, CalculationVariants)
        advice = "Choose other numbers" if is_calculation else "Add a check that it fails"
        yield Finding("failed", f"{subject} keeps full marks. {advice}.")
    elif verdict.hint is None:
        advice = "Add an input on which it returns a value, and one that no other mistake returns."
        yield Finding("failed", f"{subject} gets no hint.\n{advice}\n{verdict.cause or ''}".strip())
    elif verdict.hint != variants.hints[mistake]:
        yield Finding("failed", f"{subject} gets the hint of another:\n{verdict.hint}")
    elif not verdict.counterexample:
        advice = "Add an example that it fails."
        yield Finding("warning", f"{subject} shows no counterexample. {advice}")
