"""Edits rubrics. An edit to an item updates every manual grade that has the item selected.

That includes the grades of answers that do not count now, which a resubmission can restore.
"""

from collections.abc import Collection, Mapping

from msgspec import structs

from bigrade.gradebook.audit_log import load_action_changes
from bigrade.gradebook.database import Gradebook
from bigrade.gradebook.manual_grade_actions import apply_grade_changes, undo_action
from bigrade.gradebook.manual_grade_store import GradeChange, load_marks, load_stored_grades
from bigrade.gradebook.rubrics import RubricEdit, append_rubric_edit, load_rubric
from bigrade.gradebook.scoring.manual_grade import AnswerId
from bigrade.gradebook.scoring.marks import Mark
from bigrade.gradebook.scoring.rubric import Rubric, RubricItem, apply_rubric_edit
from bigrade.gradebook.sql_builders import generate_id
from bigrade.models.errors import ConflictError
from bigrade.models.phrases import format_count


class RubricConflictError(ConflictError):
    """The item has changed since the edit that is to be reverted."""


def edit_rubric_item(
    gradebook: Gradebook,
    assignment: str,
    question: str,
    item_id: int,
    item: RubricItem | None,
    *,
    actor: str,
    reason: str,
    cause: str = "rubric edited",
) -> tuple[str, int]:
    """Set the item `item_id` to `item`, or remove it if `item` is None.

    Return the action's id, and the number of answers that count and whose grades it changed.
    """
    action = generate_id()
    with gradebook.write_transaction() as connection:
        old_rubric = load_rubric(connection, assignment, question)
        marks = load_marks(connection, assignment, None, question)
        counting = load_stored_grades(connection, assignment, None, question, counting_only=True)
        rebased_ids = _find_rebased_answers(marks, counting, old_rubric, item_id, item)
        append_rubric_edit(
            connection, assignment, question, item_id, item,
            max_score=old_rubric.max_score, actor=actor, action_id=action,
        )  # fmt: skip
        rubric = load_rubric(connection, assignment, question)
        changes = []
        for answer_id, old in marks.items():
            new = _freeze_score(old) if answer_id in rebased_ids else old
            if item_id in old.grade.selected_item_ids:
                new = apply_rubric_edit(new, rubric)
            if new != old:
                changes.append(GradeChange(assignment, answer_id, old, new))
        apply_grade_changes(gradebook, assignment, changes, action, actor, reason, cause)
    return action, sum(change.answer_id in counting for change in changes)


def revert_rubric_edit(
    gradebook: Gradebook, assignment: str, edit: RubricEdit, *, actor: str, reason: str
) -> None:
    """Reverse `edit`. Raise `ConflictError` if that would change a grade saved after it."""
    question, item_id = edit.question, edit.item_id
    with gradebook.write_transaction() as connection:
        rubric = load_rubric(connection, assignment, question)
        if str(rubric.items.get(item_id)) != str(edit.scale_new_item(rubric.max_score)):
            raise RubricConflictError("This item has been changed since.")
        item = edit.scale_old_item(rubric.max_score)
        marks = load_marks(connection, assignment, None, question)
        changes = load_action_changes(connection, edit.action_id)
        edited_saves = {(each.answer_id, each.new_mark.basis.save_id) for each in changes}
        if later_count := sum(
            item_id in mark.grade.selected_item_ids
            and (answer_id, mark.basis.save_id) not in edited_saves
            for answer_id, mark in marks.items()
        ):
            raise ConflictError(
                f"Nothing was undone: it would change {format_count(later_count, 'mark')} saved "
                f"later with “{rubric.items[item_id]}”. To change those too, edit or remove the "
                "item under “Edit the rubric”."
            )
        if edit.new or not changes:
            edit_rubric_item(
                gradebook, assignment, question, item_id, item,
                actor=actor, reason=reason, cause="undone",
            )  # fmt: skip
            return
        # The removal deselected the item, so only its audit entries say which grades had it.
        for change in changes:
            marks.pop(change.answer_id, None)
        _find_rebased_answers(marks, marks, rubric, item_id, item)
        action = generate_id()
        append_rubric_edit(
            connection, assignment, question, item_id, item,
            max_score=rubric.max_score, actor=actor, action_id=action,
        )  # fmt: skip
        undo_action(
            gradebook, edit.action_id,
            actor=actor, reason=reason, new_action=action, follow_rubric=True,
        )  # fmt: skip


def _find_rebased_answers(
    marks: Mapping[AnswerId, Mark],
    protected_ids: Collection[AnswerId],
    rubric: Rubric,
    item_id: int,
    item: RubricItem | None,
) -> set[AnswerId]:
    """Return the answers whose other items would count from another base score after an edit.

    Raise `ConflictError` if one of them is in `protected_ids`.
    """
    base_score = rubric.replace_item(item_id, item).base_score
    if base_score == rubric.base_score:
        return set()
    answer_ids = {
        answer_id
        for answer_id, mark in marks.items()
        if (selection := mark.grade.rubric)
        and not selection.is_score_typed
        and selection.item_ids != (item_id,)
    }
    if not answer_ids.isdisjoint(protected_ids):
        raise ConflictError(
            f"The rubric would then count from {base_score:g}, and answers are already "
            f"marked with it from {rubric.base_score:g}. "
            "It starts full only if its items all subtract."
        )
    return answer_ids


def _freeze_score(mark: Mark) -> Mark:
    """Return `mark` with its score as a typed one, which no longer follows the rubric."""
    assert mark.grade.rubric
    selection = structs.replace(mark.grade.rubric, is_score_typed=True)
    return structs.replace(mark, grade=structs.replace(mark.grade, rubric=selection))
