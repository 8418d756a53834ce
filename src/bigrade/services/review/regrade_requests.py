"""Regrade requests: a student disputes the score of one question, and a TA replies."""

from collections.abc import Iterable

from msgspec import structs

from bigrade import gradebook as gb
from bigrade.gradebook import regrade_requests as storage
from bigrade.gradebook.regrade_requests import RegradeRequest
from bigrade.models.errors import ConflictError, LimitExceededError, NotFoundError, ValidationError
from bigrade.services.exchange.student_progress import load_progress
from bigrade.services.review.answers import get_answer_lease_key
from bigrade.services.review.context import ReviewContext, StaleStateError
from bigrade.services.review.leases import rotate_after

MAX_TEXT_LENGTH = 2000
MAX_REQUESTS_PER_QUESTION = 3


def list_student_requests(
    gradebook: gb.Gradebook, assignment: str, student: str, question_id: str | None = None
) -> list[RegradeRequest]:
    """Return the requests of `student` on `question_id`, or on every question, oldest first."""
    question_ids = None if question_id is None else [question_id]
    return storage.load_regrade_requests(gradebook, assignment, student, question_ids)


def find_published_grade(
    gradebook: gb.Gradebook, assignment: str, student: str
) -> gb.AssignmentGrade | None:
    """Return the grade of `student` if it is published, has question scores and is not held."""
    progress = next(iter(load_progress(gradebook, student, assignment)), None)
    grade = progress.published_grade if progress else None
    return grade if grade and grade.questions and not grade.is_held else None


def create_request(
    gradebook: gb.Gradebook, assignment: str, student: str, question_id: str, text: str
) -> None:
    with gradebook.write_transaction():
        if not (grade := find_published_grade(gradebook, assignment, student)):
            raise ConflictError(f"You can ask about {assignment} once your grade is published.")
        if question_id not in grade.questions:
            raise ValidationError("Choose the question that you are asking about.")
        earlier_requests = list_student_requests(gradebook, assignment, student, question_id)
        if any(request.replied_at is None for request in earlier_requests):
            raise ConflictError(
                f"You have asked about {question_id}, and the reply is still to come."
            )
        if len(earlier_requests) >= MAX_REQUESTS_PER_QUESTION:
            raise LimitExceededError(
                f"You have asked about {question_id} {MAX_REQUESTS_PER_QUESTION} times. "
                "Talk to your instructor."
            )
        _validate_text_length(text, "A request")
        storage.insert_regrade_request(gradebook, assignment, student, question_id, text)


def has_other_published_attempt(context: ReviewContext, student: str) -> bool:
    """Whether `student` sees the grade of other files than those in Review."""
    published = find_published_grade(context.gradebook, context.assignment, student)
    current = gb.find_assignment_grade(context.gradebook, context.assignment, student)
    if not (published and published.attempt and current and current.attempt):
        return False
    return published.attempt.digest != current.attempt.digest


def compute_reply_version(request: RegradeRequest) -> str:
    """Return the `expected_version` for a reply to `request`. It is "" if there is no reply yet."""
    return gb.compute_short_hash(request.reply) if request.reply else ""


def reply_to_request(
    context: ReviewContext,
    question_id: str,
    student: str,
    request_id: int,
    text: str,
    expected_version: str = "",
) -> None:
    """Store `text` as the reply, or append it to a reply that the actor has seen.

    `context` must be open for writing.
    """
    _validate_text_length(text, "A reply")
    requests = list_student_requests(context.gradebook, context.assignment, student, question_id)
    if not (request := next((each for each in requests if each.id == request_id), None)):
        raise NotFoundError("There is no such regrade request.")
    if expected_version != compute_reply_version(request):
        raise StaleStateError(
            f"Nothing was saved: {request.replied_by} replied to this request "
            "while you had it open."
        )
    if request.reply is None:
        storage.set_regrade_reply(context.gradebook, request_id, text, actor=context.actor)
    elif text != request.reply:  # the student may have read the first reply, so it stays
        storage.append_regrade_reply(
            context.gradebook, request_id, f"\n\n{context.actor} added: {text}"
        )


def list_reviewable_requests(
    context: ReviewContext, unanswered_only: bool = False
) -> list[RegradeRequest]:
    """Return the requests whose question and submission still exist, oldest first."""
    requests = storage.load_regrade_requests(
        context.gradebook,
        context.assignment,
        questions=context.cohort.questions,
        unanswered_only=unanswered_only,
    )
    return [request for request in requests if request.student in context.aliases.by_student]


def redact_requests(
    context: ReviewContext, requests: Iterable[RegradeRequest]
) -> list[RegradeRequest]:
    redact = context.anonymiser.redact
    return [
        structs.replace(
            request,
            text=redact(request.text, request.student),
            reply=redact(request.reply, request.student),
        )
        for request in requests
    ]


def acquire_next_request(context: ReviewContext, after_id: int | None) -> RegradeRequest | None:
    """Lease the answer of the first free unanswered request after `after_id`, wrapping around."""
    requests = list_reviewable_requests(context, unanswered_only=True)
    return context.leases.acquire_next_lease(
        context.actor,
        rotate_after(requests, lambda request: request.id, after_id),
        lambda request: get_answer_lease_key(context, request.question, request.student),
    )


def _validate_text_length(text: str, field_name: str) -> None:
    if not 0 < len(text) <= MAX_TEXT_LENGTH:
        raise ValidationError(f"{field_name} needs a text of 1 to {MAX_TEXT_LENGTH:,} characters.")
