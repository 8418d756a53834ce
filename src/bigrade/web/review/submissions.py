"""The pages that find, show and resolve a whole submission."""

from contextlib import suppress

from bigrade.gradebook import StoredFileError
from bigrade.services.review import submissions
from bigrade.services.review.context import ReviewContext
from bigrade.web.review.base import Redirect, ReviewHandler, View, create_renderer


class FindSubmissionHandler(ReviewHandler):
    """Redirects to the submission named by the `find` parameter, or to the next flagged one."""

    def build_view(self, context: ReviewContext) -> View:
        if not (alias_or_id := self.get_text("find")):
            return _redirect_to_next_submission(self, context)
        student = submissions.look_up_student(context, alias_or_id)
        return Redirect(self.build_student_url(context, "submissions", student))


class SubmissionHandler(ReviewHandler):
    template_name = "submission.html"

    def build_view(self, context: ReviewContext) -> View:
        student, renderer = self.get_student(context), create_renderer(context)
        grade = submissions.load_redacted_grade(context, student)
        is_flagged = submissions.is_flagged(grade)
        notebooks, file_previews = {}, []
        with suppress(StoredFileError):  # the page can still show the scores
            if grade.status != "unreadable":
                notebooks = renderer.render_notebooks(student)
            if is_flagged and grade.attempt:
                file_previews = renderer.render_file_previews(grade.attempt)
        return {
            "student": student,
            "alias": context.aliases.by_student[student],
            "grade": grade,
            "is_flagged": is_flagged,
            "version": submissions.compute_settlement_version(grade),
            "unscored_count": len(submissions.list_unscored_questions(grade)),
            "lease_holder": submissions.lease_submission(context, student),
            "notebooks": notebooks,
            "file_previews": file_previews,
        }

    def do_resolve(self, context: ReviewContext) -> Redirect:
        action_id = submissions.resolve_submission(
            context,
            self.get_student(context),
            expected_version=self.get_text("version"),
            reason=self.get_text("reason"),
            zero_unscored=bool(self.get_text("zero_unscored")),
        )
        redirect = _redirect_to_next_submission(self, context, "Settled. ")
        return redirect._replace(action_id=action_id)


def _redirect_to_next_submission(
    handler: ReviewHandler, context: ReviewContext, notice: str = ""
) -> Redirect:
    if student := submissions.acquire_next_submission(context, handler.get_text("after") or None):
        return Redirect(handler.build_student_url(context, "submissions", student), notice)
    notice += "No other submission is left for you to settle."
    return Redirect(handler.build_assignment_url(), notice)
