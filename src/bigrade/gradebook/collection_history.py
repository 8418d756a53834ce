"""Lists the collections from an LMS, and undoes an assignment's latest one."""

import shutil
from collections.abc import Collection, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from msgspec import Struct, msgpack
from sqlalchemy import Connection, Row, func, select

from bigrade.gradebook import attempt_tables, tables
from bigrade.gradebook import nbgrader_tables as stock
from bigrade.gradebook.attempt_recording import load_attempts_by_student
from bigrade.gradebook.collection_recording import STUDENTS_PER_TRANSACTION, TimeChange
from bigrade.gradebook.collection_tables import collected_student, collection
from bigrade.gradebook.database import Gradebook
from bigrade.gradebook.filesystem import delete_feedback
from bigrade.gradebook.nbgrader_projection import update_nbgrader_projection
from bigrade.gradebook.proposal_tables import proposed_result
from bigrade.gradebook.score_changes import ScoreChange, load_score_changes
from bigrade.gradebook.score_recording import record_student_scores, track_score_changes
from bigrade.gradebook.sql_builders import match_columns
from bigrade.gradebook.submission_export import delete_export_records, export_attempts
from bigrade.gradebook.submission_import import import_submissions
from bigrade.models.errors import ConflictError, NotFoundError

_decode_time_changes = msgpack.Decoder(list[TimeChange]).decode


class CollectionRecord(Struct, frozen=True):
    id: int
    assignment: str
    actor: str
    file_name: str
    time: datetime
    undone_at: datetime | None
    student_count: int
    added_count: int  # attempts
    can_undo: bool  # a later collection may rely on this one's attempts, so only the latest can


class CollectionUndo(Struct, frozen=True):
    record: CollectionRecord
    resubmitted_students: list[str]  # their later work came by another route, and stays
    score_changes: list[ScoreChange]


def load_collections(gradebook: Gradebook, assignment: str | None = None) -> list[CollectionRecord]:
    """Return the collections of `assignment`, or of all, newest first."""
    query = (
        select(collection, func.count(), func.count(collected_student.c.added_attempt))
        .join_from(collection, collected_student, collected_student.c.collection == collection.c.id)
        .where(match_columns(collection, assignment=assignment))
        .group_by(*collection.c)
        .order_by(collection.c.id.desc())
    )
    with gradebook.read_transaction() as connection:
        rows = connection.execute(query).all()
    latest_ids = {row.assignment: row.id for row in reversed(rows) if row.undone_at is None}
    return [CollectionRecord(*row, latest_ids.get(row.assignment) == row.id) for row in rows]  # type: ignore[call-arg]


def undo_collection(
    gradebook: Gradebook, assignment: str, expected_id: int | None = None
) -> CollectionUndo:
    """Undo the latest collection of `assignment`, which must have `expected_id` if that is given.

    Manual grades stay, and count again if the same answers return. So do the stored files.
    Each batch is idempotent, so an undo that was killed can be run again.
    """
    record = next((each for each in load_collections(gradebook, assignment) if each.can_undo), None)
    if record is None:
        raise NotFoundError(f"{assignment} has no collection to undo.")
    if expected_id not in (None, record.id):
        raise ConflictError(
            f"Nothing was undone: this is no longer the latest collection of {assignment}."
        )
    with gradebook.read_transaction() as connection:
        rows = connection.execute(collected_student.select().filter_by(collection=record.id)).all()
    resubmitted_students = []
    with track_score_changes(f"undid a collection of {assignment}") as action:
        for start in range(0, len(rows), STUDENTS_PER_TRANSACTION):
            batch = rows[start : start + STUDENTS_PER_TRANSACTION]
            resubmitted_students += _undo_batch(gradebook, assignment, batch)
    with gradebook.write_transaction() as connection:
        statement = collection.update().filter_by(id=record.id)
        connection.execute(statement.values(undone_at=datetime.now(UTC)))
    return CollectionUndo(
        record, sorted(resubmitted_students), load_score_changes(gradebook, action)
    )


def _undo_batch(gradebook: Gradebook, assignment: str, rows: Sequence[Row[Any]]) -> list[str]:
    """Undo `rows` of `collected_student`, and return those students who have a later attempt."""
    students = [row.student for row in rows]
    added_ids = [row.added_attempt for row in rows if row.added_attempt]
    table = attempt_tables.attempt
    with gradebook.write_transaction() as connection:
        # An edit in submitted/, and an extension in nbgrader's rows, must outlive what is deleted.
        import_submissions(gradebook, assignment, *students)
        update_nbgrader_projection(gradebook, assignment, students)
        connection.execute(table.delete().where(table.c.id.in_(added_ids)))
        connection.execute(proposed_result.delete().where(proposed_result.c.attempt.in_(added_ids)))
        for row in rows:
            for change in _decode_time_changes(row.time_changes):
                _restore_time(connection, change)
        resubmitted_students = _restore_directories(gradebook, assignment, rows)
        update_nbgrader_projection(gradebook, assignment, students)
        projected = tables.projected_submission.c
        query = select(projected.student).where(
            projected.assignment == assignment, projected.attempt.in_(added_ids)
        )
        _delete_projection(gradebook, assignment, connection.scalars(query).all())
        record_student_scores(gradebook, assignment, students)
    return resubmitted_students


def _restore_time(connection: Connection, change: TimeChange) -> None:
    """Revert `change`, unless a person has given the attempt another time since."""
    statement = attempt_tables.attempt.update().filter_by(
        id=change.attempt_id, time=change.new_time
    )
    connection.execute(
        statement.values(
            time=change.old_time,
            remark=change.old_timestamp_error,
            stamps=msgpack.encode(change.old_metadata_files),
            is_reported_late=change.was_reported_late,
        )
    )


def _restore_directories(
    gradebook: Gradebook, assignment: str, rows: Sequence[Row[Any]]
) -> list[str]:
    """Restore submitted/, except for the students with a later attempt, whom it returns."""
    attempts = load_attempts_by_student(gradebook, assignment, [row.student for row in rows])
    resubmitted_students, restored, emptied_students = [], [], []
    for row in rows:
        own = [each for each in attempts[row.student] if each.directory_name == row.student]
        if own and own[-1].id > row.last_attempt:
            resubmitted_students.append(row.student)
        elif row.overwritten_attempt:
            restored += [each for each in own if each.id == row.overwritten_attempt]
        else:
            emptied_students.append(row.student)
    export_attempts(gradebook, assignment, restored)
    delete_export_records(gradebook, assignment, emptied_students)
    _delete_directories(gradebook, "submitted", assignment, emptied_students)
    return resubmitted_students


def _delete_projection(gradebook: Gradebook, assignment: str, students: Collection[str]) -> None:
    """Delete nbgrader's rows and autograded/ for `students`, who have no graded attempt to show."""
    submission, notebook = stock.submitted_assignment, stock.submitted_notebook
    assignment_id = select(stock.assignment.c.id).filter_by(name=assignment).scalar_subquery()
    submission_ids = select(submission.c.id).where(
        submission.c.assignment_id == assignment_id, submission.c.student_id.in_(students)
    )
    notebook_ids = select(notebook.c.id).where(notebook.c.assignment_id.in_(submission_ids))
    with gradebook.write_transaction() as connection:
        for column, ids in (
            (stock.grade.c.notebook_id, notebook_ids),
            (stock.comment.c.notebook_id, notebook_ids),
            (notebook.c.assignment_id, submission_ids),
            (submission.c.id, submission_ids.correlate(None)),
        ):
            connection.execute(column.table.delete().where(column.in_(ids)))
        for table in (tables.response, tables.projected_submission):
            condition = match_columns(table, assignment=assignment, student=students)
            connection.execute(table.delete().where(condition))
    _delete_directories(gradebook, "autograded", assignment, students)
    delete_feedback(gradebook.course, assignment, students)


def _delete_directories(
    gradebook: Gradebook, root_name: str, assignment: str, students: Collection[str]
) -> None:
    for student in students:
        directory = gradebook.course.root / root_name / student / assignment
        with suppress(FileNotFoundError):
            shutil.rmtree(directory)
        with suppress(OSError):  # the student has other assignments
            directory.parent.rmdir()
