"""Assignment grades and question scores, as every command and page shows them."""

from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from typing import Any, Literal

import msgspec
from msgspec import Struct

from bigrade.gradebook.scoring.attempt import AnswerSummary, Attempt
from bigrade.gradebook.scoring.late_policy import ON_TIME, Lateness
from bigrade.gradebook.scoring.manual_grade import NO_MANUAL_GRADE, ManualGrade
from bigrade.notebook.template import Question

GradeStatus = Literal["graded", "needs_review", "unreadable", "pending", "missing", "excused"]


class QuestionScore(Struct, frozen=True, gc=False):
    """The score of one question, after any manual grade."""

    score: float | None
    max_score: float
    status: str  # a verdict's, or "pending" for a question added since grading
    hint: str | None = None


class AssignmentGrade(Struct, frozen=True, gc=False):
    """One student's grade on one assignment. It is derived on every read, and never stored."""

    student: str
    assignment: str
    status: GradeStatus
    max_score: float
    due: datetime | None  # including any extension
    has_extension: bool = False
    slip_days_left: int = 0  # after this assignment and those due before it
    score: float | None = None  # the known scores, less the penalty; None if none is known
    is_held: bool = False
    notes: tuple[str, ...] = ()
    attempt: Attempt | None = None  # the one that counts
    submitted_at: datetime | None = None  # when the attempt's files were first submitted
    lateness: Lateness = ON_TIME
    penalty: float = 0  # in points
    assignment_questions: Sequence[Question] = ()
    manual_grades: Mapping[str, ManualGrade] = {}  # by question, without comments
    is_stale: bool = False  # other graders than the current ones gave `score`, so it is held
    is_removed: bool = False  # its assignment is removed, or has vanished from solutions/
    # What it may spend, while the grader can still change which attempt counts.
    possible_slip_days: Collection[int] = ()
    selection_warning: str | None = None  # why staff should check which attempt counts
    review_reasons: tuple[str, ...] = ()  # settled or not; those that the autograder cannot know

    @property
    def seconds_late(self) -> int:
        return self.lateness.seconds

    @property
    def questions(self) -> dict[str, QuestionScore]:
        if not (self.attempt and self.attempt.summary):
            return {}
        answers = self.attempt.summary.answers
        return {
            question.id: compute_question_score(
                question.points,
                answers.get(question.id),
                self.manual_grades.get(question.id, NO_MANUAL_GRADE),
            )
            for question in self.assignment_questions
        }

    def to_json(self) -> dict[str, Any]:
        """Return the object that `bigrade grades --json` prints."""
        return {
            "student": self.student,
            "assignment": self.assignment,
            "status": self.status,
            "score": self.score,
            "max_score": self.max_score,
            "held": self.is_held,
            "seconds_late": self.seconds_late,
            "notes": self.notes,
            "questions": msgspec.to_builtins(self.questions),
        }


def compute_score(points: float, credit: float | None, manual_grade: ManualGrade) -> float | None:
    """Return the manual score, else `credit * points`, plus extra credit. None means unscored."""
    if manual_grade.flag == "invalid":
        return None
    if manual_grade.score is not None:
        return manual_grade.score + (manual_grade.extra_credit or 0)
    return None if credit is None else round(credit * points, 4) + (manual_grade.extra_credit or 0)


def compute_question_score(
    points: float, answer: AnswerSummary | None, manual_grade: ManualGrade
) -> QuestionScore:
    score = compute_score(points, answer.credit if answer else None, manual_grade)
    status: str = answer.status if answer else "pending"
    if manual_grade.score is not None and score is not None:
        status = (
            "passed"
            if manual_grade.score >= points
            else "partial"
            if manual_grade.score > 0
            else "failed"
        )
    return QuestionScore(score and round(score, 4), points, status, answer.hint if answer else None)
