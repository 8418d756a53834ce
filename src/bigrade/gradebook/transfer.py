"""Copies a whole gradebook to another database, for term archives."""

import sqlite3
from contextlib import closing
from pathlib import Path

from sqlalchemy import Connection, Integer, Table, func, make_url, select

from bigrade.course import Course, Settings
from bigrade.course.database_url import build_sqlite_url
from bigrade.gradebook import nbgrader_tables, tables
from bigrade.gradebook.database import Gradebook
from bigrade.models.errors import ConflictError

ROWS_PER_BATCH = 5000
_SQLITE_FILE_SUFFIXES = ("", "-journal", "-wal", "-shm")


def list_database_files(course: Course) -> list[Path]:
    """Return the paths that SQLite may use for the gradebook of `course`, existing or not.

    The default path is always included: a gradebook may remain there after `database` is set.
    """
    databases = [course.root / "gradebook.db"]
    if course.database_url.startswith("sqlite"):
        databases.append(course.root / (make_url(course.database_url).database or ""))
    return [Path(f"{path}{suffix}") for path in databases for suffix in _SQLITE_FILE_SUFFIXES]


def write_sqlite_snapshot(gradebook: Gradebook, path: Path) -> None:
    """Write a consistent copy of `gradebook` to a new SQLite file at `path`, with mode 0600."""
    if gradebook.engine.name != "sqlite":
        return copy_gradebook(gradebook, build_sqlite_url(path.resolve()))
    path.touch(0o600)
    with gradebook.read_transaction() as connection, closing(sqlite3.connect(path)) as target:
        source = connection.connection.driver_connection
        assert source
        source.backup(target)


def copy_gradebook(gradebook: Gradebook, target_url: str) -> None:
    """Copy every row, in one transaction, to the SQLite or PostgreSQL database at `target_url`.

    Opening a `Gradebook` migrates it, so both sides have the current schema.
    Raises `ConflictError` if the target already has rows.
    """
    course = Course(gradebook.course.root, Settings(gradebook.course.id, database=target_url))
    data_tables = [*nbgrader_tables.metadata.sorted_tables, *tables.metadata.sorted_tables]
    data_tables.remove(nbgrader_tables.version)
    with (
        Gradebook(course, is_copy_target=True) as target_gradebook,
        gradebook.read_transaction() as source,
        target_gradebook.write_transaction() as target,
    ):
        if any(target.execute(table.select().limit(1)).first() for table in data_tables):
            name = target_gradebook.engine.url.database
            raise ConflictError(f"The database {name} has a gradebook in it. Name an empty one.")
        for table in data_tables:
            rows = source.execute(table.select(), execution_options={"yield_per": ROWS_PER_BATCH})
            for batch in rows.partitions():
                target.execute(table.insert(), [row._asdict() for row in batch])
            if target.dialect.name != "sqlite":
                _advance_id_sequence(target, table)


def _advance_id_sequence(connection: Connection, table: Table) -> None:
    """Set the sequence of `table.id` to its maximum. Inserting explicit ids does not advance it."""
    column = table.c.get("id")
    if column is not None and isinstance(column.type, Integer):
        sequence = func.pg_get_serial_sequence(table.name, column.name)
        connection.execute(select(func.setval(sequence, func.max(column))))
