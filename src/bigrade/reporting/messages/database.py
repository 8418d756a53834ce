"""What a page says when the database fails. The error's own text has the database's address."""

DATABASE_FAILURE_MESSAGE = (
    "The course's database is unavailable. Try again in a minute. The server's log has the cause."
)
