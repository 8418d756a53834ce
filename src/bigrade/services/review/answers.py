"""Grading a question one answer at a time."""

from msgspec import structs

from bigrade import gradebook as gb
from bigrade.gradebook import review_queries
from bigrade.gradebook.formgrader_import import find_queued_edits
from bigrade.gradebook.group_marks import decode_behaviour
from bigrade.gradebook.scoring.group_mark import Offer
from bigrade.models.errors import ValidationError
from bigrade.models.result import Verdict
from bigrade.notebook.template import Question
from bigrade.services.review import audit_reasons
from bigrade.services.review.context import ReviewContext
from bigrade.services.review.leases import rotate_after

MAX_BACK_ENTRIES = 200  # audit entries that `find_previous_student` searches


def list_unscored_students(context: ReviewContext, question: Question) -> list[str]:
    """Return the students whose answer to `question` has no score, in alias order."""
    return context.aliases.sort_students(
        review_queries.load_unscored_students(context.gradebook, context.assignment, question.id)
    )


def get_answer_lease_key(context: ReviewContext, question_id: str, student: str) -> tuple[str, ...]:
    return context.assignment, question_id, "answer", student


def lease_answer(
    context: ReviewContext, question: Question, student: str, keep_existing: bool = False
) -> str | None:
    """Lease the answer of `student`, or return the TA who already holds it."""
    key = get_answer_lease_key(context, question.id, student)
    return context.leases.acquire_or_find_holder(context.actor, key, keep_existing)


def acquire_next_answer(
    context: ReviewContext,
    question: Question,
    students: list[str],
    after: str | None = None,
    keep_existing: bool = False,
) -> str | None:
    """Lease the first free answer of `students` that follows the student `after`, wrapping around.

    `students` must be in alias order. Returns the answer's student, or None if none is free.
    """
    aliases = context.aliases.by_student
    return context.leases.acquire_next_lease(
        context.actor,
        rotate_after(students, aliases.get, after and aliases[after]),
        lambda student: get_answer_lease_key(context, question.id, student),
        keep_existing,
    )


def find_previous_student(context: ReviewContext, question: Question, student: str) -> str | None:
    """Return the student whom the actor graded before `student`.

    If the actor has not graded `student`, return the student whom they graded last.
    """
    entries = gb.load_audit_log(
        context.gradebook, context.assignment, question=question.id, limit=MAX_BACK_ENTRIES
    )
    graded = list(dict.fromkeys(entry.student for entry in entries if entry.actor == context.actor))
    earlier = graded[graded.index(student) + 1 :] if student in graded else graded
    return next((other for other in earlier if other in context.aliases.by_student), None)


def find_audit_entry(context: ReviewContext, response: gb.StudentResponse) -> gb.AuditEntry | None:
    """Return the latest entry in which a person changed the manual grade of `response`."""
    with context.gradebook.read_transaction() as connection:
        edits = find_queued_edits(connection, context.assignment, [response.student])
    if any(edit.answer_id.question == response.question for edit in edits):
        return None  # formgrader's edit is not in the audit log yet
    entries = gb.load_audit_log(
        context.gradebook, context.assignment, [response.student], response.question
    )
    for entry in entries:
        if entry.answer_hash == response.answer_hash and entry.actor != gb.SYSTEM_ACTOR:
            return entry
    return None


def find_open_offer(context: ReviewContext, response: gb.StudentResponse) -> Offer | None:
    """Return the group's mark that waits to be applied to `response`, or declined."""
    finder = context.create_offer_finder(context.get_question(response.question))
    behaviour = decode_behaviour(response.encoded_verdict)
    offer = finder.find_offer(
        response.student, response.answer_hash, behaviour, response.manual_grade
    )
    return offer if offer and not offer.is_declined else None


def redact_verdict(context: ReviewContext, response: gb.StudentResponse) -> Verdict:
    """Return the verdict of `response`, redacting the fields that quote the student's work."""
    verdict, student, redact = response.verdict, response.student, context.anonymiser.redact
    return structs.replace(
        verdict,
        cause=redact(verdict.cause, student),
        counterexample=redact(verdict.counterexample, student),
        traceback=redact(verdict.traceback, student),
    )


def grade_answer(
    context: ReviewContext,
    question: Question,
    student: str,
    manual_grade: gb.ManualGrade,
    *,
    expected_version: str,
    reason: str = "",
    is_regrade: bool = False,
) -> str | None:
    """Set the manual grade of one answer. Return the action's id, or None if nothing changed.

    `expected_version` is the `StudentResponse.version` that the actor saw.
    """
    response = context.load_response(question, student)
    if (manual_grade, expected_version) == (response.manual_grade, response.version):
        if response.score is None:
            raise ValidationError("Tick an item or give a score. Skip leaves the answer for later.")
        return None
    if is_regrade:
        default_reason = audit_reasons.REGRADE_REQUEST
    elif manual_grade.rubric:
        default_reason = audit_reasons.GRADED_WITH_RUBRIC
    else:
        default_reason = audit_reasons.GRADED_INDIVIDUALLY
    return gb.set_manual_grades(
        context.gradebook,
        context.assignment,
        question.id,
        {student: manual_grade},
        actor=context.actor,
        reason=reason or default_reason,
        expected_versions={student: expected_version},
    )
