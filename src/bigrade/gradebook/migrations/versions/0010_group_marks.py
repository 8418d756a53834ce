"""Record the marks given to groups, including those that the audit log shows."""

from typing import Any

import sqlalchemy as sql
from alembic import op
from msgspec import msgpack
from sqlalchemy import Column

revision = "0010"
down_revision = "0009"

# The members of groups whose marks nobody has changed since, except through the rubric.
_MEMBER_QUERY = """
    SELECT entry.action, entry.assignment, entry.question, entry.who, entry.time, entry.old,
        entry.why, question.points, response.verdict, mark.score, mark.comment,
        mark.extra_credit, mark.rubric_item_ids, mark.rubric_free_text, mark.is_score_typed
    FROM bigrade_change entry
    JOIN bigrade_question question
        ON question.assignment = entry.assignment AND question.id = entry.question
    JOIN bigrade_response response
        ON response.assignment = entry.assignment AND response.student = entry.student
        AND response.question = entry.question AND response.key = entry.key
    JOIN bigrade_manual_grade mark
        ON mark.assignment = entry.assignment AND mark.student = entry.student
        AND mark.question = entry.question AND mark.answer_hash = entry.key
    WHERE entry.why LIKE 'reviewed as a group of %' AND response.status != 'manual'
    AND mark.flag IS NULL
    AND NOT EXISTS (
        SELECT 1 FROM bigrade_change later
        WHERE later.assignment = entry.assignment AND later.student = entry.student
        AND later.question = entry.question AND later.key = entry.key AND later.id > entry.id
        AND later.who != 'bigrade' AND later.why NOT LIKE 'rubric item %')
    AND NOT EXISTS (
        SELECT 1 FROM bigrade_decision split
        WHERE split.assignment = entry.assignment AND split.question = entry.question
        AND split.student = entry.student)
    ORDER BY entry.id"""


def upgrade() -> None:
    text_columns = ("assignment", "question", "action", "mark_id", "offer_id", "actor")
    group_mark = op.create_table(
        "bigrade_group_mark",
        Column("id", sql.Integer, primary_key=True),
        *(Column(name, sql.Text, nullable=False) for name in text_columns),
        Column("time", sql.DateTime, nullable=False),
        Column("points", sql.Float, nullable=False),
        Column("manual_grade", sql.LargeBinary, nullable=False),
        Column("last_exempt_attempt_id", sql.Integer, nullable=False),
        Column("is_active", sql.Boolean, nullable=False),
    )
    marked_behaviour = op.create_table(
        "bigrade_marked_behaviour",
        Column("id", sql.Integer, primary_key=True),
        Column("assignment", sql.Text, nullable=False),
        Column("mark_id", sql.Text, nullable=False),
        Column("behaviour", sql.LargeBinary, nullable=False),
    )
    op.create_index(
        "bigrade_marked_behaviour_by_assignment", "bigrade_marked_behaviour", ["assignment"]
    )
    is_not_passed = sql.text("status != 'passed'")
    op.create_index(
        "bigrade_response_not_passed",
        "bigrade_response",
        ["assignment", "question", "status", "student", "key"],
        sqlite_where=is_not_passed,
        postgresql_where=is_not_passed,
    )
    mark_rows, behaviour_rows = _build_rows()
    op.bulk_insert(group_mark, mark_rows)
    op.bulk_insert(marked_behaviour, behaviour_rows)


def _build_rows() -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
    """Each mark exempts the attempts that are stored already, so the upgrade holds no total."""
    connection = op.get_bind()
    last_attempt_id = connection.scalar(sql.text("SELECT max(id) FROM bigrade_attempt"))
    query = sql.text(_MEMBER_QUERY).columns(time=sql.DateTime, rubric_item_ids=sql.JSON)
    mark_rows: dict[str, dict[str, Any]] = {}
    behaviour_rows = []
    for row in connection.execute(query).all():
        verdict = msgpack.decode(row.verdict)
        if row.action in mark_rows or not _is_about_behaviour(row, verdict):
            continue
        key = {"assignment": row.assignment, "mark_id": row.action}
        behaviour = {name: verdict[name] for name in ("status", "credit", "behaviour")}
        behaviour_rows.append(key | {"behaviour": msgpack.encode(behaviour)})
        mark_rows[row.action] = key | {
            "question": row.question,
            "action": row.action,
            "offer_id": row.action,
            "actor": row.who,
            "time": row.time,
            "points": row.points,
            "manual_grade": _encode_grade(row),
            "last_exempt_attempt_id": last_attempt_id,
            "is_active": True,
        }
    return list(mark_rows.values()), behaviour_rows


def _is_about_behaviour(row: sql.Row[Any], verdict: dict[str, Any]) -> bool:
    """False for one answer's own mark, and for one that a mended test has overtaken."""
    is_individual = row.why.endswith(" of 1") and any(msgpack.decode(row.old).values())
    is_overtaken = verdict["status"] == "passed" and row.score is not None
    return not (is_individual or is_overtaken or (row.extra_credit or 0) < 0)


def _encode_grade(row: sql.Row[Any]) -> bytes:
    grade = {"score": row.score, "comment": row.comment, "extra_credit": row.extra_credit}
    if row.rubric_item_ids:
        grade["rubric"] = {
            "item_ids": row.rubric_item_ids,
            "free_text": row.rubric_free_text or "",
            "is_score_typed": bool(row.is_score_typed),
        }
    return msgpack.encode(grade)
