"""What students see of published grades, and what the instructor is told has changed."""

from datetime import UTC, datetime

import pytest

from bigrade import gradebook as gb
from bigrade.gradebook.attempt_choices import choose_attempt, compute_choice_version
from bigrade.gradebook.publication import (
    PublicationChanges,
    delete_publication,
    load_changes_since_publication,
    load_published_students,
    record_publication,
)
from bigrade.gradebook.publication_marks import load_attempt_manual_grades
from bigrade.gradebook.spec_registration import set_spec_digest
from bigrade.notebook.submission import Submission
from bigrade.services.exchange.student_progress import load_progress
from tests.gradebook.factories import (
    DAY,
    DUE,
    HOUR,
    POINTS,
    build_template,
    on_both_databases,
    submit_graded_attempt,
)

ANSWERS = {"mean": 1, "spread": 0.5, "essay": "text"}  # 6 points, and the essay's mark
PERFECT = {"mean": 1, "spread": 1, "essay": 1}


def get_visible_total(gradebook, student="ada", assignment="ps1"):
    (progress,) = load_progress(gradebook, student, assignment)
    grade = progress.published_grade
    return grade.score if grade and not grade.is_held else None


def mark_essay(gradebook, student="ada", score=1):
    grades = {student: gb.ManualGrade(score, "Good.")}
    gb.set_manual_grades(gradebook, "ps1", "essay", grades, actor="ta", replace_unseen=True)


def submit_same_files(gradebook, attempt, time=DUE):
    submission = Submission(attempt.student, gb.load_submission(gradebook, attempt).files)
    return gb.submit_attempt(gradebook, attempt.assignment, submission, time)


@pytest.fixture
def published_attempt(gradebook):
    """Ada's attempt, published with 7 points."""
    attempt = submit_graded_attempt(gradebook, "ada", DUE - DAY, **ANSWERS)
    mark_essay(gradebook)
    record_publication(gradebook, "ps1")
    return attempt


def test_same_files_change_nothing_even_if_published_before_grading(gradebook, published_attempt):
    submit_same_files(gradebook, published_attempt, DUE + DAY)
    assert get_visible_total(gradebook) == 7
    assert load_changes_since_publication(gradebook, "ps1") == PublicationChanges()
    record_publication(gradebook, "ps1")
    assert get_visible_total(gradebook) == 7


@on_both_databases
@pytest.mark.parametrize("time", [DUE, DUE - HOUR, None])
def test_other_files_wait_for_the_next_publication(gradebook, published_attempt, time):
    submit_graded_attempt(gradebook, "ada", time, **PERFECT)
    submit_graded_attempt(gradebook, "bob", time, **PERFECT)
    assert [get_visible_total(gradebook, student) for student in ("ada", "bob")] == [7, None]
    marks = load_attempt_manual_grades(gradebook, "ps1", gb.load_attempts(gradebook))
    assert marks[published_attempt.id]["essay"].comment == "Good."
    changes = load_changes_since_publication(gradebook, "ps1")
    assert changes.unpublished_students == ("ada", "bob")
    assert [(each.student, each.score) for each in changes.score_changes] == [("ada", (7, 10))]
    record_publication(gradebook, "ps1")
    assert [get_visible_total(gradebook, student) for student in ("ada", "bob")] == [10, 10]
    assert load_changes_since_publication(gradebook, "ps1") == PublicationChanges()


def test_attempt_with_nothing_to_grade_needs_no_publication(gradebook, published_attempt):
    submit_graded_attempt(gradebook, "ada", status="unreadable")
    (progress,) = load_progress(gradebook, "ada")
    assert (progress.is_last_attempt_empty, progress.standing_number) == (True, 1)
    assert get_visible_total(gradebook) == 7
    assert load_changes_since_publication(gradebook, "ps1").unpublished_students == ()


def test_mark_shows_at_once_and_is_listed(gradebook, published_attempt):
    mark_essay(gradebook, score=2)
    assert get_visible_total(gradebook) == 8
    change = gb.ScoreChange("ps1", "ada", (7, 8), {"essay": (1, 2)})
    assert load_changes_since_publication(gradebook, "ps1") == PublicationChanges((), (change,))


@on_both_databases
def test_new_graders_hide_only_totals_that_were_never_shown(gradebook, published_attempt):
    for student in ("bob", "cy"):
        submit_graded_attempt(gradebook, student, **ANSWERS)
    record_publication(gradebook, "ps1")
    mark_essay(gradebook, "bob")
    assert load_published_students(gradebook, "ps1") == {"ada", "bob"}
    set_spec_digest(gradebook, "ps1", "mended")
    mark_essay(gradebook, "cy")
    assert [get_visible_total(gradebook, s) for s in ("ada", "bob", "cy")] == [7, 7, None]
    assert load_progress(gradebook, "cy")[0].graded_attempt_number is None
    record_publication(gradebook, "ps1")
    assert load_published_students(gradebook, "ps1") == {"ada", "bob"}
    delete_publication(gradebook, "ps1")
    assert load_published_students(gradebook, "ps1") == set()


def test_added_question_leaves_a_shown_total_until_the_regrade(gradebook, published_attempt):
    set_spec_digest(gradebook, "ps1", "extended")
    gb.register_assignment(gradebook, build_template(points=POINTS | {"median": 5}))
    grade = load_progress(gradebook, "ada")[0].published_grade
    assert (grade.score, grade.max_score, grade.is_held) == (7, 10, False)
    assert list(grade.questions) == list(POINTS)


@pytest.mark.parametrize("is_ps1_published", [True, False])
@pytest.mark.parametrize("late_credit", [0.25, 1])
def test_slip_days_reveal_no_newer_score(open_gradebook, late_credit, is_ps1_published):
    due = {"ps1": "2027-03-01 12:00", "ps2": "2027-03-08 12:00"}
    gradebook = open_gradebook(due=due, late={"percent_per_day": 10, "slip_days": 1})
    gb.register_assignment(gradebook, build_template("ps2"))
    submit_graded_attempt(gradebook, "ada", mean=0.5, spread=1, essay=1)
    submit_graded_attempt(gradebook, "ada", DUE + 8 * DAY, to="ps2", **PERFECT)
    for assignment in ["ps1"] * is_ps1_published + ["ps2"]:
        record_publication(gradebook, assignment)
    submit_graded_attempt(gradebook, "ada", DUE + HOUR, mean=late_credit, spread=1, essay=1)
    is_better = late_credit == 1
    assert gb.find_assignment_grade(gradebook, "ps2", "ada").score == 10 - is_better
    assert get_visible_total(gradebook, assignment="ps2") == 10
    assert load_progress(gradebook, "ada")[-1].slip_days_left == 0
    changes = load_changes_since_publication(gradebook, "ps2")
    assert changes.unpublished_students == ("ada",) * is_better


def test_draft_stays_hidden_after_an_extension_that_the_student_used(gradebook):
    now = datetime.now(UTC)
    gb.set_due_date(gradebook, "ps1", now - 3 * DAY)
    for student in ("ada", "bob"):
        submit_graded_attempt(gradebook, student, now - 4 * DAY, mean=1, spread=0, essay=0)
        gb.set_extension(gradebook, "ps1", student, now + DAY)
    record_publication(gradebook, "ps1")
    submit_graded_attempt(gradebook, "ada", now - 2 * DAY, **PERFECT)
    for student in ("ada", "bob"):
        gb.set_extension(gradebook, "ps1", student, now - DAY)
    assert [get_visible_total(gradebook, student) for student in ("ada", "bob")] == [None, 4]


def test_attempt_chosen_by_staff_counts_once_it_is_published(gradebook, published_attempt):
    gradebook.course.get_solution_directory("ps1").mkdir(parents=True)
    (gradebook.course.get_solution_directory("ps1") / "work.ipynb").touch()
    for spread in (1, 0):
        submit_graded_attempt(gradebook, "ada", mean=1, spread=spread, essay=1)
    version = compute_choice_version(gb.load_attempts(gradebook), [])
    choose_attempt(
        gradebook, "ps1", "ada", 2, actor="ta", reason="Asked.", expected_version=version
    )
    assert get_visible_total(gradebook) == 7
    record_publication(gradebook, "ps1")
    (progress,) = load_progress(gradebook, "ada")
    assert (progress.graded_attempt_number, progress.published_grade.score) == (2, 10)
