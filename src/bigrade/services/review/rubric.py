"""The rubric use cases of the review pages: reading a rubric, and validating edits to it."""

from typing import NamedTuple

from bigrade import gradebook as gb
from bigrade.gradebook import rubric_actions, rubrics
from bigrade.gradebook.rubrics import RubricEdit
from bigrade.gradebook.scoring.rubric import GradeInput, Rubric, RubricItem
from bigrade.models.errors import LimitExceededError, ValidationError
from bigrade.notebook.template import Question
from bigrade.services.review import audit_reasons
from bigrade.services.review.context import ReviewContext, StaleStateError

__all__ = [
    "GradeInput",
    "Rubric",
    "add_item",
    "apply_rubric",
    "change_item",
    "list_edits",
    "load_rubric",
    "revert_edit",
]

MAX_ITEM_COUNT = 30
MAX_ITEM_TEXT_LENGTH = 300


class ItemChange(NamedTuple):
    action_id: str
    updated_grade_count: int


def list_edits(context: ReviewContext, question_id: str | None = None) -> list[RubricEdit]:
    """Return the edits to the rubric of `question_id`, or of every question, oldest first."""
    with context.gradebook.read_transaction() as connection:
        return rubrics.load_rubric_edits(connection, context.assignment, question_id)


def load_rubric(context: ReviewContext, question: Question) -> Rubric:
    with context.gradebook.read_transaction() as connection:
        return rubrics.load_rubric(connection, context.assignment, question.id)


def apply_rubric(
    context: ReviewContext, question: Question, grade_input: GradeInput
) -> gb.ManualGrade:
    """Build a manual grade with the current rubric, which must still have the selected items."""
    rubric = load_rubric(context, question)
    if not grade_input.selected_item_ids <= rubric.items.keys():
        raise StaleStateError(
            "Nothing was saved: an item that you ticked has been taken off the rubric."
        )
    return rubric.build_manual_grade(grade_input)


def add_item(context: ReviewContext, question: Question, item: RubricItem) -> str:
    """Append `item` under an id that has never been used, and return the action's id."""
    item_id = max((edit.item_id for edit in list_edits(context, question.id)), default=0) + 1
    return change_item(context, question, item_id, None, item).action_id


def change_item(
    context: ReviewContext,
    question: Question,
    item_id: int,
    expected_item: str | None,
    new_item: RubricItem | None,
) -> ItemChange:
    """Replace an item, or remove it if `new_item` is None, and update the grades that select it.

    `expected_item` is `str(item)` as the actor saw it, or None if the item should not exist yet.
    """
    old_rubric = load_rubric(context, question)
    old_item = old_rubric.items.get(item_id)
    if expected_item != (old_item and str(old_item)):
        raise StaleStateError("Nothing was saved: someone changed that item while you had it open.")
    if new_item:
        new_item = _validate_item(new_item, old_rubric.replace_item(item_id, None))
    return ItemChange(
        *rubric_actions.edit_rubric_item(
            context.gradebook,
            context.assignment,
            question.id,
            item_id,
            new_item,
            actor=context.actor,
            reason=audit_reasons.format_rubric_edit(old_item, new_item),
        )
    )


def revert_edit(context: ReviewContext, edit: RubricEdit) -> None:
    """Reverse `edit`, unless that would change a manual grade that was saved after it."""
    rubric = load_rubric(context, context.get_question(edit.question))
    restored_item = edit.scale_old_item(rubric.max_score)
    if restored_item:
        _check_item_fits(restored_item, rubric.replace_item(edit.item_id, None))
    rubric_actions.revert_rubric_edit(
        context.gradebook,
        context.assignment,
        edit,
        actor=context.actor,
        reason=audit_reasons.format_rubric_edit(rubric.items.get(edit.item_id), restored_item),
    )


def _validate_item(item: RubricItem, rubric: Rubric) -> RubricItem:
    """Check that `item` can be added to `rubric`, and return it normalised."""
    text = " ".join(item.text.split())
    if not 0 < len(text) <= MAX_ITEM_TEXT_LENGTH:
        raise ValidationError(
            f"A rubric item needs a text of 1 to {MAX_ITEM_TEXT_LENGTH} characters."
        )
    if not abs(item.points) <= rubric.max_score:
        raise ValidationError(
            f"An item can add or take at most the question's {rubric.max_score:g}."
        )
    item = RubricItem(text, round(item.points, 4) + 0.0)  # adding 0.0 normalises -0.0
    _check_item_fits(item, rubric)
    return item


def _check_item_fits(item: RubricItem, rubric: Rubric) -> None:
    if any(other.text == item.text for other in rubric.items.values()):
        raise ValidationError("The rubric has an item with that text already.")
    if len(rubric.items) >= MAX_ITEM_COUNT:
        raise LimitExceededError(f"A rubric can have at most {MAX_ITEM_COUNT} items.")
