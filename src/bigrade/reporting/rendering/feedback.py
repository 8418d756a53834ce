"""Renders one self-contained feedback page for each notebook of a graded attempt."""

import base64
import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from textwrap import shorten

from jinja2 import Environment, PackageLoader, StrictUndefined, Template
from markupsafe import Markup

from bigrade.course.dates import format_datetime
from bigrade.gradebook import (
    AssignmentGrade,
    Attempt,
    Gradebook,
    ManualGrade,
    QuestionScore,
    find_current_result,
    load_questions,
)
from bigrade.gradebook.publication_marks import load_attempt_manual_grades
from bigrade.models.result import Result, Verdict, describe_hold
from bigrade.notebook.markup.image_paths import DirectoryImages, ImageIndex, index_stored_images
from bigrade.notebook.parsing import Notebook, parse_notebook
from bigrade.notebook.template import Question
from bigrade.reporting.rendering import text
from bigrade.reporting.rendering.content import ContentRenderer
from bigrade.reporting.rendering.notebook import NotebookRenderer

_UNGRADED = Verdict("manual", None, cause="This question was added after your work was graded.")
_OUTCOMES = {
    "passed": "Correct",
    "partial": "Partly correct",
    "failed": "Not correct",
    "unanswered": "Not answered",
    "manual": "Waiting for a TA",
    "grader_error": "The grader failed here, through no fault of yours. A TA will decide",
    "pending": "Not graded yet",
}


@dataclass(frozen=True)
class QuestionRow:
    """The data that a feedback page shows for one question."""

    question: Question
    score: QuestionScore
    verdict: Verdict
    manual_grade: ManualGrade

    @property
    def css_class(self) -> str:
        score = self.score.score
        if score is None:
            return "pending"
        if score > 0 or self.score.status == "passed":
            return "full" if score >= self.score.max_score else "partial"
        return "none"

    @property
    def outcome(self) -> str:
        if self.manual_grade.score is not None:
            return "Marked by a TA"
        is_held = describe_hold(self.verdict.fingerprint)
        return "Held for the course's staff to decide" if is_held else _OUTCOMES[self.score.status]

    @property
    def summary(self) -> str:
        """One line that explains the lost points, or points to the TA's comment."""
        verdict = self.verdict
        if self.manual_grade.comment:
            return "There is a comment below."
        if verdict.status not in ("failed", "partial") or self.manual_grade.score is not None:
            return ""
        if verdict.value and not verdict.hint:  # a typed answer, whose label only names it
            return " ".join((f"It reads as {verdict.value}.", *verdict.remarks))
        failed_checks = (f"Failed: {check.label}" for check in verdict.checks if not check.passed)
        cause = (verdict.cause or "").replace("\n", " · ")
        return verdict.hint or shorten(cause, 160, placeholder=" …") or next(failed_checks, "")


class FeedbackRenderer:
    """Renders the pages of one assignment. Reuse it for a class: it caches the lesson cells."""

    def __init__(self, gradebook: Gradebook, assignment: str) -> None:
        self._gradebook, self._assignment = gradebook, assignment
        self._notebook_renderers: dict[str, NotebookRenderer] = {}
        self._released_images = ImageIndex(
            DirectoryImages(gradebook.course.get_release_directory(assignment))
        )

    def render_attempt(self, attempt: Attempt) -> dict[str, str]:
        """Return HTML by notebook name for `attempt`, without manual grades or a late penalty."""
        result = find_current_result(self._gradebook, attempt)
        if not (result and attempt.summary):
            return {}
        questions = load_questions(self._gradebook, self._assignment)
        scores = [answer.score for answer in result.answers]
        grade = AssignmentGrade(
            attempt.student,
            self._assignment,
            result.status,
            sum(question.points for question in questions),
            due=None,
            score=sum(filter(None, scores)),
            is_held=result.status != "graded" or None in scores,
            attempt=attempt,
            submitted_at=attempt.submitted_at,
            assignment_questions=questions,
        )
        return self._render_pages(grade, result, {})

    def render_grade(self, grade: AssignmentGrade) -> dict[str, str]:
        """Return HTML by notebook name for the attempt of `grade`, or `{}` if it is ungraded.

        Call this in the transaction that read `grade`, so that the page is consistent with it.
        """
        return next(self.render_grades([grade]))

    def render_grades(self, grades: Sequence[AssignmentGrade]) -> Iterator[dict[str, str]]:
        attempts = [grade.attempt for grade in grades if grade.attempt]
        manual_grades = load_attempt_manual_grades(self._gradebook, self._assignment, attempts)
        for grade in grades:
            if grade.attempt and (result := find_current_result(self._gradebook, grade.attempt)):
                yield self._render_pages(grade, result, manual_grades[grade.attempt.id])
            else:
                yield {}

    def _render_pages(
        self, grade: AssignmentGrade, result: Result, manual_grades: Mapping[str, ManualGrade]
    ) -> dict[str, str]:
        course, scores = self._gradebook.course, grade.questions
        verdicts = {answer.question: answer.verdict for answer in result.answers}
        rows = [
            QuestionRow(
                q,
                scores[q.id],
                verdicts.get(q.id, _UNGRADED),
                manual_grades.get(q.id, ManualGrade()),
            )
            for q in grade.assignment_questions
        ]
        is_unreadable = grade.status == "unreadable"
        names = [path.removesuffix(".ipynb") for path in result.files if path.endswith(".ipynb")]
        return {
            name: _load_page_template().render(
                title=course.settings.title or course.id,
                notebook=name,
                has_several_notebooks=len(names) > 1,
                grade=grade,
                submitted_at=grade.submitted_at
                and format_datetime(grade.submitted_at, course.settings.zone),
                # Other notes are written for staff, and may name another student.
                causes=result.notes if is_unreadable else (),
                rows={row.question.grade_id: row for row in rows if row.question.notebook == name},
                # An unreadable notebook was rebuilt blank, so its cells are not the student's.
                cells=[] if is_unreadable and len(names) == 1 else self._render_cells(name, result),
            )
            for name in names
        }

    def _render_cells(self, name: str, result: Result) -> list[tuple[str, Markup]]:
        if name not in self._notebook_renderers:
            path = self._gradebook.course.get_release_directory(self._assignment) / f"{name}.ipynb"
            released = parse_notebook(path.read_bytes()) if path.is_file() else Notebook((), {})
            self._notebook_renderers[name] = NotebookRenderer(released)
        stored_images = index_stored_images(result.files, name)
        renderer = ContentRenderer(stored_images, [self._released_images, *stored_images])
        return list(
            self._notebook_renderers[name].render_cells(result.files[f"{name}.ipynb"], renderer)
        )


def _render_comment(comment: str) -> Markup:
    return ContentRenderer().render_staff_markdown(comment, allow_html=False)


@cache
def _load_page_template() -> Template:
    static_directory = Path(__file__).with_name("static")
    style = "".join((static_directory / name).read_text() for name in ("page.css", "rendered.css"))
    environment = Environment(
        loader=PackageLoader("bigrade.reporting.rendering"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "points": lambda number: f"{round(number, 2):g}",
        "markdown": _render_comment,
        "plain": text.render_preformatted,
        "inline": text.render_inline,
    }
    digest = base64.b64encode(hashlib.sha256(style.encode()).digest()).decode()
    return environment.get_template("page.html", globals={"style": Markup(style), "digest": digest})
