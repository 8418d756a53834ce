"""The state that the Assignments page shows, whichever interface changed the course."""

import shutil

import pytest
from typer.testing import CliRunner

from bigrade import gradebook as gb
from bigrade.cli import app
from bigrade.gradebook.submission_counts import count_submissions, load_students_awaiting_review
from bigrade.services.jobs.records import list_jobs
from tests.courses import ASSIGNMENT

NOTEBOOK = "solutions/ps/sums.ipynb"


def run_command(instructor, *arguments):
    return CliRunner().invoke(app, ["--course", str(instructor.root), *arguments]).output


def test_a_copy_of_a_built_course_needs_no_comparison(instructor, service):
    assert "Build Up to date" in instructor.load_text()
    assert not list_jobs(service.course)


def test_course_without_records_is_compared_once_and_not_flagged(instructor, service):
    shutil.rmtree(instructor.root / ".bigrade/builds")
    assert all("Build Up to date" in instructor.load_text() for _ in range(2))
    assert len(list_jobs(service.course)) == 1


@pytest.mark.parametrize(
    ("name", "old", "new", "state"),
    [
        (NOTEBOOK, "Why?", "Why so?", "Source changed"),
        ("solutions/ps/data.txt", "released", "RELEASED", "Source changed"),
        (NOTEBOOK, "result += x", "result = result + x", "Up to date"),
        (NOTEBOOK, "### END SOLUTION", "", "Source does not build"),
    ],
)
def test_only_edits_that_a_build_would_release_are_flagged(instructor, name, old, new, state):
    instructor.load_text()
    instructor.replace_text(name, old, new)
    assert f"Build {state}" in instructor.load_text()
    assert f"Build        {state}" in run_command(instructor, "status")


def test_commands_update_the_page(instructor):
    shutil.rmtree(instructor.root / "assignments")
    assert "Never built" in instructor.load_text()
    instructor.replace_text("solutions/ps/data.txt", "released", "corrected")
    run_command(instructor, "build")
    text = instructor.load_text()
    assert "Up to date" in text and "Release out of date" in text and "data.txt" in text
    instructor.replace_text("solutions/ps/data.txt", "corrected", "corrected again")
    assert "has changes that are not built" in run_command(instructor, "release", ASSIGNMENT)
    assert "Release Released" in instructor.load_text()


def test_new_executable_bit_outdates_the_release(instructor):
    for directory in ("solutions", "assignments"):
        (instructor.root / directory / "ps/data.txt").chmod(0o755)
    assert "Release out of date" in instructor.load_text()


def test_tas_see_the_state_and_no_buttons(instructor, service):
    service.submit_attempt()
    service.grade_pending()
    html = service.get("ta", "assignments").text
    assert "1 waiting for TAs" in html and "students/ada#ps" in html and 'review/ps"' in html
    assert "<button" not in html and "/rename" not in html
    form = {"assignment": ASSIGNMENT, "step": "build"}
    assert service.post("ta", "assignments", data=form).status_code == 403


def test_counts_equal_those_of_the_derived_grades(service):
    gradebook = service.gradebook
    gb.enrol_students(gradebook, [gb.StudentRecord(name) for name in ("cy", "di", "ed", "flo")])
    for student in ("ada", "bob", "cy"):
        service.submit_attempt(student)
    service.grade_pending()
    service.set_manual_grade("ada")
    service.submit_attempt("di")
    for student in ("cy", "ed"):
        gb.set_excused(gradebook, ASSIGNMENT, student, True)

    grades = gb.load_assignment_grades(gradebook, ASSIGNMENT)
    statuses = [grade.status for grade in grades]
    assert count_submissions(gradebook, ASSIGNMENT) == (4, 1, 1)
    assert (statuses.count("missing"), statuses.count("pending")) == (1, 1)
    held = [grade.student for grade in grades if grade.is_held and grade.status != "pending"]
    assert load_students_awaiting_review(gradebook, ASSIGNMENT) == held == ["bob"]
