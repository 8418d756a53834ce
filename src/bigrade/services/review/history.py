"""The history of an assignment's manual grades, rubrics and group decisions, and undo."""

from collections.abc import Sequence
from typing import NamedTuple

from bigrade import gradebook as gb
from bigrade.gradebook import action_history, group_decisions
from bigrade.gradebook.action_history import ActionSummary
from bigrade.gradebook.group_decisions import GroupDecision
from bigrade.gradebook.rubric_actions import RubricConflictError
from bigrade.models.errors import ConflictError, NotFoundError
from bigrade.services.review import audit_reasons, rubric
from bigrade.services.review.context import ReviewContext, StaleStateError


class UndoneAction(NamedTuple):
    reason: str  # of the original action
    grade_count: int | None = None  # None for a rubric edit or a group decision


def list_action_ids(
    context: ReviewContext, student: str | None = None, question_id: str | None = None
) -> list[str]:
    """Return the ids of the actions that affect `student` and `question_id`, newest first."""
    return action_history.load_action_ids(
        context.gradebook, context.assignment, student, question_id
    )


def load_actions(context: ReviewContext, action_ids: Sequence[str]) -> list[ActionSummary]:
    """Summarise `action_ids`, in order. A summary covers every student that an undo would."""
    actions = {
        edit.action_id: ActionSummary(
            edit.action_id,
            edit.actor,
            edit.time,
            audit_reasons.format_rubric_edit(edit.old, edit.new),
            edit.question,
        )
        for edit in rubric.list_edits(context)
    }
    # This replaces the summary of each rubric edit that also changed grades.
    for action in action_history.load_grade_actions(context.gradebook, action_ids):
        actions[action.id] = action
    for decision in _load_decisions(context, action_ids):
        actions[decision.action_id] = ActionSummary(
            decision.action_id,
            decision.actor,
            decision.time,
            decision.reason,
            decision.question,
            student_count=1 if decision.subject.student else 0,
            sample_student=decision.subject.student,
            decision=decision,
        )
    return [actions[action_id] for action_id in action_ids]


def undo_action(context: ReviewContext, action_id: str) -> UndoneAction:
    """Reverse an action. The reversal is a new action, which can itself be undone."""
    try:
        if decisions := _load_decisions(context, [action_id]):
            return _undo_decisions(context, decisions)
        for edit in rubric.list_edits(context):
            if edit.action_id == action_id:
                rubric.revert_edit(context, edit)
                return UndoneAction(audit_reasons.format_rubric_edit(edit.old, edit.new))
        return _undo_manual_grades(context, action_id)
    except (gb.GradeConflictError, StaleStateError, RubricConflictError):
        raise ConflictError(
            "Nothing was undone: it has been changed since. Undo the later change first."
        ) from None


def _load_decisions(context: ReviewContext, action_ids: Sequence[str]) -> list[GroupDecision]:
    return group_decisions.load_decisions(
        context.gradebook, context.assignment, action_ids=action_ids
    )


def _undo_decisions(context: ReviewContext, decisions: list[GroupDecision]) -> UndoneAction:
    """Reverse those of one action's `decisions` that are still in effect."""
    first = decisions[0]
    active = group_decisions.load_active_decisions(
        context.gradebook, context.assignment, first.question
    )
    subjects = [
        decision.subject
        for decision in decisions
        if (decision.subject in active) == decision.is_active
    ]
    if not subjects:
        raise StaleStateError("This decision has been undone already.")
    group_decisions.append_decisions(
        context.gradebook,
        context.assignment,
        first.question,
        subjects,
        is_active=not first.is_active,
        actor=context.actor,
        reason=audit_reasons.format_undo(first.reason),
    )
    return UndoneAction(first.reason)


def _undo_manual_grades(context: ReviewContext, action_id: str) -> UndoneAction:
    entries = gb.load_audit_log(context.gradebook, context.assignment, action=action_id)
    if not entries or entries[0].actor == gb.SYSTEM_ACTOR:
        raise NotFoundError("There is no such change to undo.")
    reason = audit_reasons.format_undo(entries[0].reason)
    gb.undo_action(
        context.gradebook, action_id, actor=context.actor, reason=reason, follow_rubric=True
    )
    return UndoneAction(entries[0].reason, len(entries))
