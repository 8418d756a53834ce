"""Decides which manual grades and settlements apply to an attempt, and which hold its total."""

from collections.abc import Mapping, Sequence
from difflib import get_close_matches

from bigrade.gradebook.scoring.attempt import Attempt, ResultSummary
from bigrade.gradebook.scoring.manual_grade import WHOLE_SUBMISSION, ManualGrade
from bigrade.gradebook.scoring.marks import (
    NO_BASIS,
    Mark,
    MarkBasis,
    SettlementScope,
    compute_flag,
    describe_flag,
)
from bigrade.gradebook.scoring.work import StudentWork


def select_manual_grades(
    work: StudentWork, summary: ResultSummary, points: Mapping[str, float]
) -> dict[str, ManualGrade]:
    """Return the manual grades of the answers in `summary`, by question, each with its flag."""
    grades = {}
    for key, grade in work.manual_grades.items():
        question, answer_hash = key
        answer = summary.answers.get(question)
        if answer and answer.answer_hash == answer_hash and question in points:
            basis = work.mark_bases.get(key) or MarkBasis(seen_credit=answer.credit)
            flag = compute_flag(grade, basis, answer.credit, points[question])
            grades[question] = Mark(grade, basis, flag).flagged_grade if flag else grade
    return grades


def assess_flagged_grades(
    work: StudentWork,
    summary: ResultSummary,
    manual_grades: Mapping[str, ManualGrade],
    points: Mapping[str, float],
) -> tuple[list[str], float]:
    """Return a note for each flagged grade, and the points that outdated scores withhold.

    An outdated score withholds the amount by which it is below the automatic score.
    """
    notes, withheld_points = [], 0.0
    for question, grade in manual_grades.items():
        if grade.flag:
            answer, max_score = summary.answers[question], points[question]
            basis = work.mark_bases.get((question, answer.answer_hash), NO_BASIS)
            description = describe_flag(grade, basis, answer.credit, max_score)
            notes.append(f"the mark for {question} {description}")
            if grade.is_outdated and grade.score is not None and answer.credit is not None:
                withheld_points += max(0, round(answer.credit * max_score, 4) - grade.score)
    return notes, withheld_points


def build_settlement_scope(attempt: Attempt, review_reasons: Sequence[str]) -> SettlementScope:
    """Return the scope of a settlement that is made now."""
    return SettlementScope(
        _get_grader_reasons(attempt), attempt.grader_version, tuple(review_reasons)
    )


def check_settlement(
    work: StudentWork, attempt: Attempt, review_reasons: Sequence[str]
) -> tuple[bool, list[str]]:
    """Return whether a settlement covers every reason to review `attempt`, and the notes on it.

    `review_reasons` are those that the autograder cannot know.
    """
    key = WHOLE_SUBMISSION, attempt.digest
    resolution = work.manual_grades.get(key)
    if not (resolution and resolution.comment):
        return False, []
    scope = work.mark_bases.get(key, NO_BASIS).settlement
    if scope and (reasons := _list_uncovered_reasons(scope, work, attempt, review_reasons)):
        return False, [f"new since it was settled ({resolution.comment}): {'; '.join(reasons)}"]
    return True, [f"settled: {resolution.comment}"]


def _list_uncovered_reasons(
    scope: SettlementScope, work: StudentWork, attempt: Attempt, review_reasons: Sequence[str]
) -> list[str]:
    grader_reasons = _get_grader_reasons(attempt)
    reasons = [reason for reason in grader_reasons if reason not in scope.grader_notes]
    # Another version of bigrade may word the same notes differently, but does not add to them.
    is_other_version = attempt.grader_version != scope.grader_version
    if is_other_version and len(grader_reasons) <= len(scope.grader_notes):
        seen_notes = [note.lower() for note in scope.grader_notes]
        reasons = [each for each in reasons if not get_close_matches(each.lower(), seen_notes)]
    if scope.review_reasons is not None:
        reasons += [reason for reason in review_reasons if reason not in scope.review_reasons]
    elif work.is_off_roster and not scope.was_off_roster:
        reasons.append(f"{work.student} is not on the roster")
    return reasons


def _get_grader_reasons(attempt: Attempt) -> tuple[str, ...]:
    """Return the notes of a flagged result, which does not say which of them caused its status."""
    summary = attempt.summary
    return summary.notes if summary and summary.status != "graded" else ()
