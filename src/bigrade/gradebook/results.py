"""Stores grading results, and repairs their storage after a crash."""

import os
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec
from sqlalchemy import select

from bigrade.course import Course
from bigrade.gradebook import attempt_tables
from bigrade.gradebook.attempts import get_storage_directory
from bigrade.gradebook.database import Gradebook
from bigrade.gradebook.hashing import compute_short_hash
from bigrade.gradebook.lost_files import recover_submissions
from bigrade.gradebook.nbgrader_projection import update_nbgrader_projection
from bigrade.gradebook.proposal_tables import proposed_result
from bigrade.gradebook.scoring.attempt import AnswerSummary, Attempt, ResultSummary
from bigrade.gradebook.sql_builders import generate_id, update_rows
from bigrade.models.result import Result


def store_results(gradebook: Gradebook, graded: Sequence[tuple[Attempt, Result]]) -> None:
    """Atomically store and project each attempt's result. The assignment must be registered."""
    with gradebook.write_transaction():
        rows = write_result_files(gradebook.course, graded)
        results = {attempt.id: result for attempt, result in graded}
        replaced_paths = replace_results(gradebook, [each for each, _ in graded], rows, results)
    delete_files(replaced_paths)


def write_result_files(
    course: Course, graded: Sequence[tuple[Attempt, Result]]
) -> dict[int, dict[str, Any]]:
    """Return the result columns by attempt id. Hold the write lock until they are committed."""
    rows = {attempt.id: _build_result_columns(attempt, result) for attempt, result in graded}
    directory = course.state_directory / "results"
    for assignment in {attempt.assignment for attempt, _ in graded}:
        (directory / assignment).mkdir(parents=True, exist_ok=True)
    for attempt, result in graded:  # a file counts only once its row is committed
        path = directory / f"{attempt.assignment}/{rows[attempt.id]['result']}"
        path.write_bytes(msgspec.msgpack.encode(result))
    return rows


def replace_results(
    gradebook: Gradebook,
    attempts: Sequence[Attempt],
    rows: Mapping[int, Mapping[str, Any]],
    loaded_results: Mapping[int, Result] | None = None,
) -> list[Path]:
    """Set the result columns of `attempts` to `rows`, and delete their proposed results.

    Return the files that no row refers to once the transaction is committed.
    """
    students_by_assignment = defaultdict(set)
    for attempt in attempts:
        students_by_assignment[attempt.assignment].add(attempt.student)
    columns, proposed = attempt_tables.attempt.c, proposed_result.c
    with gradebook.write_transaction() as connection:
        query = select(columns.assignment, columns.result).where(columns.id.in_(rows))
        replaced = list(connection.execute(query))
        deletion = proposed_result.delete().where(proposed.attempt.in_(rows))
        replaced += connection.execute(deletion.returning(proposed.assignment, proposed.result))
        update_rows(connection, attempt_tables.attempt, rows)
        for assignment, students in students_by_assignment.items():
            update_nbgrader_projection(gradebook, assignment, students, loaded_results)
    directory = get_storage_directory(gradebook.course, "results")
    kept_ids = {None, *(row["result"] for row in rows.values())}
    return [
        directory / name / result_id for name, result_id in replaced if result_id not in kept_ids
    ]


def delete_files(paths: Iterable[Path]) -> None:
    for path in paths:
        path.unlink(missing_ok=True)


def repair_storage(gradebook: Gradebook, assignment: str) -> None:
    """Restore lost submissions from submitted/, and delete orphaned result files.

    No row of an attempt changes, so a score whose files are lost still counts.
    """
    recover_submissions(gradebook, assignment)
    if _list_orphaned_files(gradebook, assignment):
        with gradebook.write_transaction():  # another process may be about to commit their rows
            delete_files(_list_orphaned_files(gradebook, assignment))


def _list_orphaned_files(gradebook: Gradebook, assignment: str) -> list[Path]:
    directory = get_storage_directory(gradebook.course, "results") / assignment
    names = set(os.listdir(directory) if directory.is_dir() else ())  # noqa: PTH208 (faster)
    with gradebook.read_transaction() as connection:
        for table in (attempt_tables.attempt, proposed_result):
            query = select(table.c.result).filter_by(assignment=assignment)
            names.difference_update(connection.scalars(query))
    return [directory / name for name in names]


def _build_result_columns(attempt: Attempt, result: Result) -> dict[str, Any]:
    return {
        "exam_digest": result.spec_digest,
        "version": result.version,
        "result": generate_id(),
        "summary": msgspec.msgpack.encode(build_summary(attempt, result)),
        "faulty": any(answer.verdict.status == "grader_error" for answer in result.answers),
    }


def build_summary(attempt: Attempt, result: Result) -> ResultSummary:
    summaries = {}
    for answer in result.answers:
        # If the answer could not be extracted, a manual grade belongs to this attempt's files.
        is_extracted = answer.source.strip() or result.status == "graded"
        answer_hash = compute_short_hash(answer.source if is_extracted else attempt.digest)
        verdict = answer.verdict
        summaries[answer.question] = AnswerSummary(
            verdict.status, verdict.credit, verdict.hint, answer_hash
        )
    return ResultSummary(result.status, result.notes, summaries, result.work_status)
