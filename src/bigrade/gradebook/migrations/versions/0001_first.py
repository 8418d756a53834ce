"""Format 1: our tables, beside nbgrader's. Gradebooks have it, so it never changes."""

import sqlalchemy as sql
from alembic import op
from sqlalchemy import Column

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "bigrade_assignment",
        Column("assignment", sql.Text, primary_key=True),
        Column("due", sql.DateTime),
        Column("mirrored_due", sql.DateTime),
        Column("released", sql.DateTime),
        Column("published", sql.DateTime),
        Column("baseline", sql.LargeBinary),
    )
    op.create_table(
        "bigrade_question",
        Column("assignment", sql.Text, primary_key=True),
        Column("id", sql.Text, primary_key=True),
        Column("kind", sql.Text, nullable=False),
        Column("notebook", sql.Text, nullable=False),
        Column("grade_id", sql.Text, nullable=False),
        Column("position", sql.Integer, nullable=False),
        Column("points", sql.Float, nullable=False),
        Column("answer_ids", sql.JSON, nullable=False),
    )
    op.create_table(
        "bigrade_roster",
        Column("student", sql.Text, primary_key=True),
        Column("dropped", sql.Boolean, nullable=False),
        Column("lms", sql.JSON, nullable=False),
    )
    op.create_table(
        "bigrade_allowance",
        Column("assignment", sql.Text, primary_key=True),
        Column("student", sql.Text, primary_key=True),
        Column("due", sql.DateTime),
        Column("excused", sql.Boolean, nullable=False),
    )
    op.create_table(
        "bigrade_attempt",
        Column("id", sql.Integer, primary_key=True),
        Column("assignment", sql.Text, nullable=False),
        Column("student", sql.Text, nullable=False),
        Column("digest", sql.Text, nullable=False),
        Column("origin", sql.Text, nullable=False),
        Column("time", sql.DateTime),
        Column("remark", sql.Text),
        Column("told", sql.Text),
        Column("exam_digest", sql.Text),
        Column("version", sql.Text),
        Column("result", sql.Text),
        Column("summary", sql.LargeBinary),
        Column("faulty", sql.Boolean, nullable=False),
        Column("stamps", sql.LargeBinary, nullable=False),
        sql.Index("bigrade_attempt_by_student", "assignment", "student"),
    )
    op.create_table(
        "bigrade_folder",
        Column("assignment", sql.Text, primary_key=True),
        Column("origin", sql.Text, primary_key=True),
        Column("signature", sql.Text, nullable=False),
    )
    op.create_table(
        "bigrade_mirrored",
        Column("assignment", sql.Text, primary_key=True),
        Column("student", sql.Text, primary_key=True),
        Column("result", sql.Text, nullable=False),
        Column("status", sql.Text, nullable=False),
        Column("attempt", sql.Integer, nullable=False),
        Column("extension", sql.Interval),
        Column("late_share", sql.Float, nullable=False),
    )
    op.create_table(
        "bigrade_response",
        Column("assignment", sql.Text, primary_key=True),
        Column("student", sql.Text, primary_key=True),
        Column("question", sql.Text, primary_key=True),
        Column("key", sql.Text, nullable=False),
        Column("status", sql.Text, nullable=False),
        Column("grade_id", sql.String(32), nullable=False),
        Column("comment_id", sql.String(32), nullable=False),
        Column("verdict", sql.LargeBinary, nullable=False),
        Column("source", sql.LargeBinary, nullable=False),
        sql.Index("bigrade_response_by_question", "assignment", "question", "student", "grade_id"),
    )
    op.create_table(
        "bigrade_change",
        Column("id", sql.Integer, primary_key=True),
        Column("action", sql.Text, nullable=False),
        Column("assignment", sql.Text, nullable=False),
        Column("student", sql.Text, nullable=False),
        Column("question", sql.Text, nullable=False),
        Column("key", sql.Text, nullable=False),
        Column("who", sql.Text, nullable=False),
        Column("why", sql.Text, nullable=False),
        Column("time", sql.DateTime, nullable=False),
        Column("old", sql.LargeBinary, nullable=False),
        Column("new", sql.LargeBinary, nullable=False),
        sql.Index("bigrade_change_by_action", "action"),
        sql.Index("bigrade_change_by_student", "assignment", "student"),
    )
    op.create_table(
        "bigrade_rubric_edit",
        Column("id", sql.Integer, primary_key=True),
        Column("assignment", sql.Text, nullable=False),
        Column("question", sql.Text, nullable=False),
        Column("action", sql.Text, nullable=False),
        Column("who", sql.Text, nullable=False),
        Column("time", sql.DateTime, nullable=False),
        Column("item", sql.Integer, nullable=False),
        Column("text", sql.Text),
        Column("points", sql.Float),
    )
    op.create_table(
        "bigrade_saved_comment",
        Column("id", sql.Integer, primary_key=True),
        Column("assignment", sql.Text, nullable=False),
        Column("question", sql.Text, nullable=False),
        Column("text", sql.Text, nullable=False),
    )
    op.create_table(
        "bigrade_decision",
        Column("id", sql.Integer, primary_key=True),
        Column("assignment", sql.Text, nullable=False),
        Column("question", sql.Text, nullable=False),
        Column("action", sql.Text, nullable=False),
        Column("who", sql.Text, nullable=False),
        Column("why", sql.Text, nullable=False),
        Column("time", sql.DateTime, nullable=False),
        Column("student", sql.Text, nullable=False),
        Column("key", sql.Text, nullable=False),
        Column("stands", sql.Boolean, nullable=False),
    )
    op.create_table(
        "bigrade_regrade_request",
        Column("id", sql.Integer, primary_key=True),
        Column("assignment", sql.Text, nullable=False),
        Column("student", sql.Text, nullable=False),
        Column("question", sql.Text, nullable=False),
        Column("text", sql.Text, nullable=False),
        Column("asked", sql.DateTime, nullable=False),
        Column("reply", sql.Text),
        Column("replied_by", sql.Text),
        Column("replied", sql.DateTime),
    )
