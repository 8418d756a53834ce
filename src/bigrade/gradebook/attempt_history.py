"""Reads all of one student's attempts and manual grades, including those that do not count."""

from datetime import datetime

from msgspec import Struct, structs

from bigrade.gradebook.attempt_choices import compute_choice_version
from bigrade.gradebook.attempts import load_attempts
from bigrade.gradebook.audit_log import SYSTEM_ACTOR, load_audit_log
from bigrade.gradebook.choice_loading import load_attempt_choices
from bigrade.gradebook.database import Gradebook
from bigrade.gradebook.formgrader_import import FORMGRADER_ACTOR, find_queued_edits
from bigrade.gradebook.manual_grade_store import load_stored_grades
from bigrade.gradebook.manual_score_loading import add_manual_grades
from bigrade.gradebook.scoring.attempt import Attempt
from bigrade.gradebook.scoring.attempt_choice import AttemptChoice
from bigrade.gradebook.scoring.attempt_selection import (
    find_chosen_attempt,
    get_work_status,
    is_kept_by_upgrade,
)
from bigrade.gradebook.scoring.derivation import AssignmentScorer
from bigrade.gradebook.scoring.manual_grade import (
    NO_MANUAL_GRADE,
    WHOLE_SUBMISSION,
    AnswerId,
    ManualGrade,
)
from bigrade.gradebook.scoring.scores import AssignmentGrade
from bigrade.gradebook.scoring.work import WorkByStudent
from bigrade.models.result import WorkStatus


class AttemptRecord(Struct, frozen=True):
    number: int  # from 1, as on the receipt
    attempt: Attempt
    grade: AssignmentGrade  # if this attempt counted
    work_status: WorkStatus
    is_counting: bool


class ChoiceRecord(Struct, frozen=True):
    choice: AttemptChoice
    number: int | None  # of the chosen attempt, if it still exists


class AttemptHistory(Struct, frozen=True):
    attempts: list[AttemptRecord]
    choices: list[ChoiceRecord]  # oldest first
    has_choice: bool  # a choice decides which attempt counts, so it can be cleared
    version: str  # for `choose_attempt`


class ManualGradeRecord(Struct, frozen=True):
    question: str  # `WHOLE_SUBMISSION` for a settlement
    manual_grade: ManualGrade
    attempt_numbers: list[int]  # of the attempts that contain the answer
    is_counting: bool
    actor: str | None  # of the last change
    time: datetime | None


def load_attempt_history(gradebook: Gradebook, grade: AssignmentGrade) -> AttemptHistory:
    """Return the attempts behind `grade`. Call it in the transaction that read `grade`."""
    assignment, students, work = grade.assignment, [grade.student], WorkByStudent()
    with gradebook.read_transaction() as connection:
        attempts = load_attempts(gradebook, assignment, students)
        choices = load_attempt_choices(connection, assignment, students)
        add_manual_grades(connection, work, assignment, students)
    policy = gradebook.course.settings.late
    scorer = AssignmentScorer(assignment, grade.assignment_questions, grade.due, policy)
    slip_days = grade.slip_days_left + (grade.status != "excused") * grade.lateness.slip_days
    records = []
    for number, attempt in enumerate(attempts, 1):
        copies = [each for each in attempts if each.digest == attempt.digest]
        first = min(copies, key=lambda each: (each.submitted_at is None, each.submitted_at))
        time = attempt.submitted_at and first.submitted_at
        work[grade.student].attempts = [structs.replace(attempt, submitted_at=time)]
        own_grade = scorer.compute_grade(work[grade.student], slip_days)
        is_counting = grade.attempt is not None and grade.attempt.id == attempt.id
        records.append(
            AttemptRecord(number, attempt, own_grade, get_work_status(attempt), is_counting)
        )
    shown = []
    for choice in choices:
        chosen = find_chosen_attempt(choice, attempts)
        # A migration cannot know the late policy, so most of its rows change nothing.
        if not choice.is_from_upgrade or choice is not choices[-1] or is_kept_by_upgrade(grade):
            shown.append(ChoiceRecord(choice, attempts.index(chosen) + 1 if chosen else None))
    has_choice = bool(shown) and shown[-1].choice.kind != "cleared"
    return AttemptHistory(records, shown, has_choice, compute_choice_version(attempts, choices))


def load_manual_grade_records(
    gradebook: Gradebook, grade: AssignmentGrade, history: AttemptHistory
) -> list[ManualGradeRecord]:
    """Return every manual grade of `grade.student` on the assignment, those that count first."""
    assignment, students = grade.assignment, [grade.student]
    with gradebook.read_transaction() as connection:
        manual_grades = load_stored_grades(connection, assignment, students)
        edits = find_queued_edits(connection, assignment, students)
        entries = load_audit_log(gradebook, assignment, students)
    authors: dict[AnswerId, tuple[str | None, datetime | None]] = {
        entry.answer_id: (entry.actor, entry.time)
        for entry in reversed(entries)
        if entry.actor != SYSTEM_ACTOR
    }
    for edit in edits:
        manual_grades[edit.answer_id], authors[edit.answer_id] = edit.new, (FORMGRADER_ACTOR, None)
    records = []
    for answer_id, manual_grade in manual_grades.items():
        if manual_grade != NO_MANUAL_GRADE:
            matches = [each for each in history.attempts if _has_answer(each.attempt, answer_id)]
            records.append(
                ManualGradeRecord(
                    answer_id.question,
                    manual_grade,
                    [each.number for each in matches],
                    any(each.is_counting for each in matches),
                    *authors.get(answer_id, (None, None)),
                )
            )
    return sorted(records, key=lambda each: (not each.is_counting, each.question))


def _has_answer(attempt: Attempt, answer_id: AnswerId) -> bool:
    if answer_id.question == WHOLE_SUBMISSION:
        return answer_id.answer_hash == attempt.digest
    answer = attempt.summary.answers.get(answer_id.question) if attempt.summary else None
    return answer is not None and answer.answer_hash == answer_id.answer_hash
