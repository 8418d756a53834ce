"""Class-wide queries over the attempts that count, for the review queue and the report."""

from collections import Counter
from collections.abc import Collection, Iterator
from typing import NamedTuple

from sqlalchemy import Connection, func, select, tuple_

from bigrade.gradebook import nbgrader_tables as nbgrader
from bigrade.gradebook.database import Gradebook
from bigrade.gradebook.formgrader_import import find_queued_edits
from bigrade.gradebook.manual_grade_store import MATCHES_RESPONSE
from bigrade.gradebook.review_tables import regrade_request
from bigrade.gradebook.sql_builders import match_columns
from bigrade.gradebook.tables import manual_grade, projected_submission, response

FLAGGED_STATUSES = ("needs_review", "unreadable")  # a person must resolve such a submission

# The partial index `bigrade_unscored` has the same condition.
_IS_UNSCORED = nbgrader.grade.c.auto_score.is_(None) & nbgrader.grade.c.manual_score.is_(None)


class AssignmentWorkload(NamedTuple):
    """The amount of review work that remains on one assignment."""

    assignment: str
    graded_count: int  # submissions
    unscored_count: int  # answers without a score, or with a flagged manual grade
    flagged_count: int  # submissions
    request_count: int  # unanswered regrade requests


def load_workloads(gradebook: Gradebook) -> list[AssignmentWorkload]:
    """Return the workload of every assignment that has graded submissions, ordered by name."""
    grades, submissions, requests = nbgrader.grade.c, projected_submission.c, regrade_request.c
    unscored_by_cell = (
        select(grades.cell_id, func.count().label("answer_count"))
        .where(_IS_UNSCORED)
        .group_by(grades.cell_id)
        .subquery()
    )
    unscored_query = (
        select(nbgrader.assignment.c.name, func.sum(unscored_by_cell.c.answer_count))
        .select_from(nbgrader.base_cell.join(nbgrader.notebook).join(nbgrader.assignment))
        .join(unscored_by_cell, unscored_by_cell.c.cell_id == nbgrader.base_cell.c.id)
        .group_by(nbgrader.assignment.c.name)
    )
    request_query = (
        select(requests.assignment, func.count())
        .where(requests.replied.is_(None))
        .group_by(requests.assignment)
    )
    count_flagged = func.count().filter(submissions.status.in_(FLAGGED_STATUSES))
    submission_query = (
        select(submissions.assignment, func.count(), count_flagged)
        .group_by(submissions.assignment)
        .order_by(submissions.assignment)
    )
    with gradebook.read_transaction() as connection:
        unscored_counts = dict(connection.execute(unscored_query).all())
        flagged_counts = Counter(assignment for assignment, *_ in _load_flagged_answers(connection))
        request_counts = dict(connection.execute(request_query).all())
        return [
            AssignmentWorkload(
                assignment,
                graded_count,
                int(unscored_counts.get(assignment, 0)) + flagged_counts[assignment],
                flagged_count,
                request_counts.get(assignment, 0),
            )
            for assignment, graded_count, flagged_count in connection.execute(submission_query)
        ]


def load_unscored_students(gradebook: Gradebook, assignment: str, question: str) -> list[str]:
    """Return the students whose answer to `question` has no score, or a flagged manual grade."""
    query = select(response.c.student).where(
        match_columns(response, assignment=assignment, question=question),
        response.c.grade_id.in_(select(nbgrader.grade.c.id).where(_IS_UNSCORED)),
    )
    with gradebook.read_transaction() as connection:
        flagged = _load_flagged_answers(connection, assignment, question)
        return list({*connection.scalars(query), *(student for _, student, _ in flagged)})


def load_students_held_by_marks(gradebook: Gradebook, assignment: str) -> set[str]:
    """Return the students with an invalid mark, or an outdated one below the automatic score."""
    with gradebook.read_transaction() as connection:
        flagged = _load_flagged_answers(connection, assignment)
    return {student for (_, student, _), holds_total in flagged.items() if holds_total}


def _load_flagged_answers(
    connection: Connection, assignment: str | None = None, question: str | None = None
) -> dict[tuple[str, str, str], bool]:
    """Return whether each flagged grade holds its total, by assignment, student and question."""
    record, grade = manual_grade.c, nbgrader.grade.c
    holds_total = (record.flag == "invalid") | (record.score < grade.auto_score)
    # Without this subquery, SQLite visits every response instead of the few flagged grades.
    other = manual_grade.alias().c
    flagged_keys = select(other.assignment, other.student, other.question).where(
        other.flag.is_not(None)
    )
    response_key = tuple_(response.c.assignment, response.c.student, response.c.question)
    query = (
        select(record.assignment, record.student, record.question, holds_total)
        .join_from(manual_grade, response, MATCHES_RESPONSE)
        .join(nbgrader.grade, grade.id == response.c.grade_id)
        .where(match_columns(manual_grade, assignment=assignment, question=question))
        .where(record.flag.is_not(None), ~_IS_UNSCORED, response_key.in_(flagged_keys))
    )
    flagged = {(row[0], row[1], row[2]): bool(row[3]) for row in connection.execute(query)}
    for edit in find_queued_edits(connection, assignment):
        key = edit.assignment, edit.answer_id.student, edit.answer_id.question
        if not edit.new.flag:
            flagged.pop(key, None)
        elif edit.new.is_invalid and question in (None, edit.answer_id.question):
            flagged[key] = True
    return flagged


def load_flagged_students(gradebook: Gradebook, assignment: str) -> list[str]:
    """Return the students whose submission has one of `FLAGGED_STATUSES`."""
    condition = match_columns(projected_submission, assignment=assignment, status=FLAGGED_STATUSES)
    with gradebook.read_transaction() as connection:
        return list(connection.scalars(select(projected_submission.c.student).where(condition)))


def load_result_ids(gradebook: Gradebook, assignment: str) -> dict[str, str]:
    """Return the id of the result that counts, by student. A regrade changes the id."""
    columns = projected_submission.c
    query = select(columns.student, columns.result).where(columns.assignment == assignment)
    with gradebook.read_transaction() as connection:
        return dict(connection.execute(query).all())


def load_results_version(gradebook: Gradebook, assignment: str) -> str | None:
    """Return a string that changes whenever `load_result_ids` does, and is faster to fetch.

    The converse does not hold: the database may concatenate the same rows in another order.
    """
    columns = projected_submission.c
    concatenation = func.aggregate_strings(columns.student + " " + columns.result, "\n")
    with gradebook.read_transaction() as connection:
        return connection.scalar(select(concatenation).where(columns.assignment == assignment))


def load_encoded_verdicts(
    gradebook: Gradebook, assignment: str, students: Collection[str] | None
) -> Iterator[tuple[str, str, str, bytes]]:
    """Yield (student, question, answer hash, MessagePack verdict), ordered by student.

    The verdicts stay encoded so that the caller can decode equal ones once.
    """
    query = (
        select(response.c.student, response.c.question, response.c.key, response.c.verdict)
        .where(match_columns(response, assignment=assignment, student=students))
        .order_by(response.c.student)
    )
    with gradebook.read_transaction() as connection:
        yield from connection.execute(query)
