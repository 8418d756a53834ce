"""Writes the roster."""

from collections.abc import Collection

from sqlalchemy import select

from bigrade.gradebook import nbgrader_tables as stock
from bigrade.gradebook import tables
from bigrade.gradebook.database import Gradebook
from bigrade.gradebook.nbgrader_projection import update_nbgrader_projection
from bigrade.gradebook.sql_builders import upsert_rows
from bigrade.gradebook.students import StudentRecord, has_roster, resolve_student_ids


def enrol_students(gradebook: Gradebook, records: Collection[StudentRecord]) -> None:
    """Atomically add `records` to the roster, or replace theirs. To drop one, set `dropped`."""
    with gradebook.write_transaction() as connection:
        had_roster = has_roster(gradebook)
        ids = resolve_student_ids(gradebook, [record.id for record in records], create=True)
        student_rows = [
            {
                "id": ids[record.id],
                "first_name": record.first_name,
                "last_name": record.last_name,
                "email": record.email,
                "lms_user_id": record.lms_user_id,
            }
            for record in records
        ]
        upsert_rows(connection, stock.student, student_rows)
        roster_rows = [
            {"student": ids[record.id], "dropped": record.dropped, "lms": record.lms}
            for record in records
        ]
        upsert_rows(connection, tables.roster, roster_rows)
        # Work by a student who is not on the roster needs review, so statuses can change.
        submission = tables.projected_submission.c
        is_affected = submission.status == "needs_review"
        if not had_roster:
            is_affected |= submission.student.not_in(select(tables.roster.c.student))
        affected_students = set(connection.scalars(select(submission.student).where(is_affected)))
        update_nbgrader_projection(gradebook, None, affected_students)
