"""The page that lists an assignment's actions."""

from bigrade.gradebook import flush_formgrader_queue
from bigrade.services.review import history
from bigrade.services.review.context import ReviewContext
from bigrade.web.review.base import ReviewHandler, View


class HistoryHandler(ReviewHandler):
    template_name = "history.html"

    async def get(self, **_: str) -> None:
        # The import writes to the audit log, so it must precede the page's read transaction.
        await self.run_in_thread(flush_formgrader_queue, self.gradebook)
        await super().get()

    def build_view(self, context: ReviewContext) -> View:
        student, question_id = self.find_student(context, "of"), self.get_text("question") or None
        pagination = self.paginate_rows(history.list_action_ids(context, student, question_id))
        return {
            "pagination": pagination,
            "actions": history.load_actions(context, pagination.rows),
            "question_ids": list(context.cohort.questions),
            "selected_question_id": question_id,
            "student": student,
            "alias": self.get_text("of") or None,
        }
