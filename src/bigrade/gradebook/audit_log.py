"""Reads the audit log: every change to a manual grade, with its actor and reason."""

from collections.abc import Collection
from datetime import datetime

from msgspec import Struct, msgpack, structs
from sqlalchemy import Connection, select

from bigrade.gradebook import tables
from bigrade.gradebook.database import Gradebook
from bigrade.gradebook.manual_grade_store import GradeChange, decode_basis
from bigrade.gradebook.scoring.manual_grade import AnswerId, ManualGrade
from bigrade.gradebook.scoring.marks import Mark
from bigrade.gradebook.sql_builders import match_columns

# The actor of an entry that cannot be undone: another answer counts now, or the points changed.
SYSTEM_ACTOR = "bigrade"

_decode_manual_grade = msgpack.Decoder(ManualGrade).decode


class AuditEntry(Struct, frozen=True):
    action: str  # the id shared by the changes that were made together and are undone together
    assignment: str
    student: str
    question: str
    answer_hash: str
    actor: str
    reason: str
    time: datetime
    old: ManualGrade
    new: ManualGrade

    @property
    def answer_id(self) -> AnswerId:
        return AnswerId(self.student, self.question, self.answer_hash)


def load_audit_log(
    gradebook: Gradebook,
    assignment: str | None = None,
    students: Collection[str] | None = None,
    question: str | None = None,
    *,
    action: str | None = None,
    limit: int | None = None,
) -> list[AuditEntry]:
    """Return the entries that match every filter that is not None, newest first."""
    table, entry = tables.audit_entry, tables.audit_entry.c
    query = (
        select(entry.action, entry.assignment, entry.student, entry.question, entry.key)
        .add_columns(entry.who, entry.why, entry.time, entry.old, entry.new)
        .where(match_columns(table, assignment=assignment, student=students))
        .where(match_columns(table, question=question, action=action))
    )
    with gradebook.read_transaction() as connection:
        rows = connection.execute(query.order_by(entry.id.desc()).limit(limit)).all()
    return [AuditEntry(*row[:-2], *map(_decode_manual_grade, row[-2:])) for row in rows]


def load_action_changes(connection: Connection, action: str) -> list[GradeChange]:
    """Return the changes that a person made in `action`, with their bases and without flags."""
    entry = tables.audit_entry.c
    query = (
        select(entry.assignment, entry.student, entry.question, entry.key)
        .add_columns(entry.old, entry.old_basis, entry.new, entry.new_basis)
        .where(entry.action == action, entry.who != SYSTEM_ACTOR)
    )
    return [
        GradeChange(row[0], AnswerId(*row[1:4]), _decode_mark(*row[4:6]), _decode_mark(*row[6:]))
        for row in connection.execute(query.order_by(entry.id)).all()
    ]


def _decode_mark(grade: bytes, basis: bytes | None) -> Mark:
    return Mark(structs.replace(_decode_manual_grade(grade), flag=None), decode_basis(basis))
