"""Queries an assignment's graders for the questions they check and the files they generate."""

from bigrade.course import Course
from bigrade.grading.backends.base import Backend
from bigrade.grading.requests import GraderDeclarations, ListDeclarations
from bigrade.grading.spec import build_grading_spec, get_grader_paths
from bigrade.notebook.template import AssignmentTemplate


def load_grader_declarations(
    course: Course, assignment: str, backend: Backend
) -> GraderDeclarations:
    if not any((course.root / path).exists() for path in get_grader_paths(assignment)):
        return GraderDeclarations({}, {}, {})
    spec = build_grading_spec(course, AssignmentTemplate(assignment, (), ()))
    return backend.query_graders(spec, ListDeclarations())
