"""Comments saved for reuse, which all the TAs of a question share."""

from bigrade.gradebook import saved_comments as storage
from bigrade.models.errors import LimitExceededError
from bigrade.notebook.template import Question
from bigrade.services.review.context import ReviewContext

MAX_SAVED_COMMENTS = 50


def list_saved_comments(context: ReviewContext, question: Question) -> dict[int, str]:
    """Return the texts by id, oldest first."""
    return storage.load_saved_comments(context.gradebook, context.assignment, question.id)


def save_comment(context: ReviewContext, question: Question, text: str) -> None:
    """Save `text`, unless it is empty or already saved."""
    saved_texts = list_saved_comments(context, question).values()
    if not text or text in saved_texts:
        return
    if len(saved_texts) >= MAX_SAVED_COMMENTS:
        raise LimitExceededError(
            f"A question can have {MAX_SAVED_COMMENTS} saved comments. Remove one first."
        )
    storage.insert_saved_comment(context.gradebook, context.assignment, question.id, text)


def delete_saved_comment(context: ReviewContext, question: Question, comment_id: int) -> None:
    """Delete a saved comment. Manual grades that used it keep their copy of the text."""
    storage.delete_saved_comment(context.gradebook, context.assignment, question.id, comment_id)
