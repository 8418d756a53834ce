"""The pages that count the remaining review work, for the course and for one assignment."""

from bigrade.services.review import queue, regrade_requests, submissions
from bigrade.services.review.context import ReviewContext
from bigrade.services.runtime import Role
from bigrade.web.handlers import BaseHandler
from bigrade.web.review.base import ReviewHandler, View


class AssignmentListHandler(BaseHandler):
    required_role = Role.TA

    async def get(self) -> None:
        workloads = await self.run_in_thread(queue.list_workloads, self.gradebook)
        self.send_page("review/assignments.html", workloads=workloads)


class QueueHandler(ReviewHandler):
    template_name = "queue.html"

    def build_view(self, context: ReviewContext) -> View:
        flagged_students = submissions.list_flagged_students(context)
        pagination = self.paginate_rows(flagged_students)
        requests = regrade_requests.list_reviewable_requests(context, unanswered_only=True)
        return {
            "graded_count": len(context.cohort.result_ids),
            "question_progress": queue.list_question_progress(context),
            "stale_count": queue.count_stale_submissions(context),
            "request_count": len(requests),
            "flagged_count": len(flagged_students),
            "pagination": pagination,
            "flagged_grades": submissions.load_redacted_grades(context, pagination.rows),
        }
