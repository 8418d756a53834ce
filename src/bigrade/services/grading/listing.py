"""Loads what `bigrade grades` shows."""

from msgspec import Struct

from bigrade import gradebook as gb
from bigrade.course import Course
from bigrade.models.errors import NotFoundError
from bigrade.models.phrases import format_suggestion
from bigrade.services.grading.freshness import RefreshReport, refresh_assignment


class GradeDetails(Struct, frozen=True):
    """One student's grade, with the responses that count and every attempt."""

    grade: gb.AssignmentGrade
    responses: list[gb.StudentResponse]
    attempts: list[gb.Attempt]


class GradeListing(Struct, frozen=True):
    grades: list[gb.AssignmentGrade]
    details: GradeDetails | None  # if one student was requested, and has an attempt
    refresh: RefreshReport


def load_grade_listing(course: Course, assignment: str, login: str | None = None) -> GradeListing:
    """Return the grades of the class, or of the student with `login`. Stale ones are held."""
    course.require_assignment(assignment)
    logins = [login] if login else []
    with gb.Gradebook(course) as gradebook:
        refresh = refresh_assignment(gradebook, assignment, *logins)
        grades = gb.load_assignment_grades(gradebook, assignment, logins or None)
        if login and not grades:
            student_ids = {student.id for student in gb.load_students(gradebook)} - {login}
            suggestion = format_suggestion(login, student_ids)
            raise NotFoundError(
                f"The gradebook has nothing for {login} on {assignment}.{suggestion}"
            )
        details = _load_details(gradebook, grades[0]) if login and grades[0].attempt else None
    return GradeListing(grades, details, refresh)


def _load_details(gradebook: gb.Gradebook, grade: gb.AssignmentGrade) -> GradeDetails:
    responses = gb.load_responses(gradebook, grade.assignment, None, [grade.student])
    attempts = gb.load_attempts(gradebook, grade.assignment, [grade.student])
    return GradeDetails(grade, list(responses), attempts)
