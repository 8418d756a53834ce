"""Finds students, and gathers all that staff can know about one of them."""

import unicodedata
from collections import Counter, defaultdict
from dataclasses import dataclass

from bigrade import gradebook as gb
from bigrade.gradebook.attempt_history import (
    AttemptHistory,
    ManualGradeRecord,
    load_attempt_history,
    load_manual_grade_records,
)
from bigrade.gradebook.regrade_requests import RegradeRequest, load_regrade_requests
from bigrade.gradebook.score_changes import ScoreLogEntry, load_score_log
from bigrade.gradebook.scoring.attempt_selection import has_work
from bigrade.models.errors import NotFoundError
from bigrade.services.exchange.student_progress import load_progress

MAX_SCORE_CHANGES = 50


@dataclass(frozen=True)
class AssignmentReport:
    grade: gb.AssignmentGrade
    dates: gb.AssignmentDates
    history: AttemptHistory
    manual_grades: list[ManualGradeRecord]
    regrade_requests: list[RegradeRequest]
    published_score: float | None  # the total that the student sees


@dataclass(frozen=True)
class StudentReport:
    student: gb.StudentRecord
    assignments: list[AssignmentReport]  # by due date
    score_changes: list[ScoreLogEntry]  # the latest `MAX_SCORE_CHANGES`


def search_students(gradebook: gb.Gradebook, query: str) -> list[gb.StudentRecord]:
    """Return the students whose id, name or email contains every word of `query`."""
    records = gb.load_students(gradebook)
    if not (words := _normalise_text(query).replace(",", " ").split()):
        return records
    texts = (
        _normalise_text(
            f"{each.id} {each.first_name or ''} {each.last_name or ''} {each.email or ''}"
        )
        for each in records
    )
    pairs = zip(records, texts, strict=True)
    return [record for record, text in pairs if all(word in text for word in words)]


def _normalise_text(text: str) -> str:
    """Remove case and accents."""
    if text.isascii():
        return text.lower()
    decomposed = unicodedata.normalize("NFKD", text.casefold())
    return "".join(each for each in decomposed if not unicodedata.combining(each))


def load_selection_warnings(
    gradebook: gb.Gradebook, assignment: str | None
) -> dict[str, list[gb.AssignmentGrade]]:
    """Return the grades with a `selection_warning` by student, on `assignment` or on all."""
    warnings = defaultdict(list)
    with gradebook.read_transaction():
        attempts = gb.load_attempts(gradebook, assignment)
        counts = Counter((each.assignment, each.student) for each in attempts)
        students = {
            each.student
            for each in attempts
            if counts[each.assignment, each.student] > 1 and not has_work(each)
        }
        for grade in gb.load_assignment_grades(gradebook, assignment, students):
            if grade.selection_warning:
                warnings[grade.student].append(grade)
    return dict(warnings)


def find_student(gradebook: gb.Gradebook, raw_id: str) -> gb.StudentRecord:
    for record in gb.load_students(gradebook, gb.resolve_student_ids(gradebook, [raw_id]).values()):
        return record
    raise NotFoundError(f"There is no student {raw_id[:128]!r}.")


def load_student_report(gradebook: gb.Gradebook, raw_id: str) -> StudentReport:
    with gradebook.read_transaction():
        student = find_student(gradebook, raw_id)
        dates = gb.load_assignment_dates(gradebook)
        requests = load_regrade_requests(gradebook, None, student.id)
        published_scores = {
            each.assignment: each.published_grade.score
            for each in load_progress(gradebook, student.id)
            if each.published_grade and not each.published_grade.is_held
        }
        reports = []
        for grade in gb.load_assignment_grades(gradebook, None, [student.id]):
            history = load_attempt_history(gradebook, grade)
            reports.append(
                AssignmentReport(
                    grade,
                    dates[grade.assignment],
                    history,
                    load_manual_grade_records(gradebook, grade, history),
                    [each for each in requests if each.assignment == grade.assignment],
                    published_scores.get(grade.assignment),
                )
            )
        changes = load_score_log(gradebook, student=student.id, limit=MAX_SCORE_CHANGES)
    return StudentReport(student, reports, changes)
