"""The tables behind the review pages."""

from sqlalchemy import Boolean, Column, Float, Index, Integer, LargeBinary, Table, Text, text

from bigrade.gradebook.tables import UtcDateTime, build_text_columns, metadata, response

# Every edit of every rubric item. An item's last edit is its current state.
rubric_edit = Table(
    "bigrade_rubric_edit",
    metadata,
    Column("id", Integer, primary_key=True),
    *build_text_columns("assignment", "question", "action", "who"),
    Column("time", UtcDateTime, nullable=False),
    Column("item", Integer, nullable=False),
    Column("text", Text),  # null once the item is removed
    Column("points", Float),
    Column("max_score", Float),  # of the question, which `points` is out of; null if unknown
)
saved_comment = Table(
    "bigrade_saved_comment",
    metadata,
    Column("id", Integer, primary_key=True),
    *build_text_columns("assignment", "question", "text"),
)
# Every acceptance of the autograder's score for a group, every split of an answer from its group,
# and every undo of either. The last row for a question, student and key is the current state.
group_decision = Table(
    "bigrade_decision",
    metadata,
    Column("id", Integer, primary_key=True),
    *build_text_columns("assignment", "question", "action", "who", "why"),
    Column("time", UtcDateTime, nullable=False),
    # A split answer's student and answer hash; or "" and the signature of an accepted group or of
    # an answer that keeps its score against a group's mark.
    *build_text_columns("student", "key"),
    Column("stands", Boolean, nullable=False),  # false if the row undoes the decision
)
# Every mark given to a group, and every undo of one. The last row of a `mark_id` is its state.
group_mark = Table(
    "bigrade_group_mark",
    metadata,
    Column("id", Integer, primary_key=True),
    # `mark_id` is the action that marked the members, and `action` the one that added this row.
    *build_text_columns("assignment", "question", "action", "mark_id", "offer_id", "actor"),
    Column("time", UtcDateTime, nullable=False),
    Column("points", Float, nullable=False),  # of the question, when `manual_grade` was given
    Column("manual_grade", LargeBinary, nullable=False),
    Column("last_exempt_attempt_id", Integer, nullable=False),
    Column("is_active", Boolean, nullable=False),
)
# The behaviours that a group's mark is about, as MessagePack.
marked_behaviour = Table(
    "bigrade_marked_behaviour",
    metadata,
    Column("id", Integer, primary_key=True),
    *build_text_columns("assignment", "mark_id"),
    Column("behaviour", LargeBinary, nullable=False),
    Index("bigrade_marked_behaviour_by_assignment", "assignment"),
)
# Finds the answers that a group's mark may be offered to. A query must repeat the condition.
IS_NOT_PASSED = text("status != 'passed'")
Index(
    "bigrade_response_not_passed",
    *response.c["assignment", "question", "status", "student", "key"],
    sqlite_where=IS_NOT_PASSED,
    postgresql_where=IS_NOT_PASSED,
)
regrade_request = Table(
    "bigrade_regrade_request",
    metadata,
    Column("id", Integer, primary_key=True),
    *build_text_columns("assignment", "student", "question", "text"),
    Column("asked", UtcDateTime, nullable=False),
    Column("reply", Text),
    Column("replied_by", Text),
    Column("replied", UtcDateTime),
)
