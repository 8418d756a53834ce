"""The result of grading one submission, as frozen data that is stored as MessagePack."""

import math
from typing import Literal

import msgspec
from msgspec import Struct

SubmissionStatus = Literal["graded", "needs_review", "unreadable"]
# Whether there is anything to grade. "possible": only in what could not be read or matched.
WorkStatus = Literal["found", "possible", "none"]
AnswerStatus = Literal["passed", "partial", "failed", "unanswered", "manual", "grader_error"]

HOLD_REASONS = {
    "missing_package": "the grader lacks the package {}",
    "missing_program": "the grader lacks the program {}",
    "refused_call": "the sandbox refused {}",
    "disk_full": "the disk of the grader's temporary directory is full",
    "solution_fails": "the solution itself fails the test",
    "replaced_file": "the student's changes to {} were replaced by the released copy",
    "helper_unavailable": "the reference {} could not stand in for the student's",
    "unclear_score": "the test cell's last value may or may not be a score",
    "unclear_test_output": "the test cell printed something that the solution's run did not",
}


class CheckResult(Struct, frozen=True):
    """The outcome of one hidden test. Students may see it."""

    label: str
    passed: bool
    weight: float = 1


class BehaviourFingerprint(Struct, frozen=True):
    """A summary of an answer's outputs on the hidden inputs, for grouping. For staff only.

    `kind` is "correct", "unanswered", "timeout", "crash", "limit", "error:<exception>",
    "mistake:<name>", "outputs:<hash of all but the numbers>", "held:<reason>:<subject>",
    "manual:unreadable", or "" where nothing ran.
    `numeric_sketch` has weighted sums of each wrong output's numbers and of their magnitudes.
    """

    kind: str = ""
    numeric_sketch: tuple[tuple[float, float], ...] = msgspec.field(default=(), name="sketch")

    def matches(self, other: "BehaviourFingerprint") -> bool:
        """Return whether this answer belongs in the same group as `other`."""
        return (self.kind, len(self.numeric_sketch)) == (
            other.kind,
            len(other.numeric_sketch),
        ) and all(
            math.isclose(total, other_total, abs_tol=1e-4 * max(magnitude, other_magnitude))
            for (total, magnitude), (other_total, other_magnitude) in zip(
                self.numeric_sketch, other.numeric_sketch, strict=True
            )
        )


class Verdict(Struct, frozen=True):
    """The grader's decision on one question. Students may see all but the last three fields."""

    status: AnswerStatus
    credit: float | None  # fraction of the points, 0 to 1; None when a person must decide
    checks: tuple[CheckResult, ...] = ()
    cause: str | None = None  # why nothing could be compared: an error, a limit, no answer
    counterexample: str | None = None
    hint: str | None = None
    remarks: tuple[str, ...] = ()
    fingerprint: BehaviourFingerprint = msgspec.field(
        default=BehaviourFingerprint(), name="behaviour"
    )
    traceback: str | None = None  # of an exception in the grader
    value: str | None = None  # the parsed value of a typed answer


def create_hold(reason: str, subject: str, explanation: str, detail: str | None = None) -> Verdict:
    """Return a verdict with no score, which is grouped by its cause and is graded again on a rerun.

    `reason` is a key of `HOLD_REASONS`. The student sees `explanation`; only staff see `subject`
    and `detail`.
    """
    fingerprint = BehaviourFingerprint(f"held:{reason}:{subject}")
    return Verdict(
        "grader_error", None, cause=explanation, fingerprint=fingerprint, traceback=detail
    )


def describe_hold(fingerprint: BehaviourFingerprint) -> str | None:
    """Return the cause for which an answer with `fingerprint` is held, as a phrase for staff."""
    if not fingerprint.kind.startswith("held:"):
        return None
    _, reason, subject = fingerprint.kind.split(":", 2)
    return HOLD_REASONS[reason].format(subject)


class QuestionResult(Struct, frozen=True):
    """The answer to one question of one submission, with its verdict."""

    question: str
    max_score: float
    verdict: Verdict
    source: str  # the student's text; a manual grade applies while it is unchanged

    @property
    def score(self) -> float | None:
        credit = self.verdict.credit
        return None if credit is None else round(credit * self.max_score, 4)


class Result(Struct, frozen=True):
    """One graded submission. `answers` has an entry for every question, whatever `status` is."""

    assignment: str
    student: str
    status: SubmissionStatus
    notes: tuple[str, ...]
    answers: tuple[QuestionResult, ...]
    files: dict[str, bytes]  # for autograded/: each rebuilt notebook, and the images it shows
    submission_digest: str
    spec_digest: str = msgspec.field(name="exam_digest")
    version: str
    work_status: WorkStatus | None = None  # None before 0.4.0, or if the worker failed
