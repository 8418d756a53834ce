"""Creates a new gradebook's schema, and migrates an old one. Only migrating imports alembic."""

from pathlib import Path

from sqlalchemy import Column, Connection, MetaData, String, Table, inspect, select

from bigrade import __version__
from bigrade.gradebook import (
    attempt_tables,
    choice_tables,
    collection_tables,
    nbgrader_tables,
    proposal_tables,
    publication_tables,
    review_tables,
    score_tables,
    tables,
)
from bigrade.gradebook.formgrader_import import import_queued_edits
from bigrade.gradebook.migrations.nbgrader_triggers import find_unwatched_tables, install_triggers
from bigrade.models.errors import ConfigurationError

# Importing the table modules adds their tables to `tables.metadata`.
__all__ = [
    "attempt_tables",
    "choice_tables",
    "collection_tables",
    "is_schema_current",
    "prepare_schema",
    "proposal_tables",
    "publication_tables",
    "review_tables",
    "score_tables",
    "upgrade_schema",
]

_version_table = Table(
    tables.VERSION_TABLE, MetaData(), Column("version_num", String(32), primary_key=True)
)


def is_schema_current(connection: Connection) -> bool:
    return (
        inspect(connection).has_table(_version_table.name)
        and connection.scalar(select(_version_table)) == tables.REVISION
        and not find_unwatched_tables(connection)
    )


def prepare_schema(connection: Connection) -> bool:
    """Create or migrate the schema, and return whether it is new.

    Requires the schema lock: another process may do the same.
    """
    table_names = inspect(connection).get_table_names()
    if nbgrader_tables.assignment.name not in table_names:
        nbgrader_tables.metadata.create_all(connection)
        version_row = {"version_num": nbgrader_tables.REVISION}
        connection.execute(nbgrader_tables.version.insert(), version_row)
    elif (
        nbgrader_tables.version.name not in table_names
        or connection.scalar(select(nbgrader_tables.version)) != nbgrader_tables.REVISION
    ):
        raise ConfigurationError(
            "The gradebook is from another nbgrader. Run `nbgrader db upgrade`."
        )
    if _version_table.name not in table_names:
        tables.metadata.create_all(connection)
        _version_table.create(connection)
        connection.execute(_version_table.insert(), {"version_num": tables.REVISION})
    elif (revision := connection.scalar(select(_version_table)) or "") > tables.REVISION:
        raise ConfigurationError(
            f"The gradebook has format {revision}, and bigrade {__version__} reads up to "
            f"{tables.REVISION}. Nothing was changed. Upgrade bigrade."
        )
    elif revision != tables.REVISION:
        upgrade_schema(connection)
    if find_unwatched_tables(connection):
        if connection.dialect.name == "postgresql":  # the import below requires the write lock
            connection.exec_driver_sql(nbgrader_tables.POSTGRES_WRITE_LOCK)
        install_triggers(connection)
        import_queued_edits(connection)
    return _version_table.name not in table_names


def upgrade_schema(connection: Connection) -> None:
    """Run the migrations that are newer than the gradebook's revision."""
    from alembic import command, config

    settings = config.Config(attributes={"connection": connection})
    settings.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    command.upgrade(settings, "head")
