"""The triggers and the index that bigrade adds to nbgrader's tables.

They are checked each time the gradebook is opened, and not created by a migration, because a tool
that copies or rebuilds a table can drop them. `formgrader_import` reads what the triggers queue.
"""

from sqlalchemy import Connection, select

from bigrade.gradebook import nbgrader_tables, tables

# For each of nbgrader's tables, the queue's column for each watched column.
_WATCHED_COLUMNS = {
    "grade": {"manual_score": "score", "extra_credit": "extra_credit"},
    "comment": {"manual_comment": "comment"},
}
_POSTGRES_FUNCTION = """
CREATE OR REPLACE FUNCTION {name}() RETURNS trigger
LANGUAGE plpgsql SET search_path FROM CURRENT
AS $$ BEGIN {statement}; RETURN NULL; END $$
"""
_LIST_TRIGGERS = {
    "sqlite": "SELECT name FROM sqlite_master WHERE type = 'trigger'",
    "postgresql": (
        "SELECT tgname FROM pg_trigger "
        "WHERE tgrelid IN (to_regclass('grade'), to_regclass('comment'))"
    ),
}
# Lets the review pages find the few rows that lack a score.
_CREATE_UNSCORED_INDEX = (
    "CREATE INDEX IF NOT EXISTS bigrade_unscored ON grade (cell_id, id, auto_score, manual_score) "
    "WHERE auto_score IS NULL AND manual_score IS NULL"
)


def find_unwatched_tables(connection: Connection) -> list[str]:
    """Return the names of nbgrader's tables that lack their trigger."""
    triggers = set(connection.exec_driver_sql(_LIST_TRIGGERS[connection.dialect.name]).scalars())
    return [table for table in _WATCHED_COLUMNS if f"bigrade_{table}_edited" not in triggers]


def install_triggers(connection: Connection) -> None:
    """Create what is missing, and queue every submission, since edits may have been missed."""
    for table in find_unwatched_tables(connection):
        columns = _WATCHED_COLUMNS[table]
        statement = (
            f"INSERT INTO {tables.formgrader_edit.name} "
            f"(submitted_notebook_id, row_id, {', '.join(columns.values())}) "
            f"VALUES (NEW.notebook_id, NEW.id, {', '.join(f'NEW.{name}' for name in columns)})"
        )
        if connection.dialect.name == "sqlite":
            operator, body = "IS NOT", f"BEGIN {statement}; END"
        else:
            name = f"bigrade_queue_{table}_edit"
            connection.exec_driver_sql(_POSTGRES_FUNCTION.format(name=name, statement=statement))
            operator, body = "IS DISTINCT FROM", f"EXECUTE FUNCTION {name}()"
        condition = " OR ".join(f"OLD.{column} {operator} NEW.{column}" for column in columns)
        connection.exec_driver_sql(
            f"CREATE TRIGGER bigrade_{table}_edited AFTER UPDATE OF {', '.join(columns)} "
            f"ON {table} FOR EACH ROW WHEN ({condition}) {body}"
        )
    connection.exec_driver_sql(_CREATE_UNSCORED_INDEX)
    notebook_ids = select(nbgrader_tables.submitted_notebook.c.id)
    insert = tables.formgrader_edit.insert().from_select(["submitted_notebook_id"], notebook_ids)
    connection.execute(insert)
