"""Changes manual grades: setting them, resolving a submission, and undo."""

from collections.abc import Collection, Iterable, Mapping, Sequence

from msgspec import structs
from sqlalchemy import Connection, func, select, union

from bigrade.gradebook import attempt_tables, tables
from bigrade.gradebook.assignment_grades import find_assignment_grade
from bigrade.gradebook.audit_log import load_action_changes
from bigrade.gradebook.database import Gradebook
from bigrade.gradebook.filesystem import delete_feedback
from bigrade.gradebook.formgrader_import import has_queued_edits
from bigrade.gradebook.group_marks import revert_group_marks
from bigrade.gradebook.manual_grade_store import (
    GradeChange,
    load_marks,
)
from bigrade.gradebook.nbgrader_grades import write_grade_changes
from bigrade.gradebook.nbgrader_projection import update_nbgrader_projection
from bigrade.gradebook.questions import load_questions
from bigrade.gradebook.responses import StudentResponse, load_responses
from bigrade.gradebook.rubrics import load_rubric
from bigrade.gradebook.score_recording import record_student_scores, track_score_changes
from bigrade.gradebook.scoring.manual_grade import (
    NO_MANUAL_GRADE,
    WHOLE_SUBMISSION,
    AnswerId,
    ManualGrade,
    validate_manual_grade,
    validate_text,
)
from bigrade.gradebook.scoring.mark_rules import build_settlement_scope
from bigrade.gradebook.scoring.marks import NO_MARK, Mark, MarkBasis, build_mark, is_same_save
from bigrade.gradebook.scoring.rubric import apply_rubric_edit, rescale_mark
from bigrade.gradebook.sql_builders import generate_id, match_columns
from bigrade.models.errors import ConflictError, NotFoundError


class GradeConflictError(ConflictError):
    """An answer, its result, its points or its manual grade changed after the caller read it."""

    def __init__(self, current_grades: dict[str, ManualGrade]) -> None:
        count = len(current_grades)
        subject = "this mark" if count == 1 else f"{count} of these marks"
        super().__init__(
            f"Nothing was saved: {subject}, or the answer, its automatic score or its points, "
            "changed in the meantime."
        )
        self.current_grades = current_grades  # by student


def set_manual_grades(
    gradebook: Gradebook,
    assignment: str,
    question: str,
    manual_grades: Mapping[str, ManualGrade],
    *,
    actor: str,
    reason: str = "",
    expected_versions: Mapping[str, str] | None = None,
    replace_unseen: bool = False,
    confirms_score: bool = True,
) -> str:
    """Atomically set the grades on `question` of the students in `manual_grades`.

    Return the action's id, for `undo_action`. Saving an outdated grade unchanged confirms it.
    Raise `GradeConflictError` unless `expected_versions` has each student's current
    `StudentResponse.version`. Without it, raise if a different grade would be replaced, unless
    `replace_unseen` is true: for a caller that has made its own check in the same transaction.
    If `confirms_score` is false, only the comment and the selection are saved, and a flag stays.
    """
    with gradebook.write_transaction():
        if question not in {each.id for each in load_questions(gradebook, assignment)}:
            raise NotFoundError(f"{assignment} has no question {question!r}.")
        responses = load_responses(gradebook, assignment, question, manual_grades.keys())
        if ungraded_students := manual_grades.keys() - {each.student for each in responses}:
            raise NotFoundError(f"{min(ungraded_students)} has no graded answer to {question}.")
        if expected_versions is not None:
            _raise_conflicts(r for r in responses if r.version != expected_versions.get(r.student))
        elif not replace_unseen:
            _raise_conflicts(
                response
                for response in responses
                if response.manual_grade not in (NO_MANUAL_GRADE, manual_grades[response.student])
            )
        action = generate_id()
        changes = [
            change
            for each in responses
            if (
                change := _build_change(
                    assignment, each, manual_grades[each.student], action, confirms_score
                )
            )
        ]
        apply_grade_changes(gradebook, assignment, changes, action, actor, reason, "marked")
        return action


def _build_change(
    assignment: str,
    response: StudentResponse,
    grade: ManualGrade,
    action: str,
    confirms_score: bool,
) -> GradeChange | None:
    """Validate `grade`, and return the change that saves it, or None if nothing would change."""
    current, max_score = response.manual_grade, response.max_score
    old = Mark(structs.replace(current, flag=None), response.basis, current.flag)
    if confirms_score:
        grade = validate_manual_grade(grade, current, max_score)
        is_changed, seen_credit = grade != current, response.credit
    else:
        text = validate_manual_grade(
            ManualGrade(None, grade.comment, None, grade.rubric), current, 0
        )
        grade = structs.replace(old.grade, comment=text.comment, rubric=text.rubric)
        is_changed, seen_credit = grade != old.grade, old.basis.seen_credit
    if not is_changed:
        return None
    answer_id = AnswerId(response.student, response.question, response.answer_hash)
    return GradeChange(
        assignment, answer_id, old, build_mark(grade, old, seen_credit, max_score, action)
    )


def _raise_conflicts(responses: Iterable[StudentResponse]) -> None:
    if conflicts := {response.student: response.manual_grade for response in responses}:
        raise GradeConflictError(conflicts)


def resolve_submission(
    gradebook: Gradebook,
    assignment: str,
    student: str,
    *,
    actor: str,
    reason: str,
    zero_unscored: bool = False,
) -> str:
    """Settle the current reasons to review a submission, and return the action's id.

    An unscored question still holds the total, unless `zero_unscored` gives it a score of 0.
    A flagged manual grade is not settled.
    """
    with gradebook.write_transaction() as connection:
        grade = find_assignment_grade(gradebook, assignment, student)
        if not (grade and grade.attempt and grade.status in ("needs_review", "unreadable")):
            raise ConflictError(f"{student}'s {assignment} has no open reason for review.")
        students, action = [grade.student], generate_id()
        update_nbgrader_projection(gradebook, assignment, students)
        marks = load_marks(connection, assignment, students)
        scope = build_settlement_scope(grade.attempt, grade.review_reasons)
        settlement = Mark(
            ManualGrade(comment=validate_text(reason) or "seen"),
            MarkBasis(action, settlement=scope),
        )
        new_marks = {AnswerId(grade.student, WHOLE_SUBMISSION, grade.attempt.digest): settlement}
        for response in load_responses(gradebook, assignment, None, students, unscored_only=True):
            answer_id = AnswerId(grade.student, response.question, response.answer_hash)
            old = marks.get(answer_id, NO_MARK)
            if zero_unscored and not old.flagged_grade.is_invalid:
                selection = old.grade.rubric and structs.replace(
                    old.grade.rubric, is_score_typed=True
                )
                zero = structs.replace(old.grade, score=0.0, rubric=selection)
                new_marks[answer_id] = build_mark(zero, old, None, response.max_score, action)
        changes = [
            GradeChange(assignment, answer_id, marks.get(answer_id, NO_MARK), new)
            for answer_id, new in new_marks.items()
        ]
        apply_grade_changes(gradebook, assignment, changes, action, actor, reason, "settled")
        return action


def undo_action(
    gradebook: Gradebook,
    action: str,
    *,
    actor: str,
    reason: str = "undone",
    new_action: str | None = None,
    follow_rubric: bool = False,
) -> str:
    """Revert `action` as a new action, and return the new action's id.

    A restored score is scaled to the current points. With `follow_rubric`, a restored grade also
    gets the rubric edits made since. Raise `GradeConflictError` if any answer has a later grade.
    """
    with gradebook.write_transaction() as connection:
        if not (undone := load_action_changes(connection, action)):
            raise NotFoundError("There is no such change to undo.")
        assignment, new_action = undone[0].assignment, new_action or generate_id()
        marks = load_marks(connection, assignment, {each.answer_id.student for each in undone})
        if conflicts := {
            change.answer_id.student: current.flagged_grade
            for change in undone
            if not is_same_save(current := marks.get(change.answer_id, NO_MARK), change.new_mark)
        }:
            raise GradeConflictError(conflicts)
        questions = {change.answer_id.question for change in undone}
        rubrics = {
            question.id: load_rubric(connection, assignment, question.id)
            for question in load_questions(gradebook, assignment)
            if question.id in questions
        }
        changes = []
        for change in undone:
            answer_id, restored = change.answer_id, change.old_mark
            if rubric := rubrics.get(answer_id.question):
                restored = rescale_mark(restored, rubric)
                restored = apply_rubric_edit(restored, rubric) if follow_rubric else restored
            current = marks.get(answer_id, NO_MARK)
            changes.append(GradeChange(assignment, answer_id, current, restored))
        apply_grade_changes(gradebook, assignment, changes, new_action, actor, reason, "undone")
        revert_group_marks(connection, assignment, action, new_action)
        return new_action


def flush_formgrader_queue(gradebook: Gradebook) -> None:
    """Add queued formgrader edits to the audit log. If there are none, take no write lock."""
    with gradebook.read_transaction() as connection:
        if not has_queued_edits(connection):
            return
    with gradebook.write_transaction():
        pass  # opening it imports them


def apply_grade_changes(
    gradebook: Gradebook,
    assignment: str,
    changes: Sequence[GradeChange],
    action: str,
    actor: str,
    reason: str,
    cause: str,
) -> None:
    """Store, log and project `changes` as `action`. Moved totals are logged under `cause`."""
    students = {change.answer_id.student for change in changes}
    is_resolution = any(change.answer_id.question == WHOLE_SUBMISSION for change in changes)
    with gradebook.write_transaction() as connection, track_score_changes(cause, actor):
        write_grade_changes(connection, assignment, changes, actor, validate_text(reason), action)
        reprojected = students
        if not is_resolution:
            reprojected = set(_select_students_to_reproject(connection, assignment, students))
        update_nbgrader_projection(gradebook, assignment, reprojected)
        record_student_scores(gradebook, assignment, students - reprojected)
    delete_feedback(gradebook.course, assignment, students)


def _select_students_to_reproject(
    connection: Connection, assignment: str, students: Collection[str]
) -> list[str]:
    """Return the `students` whose penalty, status or counting attempt a manual grade can change."""
    submission, attempt = tables.projected_submission, attempt_tables.attempt
    late_or_flagged = select(submission.c.student).where(
        match_columns(submission, assignment=assignment, student=students),
        (submission.c.late_share > 0) | (submission.c.status != "graded"),
    )
    resubmitted = (
        select(attempt.c.student)
        .where(match_columns(attempt, assignment=assignment, student=students))
        .group_by(attempt.c.student)
        .having(func.count() > 1)
    )
    return list(connection.scalars(union(late_or_flagged, resubmitted)))
