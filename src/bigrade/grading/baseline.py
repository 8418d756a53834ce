"""The results of the solution and of a blank notebook on one version of an assignment."""

from collections.abc import Container
from typing import Literal

from msgspec import Struct, structs

from bigrade.course import Limits
from bigrade.notebook.template import AssignmentTemplate
from bigrade.sandbox.protocol.messages import Symptom

PARTIAL_CREDIT_MARKER = "### PARTIAL CREDIT"
# The limits for the solution itself, where course_config.py sets none.
SOLUTION_TIME_LIMITS = {"cell_seconds": 300, "question_seconds": 150, "submission_seconds": 1800}

# How to interpret the final value of a test cell. It is "unknown" if the solution does not pass,
# and "excess" if the solution's value exceeds the points, as a wrongly weighted score would.
ScoringMode = Literal["pass_fail", "partial", "ambiguous", "excess", "unknown"]


class QuestionBaseline(Struct, frozen=True):
    solution_failure: str | None = None  # why the solution loses points
    scoring: ScoringMode = "unknown"
    final_number: float | None = None  # of the solution's test cell
    symptoms: tuple[Symptom, ...] | None = None  # of that cell; None if it has not passed
    blank_score: float = 0


class Baseline(Struct, frozen=True):
    questions: dict[str, QuestionBaseline] = {}
    limits: Limits | None = None  # the default time limits are scaled to the solution's run time

    def get_question(self, question: str) -> QuestionBaseline:
        return self.questions.get(question, QuestionBaseline())

    @property
    def has_failures(self) -> bool:
        return any(each.solution_failure for each in self.questions.values())


class SolutionCheck(Struct, frozen=True):
    """The baseline of an assignment, or the error that prevented its measurement."""

    assignment: str
    baseline: Baseline = Baseline()
    error: str | None = None


def extend_limits_for_solution(limits: Limits, configured: Container[str]) -> Limits:
    """Return `limits` with `SOLUTION_TIME_LIMITS` for each time limit not in `configured`."""
    seconds = {
        name: value for name, value in SOLUTION_TIME_LIMITS.items() if name not in configured
    }
    return structs.replace(limits, **seconds)


def create_unmeasured_baseline(template: AssignmentTemplate, reason: str) -> Baseline:
    """Return the baseline of a solution that could not be run. It holds every failed answer."""
    failure = QuestionBaseline(f"It could not be run: {reason.strip().splitlines()[-1]}")
    return Baseline({q.id: failure for q in template.questions if q.kind != "manual"})
