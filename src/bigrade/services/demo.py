"""Copies a course to a scratch directory, and grades a simulated class in the copy."""

import shutil
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path
from pprint import pformat

import msgspec

from bigrade import gradebook as gb
from bigrade.authoring.build import create_drafts, install_draft
from bigrade.authoring.scaffold import STARTER_DIRECTORY, copy_course_files, require_empty_directory
from bigrade.authoring.simulation import write_simulated_class
from bigrade.course import Course
from bigrade.course.settings import CONFIG_FILE_NAME
from bigrade.grading.backends.base import Backend
from bigrade.grading.backends.local import LocalBackend, get_cpu_count
from bigrade.grading.spec import GradingSpec
from bigrade.models.errors import ValidationError
from bigrade.services.feedback import write_feedback
from bigrade.services.grading.batch import grade_assignment
from bigrade.services.grading.preparation import prepare_grading_spec
from bigrade.services.lms.grades_csv import format_grades_csv

CLASS_SIZE = 24
GRADES_FILENAME = "grades.csv"
SIMULATED_TA = "simulated-ta"
MANUALLY_GRADED_FRACTION = 0.75  # of the class; the rest remains in the review queue

_COPIED_ENTRIES = (
    "solutions",
    "reference",
    "graders",
    "nbgrader_config.py",
    "autotests.yml",
    "pytest.ini",
)

# Receives the assignment, the current stage and the count of graded submissions.
ProgressCallback = Callable[[str, str, int], None]


def run_demo(
    source: Course | None,
    directory: Path,
    student_count: int = CLASS_SIZE,
    progress: ProgressCallback = lambda *_: None,
) -> Course:
    """Run the demo in `directory`, on a copy of `source` or of the starter course."""
    course = copy_course(source or Course.load(STARTER_DIRECTORY), directory)
    with LocalBackend() as backend:
        _build_course(course, backend, progress)
        _grade_simulated_classes(course, backend, student_count, progress)
    return course


def _build_course(course: Course, backend: Backend, progress: ProgressCallback) -> None:
    for assignment in course.assignments:
        progress(assignment, "building", 0)
    for draft in create_drafts(course, course.assignments, backend):
        assignment = draft.template.assignment
        if not draft.template.questions:
            raise ValidationError(f"There is nothing to grade in {assignment}: no cell has points.")
        install_draft(course, draft)
        progress(assignment, "built", 0)


def _grade_simulated_classes(
    course: Course, backend: Backend, student_count: int, progress: ProgressCallback
) -> None:
    def process_assignment(assignment: str) -> str:
        _simulate_and_grade(
            gradebook, assignment, backend, student_count, partial(progress, assignment)
        )
        return assignment

    # A small class is graded about as fast as a worker starts, so assignments run in parallel.
    with gb.Gradebook(course) as gradebook, ThreadPoolExecutor(get_cpu_count()) as executor:
        # Pages are written in order, since slip days carry over from one assignment to the next.
        for assignment in executor.map(process_assignment, course.assignments):
            write_feedback(gradebook, assignment)
            progress(assignment, "done", student_count)
        table = format_grades_csv(gradebook, gb.load_assignment_grades(gradebook))
    (course.root / GRADES_FILENAME).write_text(table, encoding="utf-8")


def copy_course(source: Course, directory: Path) -> Course:
    """Copy the teaching material of `source`, with deadlines in the past weeks and no records."""
    if not source.assignments:
        raise ValidationError(
            "There is nothing to grade: no directory in solutions/ has a notebook."
        )
    source_paths = [*(source.root / name for name in _COPIED_ENTRIES), *source.root.glob("*.ipynb")]
    if any(directory.resolve().is_relative_to(part) for part in source_paths):
        raise ValidationError(
            f"{directory} is inside what the demo copies. Name another directory."
        )
    require_empty_directory(directory)
    directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    for path in source_paths:
        if path.is_dir():
            copy_course_files(path, directory / path.name)
        elif path.exists():
            shutil.copyfile(path, directory / path.name)
    today = datetime.now(source.settings.zone)
    due = {
        assignment: f"{today - timedelta(weeks=weeks):%Y-%m-%d} 23:59"
        for weeks, assignment in enumerate(reversed(source.assignments), 1)
    }
    # The settings are regenerated, so that the copy cannot open the real gradebook.
    settings = msgspec.to_builtins(source.settings) | {
        "due": due,
        "database": None,
        "scheduler": None,
        "data_directories": source.data_directories,
    }
    # A time limit that is written out is no longer raised to suit the solution.
    settings["limits"] = {
        name: settings["limits"][name] for name in settings.pop("_configured_limits")
    }
    lines = "".join(f"{name} = {pformat(value)}\n" for name, value in settings.items())
    (directory / CONFIG_FILE_NAME).write_text(
        f'"""The settings of a demo."""\n\n{lines}', encoding="utf-8"
    )
    return Course.load(directory)


def _simulate_and_grade(
    gradebook: gb.Gradebook,
    assignment: str,
    backend: Backend,
    student_count: int,
    progress: Callable[[str, int], None],
) -> None:
    course = gradebook.course
    progress("simulating", 0)
    spec = prepare_grading_spec(gradebook, assignment)
    students = write_simulated_class(
        course,
        assignment,
        student_count,
        due=gradebook.configured_due_dates[assignment],
        spec=spec,
        backend=backend,
    )
    gb.enrol_students(
        gradebook,
        [
            gb.StudentRecord(simulated.student, simulated.first_name, simulated.last_name)
            for simulated in students
        ],
    )
    progress("grading", 0)
    grade_assignment(
        course,
        assignment,
        backend=backend,
        jobs=max(1, get_cpu_count() // len(course.assignments)),
        progress=lambda graded_count, _: progress("grading", graded_count),
    )
    _set_manual_grades_by_length(
        gradebook,
        spec,
        [
            simulated.student
            for simulated in students[: round(student_count * MANUALLY_GRADED_FRACTION)]
        ],
    )
    progress("feedback", student_count)


def _set_manual_grades_by_length(
    gradebook: gb.Gradebook, spec: GradingSpec, students: list[str]
) -> None:
    """Simulate a TA. A simulated written answer is a prefix of the model answer."""
    assignment = spec.template.assignment
    model_answers = {
        (notebook.name, cell.released.grade_id): cell.full_source
        for notebook in spec.template.notebooks
        for cell in notebook.cells
    }
    for question in spec.template.questions:
        if question.kind != "manual":
            continue
        manual_grades = {}
        for response in gb.load_responses(
            gradebook, assignment, question.id, students, unscored_only=True
        ):
            model_answer = model_answers[question.notebook, question.grade_id]
            is_complete = len(response.source) > 0.7 * len(model_answer)
            comment = "Clear and complete." if is_complete else "A good start. Finish the argument."
            score = question.points if is_complete else question.points / 2
            manual_grades[response.student] = gb.ManualGrade(score, f"{comment} *(simulated)*")
        if manual_grades:
            gb.set_manual_grades(
                gradebook, assignment, question.id, manual_grades, actor=SIMULATED_TA
            )
