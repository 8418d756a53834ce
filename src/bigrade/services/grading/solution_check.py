"""Grades an assignment's own solution, for `build` and `release`."""

from bigrade.course import Course
from bigrade.gradebook import Gradebook
from bigrade.grading.backends.base import Backend
from bigrade.grading.baseline import SolutionCheck
from bigrade.grading.baseline_cache import attach_baseline
from bigrade.models.errors import BigradeError
from bigrade.services.grading.preparation import prepare_grading_spec


def check_solution(course: Course, assignment: str, backend: Backend) -> SolutionCheck:
    """Errors are returned, since `build` and `release` also work where grading does not."""
    try:
        with Gradebook(course) as gradebook:
            spec = prepare_grading_spec(gradebook, assignment)
        return SolutionCheck(assignment, attach_baseline(course, spec, backend).baseline)
    except BigradeError as error:
        return SolutionCheck(assignment, error=str(error))
