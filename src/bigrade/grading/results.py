"""Builds a `Result`, including the notebooks that are written to `autograded/`."""

from collections.abc import Mapping, Sequence

from bigrade import __version__
from bigrade.grading.images import collect_images
from bigrade.grading.spec import Job
from bigrade.models.result import (
    HOLD_REASONS,
    QuestionResult,
    Result,
    SubmissionStatus,
    Verdict,
    describe_hold,
)
from bigrade.notebook.repair.pipeline import RepairedSubmission, SubmittedNotebook
from bigrade.notebook.repair.rebuild import build_blank_notebook
from bigrade.notebook.serialisation import Json, build_score_outputs, serialise_notebook


def create_manual_verdict(cause: str) -> Verdict:
    return Verdict("manual", None, cause=cause)


def build_result(
    job: Job,
    repaired: RepairedSubmission,
    status: SubmissionStatus,
    notes: Sequence[str],
    answers: Sequence[QuestionResult],
    outputs: Mapping[str, Mapping[int, Sequence[Json]]],
) -> Result:
    """`answers` is in the order of the spec's questions, and `outputs` by notebook and cell."""
    spec, submission = job.spec, job.submission
    files = collect_images(repaired.notebooks, outputs, submission.files, spec.released_files)
    for name, notebook in repaired.notebooks.items():
        answers_by_grade_id = {
            question.grade_id: answer
            for question, answer in zip(spec.template.questions, answers, strict=True)
            if question.notebook == name and question.kind != "manual"
        }
        cell_outputs = dict(outputs.get(name, {}))
        for index, cell in enumerate(notebook.rebuilt.cells):
            template_cell = cell.template_cell
            if template_cell and (
                answer := answers_by_grade_id.get(template_cell.released.grade_id)
            ):
                feedback = format_answer_feedback(answer)
                cell_outputs[index] = build_score_outputs(answer.score, feedback)
        files[f"{name}.ipynb"] = serialise_notebook(notebook.rebuilt, cell_outputs)
    return Result(
        assignment=spec.template.assignment,
        student=submission.student,
        status=status,
        notes=tuple(notes),
        answers=tuple(answers),
        files=files,
        submission_digest=submission.digest,
        spec_digest=spec.digest,
        version=__version__,
    )


def build_grader_error_result(job: Job, traceback: str) -> Result:
    """Return the result of a job whose worker failed. Every score is held."""
    template = job.spec.template
    notebooks = {
        notebook.name: SubmittedNotebook(build_blank_notebook(notebook), "unreadable")
        for notebook in template.notebooks
    }
    verdict = Verdict("grader_error", None, traceback=traceback)
    if traceback == HOLD_REASONS["disk_full"]:
        from bigrade.checks.failures import hold_for_machine_cause  # checks is slow to import
        from bigrade.sandbox.diagnostics.root_causes import DISK_FULL

        verdict = hold_for_machine_cause(DISK_FULL)
    answers = [QuestionResult(each.id, each.points, verdict, "") for each in template.questions]
    repaired = RepairedSubmission(notebooks, (), "needs_review")
    notes = ["the grader failed on this submission"]
    return build_result(job, repaired, "needs_review", notes, answers, {})


def format_answer_feedback(answer: QuestionResult) -> str:
    """Return the plain text that the student may read about `answer`."""
    verdict = answer.verdict
    score = "held" if answer.score is None else f"{round(answer.score, 2):g}"
    lines = [f"failed: {check.label}" for check in verdict.checks if not check.passed]
    if describe_hold(verdict.fingerprint):
        lines.append("Held for the course's staff to decide.")
    elif verdict.status == "grader_error":
        lines.append("The grader failed here, through no fault of yours. A person will decide.")
    hint = verdict.hint and f"Hint: {verdict.hint}"
    lines += filter(None, (verdict.cause, verdict.counterexample, hint, *verdict.remarks))
    body = "".join(f"  {line}\n" for text in lines for line in text.splitlines())
    return f"{answer.question}   {score} / {answer.max_score:g}\n{body}"
