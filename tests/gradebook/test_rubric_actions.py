import pytest

from bigrade import gradebook as gb
from bigrade.gradebook import ManualGrade
from bigrade.gradebook.rubric_actions import revert_rubric_edit
from bigrade.gradebook.rubrics import load_rubric_edits
from bigrade.models.errors import ConflictError
from tests.gradebook.factories import DUE, HOUR, save_in_formgrader, submit_graded_attempt
from tests.gradebook.mark_helpers import (
    load_current_rubric,
    load_response,
    regrade_attempt,
    reweight_questions,
    save_grade,
    select_items,
    set_item,
)


@pytest.fixture(autouse=True)
def attempt(gradebook):
    submit_graded_attempt(gradebook, "bob", DUE - HOUR, essay="So.")
    return submit_graded_attempt(gradebook, "ann", DUE - HOUR, essay="Because.")


def load_scores(gradebook):
    return [response.score for response in gb.load_responses(gradebook, "ps1", "essay")]


def revert_edit(gradebook, action):
    with gradebook.read_transaction() as connection:
        edits = load_rubric_edits(connection, "ps1")
    [edit] = (each for each in edits if each.action_id == action)
    revert_rubric_edit(gradebook, "ps1", edit, actor="ta", reason="")


def test_typed_score_that_equals_the_total_stays_but_scales(gradebook):
    set_item(gradebook, 1, "Clear", 1)
    select_items(gradebook, 1, score=1)
    select_items(gradebook, 1, student="bob")
    set_item(gradebook, 1, "Clear", 0.5)
    assert load_scores(gradebook) == [1, 0.5]
    reweight_questions(gradebook, essay=4)
    assert load_scores(gradebook) == [2, 1]
    assert load_response(gradebook, "essay").manual_grade.comment == "- Clear (+1)"


def test_only_a_score_changed_in_formgrader_is_typed(gradebook):
    set_item(gradebook, 1, "Clear", 1)
    for student in ("ann", "bob"):
        select_items(gradebook, 1, student=student)
    for score in (2, 1):
        save_in_formgrader(gradebook, "ann", "essay", score, comment="- Clear (+1)")
    save_in_formgrader(gradebook, "bob", "essay", 1, comment="- Clear (+1)\nGood.")
    set_item(gradebook, 1, "Clear", 0.5)
    assert load_scores(gradebook) == [1, 0.5]


def test_item_edit_does_not_confirm_an_outdated_mark(gradebook, attempt):
    set_item(gradebook, 1, "Clear", 1)
    select_items(gradebook, 1)
    regrade_attempt(gradebook, attempt, essay=1)
    set_item(gradebook, 1, "Clear", 0.5)
    assert load_response(gradebook, "essay").manual_grade.is_outdated


def test_addition_cannot_be_undone_while_a_later_mark_has_the_item(gradebook):
    addition = set_item(gradebook, 1, "Clear", 1)
    mark = select_items(gradebook, 1)
    with pytest.raises(ConflictError, match="would change 1 mark saved later"):
        revert_edit(gradebook, addition)
    assert load_scores(gradebook) == [1, None]
    gb.undo_action(gradebook, mark, actor="ta")
    revert_edit(gradebook, addition)
    assert load_current_rubric(gradebook).items == {}


@pytest.mark.parametrize("student", ["ann", "bob"], ids=["marked again", "marked first"])
def test_edit_cannot_be_undone_under_a_later_mark(gradebook, student):
    set_item(gradebook, 1, "Clear", 1)
    select_items(gradebook, 1)
    edit = set_item(gradebook, 1, "Clear", 2)
    select_items(gradebook, 1, student=student, comment="Good.")
    with pytest.raises(ConflictError, match="would change 1 mark saved later"):
        revert_edit(gradebook, edit)


@pytest.mark.parametrize("new_item", [("Clear", 2), (None,)], ids=["edit", "removal"])
def test_undo_after_a_reweight_restores_the_scaled_item(gradebook, new_item):
    set_item(gradebook, 1, "Clear", 1)
    select_items(gradebook, 1)
    action = set_item(gradebook, 1, *new_item)
    reweight_questions(gradebook, essay=8)
    revert_edit(gradebook, action)
    grade = load_response(gradebook, "essay").manual_grade
    assert (grade.score, grade.comment) == (4, "- Clear (+4)")


def test_removal_cannot_be_undone_if_later_marks_count_from_full(gradebook):
    set_item(gradebook, 1, "Clear", 1)
    set_item(gradebook, 2, "Vague", -0.5)
    select_items(gradebook, 1)
    removal = set_item(gradebook, 1, None)
    select_items(gradebook, 2, student="bob")
    with pytest.raises(ConflictError, match="would then count from 0"):
        revert_edit(gradebook, removal)


def test_undo_does_not_erase_a_later_mark_with_the_same_value(gradebook):
    first, *_ = (save_grade(gradebook, "essay", ManualGrade(score)) for score in (1, 2, 1))
    with pytest.raises(gb.GradeConflictError):
        gb.undo_action(gradebook, first, actor="ta")
