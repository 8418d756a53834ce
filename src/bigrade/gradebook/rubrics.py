"""Storage of rubrics as an append-only list of item edits.

An edit stores the points as they were entered, and `load_rubric` scales them to the question's.
"""

from datetime import UTC, datetime
from typing import Any, NamedTuple

from sqlalchemy import Connection, select

from bigrade.gradebook import tables
from bigrade.gradebook.review_tables import rubric_edit
from bigrade.gradebook.scoring.rubric import Rubric, RubricItem, build_rubric, scale_points
from bigrade.gradebook.sql_builders import match_columns

__all__ = ["RubricEdit", "RubricItem", "append_rubric_edit", "load_rubric", "load_rubric_edits"]


class RubricEdit(NamedTuple):
    """One change to a rubric item. `old` is None for an addition, and `new` for a removal."""

    action_id: str
    question: str
    actor: str
    time: datetime
    item_id: int
    old: RubricItem | None
    new: RubricItem | None
    old_max_score: float | None  # that `old.points` is out of
    new_max_score: float | None

    def scale_old_item(self, max_score: float) -> RubricItem | None:
        return self.old and self.old.scale(self.old_max_score, max_score)

    def scale_new_item(self, max_score: float) -> RubricItem | None:
        return self.new and self.new.scale(self.new_max_score, max_score)


def load_rubric(connection: Connection, assignment: str, question: str) -> Rubric:
    """Return the rubric of `question`, out of its current points. A removed one has 0 points."""
    points = select(tables.question.c.points).filter_by(assignment=assignment, id=question)
    max_score = connection.scalar(points) or 0.0
    edit = rubric_edit.c
    query = select(edit.item, edit.text, edit.points, edit.max_score).order_by(edit.id)
    rows = connection.execute(query.filter_by(assignment=assignment, question=question))
    items = {
        item_id: RubricItem(text, points).scale(entered_max, max_score) if text else None
        for item_id, text, points, entered_max in rows
    }
    return build_rubric(max_score, items)


def load_rubric_edits(
    connection: Connection, assignment: str, question: str | None = None
) -> list[RubricEdit]:
    """Return the edits to the rubric of `question`, or of every question, oldest first."""
    condition = match_columns(rubric_edit, assignment=assignment, question=question)
    query = rubric_edit.select().where(condition).order_by(rubric_edit.c.id)
    rows = connection.execute(query).all()
    edits = []
    previous: dict[tuple[str, int], tuple[RubricItem | None, float | None]] = {}
    for row in rows:
        old, old_max_score = previous.get((row.question, row.item), (None, None))
        new = RubricItem(row.text, row.points) if row.text else None
        previous[row.question, row.item] = new, row.max_score
        identity = row.action, row.question, row.who, row.time, row.item
        edits.append(RubricEdit(*identity, old, new, old_max_score, row.max_score))
    return edits


def append_rubric_edit(
    connection: Connection,
    assignment: str,
    question: str,
    item_id: int,
    item: RubricItem | None,
    *,
    max_score: float,
    actor: str,
    action_id: str,
) -> None:
    """Set the item `item_id` to `item`, out of `max_score`, or remove it if `item` is None."""
    key = {"assignment": assignment, "question": question, "item": item_id}
    values: dict[str, Any] = {"text": None, "points": None, "max_score": max_score}
    if item:
        values |= {"text": item.text, "points": item.points}
        edit = rubric_edit.c
        query = select(edit.points, edit.max_score).filter_by(**key).where(edit.text.is_not(None))
        last = connection.execute(query.order_by(edit.id.desc()).limit(1)).first()
        # Unchanged points keep their entered value, so that rewording an item does not round it.
        if last and round(scale_points(*last, max_score), 4) == round(item.points, 4):
            values |= {"points": last.points, "max_score": last.max_score}
    row = key | values | {"action": action_id, "who": actor, "time": datetime.now(UTC)}
    connection.execute(rubric_edit.insert(), row)
