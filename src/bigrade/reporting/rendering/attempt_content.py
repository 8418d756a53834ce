"""Renders the files and the graded cells of any attempt, whether or not it counts."""

from collections.abc import Callable
from typing import NamedTuple

from bigrade import gradebook as gb
from bigrade.reporting.analytics.cohort import Cohort
from bigrade.reporting.rendering.review_content import FilePreview, RenderedCells, ReviewRenderer


class AttemptContent(NamedTuple):
    file_previews: list[FilePreview]
    notebooks: dict[str, RenderedCells]  # empty until the attempt is graded
    error: str | None = None


def render_attempt_content(
    gradebook: gb.Gradebook, attempt: gb.Attempt, redact: Callable[[str, str], str]
) -> AttemptContent:
    """All student text passes through `redact(text, student)`."""
    questions = {each.id: each for each in gb.load_questions(gradebook, attempt.assignment)}
    cohort = Cohort(attempt.assignment, questions, {attempt.student: attempt.result_id or ""})
    renderer = ReviewRenderer(gradebook, cohort, redact)
    # A notebook that could not be read is stored as a blank one.
    is_readable = attempt.summary and attempt.summary.status != "unreadable"
    try:
        notebooks = renderer.render_notebooks(attempt.student) if is_readable else {}
        return AttemptContent(renderer.render_file_previews(attempt), notebooks)
    except gb.StoredFileError as error:
        return AttemptContent([], {}, redact(str(error), attempt.student))
