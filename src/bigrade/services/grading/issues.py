"""Counts the answers that are held or timed out, for `GradingReport`."""

from collections import defaultdict
from collections.abc import Collection

from msgspec import Struct

from bigrade import gradebook as gb
from bigrade.models.result import AnswerStatus, describe_hold


class AffectedAnswers(Struct):
    students: set[str] = set()
    questions: dict[str, None] = {}  # an ordered set
    answer_count: int = 0

    def add_response(self, response: gb.StudentResponse) -> None:
        self.students.add(response.student)
        self.questions[response.question] = None
        self.answer_count += 1


class GradingIssues(Struct, frozen=True):
    held: dict[str, AffectedAnswers]  # by the description of the cause
    grader_errors: dict[str, AffectedAnswers]  # by the first traceback of each question
    timeouts: AffectedAnswers


def collect_grading_issues(
    gradebook: gb.Gradebook, assignment: str, students: Collection[str] | None
) -> GradingIssues:
    """Answers that have a manual score are excluded."""
    issues = GradingIssues(
        defaultdict(AffectedAnswers), defaultdict(AffectedAnswers), AffectedAnswers()
    )
    tracebacks: dict[str, str] = {}
    statuses: tuple[AnswerStatus, ...] = ("failed", "partial", "grader_error")
    for response in gb.load_responses(gradebook, assignment, None, students, statuses=statuses):
        verdict = response.verdict
        if response.manual_grade.score is not None:
            continue
        if cause := describe_hold(verdict.fingerprint):
            issues.held[cause].add_response(response)
        elif verdict.status == "grader_error":
            traceback = tracebacks.setdefault(response.question, verdict.traceback or "")
            issues.grader_errors[traceback].add_response(response)
        elif verdict.fingerprint.kind == "timeout":
            issues.timeouts.add_response(response)
    return issues
