"""Builders of the SQL statements and row ids that every gradebook module needs."""

import random
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from importlib import import_module
from typing import Any

from sqlalchemy import ColumnElement, Connection, Table, and_, bindparam, true

_random = random.Random()


def generate_id() -> str:
    """Return an id in nbgrader's format. Its time prefix keeps new rows adjacent in an index."""
    return f"{time.time_ns():016x}{_random.getrandbits(64):016x}"


def upsert_rows(connection: Connection, table: Table, rows: Sequence[Mapping[str, Any]]) -> None:
    """Insert `rows`, which all have the same keys. An existing row gets only those columns set."""
    if rows:
        statement = _build_upsert_statement(connection.dialect.name, table, tuple(rows[0]))
        connection.execute(statement, rows)


@cache
def _build_upsert_statement(dialect: str, table: Table, columns: tuple[str, ...]) -> Any:
    insert = import_module(f"sqlalchemy.dialects.{dialect}").insert(table)
    updates = {name: insert.excluded[name] for name in columns if not table.c[name].primary_key}
    if not updates:
        return insert.on_conflict_do_nothing()
    return insert.on_conflict_do_update(index_elements=table.primary_key, set_=updates)


def update_rows(
    connection: Connection, table: Table, rows: Mapping[Any, Mapping[str, Any]]
) -> None:
    """Update existing rows. `rows` maps each row's `id` to its new column values."""
    if rows:
        statement = table.update().where(table.c.id == bindparam("row_id"))
        parameters = [{"row_id": row_id, **values} for row_id, values in rows.items()]
        connection.execute(statement, parameters)


def match_columns(table: Table, **filters: str | Iterable[str] | None) -> ColumnElement[bool]:
    """Return the condition that each column in `filters` has the value, or one of the values.

    A filter of None matches every row.
    """
    conditions = (
        table.c[name] == value
        if isinstance(value, str)
        else table.c[name].in_(bindparam(None, list(value), expanding=True))
        for name, value in filters.items()
        if value is not None
    )
    return and_(true(), *conditions)


def load_rows_by_key(
    connection: Connection, table: Table, key_columns: Sequence[str], **filters: Any
) -> dict[tuple[Any, ...], Any]:
    """Return the rows that match `filters` as mappings, by their values of `key_columns`."""
    rows = connection.execute(table.select().where(match_columns(table, **filters))).mappings()
    return {tuple(row[name] for name in key_columns): row for row in rows}


class RowBatch:
    """Collects rows, and upserts them with one statement per table, in order of first use."""

    def __init__(self) -> None:
        self._rows: dict[Table, list[dict[str, Any]]] = defaultdict(list)

    def add(self, table: Table, row: dict[str, Any]) -> None:
        self._rows[table].append(row)

    def add_if_changed(self, table: Table, existing: Mapping[str, Any] | None, **row: Any) -> str:
        """Add `row` unless `existing` has all its values. Return the existing or generated id."""
        row["id"] = existing["id"] if existing else generate_id()
        if existing is None or any(existing[name] != value for name, value in row.items()):
            self._rows[table].append(row)
        return str(row["id"])

    def flush(self, connection: Connection) -> None:
        for table, rows in self._rows.items():
            upsert_rows(connection, table, rows)
        self._rows.clear()
