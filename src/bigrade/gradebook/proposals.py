"""Stores the results of a regrade apart from those that count, until they are applied."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import msgspec
from msgspec import Struct
from sqlalchemy import Connection, select

from bigrade.gradebook import attempt_tables
from bigrade.gradebook.attempts import get_storage_directory, is_intact
from bigrade.gradebook.database import Gradebook
from bigrade.gradebook.nbgrader_projection import STUDENTS_PER_TRANSACTION
from bigrade.gradebook.proposal_tables import proposed_result
from bigrade.gradebook.results import delete_files, replace_results, write_result_files
from bigrade.gradebook.scoring.attempt import Attempt
from bigrade.gradebook.sql_builders import update_rows, upsert_rows
from bigrade.models.result import Result

_attempt, _proposed = attempt_tables.attempt.c, proposed_result.c
_IS_SAME_ATTEMPT = (
    (_proposed.attempt == _attempt.id)
    & (_proposed.student == _attempt.student)
    & (_proposed.digest == _attempt.digest)
)


class Proposal(Struct, frozen=True, gc=False):
    """A result that does not count yet. The encoded field names are an attempt's column names."""

    spec_digest: str = msgspec.field(name="exam_digest")
    grader_version: str = msgspec.field(name="version")
    result_id: str = msgspec.field(name="result")
    encoded_summary: bytes = msgspec.field(name="summary")
    is_faulty: bool = msgspec.field(name="faulty")  # it has a grader_error

    def to_columns(self) -> dict[str, Any]:
        return dict(zip(self.__struct_encode_fields__, msgspec.structs.astuple(self), strict=True))


def store_proposals(gradebook: Gradebook, graded: Sequence[tuple[Attempt, Result]]) -> None:
    """Replace each attempt's proposed result. `repair_storage` deletes the file of an old one."""
    with gradebook.write_transaction() as connection:
        columns = write_result_files(gradebook.course, graded)
        rows = [
            {"attempt": each.id, "assignment": each.assignment, "student": each.student}
            | {"digest": each.digest}
            | columns[each.id]
            for each, _ in graded
        ]
        upsert_rows(connection, proposed_result, rows)


def load_proposals(gradebook: Gradebook, assignment: str, spec_digest: str) -> dict[int, Proposal]:
    """Return the results that `spec_digest` proposed and whose files exist, by attempt id."""
    columns = (_proposed[name] for name in Proposal.__struct_encode_fields__)
    query = select(_proposed.attempt, *columns).where(
        _IS_SAME_ATTEMPT, _proposed.assignment == assignment, _proposed.exam_digest == spec_digest
    )
    directory = str(get_storage_directory(gradebook.course, "results") / assignment)
    with gradebook.read_transaction() as connection:
        proposals = {row[0]: Proposal(*row[1:]) for row in connection.execute(query).all()}
    return {
        attempt_id: proposal
        for attempt_id, proposal in proposals.items()
        if is_intact(f"{directory}/{proposal.result_id}")
    }


def apply_proposals(
    gradebook: Gradebook, attempts: Sequence[Attempt], proposals: Mapping[int, Proposal]
) -> None:
    """Make the proposal of each of `attempts` count. Call it outside a transaction."""
    for group in group_by_students(attempts):
        rows = {attempt.id: proposals[attempt.id].to_columns() for attempt in group}
        delete_files(replace_results(gradebook, group, rows))


def write_proposal_columns(connection: Connection, proposals: Mapping[int, Proposal]) -> None:
    """Write `proposals` to the attempts' rows alone, for a preview that is then rolled back."""
    rows = {attempt_id: proposal.to_columns() for attempt_id, proposal in proposals.items()}
    update_rows(connection, attempt_tables.attempt, rows)


def group_by_students(
    attempts: Sequence[Attempt], student_count: int = STUDENTS_PER_TRANSACTION
) -> list[list[Attempt]]:
    """Split `attempts` into groups that each have all those of at most `student_count` students."""
    indices: dict[str, int] = {}
    groups: list[list[Attempt]] = []
    for attempt in attempts:
        index = indices.setdefault(attempt.student, len(indices)) // student_count
        if index == len(groups):
            groups.append([])
        groups[index].append(attempt)
    return groups


def count_stale_students(
    gradebook: Gradebook, assignment: str, current_digests: Collection[str]
) -> tuple[int, int]:
    """Return how many students have a stale result, and how many have proposals for all of them."""
    is_current = _IS_SAME_ATTEMPT & _proposed.exam_digest.in_(current_digests)
    query = (
        select(_attempt.student, _proposed.attempt)
        .outerjoin(proposed_result, is_current)
        .where(_attempt.assignment == assignment, _attempt.result.is_not(None))
        .where(_attempt.exam_digest.not_in(current_digests))
    )
    with gradebook.read_transaction() as connection:
        rows = connection.execute(query).all()
    stale = {student for student, _ in rows}
    return len(stale), len(stale - {student for student, proposal in rows if proposal is None})
