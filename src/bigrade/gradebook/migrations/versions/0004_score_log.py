"""Log score changes, and record each assignment's current spec, former names and removal."""

from collections import defaultdict
from typing import Any

import sqlalchemy as sql
from alembic import op
from msgspec import msgpack
from sqlalchemy import Column

revision = "0004"
down_revision = "0003"

RecordedScores = dict[tuple[str, str], tuple[float | None, dict[str, float | None]]]


def upgrade() -> None:
    recorded = op.create_table(
        "bigrade_recorded_score",
        Column("assignment", sql.Text, primary_key=True),
        Column("student", sql.Text, primary_key=True),
        Column("score", sql.Float),
        Column("question_scores", sql.LargeBinary, nullable=False),
    )
    text_columns = ("action", "assignment", "student", "actor", "cause")
    op.create_table(
        "bigrade_score_change",
        Column("id", sql.Integer, primary_key=True),
        *(Column(name, sql.Text, nullable=False) for name in text_columns),
        Column("time", sql.DateTime, nullable=False),
        Column("old_score", sql.Float),
        Column("new_score", sql.Float),
        Column("question_changes", sql.LargeBinary, nullable=False),
        Column("is_reported", sql.Boolean, nullable=False),
    )
    op.create_index("bigrade_score_change_by_action", "bigrade_score_change", ["action"])
    op.create_index(
        "bigrade_score_change_by_student", "bigrade_score_change", ["assignment", "student"]
    )
    scores = _compute_projected_scores() | _load_snapshots()
    rows: list[dict[str, Any]] = [
        {
            "assignment": assignment,
            "student": student,
            "score": score,
            "question_scores": msgpack.encode(question_scores),
        }
        for (assignment, student), (score, question_scores) in scores.items()
    ]
    op.bulk_insert(recorded, rows)

    with op.batch_alter_table("bigrade_assignment") as batch:
        batch.drop_column("baseline")
        batch.add_column(Column("spec_digest", sql.Text))
        batch.add_column(Column("former_names", sql.JSON))
        batch.add_column(
            Column("is_removed", sql.Boolean, nullable=False, server_default=sql.false())
        )


def _compute_projected_scores() -> RecordedScores:
    """Return the totals that nbgrader's rows show, which need none of the course's settings."""
    connection = op.get_bind()
    answers = """
        SELECT assignment, student, question, coalesce(manual_score, auto_score), extra_credit
        FROM bigrade_response JOIN grade ON grade.id = grade_id"""
    question_scores: dict[tuple[str, str], dict[str, float | None]] = defaultdict(dict)
    for assignment, student, question, score, extra in connection.execute(sql.text(answers)):
        score = None if score is None else round(score + (extra or 0), 4)
        question_scores[assignment, student][question] = score
    submissions = "SELECT assignment, student, late_share, status FROM bigrade_mirrored"
    scores: RecordedScores = {}
    for assignment, student, late_share, status in connection.execute(sql.text(submissions)):
        by_question = question_scores[assignment, student]
        known = [score for score in by_question.values() if score is not None]
        if known and status != "excused":
            total = sum(known) - round(max(0, sum(known)) * late_share, 4)
            scores[assignment, student] = round(total, 4), by_question
    return scores


def _load_snapshots() -> RecordedScores:
    """Return the scores from before the changes that `bigrade grade` had not printed yet."""
    query = "SELECT assignment, baseline FROM bigrade_assignment WHERE baseline IS NOT NULL"
    return {
        (assignment, student): (total, question_scores)
        for assignment, encoded in op.get_bind().execute(sql.text(query))
        for student, (total, question_scores) in msgpack.decode(encoded).items()
    }
