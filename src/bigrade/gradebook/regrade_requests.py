"""Storage of students' regrade requests and the replies to them."""

from collections.abc import Collection
from datetime import UTC, datetime

from msgspec import Struct
from sqlalchemy import select

from bigrade.gradebook.database import Gradebook
from bigrade.gradebook.review_tables import regrade_request
from bigrade.gradebook.sql_builders import match_columns


class RegradeRequest(Struct, frozen=True):
    id: int
    assignment: str
    student: str
    question: str
    text: str
    requested_at: datetime
    reply: str | None
    replied_by: str | None
    replied_at: datetime | None


def load_regrade_requests(
    gradebook: Gradebook,
    assignment: str | None,
    student: str | None = None,
    questions: Collection[str] | None = None,
    *,
    unanswered_only: bool = False,
) -> list[RegradeRequest]:
    """Return the requests that match the arguments, oldest first. None matches every value."""
    columns = regrade_request.c
    query = (
        select(columns.id, columns.assignment, columns.student, columns.question, columns.text)
        .add_columns(columns.asked, columns.reply, columns.replied_by, columns.replied)
        .where(
            match_columns(
                regrade_request, assignment=assignment, student=student, question=questions
            )
        )
        .order_by(columns.id)
    )
    if unanswered_only:
        query = query.where(columns.replied.is_(None))
    with gradebook.read_transaction() as connection:
        return [RegradeRequest(*row) for row in connection.execute(query)]


def insert_regrade_request(
    gradebook: Gradebook, assignment: str, student: str, question: str, text: str
) -> None:
    statement = regrade_request.insert().values(
        assignment=assignment,
        student=student,
        question=question,
        text=text,
        asked=datetime.now(UTC),
    )
    with gradebook.write_transaction() as connection:
        connection.execute(statement)


def set_regrade_reply(gradebook: Gradebook, request_id: int, text: str, *, actor: str) -> None:
    statement = (
        regrade_request.update()
        .where(regrade_request.c.id == request_id)
        .values(reply=text, replied_by=actor, replied=datetime.now(UTC))
    )
    with gradebook.write_transaction() as connection:
        connection.execute(statement)


def append_regrade_reply(gradebook: Gradebook, request_id: int, text: str) -> None:
    """Append `text` to the existing reply, which keeps its author and time."""
    statement = (
        regrade_request.update()
        .where(regrade_request.c.id == request_id)
        .values(reply=regrade_request.c.reply + text)
    )
    with gradebook.write_transaction() as connection:
        connection.execute(statement)
