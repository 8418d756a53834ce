"""Loads the parts of manual grades that totals depend on."""

from collections.abc import Collection

from sqlalchemy import Connection, case, select

from bigrade.gradebook import tables
from bigrade.gradebook.formgrader_import import find_queued_edits
from bigrade.gradebook.manual_grade_store import decode_basis
from bigrade.gradebook.scoring.manual_grade import WHOLE_SUBMISSION, ManualGrade
from bigrade.gradebook.scoring.work import WorkByStudent
from bigrade.gradebook.sql_builders import match_columns


def add_manual_grades(
    connection: Connection, work: WorkByStudent, assignment: str, students: Collection[str] | None
) -> None:
    """Add to `work` the manual scores and the resolutions. Only a resolution's comment is read."""
    record = tables.manual_grade.c
    is_resolution = record.question == WHOLE_SUBMISSION
    query = (
        select(record.student, record.question, record.answer_hash, record.basis)
        .add_columns(record.score, case((is_resolution, record.comment)), record.extra_credit)
        .where(match_columns(tables.manual_grade, assignment=assignment, student=students))
        .where(record.score.is_not(None) | record.extra_credit.is_not(None) | is_resolution)
    )
    rows = connection.execute(query).all()
    for student, question, answer_hash, basis, score, comment, extra_credit in rows:
        student_work, key = work[student], (question, answer_hash)
        student_work.manual_grades[key] = ManualGrade(score, comment, extra_credit)
        student_work.mark_bases[key] = decode_basis(basis)
    for edit in find_queued_edits(connection, assignment, students):
        answer_id, grade = edit.answer_id, edit.new_mark.grade
        student_work, key = work[answer_id.student], (answer_id.question, answer_id.answer_hash)
        student_work.manual_grades[key] = ManualGrade(grade.score, None, grade.extra_credit)
        student_work.mark_bases[key] = edit.new_mark.basis
