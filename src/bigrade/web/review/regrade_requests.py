"""The regrade request pages: the student's form and the TAs' list."""

from bigrade.models.errors import BigradeError
from bigrade.services.review import regrade_requests
from bigrade.services.review.context import ReviewContext
from bigrade.services.runtime import Role
from bigrade.web.review.base import Redirect, ReviewHandler, View
from bigrade.web.review.forms import FormHandler


class StudentRegradeHandler(FormHandler):
    follows_renames = True
    required_role = Role.STUDENT

    async def get(self, assignment: str, form_error: str = "") -> None:
        arguments = self.gradebook, assignment, self.actor.name
        self.send_page(
            "review/student_requests.html",
            assignment=assignment,
            grade=await self.run_in_thread(regrade_requests.find_published_grade, *arguments),
            requests=await self.run_in_thread(regrade_requests.list_student_requests, *arguments),
            form_error=form_error,
            max_text_length=regrade_requests.MAX_TEXT_LENGTH,
        )

    async def post(self, assignment: str) -> None:
        try:
            await self.run_in_thread(
                regrade_requests.create_request,
                self.gradebook,
                assignment,
                self.actor.name,
                self.get_text("question"),
                self.get_text("text"),
            )
        except BigradeError as error:
            self.set_status(400)
            return await self.get(assignment, str(error))
        url = self.build_url("regrade", assignment)
        self.redirect_with_notice("Sent. The reply will show on this page.", url)


class RegradeListHandler(ReviewHandler):
    """Lists the unanswered requests, oldest first, then the answered ones, newest first."""

    template_name = "requests.html"

    def build_view(self, context: ReviewContext) -> View:
        requests = regrade_requests.list_reviewable_requests(context)
        unanswered = [request for request in requests if not request.replied_at]
        answered = [request for request in reversed(requests) if request.replied_at]
        pagination = self.paginate_rows(unanswered + answered)
        return {
            "pagination": pagination,
            "requests": regrade_requests.redact_requests(context, pagination.rows),
            "unanswered_count": len(unanswered),
        }


class NextRegradeHandler(ReviewHandler):
    def build_view(self, context: ReviewContext) -> View:
        return redirect_to_next_request(self, context)


def redirect_to_next_request(
    handler: ReviewHandler, context: ReviewContext, notice: str = ""
) -> Redirect:
    """Lease the next unanswered request, and redirect to the answer that it is about."""
    if request := regrade_requests.acquire_next_request(
        context, handler.get_integer("after") or None
    ):
        url = handler.build_student_url(context, "answers", request.student, request.question)
        return Redirect(url, notice)
    notice += "No other request is left for you."
    return Redirect(handler.build_assignment_url("requests"), notice)
