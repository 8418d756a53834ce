"""Redirects nbgrader's generate_assignment, autograde and generate_feedback to bigrade.

nbgrader's extension point, the lists of preprocessors, comes too late. Before any of them runs,
its converter has copied a submission's files (following links, and blocking on a pipe), scored a
renamed notebook 0, and rejected one that does not parse. It also processes one student at a time.
Its commands and formgrader's buttons hard-code the converter classes, so the only hook is to wrap
their `start`. Any other course in the process still uses nbgrader's implementation.
"""

import atexit
from collections.abc import Callable, Iterable
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nbgrader.converters import Autograde, GenerateAssignment, GenerateFeedback, NbGraderException

from bigrade.course import Course
from bigrade.models.errors import (
    BigradeError,
    ConfigurationError,
    GradingError,
    NotFoundError,
    ValidationError,
)
from bigrade.stock.registry import is_registered, register_root

if TYPE_CHECKING:
    from bigrade.grading.backends.factory import BackendRegistry

_REQUIRED_SETTINGS = {
    "directory_structure": "{nbgrader_step}/{student_id}/{assignment_id}",
    "submitted_directory": "submitted",
    "autograded_directory": "autograded",
    "feedback_directory": "feedback",
}


def register_course(root: Path) -> None:
    register_root(root)
    _wrap_converter(GenerateAssignment, _generate_assignment)
    _wrap_converter(Autograde, _grade_submissions)
    _wrap_converter(GenerateFeedback, _generate_feedback)


@cache  # nbgrader runs its config file several times
def _wrap_converter(converter_class: Any, convert: Callable[[Any, Course, str], None]) -> None:
    stock_start = converter_class.start

    def start(converter: Any) -> None:
        course_directory = converter.coursedir
        root = Path(course_directory.root).resolve()
        if not is_registered(root):
            stock_start(converter)
            return
        try:
            for setting, value in _REQUIRED_SETTINGS.items():
                if getattr(course_directory, setting) != value:
                    raise ConfigurationError(
                        f"bigrade needs CourseDirectory.{setting} = {value!r}."
                    )
            course = Course.load(root)
            if course_directory.notebook_id != "*":
                converter.log.warning("bigrade takes an assignment whole: --notebook is ignored.")
            matching = [
                a for a in course.assignments if fnmatchcase(a, course_directory.assignment_id)
            ]
            assignments = matching or [course.require_assignment(course_directory.assignment_id)]
            for name, message in course.describe_nested_notebooks().items():
                if fnmatchcase(name, course_directory.assignment_id):
                    converter.log.warning("%s", message)
            errors = []
            for assignment in assignments:
                try:
                    convert(converter, course, assignment)
                except (BigradeError, OSError) as error:
                    errors.append(str(error))
            if errors:
                raise BigradeError("\n".join(dict.fromkeys(errors)))
        except (BigradeError, OSError) as error:
            converter.log.error("%s", error)
            raise NbGraderException(str(error)) from None

    converter_class.start = start


@cache
def _get_backend_registry() -> "BackendRegistry":
    """Return the backends of this process, so that formgrader's buttons reuse their workers.

    nbgrader owns the process and has no shutdown hook for a converter.
    """
    from bigrade.grading.backends.factory import BackendRegistry

    registry = BackendRegistry()
    atexit.register(registry.close)
    return registry


def _generate_assignment(converter: Any, course: Course, assignment: str) -> None:
    from bigrade.authoring.build import create_draft, list_stale_files, write_release
    from bigrade.reporting.messages.baseline import format_solution_warnings
    from bigrade.reporting.messages.score_changes import format_score_changes
    from bigrade.services.build import complete_build

    backend = _get_backend_registry().get_backend(course.settings.scheduler)
    draft = create_draft(course, assignment, backend, converter.config)
    for warning in draft.warnings:
        converter.log.warning("%s", warning)
    if (
        course.get_release_directory(assignment).exists()
        and not converter.force
        and list_stale_files(course, draft)
    ):
        converter.log.warning("Skipping %s, which has changed: use --force.", assignment)
        return
    converter.run_pre_convert_hook()
    warnings: list[str] = []
    if converter.no_database:
        write_release(course, draft)
    else:
        built = complete_build(course, draft, backend)
        warnings = format_solution_warnings(built.solution_check)
        warnings += format_score_changes(built.score_changes)
    converter.run_post_convert_hook()
    converter.log.info("Built %s", course.get_release_directory(assignment))
    for warning in warnings:  # formgrader shows no lower level
        converter.log.warning("%s", warning)


def _grade_submissions(converter: Any, course: Course, assignment: str) -> None:
    from bigrade.gradebook import Gradebook, load_assignment_grades, resolve_student_ids
    from bigrade.reporting.messages.baseline import format_solution_warnings
    from bigrade.reporting.messages.score_changes import format_score_changes
    from bigrade.services.grading.batch import grade_assignment
    from bigrade.services.grading.formatting import (
        format_grading_issues,
        format_losses,
        format_publication_notes,
    )

    if not converter.config.Execute.get("enabled", True):
        raise ValidationError("--no-execute would take the scores from the students' own files.")
    if converter.exclude_overwriting.get(assignment):
        raise ConfigurationError(
            "bigrade does not read Autograde.exclude_overwriting. List the files in "
            f"course_config.py: assignments = {{{assignment!r}: {{'editable_files': [...]}}}}"
        )
    submitters = [
        directory.name
        for directory in course.root.glob("submitted/[!.]*")
        if (directory / assignment).is_symlink() or (directory / assignment).exists()
    ]
    students = _select_students(converter, submitters)
    if not students:
        raise NotFoundError(
            f"Nothing matches submitted/{converter.coursedir.student_id}/{assignment}."
        )
    with Gradebook(course) as gradebook:
        if not converter.create_student and (
            unknown := set(students) - resolve_student_ids(gradebook, students).keys()
        ):
            raise NotFoundError(f"The gradebook has no student {', '.join(sorted(unknown))}.")
        converter.run_pre_convert_hook()
        selection = [] if len(students) == len(submitters) > 1 else students
        backend = _get_backend_registry().get_backend(course.settings.scheduler)
        report = grade_assignment(
            course, assignment, *selection, backend=backend, force=converter.force
        )
        converter.run_post_convert_hook()
        for grade in load_assignment_grades(gradebook, assignment, students):
            if grade.status in ("needs_review", "unreadable"):
                converter.log.warning(
                    "%s: %s: %r", grade.student, grade.status, "; ".join(grade.notes)
                )
            elif grade.score is not None:
                suffix = " so far" if grade.is_held else ""
                converter.log.info(
                    "%s: %g / %g%s", grade.student, grade.score, grade.max_score, suffix
                )
    _log_warnings(converter, format_score_changes(report.score_changes))
    _log_warnings(converter, format_publication_notes(assignment, report))
    _log_warnings(converter, format_solution_warnings(report.solution_check))
    _log_warnings(converter, format_grading_issues(report.issues))
    _log_warnings(converter, format_losses(assignment, report.losses))
    if report.errors:
        raise GradingError(f"Not graded: {' '.join(report.errors)}")


def _generate_feedback(converter: Any, course: Course, assignment: str) -> None:
    """Overwrite the pages even without --force: they are cheap, and a stale one misleads."""
    from bigrade.gradebook import Gradebook, load_students
    from bigrade.services.feedback import generate_feedback

    converter.run_pre_convert_hook()
    with Gradebook(course) as gradebook:
        student_ids = [student.id for student in load_students(gradebook)]
        students = _select_students(converter, student_ids)
        directories = {}
        if students:
            backend = _get_backend_registry().get_backend(course.settings.scheduler)
            selection = None if len(students) == len(student_ids) else students
            report = generate_feedback(gradebook, assignment, backend, selection)
            _log_warnings(converter, report.format_lines())
            directories = report.directories
    if not directories:
        raise NotFoundError(f"No graded work on {assignment} matches. Run autograde first.")
    converter.run_post_convert_hook()
    for directory in directories.values():
        converter.log.info("Wrote %s", directory)


def _log_warnings(converter: Any, lines: Iterable[str]) -> None:
    for line in lines:
        converter.log.warning("%s", "".join(filter(str.isprintable, line)))


def _select_students(converter: Any, students: Iterable[str]) -> list[str]:
    """Return the `students` that match --student and are not in `student_id_exclude`."""
    pattern = converter.coursedir.student_id.casefold()
    excluded = converter.coursedir.student_id_exclude.casefold().split(",")
    return sorted(
        student
        for student in students
        if (name := student.casefold()) not in excluded
        and (name == pattern or fnmatchcase(name, pattern))
    )
