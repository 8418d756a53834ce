"""Handles `GradeSubmission`: repairs the notebooks, evaluates them and builds the result."""

from collections.abc import Mapping

from msgspec import structs

from bigrade.checks.failures import hold_for_machine_cause
from bigrade.checks.suite import Suite
from bigrade.grading.evaluators.submission import Evaluation, evaluate_notebooks
from bigrade.grading.outputs import convert_outputs
from bigrade.grading.results import build_result, create_manual_verdict
from bigrade.grading.spec import GradingSpec, Job
from bigrade.grading.student_files import classify_student_files
from bigrade.models.phrases import format_truncated_list
from bigrade.models.result import BehaviourFingerprint, QuestionResult, Result, Verdict, create_hold
from bigrade.notebook.repair.pipeline import (
    RepairedSubmission,
    SubmittedNotebook,
    describe_ungraded_work,
    repair_submission,
)
from bigrade.notebook.repair.work_status import classify_work
from bigrade.notebook.template import Question
from bigrade.sandbox.diagnostics.root_causes import DISK_FULL, is_disk_full_error
from bigrade.sandbox.launcher import ForkServerClient

UNANSWERED = Verdict(
    "unanswered", 0, cause="There is no answer.", fingerprint=BehaviourFingerprint("unanswered")
)


def grade_submission(job: Job, suite: Suite, server: ForkServerClient) -> Result:
    spec, submission = job.spec, job.submission
    repaired = repair_submission(spec.template, submission, spec.limits, spec.released_files)
    review_reasons = []
    if repaired.status == "graded":
        review_reasons += describe_ungraded_work(repaired, submission, spec.released_files)
    files = classify_student_files(job, repaired)
    notebooks = {
        name: notebook.rebuilt
        for name, notebook in repaired.notebooks.items()
        if notebook.state == "found"
    }

    def evaluate_with_files(extra_files: Mapping[str, bytes]) -> Evaluation:
        try:
            return evaluate_notebooks(
                spec, suite, server, notebooks, extra_files, submission.student
            )
        except OSError as error:
            if not is_disk_full_error(error):
                raise
        autograded = (each.id for each in spec.template.questions if each.kind != "manual")
        return Evaluation(dict.fromkeys(autograded, hold_for_machine_cause(DISK_FULL)))

    evaluation = evaluate_with_files(files.added | files.edited)
    answers = [
        _build_question_result(spec, question, repaired, evaluation, files.edited)
        for question in spec.template.questions
    ]
    notes = [*repaired.notes, *_list_missing_modules(evaluation)]
    if files.overridden:
        paths = format_truncated_list(sorted(files.overridden), 5)
        notes.append(f"changes to {paths} were not graded: the released copy was used")
        if any(answer.verdict.credit not in (1, None) for answer in answers):
            trial = evaluate_with_files(files.added | files.edited | files.overridden)
            answers = [_hold_if_improved(answer, trial, paths) for answer in answers]
    review_reasons += _list_review_reasons(spec, repaired, evaluation)
    outputs = {name: convert_outputs(each, spec) for name, each in evaluation.cell_results.items()}
    status = "needs_review" if review_reasons and repaired.status == "graded" else repaired.status
    result = build_result(job, repaired, status, review_reasons + notes, answers, outputs)
    edited_paths = [*files.edited, *files.overridden]
    work_status = classify_work(spec.template, repaired, submission, edited_paths, files.edited)
    return structs.replace(result, work_status=work_status)


def _build_question_result(
    spec: GradingSpec,
    question: Question,
    repaired: RepairedSubmission,
    evaluation: Evaluation,
    edited_files: Mapping[str, bytes],
) -> QuestionResult:
    notebook, source = repaired.notebooks[question.notebook], repaired.get_answer_source(question)
    verdict = evaluation.verdicts.get(question.id) if notebook.state == "found" else None
    if verdict is None:
        verdict = _get_verdict_without_evaluation(question, notebook, source)
        return QuestionResult(question.id, question.points, verdict, source)
    # Any test may use an editable file, so it is part of each answer that a TA grades.
    listings = (f"# {path}\n{data.decode(errors='replace')}" for path, data in edited_files.items())
    source = "\n\n".join(filter(None, [source, *listings]))
    is_grader_bug = verdict.status == "grader_error" and not verdict.fingerprint.kind
    failure = spec.baseline.get_question(question.id).solution_failure
    if question.answer_ids and not (source or verdict.credit or is_grader_bug):
        verdict = UNANSWERED
    elif failure and verdict.credit not in (1, None):
        explanation = "The course's own solution fails this test on the grader."
        detail = f"This answer: {verdict.traceback or verdict.cause or 'a check fails'}"
        hold = create_hold("solution_fails", "", explanation, f"{detail}\nThe solution: {failure}")
        verdict = structs.replace(hold, checks=verdict.checks)
    return QuestionResult(question.id, question.points, verdict, source)


def _hold_if_improved(answer: QuestionResult, trial: Evaluation, paths: str) -> QuestionResult:
    """Hold `answer` if `trial`, which used the student's copies of `paths`, may score higher."""
    credit, trial_verdict = answer.verdict.credit, trial.verdicts.get(answer.question)
    if credit in (1, None) or trial_verdict is None:
        return answer
    if trial_verdict.credit is not None and trial_verdict.credit <= (credit or 0):
        return answer
    explanation = f"Your changes to {paths} were not graded, and that may have cost marks."
    return structs.replace(answer, verdict=create_hold("replaced_file", paths, explanation))


def _list_missing_modules(evaluation: Evaluation) -> list[str]:
    modules = {each.missing_module[:80] for each in evaluation.failures if each.missing_module}
    return [
        f"the code imports {module}, which the course's environment lacks"
        for module in sorted(modules)[:10]
    ]


def _list_review_reasons(
    spec: GradingSpec, repaired: RepairedSubmission, evaluation: Evaluation
) -> list[str]:
    reasons = []
    limit_seconds = spec.effective_limits.submission_seconds
    for name, notebook in repaired.notebooks.items():
        if name in evaluation.stopped_notebooks:
            reasons.append(
                f"{name} was stopped: it took over {limit_seconds:g} s, or kept crashing"
            )
        questions = (each.id for each in spec.template.questions if each.notebook == name)
        verdicts = map(evaluation.verdicts.get, questions)
        if notebook.rebuilt.has_fragments and any(each and each.credit != 1 for each in verdicts):
            reasons.append(
                f"marks were lost in {name}, and a stray piece of a split cell may be why"
            )
    return reasons


def _get_verdict_without_evaluation(
    question: Question, notebook: SubmittedNotebook, source: str
) -> Verdict:
    if notebook.state == "missing":
        return UNANSWERED
    if notebook.state != "found":
        return create_manual_verdict("The notebook could not be graded, so a person will decide.")
    if question.kind != "manual":
        return create_manual_verdict(
            "The notebook ran out of time before this question, so a person will decide."
        )
    return UNANSWERED if question.answer_ids and not source else Verdict("manual", None)
