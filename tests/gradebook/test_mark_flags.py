"""Marks that return to the queue: outdated by another automatic result, or out of range."""

import math

import pytest

from bigrade import gradebook as gb
from bigrade.cli.grades_output import _list_flagged_marks
from bigrade.gradebook import ManualGrade, review_queries
from bigrade.models.errors import ValidationError
from tests.gradebook.factories import (
    DUE,
    HOUR,
    on_both_databases,
    open_nbgrader_gradebook,
    save_in_formgrader,
    submit_graded_attempt,
)
from tests.gradebook.mark_helpers import load_response, load_total, regrade_attempt, save_grade


@pytest.fixture(autouse=True)
def attempt(gradebook):
    """It scores 0 on mean, and 4 in all."""
    return submit_graded_attempt(gradebook, "ann", DUE - HOUR, mean=0, spread=1)


def load_queue(gradebook):
    """Return the students who wait on mean, the queue's length, and the students it holds."""
    return (
        review_queries.load_unscored_students(gradebook, "ps1", "mean"),
        review_queries.load_workloads(gradebook)[0].unscored_count,
        review_queries.load_students_held_by_marks(gradebook, "ps1"),
    )


@on_both_databases
@pytest.mark.parametrize("editor", ["review", "api"])
def test_mark_below_a_mended_test_holds_the_total_until_confirmed(gradebook, attempt, editor):
    if editor == "api":
        save_in_formgrader(gradebook, "ann", "test_mean", 2)
    else:
        save_grade(gradebook, "mean", ManualGrade(2))
    regrade_attempt(gradebook, attempt, mean=1)
    assert (load_total(gradebook), load_queue(gradebook)) == ((6, True), (["ann"], 1, {"ann"}))
    assert gb.find_assignment_grade(gradebook, "ps1", "ann").notes == (
        "the mark for mean is outdated: the grader gave 0 when it was saved, and gives 4 now",
    )
    with open_nbgrader_gradebook(gradebook) as stock:
        assert stock.find_grade("test_mean", "work", "ps1", "ann").needs_manual_grade

    confirmation = save_grade(gradebook, "mean", ManualGrade(2))
    assert (load_total(gradebook), load_queue(gradebook)) == ((6, False), ([], 0, set()))
    gb.undo_action(gradebook, confirmation, actor="ta")
    assert (load_total(gradebook), load_queue(gradebook)) == ((6, True), (["ann"], 1, {"ann"}))
    regrade_attempt(gradebook, attempt, mean=0)
    assert (load_total(gradebook), load_queue(gradebook)) == ((6, False), ([], 0, set()))


@pytest.mark.parametrize(
    ("grade", "credit", "expected_flag"),
    [
        (ManualGrade(2), 0.5, "outdated"),
        (ManualGrade(2), None, "outdated"),
        (ManualGrade(extra_credit=2), 1, "outdated"),
        (ManualGrade(comment="Check the sign."), 1, None),
    ],
)
def test_grade_that_is_not_below_the_new_result_does_not_hold(
    gradebook, attempt, grade, credit, expected_flag
):
    save_grade(gradebook, "mean", grade)
    regrade_attempt(gradebook, attempt, mean=credit)
    assert load_response(gradebook, "mean").manual_grade.flag == expected_flag
    assert load_queue(gradebook) == ((["ann"], 1, set()) if expected_flag else ([], 0, set()))
    assert not load_total(gradebook)[1]


def test_grading_summary_lists_an_outdated_mark_that_does_not_hold(gradebook, attempt):
    save_grade(gradebook, "mean", ManualGrade(3))
    regrade_attempt(gradebook, attempt, mean=0.5)
    [line] = _list_flagged_marks("ps1", gb.load_assignment_grades(gradebook, "ps1"))
    assert line.startswith("ann: back in the queue: the mark for mean is outdated")


def test_zero_given_for_a_held_answer_is_outdated_by_a_score(gradebook, attempt):
    regrade_attempt(gradebook, attempt, "needs_review", mean=None)
    gb.resolve_submission(gradebook, "ps1", "ann", actor="ta", reason="Seen.", zero_unscored=True)
    assert load_total(gradebook) == (4, False)
    regrade_attempt(gradebook, attempt, mean=1)
    assert load_total(gradebook) == (4, True)


def test_comment_edit_neither_confirms_a_mark_nor_fails_on_an_invalid_one(gradebook, attempt):
    save_grade(gradebook, "mean", ManualGrade(2))
    regrade_attempt(gradebook, attempt, mean=1)
    save_in_formgrader(gradebook, "ann", "test_mean", 2, comment="First.")
    save_grade(gradebook, "mean", ManualGrade(2, "Second."), confirms_score=False)
    assert load_response(gradebook, "mean").manual_grade == ManualGrade(
        2, "Second.", flag="outdated"
    )
    save_in_formgrader(gradebook, "ann", "test_mean", 9)
    save_grade(gradebook, "mean", ManualGrade(9, "Third."), confirms_score=False)
    assert load_response(gradebook, "mean").manual_grade == ManualGrade(9, "Third.", flag="invalid")


def test_save_from_before_a_regrade_is_a_conflict(gradebook, attempt):
    versions = {"ann": load_response(gradebook, "mean").version}
    regrade_attempt(gradebook, attempt, mean=1)
    with pytest.raises(gb.GradeConflictError):
        gb.set_manual_grades(
            gradebook,
            "ps1",
            "mean",
            {"ann": ManualGrade(2)},
            actor="ta",
            expected_versions=versions,
        )


def test_replacing_a_mark_without_its_version_is_opt_in(gradebook):
    save_in_formgrader(gradebook, "ann", "test_mean", 2)
    arguments = gradebook, "ps1", "mean", {"ann": ManualGrade(1)}
    with pytest.raises(gb.GradeConflictError):
        gb.set_manual_grades(*arguments, actor="ta")
    gb.set_manual_grades(*arguments, actor="ta", replace_unseen=True)
    assert load_total(gradebook) == (5, False)


@pytest.mark.parametrize("extra_credit", [-50, -0.5, math.nan, 1e308])
def test_rejects_extra_credit_out_of_range(gradebook, extra_credit):
    with pytest.raises(ValidationError, match="Extra credit must be from 0"):
        save_grade(gradebook, "mean", ManualGrade(extra_credit=extra_credit))


@on_both_databases
def test_invalid_values_from_nbgrader_hold_the_total_until_corrected(gradebook, attempt):
    regrade_attempt(gradebook, attempt, "needs_review")
    gb.resolve_submission(gradebook, "ps1", "ann", actor="ta", reason="Seen.")
    values = [(-1, None), (4.5, None), (math.inf, None), (None, -50), (2, -0.5), (2, math.inf)]
    if gradebook.engine.name != "sqlite":  # SQLite stores NaN as null
        values += [(math.nan, None), (2, math.nan)]
    for score, extra_credit in values:
        save_in_formgrader(gradebook, "ann", "test_mean", score, extra_credit)
        for _ in ("queued", "imported"):
            grade = gb.find_assignment_grade(gradebook, "ps1", "ann")
            assert (grade.score, grade.is_held, grade.questions["mean"].score) == (4, True, None)
            assert "the mark for mean is invalid" in grade.notes[-1]
            assert load_queue(gradebook) == (["ann"], 1, {"ann"})
            gb.flush_formgrader_queue(gradebook)
    with pytest.raises(ValidationError):
        save_grade(gradebook, "mean", load_response(gradebook, "mean").manual_grade)
    save_grade(gradebook, "mean", ManualGrade(2))
    assert (load_total(gradebook), load_queue(gradebook)) == ((6, False), ([], 0, set()))


def test_settling_with_zeros_leaves_an_invalid_mark_in_the_queue(gradebook, attempt):
    regrade_attempt(gradebook, attempt, "needs_review", mean=None)
    save_in_formgrader(gradebook, "ann", "test_mean", extra_credit=-50)
    gb.resolve_submission(gradebook, "ps1", "ann", actor="ta", reason="Seen.", zero_unscored=True)
    assert load_total(gradebook) == (4, True)
    assert load_queue(gradebook)[:2] == (["ann"], 1)
