"""Marks and rubrics follow the points of their question."""

import pytest

from bigrade import gradebook as gb
from bigrade.gradebook import ManualGrade
from bigrade.gradebook.score_changes import load_score_log
from tests.gradebook.factories import (
    DUE,
    HOUR,
    on_both_databases,
    open_nbgrader_gradebook,
    save_in_formgrader,
    submit_graded_attempt,
)
from tests.gradebook.mark_helpers import (
    load_current_rubric,
    load_response,
    load_total,
    reweight_questions,
    save_grade,
    select_items,
    set_item,
)


@pytest.fixture(autouse=True)
def attempt(gradebook):
    """It scores 4 without the essay, which is out of 2."""
    return submit_graded_attempt(gradebook, "ann", DUE - HOUR, mean=1, essay="Because.")


def load_essay_grade(gradebook):
    return load_response(gradebook, "essay").manual_grade


@on_both_databases
def test_score_scales_without_drift_and_extra_credit_is_absolute(gradebook):
    save_in_formgrader(gradebook, "ann", "essay", 0.7, 1)
    for points, expected_score in [(8, 2.8), (0.3333, 0.1167), (0, 0), (None, None), (2, 0.7)]:
        reweight_questions(gradebook, essay=points)
        if points is not None:
            assert load_essay_grade(gradebook) == ManualGrade(expected_score, None, 1)
            with open_nbgrader_gradebook(gradebook) as stock:
                assert (
                    stock.find_grade("essay", "work", "ps1", "ann").manual_score == expected_score
                )
    assert load_total(gradebook) == (5.7, False)


def test_removed_question_returns_with_other_points(gradebook):
    set_item(gradebook, 1, "Clear", 0.5)
    select_items(gradebook, 1, comment="Good.")
    reweight_questions(gradebook, essay=None)
    reweight_questions(gradebook, essay=8)
    grade = load_essay_grade(gradebook)
    assert (grade.score, grade.comment) == (2, "- Clear (+2)\n\nGood.")


def test_mark_of_an_answer_that_does_not_count_scales(gradebook):
    save_grade(gradebook, "essay", ManualGrade(2))
    submit_graded_attempt(gradebook, "ann", mean=1, essay="Changed.")
    reweight_questions(gradebook, essay=1)
    submit_graded_attempt(gradebook, "ann", mean=1, essay="Because.")
    assert load_total(gradebook) == (5, False)


def test_mark_given_out_of_zero_is_not_a_zero_out_of_more(gradebook):
    reweight_questions(gradebook, essay=0)
    save_grade(gradebook, "essay", ManualGrade(0))
    reweight_questions(gradebook, essay=2)
    assert load_total(gradebook) == (4, True)


def test_rubric_thirds_add_up_and_survive_rewording(gradebook):
    reweight_questions(gradebook, essay=3)
    for item_id in (1, 2, 3):
        set_item(gradebook, item_id, f"Part {item_id}", 1)
    select_items(gradebook, 1, 2, 3)
    reweight_questions(gradebook, essay=1)
    set_item(gradebook, 1, "First part", 0.3333)
    grade = load_essay_grade(gradebook)
    assert (grade.score, grade.comment.splitlines()[0]) == (1, "- First part (+0.3333)")
    reweight_questions(gradebook, essay=0)
    set_item(gradebook, 2, "Second part", 0)
    reweight_questions(gradebook, essay=3)
    assert [item.points for item in load_current_rubric(gradebook).items.values()] == [1, 1, 1]
    assert load_essay_grade(gradebook).score == 3


def test_subtracting_rubric_is_followed_after_a_reweight(gradebook):
    set_item(gradebook, 1, "Vague", -0.5)
    select_items(gradebook, 1)
    reweight_questions(gradebook, essay=8)
    assert load_essay_grade(gradebook).score == 6
    set_item(gradebook, 1, "Vague", -1)
    assert load_essay_grade(gradebook).score == 7


def test_undo_restores_the_scaled_score(gradebook):
    first = save_grade(gradebook, "essay", ManualGrade(1))
    second = save_grade(gradebook, "essay", ManualGrade(2))
    reweight_questions(gradebook, essay=8)
    gb.undo_action(gradebook, second, actor="ta")
    assert load_essay_grade(gradebook) == ManualGrade(4)
    gb.undo_action(gradebook, first, actor="ta")
    assert load_essay_grade(gradebook) == ManualGrade()


def test_save_from_before_a_reweight_is_a_conflict(gradebook):
    versions = {"ann": load_response(gradebook, "essay").version}
    reweight_questions(gradebook, essay=8)
    with pytest.raises(gb.GradeConflictError):
        gb.set_manual_grades(
            gradebook,
            "ps1",
            "essay",
            {"ann": ManualGrade(2)},
            actor="ta",
            expected_versions=versions,
        )


def test_reweight_does_not_outdate_a_mark_or_validate_an_invalid_one(gradebook):
    save_grade(gradebook, "mean", ManualGrade(1))
    save_in_formgrader(gradebook, "ann", "essay", 3)
    reweight_questions(gradebook, mean=3, essay=8)
    assert load_response(gradebook, "mean").manual_grade == ManualGrade(0.75)
    assert load_essay_grade(gradebook) == ManualGrade(12, flag="invalid")


@pytest.mark.filterwarnings("ignore:Object of type .* not in session")  # from nbgrader
def test_mark_that_only_nbgrader_has_scales_and_records_its_automatic_score(gradebook):
    with open_nbgrader_gradebook(gradebook) as stock:
        stock.add_student("bob")
        stock.add_submission("ps1", "bob")
        grade = stock.find_grade("test_mean", "work", "ps1", "bob")
        grade.auto_score, grade.manual_score = 1, 3
        stock.db.commit()
    reweight_questions(gradebook, mean=8)
    submit_graded_attempt(gradebook, "bob", mean=1)
    response = load_response(gradebook, "mean", "bob")
    assert response.manual_grade == ManualGrade(6, flag="outdated")
    assert response.basis.seen_credit * response.max_score == 2


def test_each_action_logs_its_moved_total_under_its_cause(gradebook):
    set_item(gradebook, 1, "Clear", 1)
    action = select_items(gradebook, 1)
    set_item(gradebook, 1, "Clear", 2)
    reweight_questions(gradebook, essay=4)
    gb.undo_action(gradebook, action, actor="ta")
    assert [(entry.cause, entry.change.score) for entry in load_score_log(gradebook)][::-1] == [
        ("marked", (4, 5)),
        ("rubric edited", (5, 6)),
        ("reweighted", (6, 8)),
        ("undone", (8, 4)),
    ]
