"""Alembic's entry point. It runs inside the transaction passed to `upgrade_schema`."""

from alembic import context

from bigrade.gradebook.tables import VERSION_TABLE

context.configure(context.config.attributes["connection"], version_table=VERSION_TABLE)
context.run_migrations()
