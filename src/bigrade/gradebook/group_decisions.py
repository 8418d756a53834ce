"""Storage of acceptances and splits: decisions about an answer group that change no score.

The table is append-only, so an undo is another decision and the history shows both.
"""

from collections.abc import Collection, Iterable
from datetime import UTC, datetime
from typing import NamedTuple

from bigrade.gradebook.database import Gradebook
from bigrade.gradebook.review_tables import group_decision
from bigrade.gradebook.sql_builders import generate_id, match_columns


class DecisionSubject(NamedTuple):
    """An answer that is split from its group or, without `student`, an accepted behaviour."""

    key: str  # the answer's hash, or the behaviour's signature
    student: str = ""


class GroupDecision(NamedTuple):
    action_id: str
    question: str
    actor: str
    time: datetime
    reason: str
    subject: DecisionSubject
    is_active: bool  # False if it reverses an earlier decision on `subject`


def load_decisions(
    gradebook: Gradebook,
    assignment: str,
    question: str | None = None,
    action_ids: Collection[str] | None = None,
) -> list[GroupDecision]:
    """Return the decisions that match the arguments, oldest first. None matches every value."""
    condition = match_columns(
        group_decision, assignment=assignment, question=question, action=action_ids
    )
    query = group_decision.select().where(condition).order_by(group_decision.c.id)
    with gradebook.read_transaction() as connection:
        rows = connection.execute(query).all()
    return [
        GroupDecision(
            action_id=row.action,
            question=row.question,
            actor=row.who,
            time=row.time,
            reason=row.why,
            subject=DecisionSubject(row.key, row.student),
            is_active=row.stands,
        )
        for row in rows
    ]


def load_active_decisions(
    gradebook: Gradebook, assignment: str, question: str
) -> dict[DecisionSubject, GroupDecision]:
    """Return the latest decision on each subject of `question`, unless it is a reversal."""
    decisions = load_decisions(gradebook, assignment, question)
    latest = {decision.subject: decision for decision in decisions}
    return {subject: decision for subject, decision in latest.items() if decision.is_active}


def append_decisions(
    gradebook: Gradebook,
    assignment: str,
    question: str,
    subjects: Iterable[DecisionSubject],
    *,
    is_active: bool,
    actor: str,
    reason: str,
) -> str:
    """Record a decision on each of `subjects` as one action, and return the action's id."""
    action_id = generate_id()
    shared_columns = {
        "assignment": assignment,
        "question": question,
        "action": action_id,
        "who": actor,
        "why": reason,
        "time": datetime.now(UTC),
        "stands": is_active,
    }
    rows = [shared_columns | {"key": key, "student": student} for key, student in subjects]
    with gradebook.write_transaction() as connection:
        connection.execute(group_decision.insert(), rows)
    return action_id
