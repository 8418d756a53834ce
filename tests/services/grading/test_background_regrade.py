"""The background grader notices changed graders and files by itself."""

import math

import pytest

from bigrade import gradebook as gb
from bigrade.gradebook import directory_scan
from bigrade.gradebook.assignment_removal import set_removed
from bigrade.gradebook.publication import delete_publication, record_publication
from bigrade.gradebook.score_changes import load_score_log
from bigrade.notebook.submission import Submission
from bigrade.services import background_grader, change_detection
from bigrade.services.background_grader import BackgroundGrader
from bigrade.services.grading.regrade import RegradeState, load_regrade_state
from bigrade.services.runtime import CourseRuntime
from tests.courses import ASSIGNMENT, StudentWork
from tests.gradebook.factories import DUE
from tests.services.grading.graded_class import (
    BOB_CHANGE,
    change_graders,
    load_shown_scores,
    load_totals,
)


@pytest.fixture
def grader(graded, monkeypatch):
    monkeypatch.setattr(change_detection, "DEBOUNCE_SECONDS", 0)
    monkeypatch.setattr(change_detection, "MAX_CPU_SHARE", math.inf)
    monkeypatch.setattr(change_detection, "MAX_SCAN_SECONDS", math.inf)
    monkeypatch.setattr(directory_scan, "CTIME_RESOLUTION_NS", 0)
    runtime = CourseRuntime(graded.course)
    with runtime.gradebook:
        yield BackgroundGrader(runtime)


def run_until_idle(grader):
    """Run the loop until three polls find nothing to do. A change is reported at its second."""
    idle_count = 0
    for _ in range(30):
        grader.grade_pending()
        idle_count = 0 if grader.refresh_stale_work() else idle_count + 1
        if idle_count == 3:
            return
    pytest.fail("The grader never became idle.")


def test_regrades_unpublished_work_and_logs_it(graded, gradebook, grader):
    run_until_idle(grader)
    change_graders(graded)
    run_until_idle(grader)
    assert load_totals(gradebook) == {"ann": 8, "bob": 8}
    entry = load_score_log(gradebook)[0]
    assert (entry.actor, entry.change) == (gb.SYSTEM_ACTOR, BOB_CHANGE)


def test_proposes_the_regrade_of_published_work(graded, gradebook, grader):
    record_publication(gradebook, ASSIGNMENT)
    change_graders(graded)
    run_until_idle(grader)
    assert load_totals(gradebook) == {"ann": 8, "bob": None}
    assert load_shown_scores(gradebook) == {"ann": 8, "bob": 7}
    assert load_regrade_state(gradebook, ASSIGNMENT) == RegradeState(1, 1)
    delete_publication(gradebook, ASSIGNMENT)
    run_until_idle(grader)
    assert load_totals(gradebook) == {"ann": 8, "bob": 8}


def test_imports_new_and_replaced_directories(graded, gradebook, grader):
    run_until_idle(grader)
    graded.write_submission("ann", half="half = 2")
    graded.write_submission("cy")
    (graded.root / "submitted/invalid\tid/ps").mkdir(parents=True)
    run_until_idle(grader)
    scores = {each.student: each.score for each in gb.load_assignment_grades(gradebook)}
    assert scores == {"ann": 7, "bob": 7, "cy": 7}


def test_ignores_edits_that_are_in_progress(graded, gradebook, grader, monkeypatch):
    monkeypatch.setattr(change_detection, "DEBOUNCE_SECONDS", math.inf)
    monkeypatch.setattr(directory_scan, "CTIME_RESOLUTION_NS", 10**15)
    attempts = gb.load_attempts(gradebook)
    change_graders(graded)
    graded.write_submission("cy")
    run_until_idle(grader)
    assert gb.load_attempts(gradebook) == attempts


def test_grades_a_new_attempt_between_chunks(graded, gradebook, grader, monkeypatch):
    monkeypatch.setattr(background_grader, "get_cpu_count", lambda: 1)
    change_graders(graded)
    for _ in range(10):
        if load_regrade_state(gradebook, ASSIGNMENT).stale_count == 2:
            grader.refresh_stale_work()
    files = StudentWork(graded.course).to_submission().files
    gb.submit_attempt(gradebook, ASSIGNMENT, Submission("cy", files), DUE)
    grader.grade_pending()
    assert gb.find_assignment_grade(gradebook, ASSIGNMENT, "cy").score == 7
    assert load_regrade_state(gradebook, ASSIGNMENT).stale_count == 1


def test_skips_a_removed_assignment(graded, gradebook, grader):
    attempts = gb.load_attempts(gradebook)
    set_removed(gradebook, ASSIGNMENT, True)
    change_graders(graded)
    graded.write_submission("cy")
    run_until_idle(grader)
    assert gb.load_attempts(gradebook) == attempts
