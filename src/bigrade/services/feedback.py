"""Writes feedback pages to feedback/<student>/<assignment>/."""

from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from bigrade.gradebook import Gradebook, load_assignment_grades, load_metadata_files
from bigrade.gradebook.filesystem import delete_feedback
from bigrade.gradebook.lost_files import find_lost_files
from bigrade.grading.backends.base import Backend
from bigrade.models.phrases import format_truncated_list
from bigrade.reporting.rendering.feedback import FeedbackRenderer
from bigrade.services.grading.execution import ProgressCallback, ignore_progress
from bigrade.services.grading.formatting import format_refresh
from bigrade.services.grading.freshness import (
    RefreshReport,
    regrade_earlier_assignments,
    regrade_stale_work,
)

STUDENTS_PER_TRANSACTION = 40  # on SQLite, a long transaction would block the TAs' writes


class FeedbackReport(Struct, frozen=True):
    directories: dict[str, Path]  # by student
    stale_students: list[str]  # they have no pages
    refresh: RefreshReport

    def format_lines(self) -> list[str]:
        """Return the lines on what was regraded or left out."""
        lines = format_refresh(self.refresh)
        if students := self.stale_students:
            names = format_truncated_list(students)
            lines.append(f"No feedback was written for {names}: the results may be out of date.")
        return lines


def generate_feedback(
    gradebook: Gradebook,
    assignment: str,
    backend: Backend | None,
    logins: Collection[str] | None = None,
    progress: ProgressCallback = ignore_progress,
) -> FeedbackReport:
    """Regrade the stale work of `logins`, or of the class, and then write their pages."""
    earlier_reports = regrade_earlier_assignments(gradebook, [assignment], backend, *logins or ())
    refresh = regrade_stale_work(gradebook, assignment, backend, *logins or (), progress=progress)
    refresh.score_changes = [
        change for each in (*earlier_reports, refresh) for change in each.score_changes
    ]
    directories = write_feedback(gradebook, assignment, logins)
    grades = load_assignment_grades(gradebook, assignment, logins)
    return FeedbackReport(directories, [each.student for each in grades if each.is_stale], refresh)


def write_feedback(
    gradebook: Gradebook, assignment: str, students: Collection[str] | None = None
) -> dict[str, Path]:
    """Write the pages of the graded `students`, and return the directories by student.

    The pages of a stale result are deleted. Those of a lost one stay, as they may be its only copy.
    """
    renderer, directories = FeedbackRenderer(gradebook, assignment), {}
    lost_ids = {attempt.id for attempt in find_lost_files(gradebook, assignment).results}
    student_ids = [
        grade.student
        for grade in load_assignment_grades(gradebook, assignment, students)
        if not (grade.attempt and grade.attempt.id in lost_ids)
    ]
    for start in range(0, len(student_ids), STUDENTS_PER_TRANSACTION):
        with gradebook.read_transaction():
            grades = load_assignment_grades(
                gradebook, assignment, student_ids[start : start + STUDENTS_PER_TRANSACTION]
            )
            # nbgrader's release_feedback reads timestamp.txt and the like from here.
            metadata_files = load_metadata_files(
                gradebook, [grade.attempt for grade in grades if grade.attempt]
            )
            for grade, pages in zip(grades, renderer.render_grades(grades), strict=True):
                if grade.is_stale or not (grade.attempt and pages):
                    delete_feedback(gradebook.course, assignment, [grade.student])
                    continue
                directory = (
                    gradebook.course.ensure_private_directory("feedback")
                    / grade.student
                    / assignment
                )
                files = {
                    f"{name}.html": html.encode(errors="replace") for name, html in pages.items()
                }
                _write_directory(directory, metadata_files[grade.attempt.id] | files)
                directories[grade.student] = directory
    return directories


def _write_directory(directory: Path, files: dict[str, bytes]) -> None:
    directory.mkdir(parents=True, exist_ok=True)
    for path in directory.iterdir():
        if path.suffix == ".html" and path.name not in files:
            path.unlink()
    for name, data in files.items():
        with suppress(FileNotFoundError):
            if (directory / name).read_bytes() == data:
                continue
        temporary_path = directory / f".{name}.new"
        temporary_path.write_bytes(data)
        temporary_path.replace(directory / name)
