"""Give manual grades a table of their own, with rubric selections as columns.

In format 1, the manual grade of an answer that counts is in nbgrader's rows, and that of any other
answer is its last audit entry. A rubric selection exists only as lines of the comment.

This file imports nothing from bigrade, so that later changes to the code cannot change it.
"""

from collections import defaultdict
from datetime import UTC, datetime
from typing import Any
from uuid import uuid4

import sqlalchemy as sql
from alembic import op
from msgspec import msgpack
from sqlalchemy import Column, Connection

revision = "0002"
down_revision = "0001"

AnswerKey = tuple[str, str, str, str]  # assignment, student, question, answer hash
Grade = dict[str, Any]  # as the audit log stores it

KEY_COLUMNS = ("assignment", "student", "question", "answer_hash")
NO_GRADE: Grade = {"score": None, "comment": None, "extra_credit": None}
SELECT_NBGRADER_GRADES = """
SELECT response.assignment, response.student, response.question, response.key,
       grade.manual_score, comment.manual_comment, grade.extra_credit
FROM bigrade_response AS response
JOIN grade ON grade.id = response.grade_id
LEFT JOIN comment ON comment.id = response.comment_id
"""
audit_log = sql.table(
    "bigrade_change",
    *map(sql.column, ("id", "action", "assignment", "student", "question", "key", "who", "why")),
    sql.column("time", sql.DateTime),
    sql.column("old", sql.LargeBinary),
    sql.column("new", sql.LargeBinary),
)


def upgrade() -> None:
    connection = op.get_bind()
    if connection.dialect.name == "postgresql":
        op.execute("LOCK TABLE grade, comment IN EXCLUSIVE MODE")  # excludes formgrader
    manual_grade = op.create_table(
        "bigrade_manual_grade",
        *(Column(name, sql.Text, primary_key=True) for name in KEY_COLUMNS),
        Column("score", sql.Float),
        Column("comment", sql.Text),
        Column("extra_credit", sql.Float),
        Column("rubric_item_ids", sql.JSON(none_as_null=True)),
        Column("rubric_free_text", sql.Text),
    )
    op.create_table(
        "bigrade_formgrader_edit",
        Column("id", sql.Integer, primary_key=True),
        Column("submitted_notebook_id", sql.String(32)),
    )
    op.execute("DROP INDEX IF EXISTS bigrade_scored")
    op.execute("DROP INDEX IF EXISTS bigrade_commented")

    grades = load_logged_grades(connection)
    counting_keys = import_nbgrader_grades(connection, grades)
    counting_comments = {key: grades[key]["comment"] for key in counting_keys & grades.keys()}
    parser = SelectionParser(connection, counting_comments)
    add_selections_to_audit_log(connection, parser)
    rows = []
    for key, grade in grades.items():
        if grade != NO_GRADE:
            rubric = parser.parse_selection(key, grade["comment"]) or {}
            rows.append(
                dict(zip(KEY_COLUMNS, key, strict=True))
                | grade
                | {"rubric_item_ids": rubric.get("item_ids")}
                | {"rubric_free_text": rubric.get("free_text")}
            )
    if rows:
        connection.execute(manual_grade.insert(), rows)


def load_logged_grades(connection: Connection) -> dict[AnswerKey, Grade]:
    """Return the last grade in the audit log for each answer."""
    entry = audit_log.c
    query = sql.select(entry.assignment, entry.student, entry.question, entry.key, entry.new)
    rows = connection.execute(query.order_by(entry.id))
    return {tuple(key): NO_GRADE | msgpack.decode(encoded) for *key, encoded in rows}


def import_nbgrader_grades(
    connection: Connection, grades: dict[AnswerKey, Grade]
) -> set[AnswerKey]:
    """Add the edits that exist only in nbgrader's rows to `grades` and to the audit log.

    Return the keys of the answers that count.
    """
    entries, counting_keys = [], set()
    for row in connection.exec_driver_sql(SELECT_NBGRADER_GRADES):
        assignment, student, question, answer_hash, score, comment, extra_credit = row
        key = assignment, student, question, answer_hash
        counting_keys.add(key)
        new = {"score": score, "comment": comment or None, "extra_credit": extra_credit}
        if new != (old := grades.get(key, NO_GRADE)):
            grades[key] = new
            entries.append(
                {"action": uuid4().hex, "assignment": assignment, "student": student}
                | {"question": question, "key": answer_hash}
                | {"old": msgpack.encode(old), "new": msgpack.encode(new)}
            )
    if entries:
        now = datetime.now(UTC).replace(tzinfo=None)
        insert = audit_log.insert().values(who="formgrader", why="saved in formgrader", time=now)
        connection.execute(insert, entries)
    return counting_keys


class SelectionParser:
    """Finds the rubric items that a format 1 comment lists.

    Equal comments on one answer get equal selections, because undo compares audit entries with the
    record. The current comment of an answer that counts is matched with the current rubric, as
    format 1 matched it. Rubric edits never rewrote any other comment, so it is matched with every
    version of every item.
    """

    def __init__(
        self, connection: Connection, counting_comments: dict[AnswerKey, str | None]
    ) -> None:
        self.counting_comments = counting_comments
        # Both map (assignment, question) to {line: item id}.
        self.all_lines: dict[tuple[str, str], dict[str, int]] = defaultdict(dict)
        self.current_lines: dict[tuple[str, str], dict[str, int]] = defaultdict(dict)
        latest_lines = {}
        for assignment, question, item_id, text, points in connection.exec_driver_sql(
            "SELECT assignment, question, item, text, points FROM bigrade_rubric_edit ORDER BY id"
        ):
            line = f"- {text} ({points:+g})" if text else None  # None: the item was removed
            latest_lines[assignment, question, item_id] = line
            if line:
                self.all_lines[assignment, question][line] = item_id
        for (assignment, question, item_id), line in latest_lines.items():
            if line:
                self.current_lines[assignment, question][line] = item_id

    def parse_selection(self, key: AnswerKey, comment: str | None) -> dict[str, Any] | None:
        assignment, _, question, _ = key
        is_current = self.counting_comments.get(key) == comment
        item_ids = (self.current_lines if is_current else self.all_lines)[assignment, question]
        lines = (comment or "").splitlines()
        selected_ids = sorted({item_ids[line] for line in lines if line in item_ids})
        free_text = "\n".join(line for line in lines if line not in item_ids).strip()
        return {"item_ids": selected_ids, "free_text": free_text} if selected_ids else None


def add_selections_to_audit_log(connection: Connection, parser: SelectionParser) -> None:
    """Add a `rubric` key to each logged grade that has a selection, so that undo restores it."""
    entry = audit_log.c
    key_columns = entry.assignment, entry.student, entry.question, entry.key
    query = sql.select(entry.id, entry.old, entry.new, *key_columns)
    updates = []
    for entry_id, encoded_old, encoded_new, *key in connection.execute(query).all():
        old, new = msgpack.decode(encoded_old), msgpack.decode(encoded_new)
        for grade in (old, new):
            grade["rubric"] = parser.parse_selection(tuple(key), grade.get("comment"))
        if old["rubric"] or new["rubric"]:
            updates.append(
                {"entry_id": entry_id, "old": msgpack.encode(old), "new": msgpack.encode(new)}
            )
    if updates:
        connection.execute(audit_log.update().where(entry.id == sql.bindparam("entry_id")), updates)
