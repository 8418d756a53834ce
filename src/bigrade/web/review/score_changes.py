"""The page that lists all the totals that one action moved, under the students' aliases."""

from bigrade.gradebook import load_score_changes
from bigrade.services.review.context import ReviewContext
from bigrade.web.review.base import ReviewHandler, View, sort_score_changes


class ScoreChangeHandler(ReviewHandler):
    template_name = "score_changes.html"

    def build_view(self, context: ReviewContext) -> View:
        action_id = self.get_text("action")
        changes = sort_score_changes(context, load_score_changes(self.gradebook, action_id))
        return {
            "action_id": action_id,
            "change_count": len(changes),
            "pagination": self.paginate_rows(changes),
        }
