"""What a course supplies for the grading of one assignment."""

from msgspec import Struct

from bigrade.course import Limits
from bigrade.notebook.template import AssignmentTemplate


class GradingInputs(Struct, frozen=True):
    """The fields of a `GradingSpec` that are read from the course."""

    course_id: str
    template: AssignmentTemplate
    released_files: dict[str, bytes]  # other than the notebooks
    grader_files: dict[str, bytes]  # graders/ and reference/, by path relative to the course
    secret: str
    limits: Limits
    preload: tuple[str, ...]
    configured_limits: tuple[str, ...]  # the names of the limits that the baseline must not raise
    executables: tuple[str, ...]  # paths in `released_files`
    editable_files: tuple[str, ...]  # released files of which the student's copy is graded
    solution_files: dict[str, bytes]  # the solution's copy of each editable file, if it differs
    hidden_test_files: dict[str, bytes]  # released files before their hidden tests were removed
    data_directories: tuple[str, ...]
