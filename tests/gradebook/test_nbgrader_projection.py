import shutil

import pytest

from bigrade import gradebook as gb
from bigrade.course.dates import parse_timestamp
from tests.gradebook.factories import (
    DAY,
    DUE,
    HOUR,
    on_both_databases,
    open_nbgrader_gradebook,
    save_in_formgrader,
    submit_graded_attempt,
)


def load_nbgrader_summary(gradebook):
    with open_nbgrader_gradebook(gradebook) as stock:
        submission = stock.find_submission("ps1", "ann")
        return submission.score, submission.late_submission_penalty, submission.total_seconds_late


def get_autograded_path(gradebook):
    return gradebook.course.root / "autograded/ann/ps1"


@on_both_databases
def test_projects_scores_lateness_and_penalty(gradebook):
    submit_graded_attempt(gradebook, "ann", DUE + DAY + HOUR, mean=1, spread=0.5, essay="Because.")
    with open_nbgrader_gradebook(gradebook) as stock:
        assert stock.find_submission("ps1", "ann").needs_manual_grade
    gb.set_manual_grades(gradebook, "ps1", "essay", {"ann": gb.ManualGrade(2, "Good.")}, actor="ta")
    assert load_nbgrader_summary(gradebook) == (8, 1.6, 90_000)
    gb.set_extension(gradebook, "ps1", "ann", DUE + DAY)
    assert load_nbgrader_summary(gradebook) == (8, 0.8, 3600)
    gb.set_due_date(gradebook, "ps1", DUE - DAY)  # does not move her extended deadline
    assert load_nbgrader_summary(gradebook) == (8, 0.8, 3600)
    with open_nbgrader_gradebook(gradebook) as stock:
        assert not stock.find_submission("ps1", "ann").needs_manual_grade
        assert stock.find_comment("essay", "work", "ps1", "ann").comment == "Good."


@on_both_databases
def test_applies_due_date_and_extension_set_through_nbgrader(gradebook):
    submit_graded_attempt(gradebook, "ann", DUE + 2 * DAY, mean=1)
    with open_nbgrader_gradebook(gradebook) as stock:
        stock.update_or_create_assignment("ps1", duedate="2027-03-02 12:00:00 UTC")
    assert gb.find_assignment_grade(gradebook, "ps1", "ann").seconds_late == 86_400
    with open_nbgrader_gradebook(gradebook) as stock:
        stock.grant_extension("ps1", "ann", hours=23)
    assert gb.find_assignment_grade(gradebook, "ps1", "ann").seconds_late == 3600
    gb.update_nbgrader_projection(gradebook)
    assert (
        gb.find_assignment_grade(gradebook, "ps1", "ann").seconds_late
        == load_nbgrader_summary(gradebook)[2]
        == 3600
    )
    gb.set_extension(gradebook, "ps1", "ann", None)
    assert (
        gb.find_assignment_grade(gradebook, "ps1", "ann").seconds_late
        == load_nbgrader_summary(gradebook)[2]
        == 86_400
    )


def test_autograded_directory_contains_the_attempt_that_counts(gradebook):
    submit_graded_attempt(gradebook, "ann", mean=1, spread=0.9)
    submit_graded_attempt(gradebook, "ann", DUE + HOUR, mean=1, spread=1)
    assert "0.9" in (get_autograded_path(gradebook) / "work.ipynb").read_text()
    assert parse_timestamp((get_autograded_path(gradebook) / "timestamp.txt").read_bytes()) == DUE
    gb.set_extension(gradebook, "ps1", "ann", DUE + DAY)
    assert "0.9" not in (get_autograded_path(gradebook) / "work.ipynb").read_text()
    assert load_nbgrader_summary(gradebook) == (8, 0, 0)
    assert [path.name for path in get_autograded_path(gradebook).parent.iterdir()] == ["ps1"]


def test_formgrader_edit_can_change_which_attempt_counts(gradebook):
    submit_graded_attempt(gradebook, "ann", mean=1, spread=0.9)
    submit_graded_attempt(gradebook, "ann", DUE + HOUR, mean=1, spread=1)
    save_in_formgrader(gradebook, "ann", "test_spread", 0)
    assert gb.find_assignment_grade(gradebook, "ps1", "ann").score == 7.2
    gb.update_nbgrader_projection(gradebook)
    assert gb.find_assignment_grade(gradebook, "ps1", "ann").score == 7.2
    assert load_nbgrader_summary(gradebook) == (8, 0.8, 3600)


def test_recreates_deleted_rows_and_directories(gradebook):
    submit_graded_attempt(gradebook, "ann", mean=1, essay="Because.")
    gb.set_manual_grades(gradebook, "ps1", "essay", {"ann": gb.ManualGrade(2)}, actor="ta")
    shutil.rmtree(get_autograded_path(gradebook))
    with open_nbgrader_gradebook(gradebook) as stock:
        stock.remove_submission("ps1", "ann")
    assert gb.find_assignment_grade(gradebook, "ps1", "ann").score == 6
    gb.update_nbgrader_projection(gradebook, "ps1")
    assert (get_autograded_path(gradebook) / "work.ipynb").exists()
    assert load_nbgrader_summary(gradebook) == (6, 0, 0)


@pytest.mark.filterwarnings("ignore:Object of type")  # from nbgrader's add_submission
def test_submission_graded_only_by_nbgrader_is_held_and_keeps_manual_grades(gradebook):
    with open_nbgrader_gradebook(gradebook) as stock:
        stock.add_student("ann")
        stock.add_submission("ps1", "ann")
    save_in_formgrader(gradebook, "ann", "essay", 1.5, comment="From last week.")
    assert gb.find_assignment_grade(gradebook, "ps1", "ann").is_held
    submit_graded_attempt(gradebook, "ann", mean=1, essay="Because.")
    assert gb.find_assignment_grade(gradebook, "ps1", "ann").score == 5.5
    assert gb.load_responses(gradebook, "ps1", "essay")[0].manual_grade.comment == "From last week."
