"""Storage of the comments that TAs save for reuse on a question."""

from sqlalchemy import select

from bigrade.gradebook.database import Gradebook
from bigrade.gradebook.review_tables import saved_comment
from bigrade.gradebook.sql_builders import match_columns


def load_saved_comments(gradebook: Gradebook, assignment: str, question: str) -> dict[int, str]:
    """Return the texts by id, oldest first, so that a new comment changes no keyboard shortcut."""
    query = (
        select(saved_comment.c.id, saved_comment.c.text)
        .where(match_columns(saved_comment, assignment=assignment, question=question))
        .order_by(saved_comment.c.id)
    )
    with gradebook.read_transaction() as connection:
        return dict(connection.execute(query).all())


def insert_saved_comment(gradebook: Gradebook, assignment: str, question: str, text: str) -> None:
    row = {"assignment": assignment, "question": question, "text": text}
    with gradebook.write_transaction() as connection:
        connection.execute(saved_comment.insert(), row)


def delete_saved_comment(
    gradebook: Gradebook, assignment: str, question: str, comment_id: int
) -> None:
    statement = saved_comment.delete().where(
        match_columns(saved_comment, assignment=assignment, question=question),
        saved_comment.c.id == comment_id,
    )
    with gradebook.write_transaction() as connection:
        connection.execute(statement)
