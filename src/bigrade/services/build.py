"""Builds assignments, and checks each one's solution against its own tests."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from bigrade.authoring.build import ReleaseDraft, install_draft, start_drafts
from bigrade.course import Course
from bigrade.grading.backends.base import Backend
from bigrade.grading.baseline import SolutionCheck
from bigrade.models.errors import BigradeError, NotFoundError
from bigrade.models.phrases import format_count
from bigrade.reporting.messages.baseline import format_solution_warnings

if TYPE_CHECKING:
    from bigrade.gradebook import ScoreChange


@dataclass(frozen=True)
class BuiltAssignment:
    assignment: str
    question_count: int
    max_score: float
    warnings: tuple[str, ...]  # about the released files
    solution_check: SolutionCheck
    score_changes: "list[ScoreChange]"


@dataclass(frozen=True)
class BuildFailure:
    assignment: str
    error: BigradeError | OSError


def build_assignments(
    course: Course, assignments: Sequence[str], backend: Backend
) -> Iterator[BuiltAssignment | BuildFailure]:
    """Yield the outcome of each of `assignments`. One failure does not stop the others."""
    if not assignments:
        raise NotFoundError("There is nothing to build: no directory in solutions/ has a notebook.")
    for assignment, get_draft in start_drafts(course, assignments, backend):
        try:
            yield complete_build(course, get_draft(), backend)
        except (BigradeError, OSError) as error:
            yield BuildFailure(assignment, error)


def complete_build(course: Course, draft: ReleaseDraft, backend: Backend) -> BuiltAssignment:
    """Install `draft` and grade its solution. The next `grade` lists its moved scores too."""
    # Imported late, so that the gradebook loads while the workers import the graders.
    from bigrade import gradebook as gb
    from bigrade.services.grading.solution_check import check_solution

    assignment, questions = draft.template.assignment, draft.template.questions
    with gb.track_score_changes(f"built {assignment}", is_reported=False) as action:
        install_draft(course, draft)
        solution_check = check_solution(course, assignment, backend)
    with gb.Gradebook(course) as gradebook:
        score_changes = gb.load_score_changes(gradebook, action)
    max_score = sum(question.points for question in questions)
    return BuiltAssignment(
        assignment, len(questions), max_score, draft.warnings, solution_check, score_changes
    )


def format_build(built: BuiltAssignment) -> str:
    questions = format_count(built.question_count, "question")
    return f"Built assignments/{built.assignment}: {questions}, {built.max_score:g} points."


def format_build_warnings(built: BuiltAssignment) -> list[str]:
    return [*built.warnings, *format_solution_warnings(built.solution_check)]
