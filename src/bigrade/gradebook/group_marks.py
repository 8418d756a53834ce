"""Storage of the marks given to groups. `group_offers` finds the answers that they are offered to.

A mark's members are the audit entries of its action.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable
from datetime import UTC, datetime

from msgspec import msgpack
from sqlalchemy import Connection, select

from bigrade.gradebook import tables
from bigrade.gradebook.review_tables import group_mark, marked_behaviour
from bigrade.gradebook.scoring.group_mark import Behaviour, GroupMark
from bigrade.gradebook.scoring.manual_grade import ManualGrade
from bigrade.gradebook.sql_builders import match_columns
from bigrade.models.errors import ConflictError
from bigrade.notebook.template import Question

decode_behaviour = msgpack.Decoder(Behaviour).decode
_decode_manual_grade = msgpack.Decoder(ManualGrade).decode


def load_group_marks(
    connection: Connection,
    assignment: str,
    question: str | None = None,
    *,
    include_undone: bool = False,
) -> list[GroupMark]:
    """Return the marks on `question`, or on every question, oldest first."""
    condition = match_columns(group_mark, assignment=assignment, question=question)
    query = group_mark.select().where(condition).order_by(group_mark.c.id)
    latest_rows = {row.mark_id: row for row in connection.execute(query).all()}
    if not latest_rows:
        return []
    behaviours = defaultdict(list)
    columns = marked_behaviour.c
    behaviour_query = select(columns.mark_id, columns.behaviour).where(
        match_columns(marked_behaviour, assignment=assignment, mark_id=latest_rows.keys())
    )
    for mark_id, encoded in connection.execute(behaviour_query.order_by(columns.id)).all():
        behaviours[mark_id].append(decode_behaviour(encoded))
    return [
        GroupMark(
            id=row.mark_id,
            offer_id=row.offer_id,
            question=row.question,
            actor=row.actor,
            time=row.time,
            points=row.points,
            manual_grade=_decode_manual_grade(row.manual_grade),
            last_exempt_attempt_id=row.last_exempt_attempt_id,
            behaviours=behaviours[row.mark_id],
        )
        for row in latest_rows.values()
        if row.is_active or include_undone
    ]


def insert_group_mark(
    connection: Connection,
    assignment: str,
    question: Question,
    manual_grade: ManualGrade,
    behaviours: Iterable[Behaviour],
    *,
    action_id: str,
    actor: str,
    applied_mark: GroupMark | None = None,
) -> None:
    """Record that the action `action_id` gave `manual_grade` to a group with `behaviours`.

    `applied_mark` is the mark that was offered to the group, if `manual_grade` is that offer.
    """
    statement = group_mark.insert().values(
        assignment=assignment,
        question=question.id,
        action=action_id,
        mark_id=action_id,
        offer_id=applied_mark.offer_id if applied_mark else action_id,
        actor=actor,
        time=datetime.now(UTC),
        points=question.points,
        manual_grade=msgpack.encode(manual_grade),
        last_exempt_attempt_id=applied_mark.last_exempt_attempt_id if applied_mark else 0,
        is_active=True,
    )
    connection.execute(statement)
    _insert_behaviours(connection, assignment, [(action_id, each) for each in behaviours])


def revert_group_marks(
    connection: Connection, assignment: str, action_id: str, undo_action_id: str
) -> None:
    """Withdraw the mark that the action `action_id` gave, or restore the one that it withdrew."""
    query = group_mark.select().filter_by(assignment=assignment, action=action_id)
    for row in connection.execute(query).mappings().all():
        if row["is_active"] and any(
            mark.offer_id == row["mark_id"] != mark.id
            for mark in load_group_marks(connection, assignment)
        ):
            raise ConflictError(
                "Nothing was undone: this group's mark has been applied to later answers. "
                "Undo that first, or give the group another mark."
            )
        values = {name: value for name, value in row.items() if name != "id"}
        values |= {"action": undo_action_id, "is_active": not row["is_active"]}
        connection.execute(group_mark.insert(), values)


def record_regraded_behaviours(
    connection: Connection, assignment: str, students: Collection[str]
) -> None:
    """Extend each mark to the behaviours that its members among `students` now have.

    Other hidden inputs give the same answers another fingerprint, and perhaps other credit. A mark
    for answers that the grader could not score says nothing about their behaviour once it can.
    """
    marks = {
        mark.id: mark for mark in load_group_marks(connection, assignment, include_undone=True)
    }
    if not marks:
        return
    entry, response = tables.audit_entry.c, tables.response.c
    is_same_answer = (
        (response.assignment == entry.assignment)
        & (response.student == entry.student)
        & (response.question == entry.question)
        & (response.key == entry.key)
    )
    query = (
        select(entry.action, response.verdict)
        .join_from(tables.audit_entry, tables.response, is_same_answer)
        .where(match_columns(tables.audit_entry, assignment=assignment, student=students))
    )
    additions = []
    for action_id, verdict in connection.execute(query).all():
        if mark := marks.get(action_id):
            behaviour = decode_behaviour(verdict)
            is_comparable = (behaviour.credit is None) == (mark.behaviours[0].credit is None)
            if is_comparable and not mark.covers(behaviour):
                mark.behaviours.append(behaviour)
                additions.append((mark.id, behaviour))
    _insert_behaviours(connection, assignment, additions)


def load_memberships(
    connection: Connection, mark_ids: Collection[str], students: Collection[str] | None
) -> set[tuple[str, str, str]]:
    """Return (mark id, student, answer hash) for each answer that one of `mark_ids` marked."""
    entry = tables.audit_entry.c
    query = select(entry.action, entry.student, entry.key).where(
        match_columns(tables.audit_entry, action=mark_ids, student=students)
    )
    return set(map(tuple, connection.execute(query).all()))


def _insert_behaviours(
    connection: Connection, assignment: str, behaviours: list[tuple[str, Behaviour]]
) -> None:
    """`behaviours` has pairs of a mark's id and a behaviour."""
    rows = [
        {"assignment": assignment, "mark_id": mark_id, "behaviour": msgpack.encode(behaviour)}
        for mark_id, behaviour in behaviours
    ]
    if rows:
        connection.execute(marked_behaviour.insert(), rows)
