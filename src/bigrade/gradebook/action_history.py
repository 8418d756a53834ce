"""Queries that group the audit log, the rubric edits and the group decisions by action.

An action is a set of changes that were made together and are undone together.
"""

from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from msgspec import msgpack
from sqlalchemy import func, select, union_all

from bigrade.gradebook.audit_log import SYSTEM_ACTOR
from bigrade.gradebook.database import Gradebook
from bigrade.gradebook.group_decisions import GroupDecision
from bigrade.gradebook.review_tables import group_decision, rubric_edit
from bigrade.gradebook.scoring.manual_grade import WHOLE_SUBMISSION, ManualGrade
from bigrade.gradebook.sql_builders import match_columns
from bigrade.gradebook.tables import audit_entry

_decode_grade = msgpack.Decoder(ManualGrade).decode


class GradeTransition(NamedTuple):
    question: str  # WHOLE_SUBMISSION if a submission was resolved
    old: ManualGrade
    new: ManualGrade


@dataclass(frozen=True)
class ActionSummary:
    id: str
    actor: str
    time: datetime
    reason: str
    question: str  # WHOLE_SUBMISSION if it changed several questions
    student_count: int = 0
    sample_student: str = ""
    transition_counts: Counter[GradeTransition] = field(default_factory=Counter)
    decision: GroupDecision | None = None  # set for an acceptance, a split or their reversal

    @property
    def is_undoable(self) -> bool:
        """False for system entries, which record that a grade followed its answer or its points."""
        return self.actor != SYSTEM_ACTOR


def load_action_ids(
    gradebook: Gradebook, assignment: str, student: str | None = None, question: str | None = None
) -> list[str]:
    """Return the ids of the actions that affect `student` and only `question`, newest first."""
    entries, edits, decisions = audit_entry.c, rubric_edit.c, group_decision.c
    grade_actions = (
        select(entries.action, func.min(entries.time).label("time"))
        .where(entries.assignment == assignment)
        .group_by(entries.action)
    )
    decision_actions = select(decisions.action, decisions.time).where(
        match_columns(group_decision, assignment=assignment, student=student, question=question)
    )
    edit_actions = select(edits.action, edits.time).where(
        match_columns(rubric_edit, assignment=assignment, question=question)
    )
    if question:
        grade_actions = grade_actions.having(
            func.min(entries.question) == question, func.max(entries.question) == question
        )
    if student:
        # A rubric edit that changed this student's grade has audit entries with the same id.
        own_entries = audit_entry.alias()
        own_actions = select(own_entries.c.action).filter_by(assignment=assignment, student=student)
        actions = union_all(grade_actions.where(entries.action.in_(own_actions)), decision_actions)
    else:
        actions = union_all(grade_actions, decision_actions, edit_actions)
    columns = actions.subquery().c
    query = (
        select(columns.action)
        .group_by(columns.action)
        .order_by(func.min(columns.time).desc(), columns.action.desc())
    )
    with gradebook.read_transaction() as connection:
        return list(connection.scalars(query).all())


def load_grade_actions(gradebook: Gradebook, action_ids: Collection[str]) -> list[ActionSummary]:
    """Summarise those of `action_ids` that changed manual grades."""
    entries = audit_entry.c
    condition = match_columns(audit_entry, action=action_ids)
    transition_columns = entries.action, entries.question, entries.old, entries.new
    transition_query = (
        select(*transition_columns, func.count())
        .where(condition)
        .group_by(*transition_columns)
        .order_by(func.min(entries.id))
    )
    # All entries of an action have the same actor, time and reason.
    summary_query = (
        select(entries.action, *map(func.min, (entries.who, entries.time, entries.why)))
        .add_columns(func.count(entries.student.distinct()), func.min(entries.student))
        .where(condition)
        .group_by(entries.action)
    )
    with gradebook.read_transaction() as connection:
        transition_rows = connection.execute(transition_query).all()
        summary_rows = connection.execute(summary_query).all()
    transition_counts: dict[str, Counter[GradeTransition]] = defaultdict(Counter)
    for action_id, question, old, new, count in transition_rows:
        transition = GradeTransition(question, _decode_grade(old), _decode_grade(new))
        transition_counts[action_id][transition] += count
    summaries = []
    for action_id, actor, time, reason, student_count, student in summary_rows:
        counts = transition_counts[action_id]
        questions = {transition.question for transition in counts}
        question = questions.pop() if len(questions) == 1 else WHOLE_SUBMISSION
        summaries.append(
            ActionSummary(action_id, actor, time, reason, question, student_count, student, counts)
        )
    return summaries
