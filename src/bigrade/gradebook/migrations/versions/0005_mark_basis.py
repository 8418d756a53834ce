"""Record what the author of each manual grade saw, and queue nbgrader's edits with their values.

Every existing grade is taken to have seen today's result and points, and every settlement today's
reasons, so that none becomes outdated or reopens.

This file imports nothing from bigrade, so that later changes to the code cannot change it.
"""

import hashlib
import math
import re
from collections import defaultdict
from typing import Any

import sqlalchemy as sql
from alembic import op
from msgspec import msgpack
from sqlalchemy import Column, Connection

revision = "0005"
down_revision = "0004"

AnswerKey = tuple[str, str, str, str]  # assignment, student, question, answer hash
Grade = dict[str, Any]  # as the audit log stores it

KEY_COLUMNS = ("assignment", "student", "question", "answer_hash")
VALUE_COLUMNS = ("score", "comment", "extra_credit")
MAX_EXTRA_CREDIT = 1_000_000
RUBRIC_LINE = re.compile(r"- .* \(([+-][\d.]+(?:e[+-]\d+)?)\)")
NEW_COLUMNS: dict[str, dict[str, Any]] = {
    "bigrade_manual_grade": {
        "is_score_typed": sql.Boolean,
        "flag": sql.Text,
        "basis": sql.LargeBinary,
    },
    "bigrade_change": {"old_basis": sql.LargeBinary, "new_basis": sql.LargeBinary},
    "bigrade_rubric_edit": {"max_score": sql.Float},
    "bigrade_formgrader_edit": {
        "row_id": sql.String(32),
        "score": sql.Float,
        "extra_credit": sql.Float,
        "comment": sql.Text,
    },
}
# The attempt that counts comes last, so that its result takes precedence.
SELECT_RESULTS = """
SELECT attempt.assignment, attempt.student, digest, version, summary
FROM bigrade_attempt AS attempt LEFT JOIN bigrade_mirrored AS counting
  ON counting.assignment = attempt.assignment AND counting.student = attempt.student
WHERE summary IS NOT NULL
ORDER BY CASE WHEN counting.attempt = attempt.id THEN 1 ELSE 0 END, attempt.id
"""
SELECT_COUNTING_DEDUCTIONS = """
SELECT assignment, student, question, key, extra_credit, (
    SELECT sum(coalesce(other.manual_score, other.auto_score) + coalesce(other.extra_credit, 0))
    FROM bigrade_response AS answer JOIN grade AS other ON other.id = answer.grade_id
    WHERE answer.assignment = response.assignment AND answer.student = response.student)
FROM bigrade_response AS response JOIN grade ON grade.id = response.grade_id
WHERE extra_credit < 0
"""
SET_RUBRIC_MAX_SCORES = """
UPDATE bigrade_rubric_edit SET max_score = (
    SELECT question.points FROM bigrade_question AS question
    WHERE question.assignment = bigrade_rubric_edit.assignment
      AND question.id = bigrade_rubric_edit.question)
"""


def upgrade() -> None:
    connection = op.get_bind()
    # The triggers are recreated, with the queue's new columns, when the migrations have run.
    if connection.dialect.name == "postgresql":
        op.execute("LOCK TABLE grade, comment IN EXCLUSIVE MODE")  # excludes formgrader
        op.execute("DROP FUNCTION IF EXISTS bigrade_queue_edit() CASCADE")
    else:
        op.execute("DROP TRIGGER IF EXISTS bigrade_grade_edited")
        op.execute("DROP TRIGGER IF EXISTS bigrade_comment_edited")
    for table, columns in NEW_COLUMNS.items():
        for name, column_type in columns.items():
            op.add_column(table, Column(name, column_type))
    is_flagged = sql.text("flag IS NOT NULL")
    op.create_index(
        "bigrade_manual_grade_flagged",
        "bigrade_manual_grade",
        ["assignment", "question"],
        sqlite_where=is_flagged,
        postgresql_where=is_flagged,
    )
    op.execute(SET_RUBRIC_MAX_SCORES)
    builder = BasisBuilder(connection)
    upgrade_record(connection, builder)
    upgrade_audit_log(connection, builder)


class BasisBuilder:
    """Derives the basis of a stored grade from today's results, points, rubrics and roster."""

    def __init__(self, connection: Connection) -> None:
        execute = connection.exec_driver_sql
        questions = execute("SELECT assignment, id, points FROM bigrade_question")
        self.points = {(assignment, name): points for assignment, name, points in questions}
        self.roster = set(execute("SELECT student FROM bigrade_roster").scalars())
        self.credits: dict[AnswerKey, float | None] = {}
        self.settlement_scopes: dict[AnswerKey, list[Any]] = {}
        for assignment, student, digest, version, summary in execute(SELECT_RESULTS):
            status, notes, answers = msgpack.decode(summary)
            for question, (_, credit, _, answer_hash) in answers.items():
                self.credits[assignment, student, question, answer_hash] = credit
            scope: list[Any] = [notes if status != "graded" else [], version]
            self.settlement_scopes[assignment, student, "", digest] = scope
        # Whether the total that a deduction is part of is at least 0, by answer and deduction.
        self.is_total_valid = {
            (tuple(key), extra_credit): (total or 0) >= 0
            for *key, extra_credit, total in execute(SELECT_COUNTING_DEDUCTIONS)
        }
        self.item_points: dict[tuple[str, str], dict[int, float]] = defaultdict(dict)
        for assignment, question, item_id, points in execute(
            "SELECT assignment, question, item, points FROM bigrade_rubric_edit ORDER BY id"
        ):
            self.item_points[assignment, question][item_id] = points or 0  # null once removed

    def build_basis(self, key: AnswerKey, grade: Grade) -> bytes | None:
        """Return an encoded `MarkBasis`. Equal grades get one save id, as undo compared values."""
        score, comment, extra_credit = values = [grade.get(name) for name in VALUE_COLUMNS]
        if values == [None, None, None]:
            return None
        numbers = [value if value is None else float(value) for value in (score, extra_credit)]
        save_id = hashlib.sha256(repr((numbers, comment)).encode()).hexdigest()[:20]
        assignment, student, question, _ = key
        scope = None
        if not question:
            is_off_roster = bool(self.roster) and student not in self.roster
            scope = [*self.settlement_scopes.get(key, [[], None]), None, is_off_roster]
        points, is_allowed = self.points.get((assignment, question)), self.is_allowed(key, grade)
        credit = self.credits.get(key)
        return msgpack.encode([save_id, credit, points, score, points, is_allowed, scope])

    def is_allowed(self, key: AnswerKey, grade: Grade) -> bool:
        """Return whether `grade` has negative extra credit that continues to count.

        It does if the total is at least 0 or, for a grade that does not count now, if it is no
        more than the question's points.
        """
        extra_credit = grade.get("extra_credit") or 0
        is_small = -extra_credit <= self.points.get((key[0], key[2]), 0)
        return extra_credit < 0 and self.is_total_valid.get((key, extra_credit), is_small)

    def is_invalid(self, key: AnswerKey, grade: Grade) -> bool:
        if not 0 <= (grade["score"] or 0) <= self.points.get((key[0], key[2]), math.inf):
            return True
        is_in_range = 0 <= (grade["extra_credit"] or 0) <= MAX_EXTRA_CREDIT
        return not (is_in_range or self.is_allowed(key, grade))

    def is_score_typed(self, key: AnswerKey, grade: Grade, free_text: str | None) -> bool:
        """Return whether the score differs from the total of the item lines in its comment."""
        max_score = self.points.get((key[0], key[2]), math.inf)
        item_points = self.item_points[key[0], key[2]].values()
        is_subtractive = min(item_points, default=0) < 0 and max(item_points) <= 0
        typed_lines = (free_text or "").splitlines()
        total = (max_score if is_subtractive else 0) + sum(
            float(match[1])
            for line in (grade["comment"] or "").splitlines()
            if line not in typed_lines and (match := RUBRIC_LINE.fullmatch(line))
        )
        return bool(grade["score"] != round(min(max(0.0, total), max_score), 4))


def replace_nans(grade: Grade) -> Grade:
    """Return `grade` with infinity for NaN, which PostgreSQL stores and which equals nothing."""
    return {
        name: math.inf if isinstance(value, float) and math.isnan(value) else value
        for name, value in grade.items()
    }


def upgrade_record(connection: Connection, builder: BasisBuilder) -> None:
    record = sql.Table("bigrade_manual_grade", sql.MetaData(), autoload_with=connection)
    updates = []
    for row in connection.execute(record.select()).mappings().all():
        key, grade = tuple(row[name] for name in KEY_COLUMNS), replace_nans(dict(row))
        is_typed = None
        if row["rubric_item_ids"]:
            is_typed = builder.is_score_typed(key, grade, row["rubric_free_text"])
        updates.append(
            {f"key_{name}": row[name] for name in KEY_COLUMNS}
            | {"score": grade["score"], "extra_credit": grade["extra_credit"]}
            | {"flag": "invalid" if builder.is_invalid(key, grade) else None}
            | {"is_score_typed": is_typed, "basis": builder.build_basis(key, grade)}
        )
    if updates:
        conditions = (record.c[name] == sql.bindparam(f"key_{name}") for name in KEY_COLUMNS)
        connection.execute(record.update().where(*conditions), updates)


def upgrade_audit_log(connection: Connection, builder: BasisBuilder) -> None:
    """Give each logged grade its basis, so that an undo after a reweight scales it."""
    log = sql.Table("bigrade_change", sql.MetaData(), autoload_with=connection)
    entry = log.c
    key_columns = entry.assignment, entry.student, entry.question, entry.key
    updates = []
    for entry_id, old, new, *key_values in connection.execute(
        sql.select(entry.id, entry.old, entry.new, *key_columns)
    ).all():
        key, update = tuple(key_values), {"entry_id": entry_id}
        for name, encoded in (("old", old), ("new", new)):
            grade = replace_nans(msgpack.decode(encoded))
            if selection := grade.get("rubric"):
                free_text = selection.get("free_text")
                selection["is_score_typed"] = builder.is_score_typed(key, grade, free_text)
            update[name] = msgpack.encode(grade)
            update[f"{name}_basis"] = builder.build_basis(key, grade)
        updates.append(update)
    if updates:
        connection.execute(log.update().where(entry.id == sql.bindparam("entry_id")), updates)
