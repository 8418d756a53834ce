"""The steps that the Assignments page starts, with their previews."""

import os
import shutil

import pytest

from bigrade import gradebook as gb
from bigrade.services.jobs import launcher
from tests.courses import ASSIGNMENT
from tests.web.assignments.test_states import NOTEBOOK, run_command
from tests.web.course_service import WRONG_TOTAL_SOURCE

pytestmark = pytest.mark.slow

GRADERS = "graders/test_ps.py"
LENIENT_TEST = ("student.agrees_on(numbers(rng, -99))", "student.agrees_on(numbers(rng))")


def get_score(service, student="ada"):
    return gb.find_assignment_grade(service.gradebook, ASSIGNMENT, student).score


@pytest.fixture
def published(instructor, service):
    """Ada has seen 7 of 8: she lost a point on `total`."""
    average = "def average(xs):\n    return sum(xs) / len(xs)"
    service.submit_attempt(total=WRONG_TOTAL_SOURCE, average=average)
    service.grade_pending()
    assert instructor.get_primary_label() == "Open Review"
    service.set_manual_grade()
    assert instructor.get_primary_label() == "Publish grades"
    assert "1 grade returned" in instructor.run_step("publish")
    assert "Nothing to do" in instructor.load_text() and get_score(service) == 7


def test_fix_goes_through_build_check_and_release(instructor, service):
    instructor.replace_text("solutions/ps/data.txt", "released", "corrected")
    assert instructor.get_primary_label() == "Build"
    assert "has changes that are not built" in instructor.run_step("release")
    assert "Built assignments/ps: 5 questions, 8 points." in instructor.run_step("build")
    assert instructor.get_primary_label() == "Check"
    assert "Checks passing" in instructor.run_step("check")
    assert instructor.get_primary_label() == "Release again"
    assert "Released ps" in instructor.run_step("release")
    assert service.create_client("ada").fetch_assignment(ASSIGNMENT)["data.txt"] == b"corrected"
    instructor.replace_text(GRADERS, "One half.", "A half.")
    assert "Not checked since the last change" in instructor.load_text()


def test_failing_check_is_shown_and_release_asks_first(instructor, service):
    instructor.replace_text(NOTEBOOK, "[word] * n", "[word]")
    run_command(instructor, "check")
    service.create_client("prof").withdraw_assignment(ASSIGNMENT)
    text = instructor.load_text()
    assert "Checks failing" in text and "repeat" in text

    assert "The checks of ps fail." in instructor.run_step("release")
    assert not gb.load_assignment_dates(service.gradebook)[ASSIGNMENT].released_at
    assert "Released ps" in instructor.confirm_job()


def test_regrade_applies_only_what_it_showed(instructor, service, published):
    instructor.replace_text(GRADERS, *LENIENT_TEST)
    assert "1 graded by older tests" in instructor.load_text()
    assert "ada ps 7 8 total 1 → 2 published" in instructor.run_step("regrade")
    assert get_score(service) == 7

    marks = {"ada": gb.ManualGrade(0)}
    gb.set_manual_grades(
        service.gradebook, ASSIGNMENT, "why", marks, actor="ta", replace_unseen=True
    )
    text = instructor.confirm_job()
    assert "nothing was applied" in text and "ada ps 6 7" in text and get_score(service) == 6

    assert "This moved 1 score" in instructor.confirm_job() and get_score(service) == 7
    assert "prof" in instructor.load_text(f"changes?action={instructor.job_path[5:]}")


def test_regrade_names_the_marks_that_it_would_outdate(instructor, service, published):
    marks = {"ada": gb.ManualGrade(1.5)}
    gb.set_manual_grades(service.gradebook, ASSIGNMENT, "total", marks, actor="ta")
    instructor.replace_text(GRADERS, *LENIENT_TEST)
    assert "1 mark would be outdated, and return to the TAs' queue: ada (total)" in (
        instructor.run_step("regrade")
    )
    instructor.confirm_job()
    assert "1 waiting for TAs" in instructor.load_text()


def test_publish_asks_before_it_applies_a_regrade(instructor, service, published):
    instructor.replace_text(GRADERS, *LENIENT_TEST)
    assert "ada ps 7 8" in instructor.run_step("publish")
    assert "7 / 8" in instructor.load_text("work", "ada")
    instructor.confirm_job()
    assert "8 / 8" in instructor.load_text("work", "ada")


def test_publish_asks_before_it_replaces_a_seen_score(instructor, service, published):
    service.submit_attempt()
    service.grade_pending()
    assert "Results changed since publishing" in instructor.load_text()
    assert instructor.get_primary_label() == "Publish again"
    assert "ada ps 7 8" in instructor.run_step("publish")
    assert "7 / 8" in instructor.load_text("work", "ada")
    assert "Publication Published" in instructor.confirm_job()
    assert "8 / 8" in instructor.load_text("work", "ada")


def test_build_asks_before_it_reweights_published_scores(instructor, service, published):
    instructor.set_points("why", 3)
    text = instructor.run_step("build")
    assert "would move 1 published score" in text and "ada ps 7 9 why 1 → 3" in text
    assert get_score(service) == 7 and "Source changed" in instructor.load_text()

    instructor.set_points("why", 4)
    text = instructor.confirm_job()
    assert "nothing was applied" in text and get_score(service) == 7
    assert "This moved 1 score Student" in instructor.confirm_job() and get_score(service) == 10


def test_build_command_lists_moved_scores_and_grade_repeats_them(instructor, published):
    instructor.set_points("test_repeat", 4)
    assert "ada on ps 7 -> 9 (repeat 2 -> 4)" in run_command(instructor, "build")
    assert "ada: 7 -> 9" in run_command(instructor, "grade", ASSIGNMENT)


def test_running_job_replaces_the_buttons_and_blocks_other_actions(
    instructor, service, monkeypatch
):
    descriptors = []
    monkeypatch.setattr(launcher, "_start_process", lambda _, fd: descriptors.append(os.dup(fd)))
    assert "Cancel" in instructor.run_step("build")
    html = service.get("prof", "assignments").text
    assert "prof is running “Build ps”" in html and "<button" not in html
    for form in ({"step": "check"}, {"action": "withdraw"}):
        response = service.post("prof", "assignments", data=form | {"assignment": ASSIGNMENT})
        assert response.status_code == 400 and "Wait for it" in response.text

    os.close(descriptors[0])
    assert "Interrupted" in instructor.load_text() and "Run again" in instructor.load_text(
        instructor.job_path
    )


def test_rename_remove_and_restore(instructor, service, published):
    refusal = service.post("prof", "assignments/ps/rename", data={"name": "a/b"})
    assert refusal.status_code == 400 and "cannot name an assignment" in refusal.text
    assert "Renamed ps to hw 1" in instructor.post_job("assignments/ps/rename", name="hw 1")
    assert "its grades are published" in instructor.load_text("assignments/hw%201/remove")
    assert "ada hw 1 7 –" in instructor.post_job("assignments/hw%201/remove")
    assert "hw 1 Removed" in instructor.load_text()
    assert "Restored hw 1" in instructor.post_job("assignments/hw%201/restore")

    shutil.rmtree(instructor.root / "solutions/hw 1")
    assert "hw 1 Vanished from solutions/" in instructor.load_text()
