"""The attempts of one submission inside Review, where the student has an alias."""

from bigrade.gradebook.attempt_choices import ChoiceConflictError
from bigrade.gradebook.attempt_history import load_attempt_history
from bigrade.reporting.rendering.attempt_content import render_attempt_content
from bigrade.services.review import submissions
from bigrade.services.review.context import ReviewContext
from bigrade.web.review.base import Redirect, ReviewHandler, View
from bigrade.web.students.choice_form import MACRO_VALUES, save_choice


class AnonymousAttemptsHandler(ReviewHandler):
    """Shows the content of the attempt that the `attempt` parameter numbers, or of the last."""

    template_name = "attempts.html"

    def build_view(self, context: ReviewContext) -> View:
        student, redact = self.get_student(context), context.anonymiser.redact
        grade = submissions.load_redacted_grade(context, student)
        history = load_attempt_history(context.gradebook, grade)
        by_number = {each.number: each for each in history.attempts}
        shown = by_number.get(self.get_integer("attempt"), history.attempts[-1])
        return MACRO_VALUES | {
            "student": student,
            "alias": context.aliases.by_student[student],
            "grade": grade,
            "history": history,
            "shown": shown,
            "attempt_content": render_attempt_content(context.gradebook, shown.attempt, redact),
            "redact": lambda text: redact(text, student),
        }

    def do_choose(self, context: ReviewContext) -> Redirect:
        notice = save_choice(self, context.assignment, self.get_student(context))
        return Redirect(self.current_url, notice)

    do_clear = do_choose

    @property
    def has_version_conflict(self) -> bool:
        return isinstance(self.form_error, ChoiceConflictError)
