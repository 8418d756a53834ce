"""Finding whole submissions, and resolving those flagged as needs_review or unreadable."""

from collections.abc import Sequence

from msgspec import structs

from bigrade import gradebook as gb
from bigrade.gradebook import review_queries
from bigrade.gradebook.scoring.mark_rules import build_settlement_scope
from bigrade.models.errors import NotFoundError, ValidationError
from bigrade.services.review.context import ReviewContext, StaleStateError
from bigrade.services.review.leases import rotate_after


def is_flagged(grade: gb.AssignmentGrade) -> bool:
    return grade.status in review_queries.FLAGGED_STATUSES


def list_flagged_students(context: ReviewContext) -> list[str]:
    """Return the students whose submissions must be resolved, in alias order."""
    students = review_queries.load_flagged_students(context.gradebook, context.assignment)
    return context.aliases.sort_students(students)


def look_up_student(context: ReviewContext, alias_or_id: str) -> str:
    """Return the graded student with this alias or id, ignoring case."""
    if alias_or_id.upper() in context.aliases:
        return context.aliases.get_student(alias_or_id.upper())
    student = gb.resolve_student_ids(context.gradebook, [alias_or_id]).get(alias_or_id, "")
    if student not in context.aliases.by_student:
        raise NotFoundError(f"“{alias_or_id[:80]}” has no graded work on {context.assignment}.")
    return student


def load_redacted_grades(
    context: ReviewContext, students: Sequence[str]
) -> list[gb.AssignmentGrade]:
    """Return the assignment grades of `students`, in order, with their notes redacted."""
    grades = gb.load_assignment_grades(context.gradebook, context.assignment, students)
    by_student = {grade.student: _redact_notes(context, grade) for grade in grades}
    return [by_student[student] for student in students if student in by_student]


def load_redacted_grade(context: ReviewContext, student: str) -> gb.AssignmentGrade:
    """Return the assignment grade of `student`, who must have an attempt, with redacted notes."""
    grade = gb.find_assignment_grade(context.gradebook, context.assignment, student)
    if not (grade and grade.attempt):
        raise NotFoundError("There is no such submission.")
    return _redact_notes(context, grade)


def _redact_notes(context: ReviewContext, grade: gb.AssignmentGrade) -> gb.AssignmentGrade:
    notes = tuple(context.anonymiser.redact(note, grade.student) for note in grade.notes)
    return structs.replace(grade, notes=notes)


def lease_submission(context: ReviewContext, student: str) -> str | None:
    """Lease the submission of `student`, or return the TA who already holds it."""
    return context.leases.acquire_or_find_holder(context.actor, _get_lease_key(context, student))


def acquire_next_submission(context: ReviewContext, after_alias: str | None) -> str | None:
    """Lease the first free flagged submission after `after_alias`, and return its student."""
    students = list_flagged_students(context)
    return context.leases.acquire_next_lease(
        context.actor,
        rotate_after(students, context.aliases.by_student.get, after_alias),
        lambda student: _get_lease_key(context, student),
    )


def _get_lease_key(context: ReviewContext, student: str) -> tuple[str, ...]:
    return context.assignment, "submission", student


def compute_settlement_version(grade: gb.AssignmentGrade) -> str:
    """Return the `expected_version` of a settlement: what it covers, then what "Give 0" covers."""
    assert grade.attempt
    scope = build_settlement_scope(grade.attempt, grade.review_reasons)
    reasons = f"{grade.attempt.id} {scope.grader_notes} {scope.review_reasons}"
    return "_".join(map(gb.compute_short_hash, (reasons, str(list_unscored_questions(grade)))))


def list_unscored_questions(grade: gb.AssignmentGrade) -> list[str]:
    """Return the questions that "Give 0" would mark. An invalid mark needs its own correction."""
    return [
        name
        for name, question in grade.questions.items()
        if question.score is None
        and not grade.manual_grades.get(name, gb.NO_MANUAL_GRADE).is_invalid
    ]


def resolve_submission(
    context: ReviewContext,
    student: str,
    *,
    expected_version: str,
    reason: str,
    zero_unscored: bool,
) -> str:
    """Accept a flagged submission as it is scored, and return the action's id."""
    grade = gb.find_assignment_grade(context.gradebook, context.assignment, student)
    if not (grade and grade.attempt and is_flagged(grade)):
        raise StaleStateError("Nothing was saved: this submission no longer waits to be settled.")
    reasons_token, _, unscored_token = compute_settlement_version(grade).partition("_")
    expected_reasons_token, _, expected_unscored_token = expected_version.partition("_")
    if expected_reasons_token != reasons_token:
        raise StaleStateError(
            "Nothing was saved: the reasons for review, or the attempt that counts, changed while "
            "you had this open. Read it again first."
        )
    if zero_unscored and expected_unscored_token != unscored_token:
        raise StaleStateError(
            "Nothing was saved: other questions lack a score than when you opened this. "
            "Check the scores first."
        )
    if not reason:
        raise ValidationError("Say in a few words why you settle it so.")
    return gb.resolve_submission(
        context.gradebook,
        context.assignment,
        student,
        actor=context.actor,
        reason=reason,
        zero_unscored=zero_unscored,
    )
