"""Recreates the fixture's course as format 1 left it, so that opening it runs the migrations."""

import sqlite3
import zipfile
from contextlib import closing
from pathlib import Path

import pytest
import sqlalchemy as sql
from alembic import command, config

from bigrade.course import Course
from bigrade.gradebook import migrations, nbgrader_tables, tables
from bigrade.services.term.archive import restore_archive
from tests.gradebook.format1.term_fixture import TERM_ARCHIVE

# The parameters of the `route` and `database` fixtures: every way in which a term reaches new code.
ROUTES = [
    pytest.param(route, database, marks=marks)
    for route in ("in place", "archive")
    for database, marks in (("sqlite", ()), ("postgresql", pytest.mark.slow))
]


def create_format1_course(directory, route, database, sql_script=""):
    """Return the fixture's course, after running `sql_script` on its format 1 gradebook."""
    root = directory / "original"
    with zipfile.ZipFile(TERM_ARCHIVE) as archive:
        archive.extractall(root)
        member_names = archive.namelist()
    with closing(sqlite3.connect(root / "gradebook.db")) as connection:
        connection.executescript(sql_script)
    if route == "archive":
        archive_path = TERM_ARCHIVE
        if sql_script:
            with zipfile.ZipFile(archive_path := directory / "edited.zip", "w") as archive:
                for name in member_names:
                    archive.write(root / name, name)
        with archive_path.open("rb") as source:
            restore_archive(source, root := directory / "restored", database)
    elif database:
        copy_to_postgres(root / "gradebook.db", database)
        (root / "gradebook.db").unlink()
        with (root / "course_config.py").open("a") as file:
            file.write(f"database = {database!r}\n")
    return Course.load(root)


def copy_to_postgres(sqlite_path, url):
    """Create the format 1 schema at `url`, and copy every row of `sqlite_path` into it."""
    source_engine, target_engine = map(sql.create_engine, (f"sqlite:///{sqlite_path}", url))
    with source_engine.connect() as source, target_engine.begin() as target:
        nbgrader_tables.metadata.create_all(target)
        settings = config.Config(attributes={"connection": target})
        settings.set_main_option("script_location", str(Path(migrations.__file__).parent))
        command.upgrade(settings, "0001")
        metadata = sql.MetaData()
        metadata.reflect(target)
        for table in metadata.sorted_tables:
            if table.name != tables.VERSION_TABLE:
                copy_table(source, target, table)
    source_engine.dispose()
    target_engine.dispose()


def copy_table(source, target, table):
    # The generic types convert SQLite's representations of times, intervals and JSON.
    columns = [sql.column(column.name, column.type.as_generic()) for column in table.c]
    rows = source.execute(sql.table(table.name, *columns).select()).mappings().all()
    target.execute(table.insert(), rows)
    if isinstance(getattr(table.c.get("id"), "type", None), sql.Integer):
        sequence = sql.func.pg_get_serial_sequence(table.name, "id")
        target.execute(sql.select(sql.func.setval(sequence, sql.func.max(table.c.id))))
