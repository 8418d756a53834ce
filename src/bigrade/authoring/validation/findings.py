"""The results of `validate_assignment`."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from bigrade.models.result import QuestionResult

Severity = Literal["ok", "note", "warning", "failed"]  # only "failed" fails the validation


class Finding(NamedTuple):
    severity: Severity
    text: str


def summarise_check(problems: Iterable[Finding], success_message: str) -> list[Finding]:
    """Return `problems`, preceded by `success_message` if none of them is a failure."""
    findings = list(problems)
    return [Finding("ok", success_message), *findings] if has_passed(findings) else findings


def has_passed(findings: Iterable[Finding]) -> bool:
    return all(finding.severity != "failed" for finding in findings)


def describe_answer(answer: QuestionResult) -> str:
    """Return the score of `answer` and the details of its verdict."""
    verdict = answer.verdict
    score = "no score" if answer.score is None else f"{answer.score:g} of {answer.max_score:g}"
    failed_checks = (f"failed: {check.label}" for check in verdict.checks if not check.passed)
    details = (*failed_checks, verdict.cause, verdict.counterexample, verdict.traceback)
    return "\n".join([f"earns {score}.", *(detail.rstrip() for detail in details if detail)])
