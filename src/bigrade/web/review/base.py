"""Base handlers of the review pages.

A `ReviewHandler` implements `build_view` for GET, and a method `do_<name>` for each value of its
forms' `do` field. Each runs in a thread, in one `ReviewContext`. A rejected form returns the same
page, with the error and the submitted values.
"""

import math
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from functools import partial
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

from bigrade.gradebook import GradeConflictError, ScoreChange
from bigrade.models.errors import BigradeError, NotFoundError, ValidationError
from bigrade.models.phrases import format_count
from bigrade.notebook.template import Question
from bigrade.reporting.messages.score_changes import format_points
from bigrade.reporting.rendering.review_content import ReviewRenderer
from bigrade.reporting.rendering.text import render_inline, render_preformatted
from bigrade.services.review import history
from bigrade.services.review.attempt_status import find_attempt_status
from bigrade.services.review.context import ReviewContext, ReviewState, StaleStateError, UndoEntry
from bigrade.services.runtime import Role
from bigrade.web.review.forms import FormHandler

T = TypeVar("T")

PAGE_SIZE = 50  # rows


class Redirect(NamedTuple):
    url: str
    notice: str = ""
    action_id: str | None = None  # pushed on the actor's undo stack
    script_data: dict[str, str] | None = None  # sent as JSON, in place of a redirect, to review.js


class Pagination(NamedTuple, Generic[T]):
    rows: Sequence[T]
    page_number: int
    page_count: int


View = dict[str, Any] | Redirect  # template variables, or a redirect


class ReviewHandler(FormHandler):
    """A staff page about one assignment."""

    required_role = Role.TA
    follows_renames = True
    template_name: ClassVar[str]
    form_error: BigradeError | None = None
    _get_label: Callable[[str], str]  # set by a form's action

    def build_view(self, context: ReviewContext) -> View:
        raise NotImplementedError

    async def get(self, **_: str) -> None:
        view = await self.run_in_thread(self._load_view)
        if not isinstance(view, Redirect):
            self.send_page(f"review/{self.template_name}", **view)
        elif self.form_error:  # the form is gone, so the error page shows what was typed
            raise self.form_error
        elif view.notice:
            self.redirect_with_notice(view.notice, view.url)
        else:
            self.redirect(view.url)

    async def post(self, **_: str) -> None:
        try:
            redirect = await self.run_in_thread(self._run_form_action)
        except BigradeError as error:
            self.form_error = error
            self.set_status(409 if self.has_version_conflict else 400)
            return await self.get()
        url, notice, script_data = redirect.url, redirect.notice, redirect.script_data
        if total_text := self._format_single_change():
            notice, self.score_changes = f"{notice.strip()} {total_text}", ()
        accepts_json = "application/json" in self.request.headers.get("Accept", "")
        if script_data and accepts_json and not self.score_changes:  # or the next page lists them
            self.send_json({"address": url, "notice": notice, **script_data})
        else:
            self.redirect_with_notice(notice, url)

    def _format_single_change(self) -> str:
        """Describe the action's score changes if they are one total of this assignment."""
        if [change.assignment for change in self.score_changes] != [self.assignment]:
            return ""
        [change] = self.score_changes
        old, new = map(format_points, change.score)
        return f"Total of {self._get_label(change.student)}: {old} → {new}."

    def _load_view(self) -> View:
        with self.open_context() as context:
            view = self.build_view(context)
            if isinstance(view, Redirect):
                return view
            student = view.get("student") if "alias" in self.path_kwargs else None
            return view | {
                "attempt_status": student and find_attempt_status(context, student),
                "moved_totals": sort_score_changes(context, self.score_changes),
                "assignment": context.assignment,
                "shows_names": context.shows_names,
                "get_label": context.anonymiser.get_label,
                "assignment_url": self.build_assignment_url,
                "student_url": partial(self.build_student_url, context),
                "format_count": format_count,
                "render_inline": render_inline,
                "render_preformatted": render_preformatted,
            }

    def _run_form_action(self) -> Redirect:
        if not (method := getattr(self, f"do_{self.get_text('do')}", None)):
            raise ValidationError("This page has no such action.")
        with self.open_context(write=True) as context:
            redirect: Redirect = method(context)
            self._get_label = context.anonymiser.get_label
        if redirect.action_id:
            context.undo_stack.append(UndoEntry(redirect.action_id, self.current_url))
        return redirect

    def do_toggle_names(self, context: ReviewContext) -> Redirect:
        context.set_shows_names(bool(self.get_text("show")))
        notice = "Names are shown, to you only." if context.shows_names else "Names are hidden."
        return Redirect(self.current_url, notice)

    def do_undo(self, context: ReviewContext) -> Redirect:
        """Undo the action in the form or, if there is none, the actor's latest."""
        if action_id := self.get_text("action"):
            entry = UndoEntry(action_id, self.current_url)
        elif context.undo_stack:
            entry = context.undo_stack.pop()
        else:
            raise NotFoundError("You have no recent change to undo. History has the earlier ones.")
        description, grade_count = history.undo_action(context, entry.action_id)
        if grade_count is not None:
            description = f"{format_count(grade_count, 'mark')} ({description})"
        return Redirect(entry.url, f"Undone: {description[:200]}.")

    def open_context(self, write: bool = False) -> AbstractContextManager[ReviewContext]:
        state: ReviewState = self.settings.setdefault("review_state", ReviewState())
        return state.open_context(self.gradebook, self.assignment, self.actor.name, write=write)

    @property
    def has_version_conflict(self) -> bool:
        return isinstance(self.form_error, StaleStateError | GradeConflictError)

    @property
    def assignment(self) -> str:
        return self.path_kwargs["assignment"]

    def get_question(self, context: ReviewContext) -> Question:
        return context.get_question(self.path_kwargs["question"])

    def get_student(self, context: ReviewContext) -> str:
        return context.aliases.get_student(self.path_kwargs["alias"])

    def find_student(self, context: ReviewContext, parameter: str) -> str | None:
        """Return the student whose alias is the query parameter `parameter`, if it is given."""
        alias = self.get_text(parameter)
        return context.aliases.get_student(alias) if alias else None

    def build_assignment_url(self, *parts: str, **query: object) -> str:
        return self.build_url("review", self.assignment, *parts, **query)

    def build_student_url(
        self,
        context: ReviewContext,
        resource: str,
        student: str,
        question_id: str = "",
        **query: object,
    ) -> str:
        """`resource` is "submissions" or, with `question_id`, "groups" or "answers"."""
        prefix = ("questions", question_id) if question_id else ()
        alias = context.aliases.by_student.get(student, "-")
        return self.build_assignment_url(*prefix, resource, alias, **query)

    def paginate_rows(self, rows: Sequence[T]) -> Pagination[T]:
        """Return the page of `rows` that the `page` parameter selects."""
        page_count = max(1, math.ceil(len(rows) / PAGE_SIZE))
        number = min(max(1, self.get_integer("page")), page_count)
        return Pagination(rows[(number - 1) * PAGE_SIZE : number * PAGE_SIZE], number, page_count)


def sort_score_changes(context: ReviewContext, changes: Sequence[ScoreChange]) -> list[ScoreChange]:
    """Put other assignments first, and order by label, since the order of ids would reveal them."""
    return sorted(
        changes,
        key=lambda change: (
            change.assignment == context.assignment,
            change.assignment,
            context.anonymiser.get_label(change.student),
        ),
    )


def create_renderer(context: ReviewContext) -> ReviewRenderer:
    return ReviewRenderer(context.gradebook, context.cohort, context.anonymiser.redact)
