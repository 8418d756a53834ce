"""Opens the gradebook, on SQLite or PostgreSQL, and provides its transactions."""

import logging
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Self

import sqlalchemy as sql
from sqlalchemy import Connection
from sqlalchemy.exc import ArgumentError, DBAPIError, IntegrityError, OperationalError
from sqlalchemy.exc import TimeoutError as PoolTimeoutError

from bigrade.course import Course
from bigrade.course.dates import parse_due_dates
from bigrade.gradebook import migrations
from bigrade.gradebook.formgrader_import import import_queued_edits
from bigrade.gradebook.manual_grade_store import GradeChange
from bigrade.gradebook.nbgrader_tables import POSTGRES_WRITE_LOCK
from bigrade.models.errors import ConfigurationError, DatabaseError

LOCK_TIMEOUT_SECONDS = 120  # on SQLite, for a lock that another process holds
_ENABLE_MMAP = f"PRAGMA mmap_size = {1 << 30}"  # otherwise each page read is a system call
_POSTGRES_SCHEMA_LOCK = "SELECT pg_advisory_xact_lock(20270105)"
_LOST_GRADEBOOK_MESSAGE = (
    "Warning: the gradebook is new, but .bigrade/ has the results of an earlier one. Its marks, "
    "roster, extensions and publications are missing, and totals will lack them. Unless you meant "
    "to start again, restore gradebook.db from a backup, or correct `database` in course_config.py."
)

FormgraderListener = Callable[["Gradebook", Sequence[GradeChange]], None]
_formgrader_listeners: list[FormgraderListener] = []


def add_formgrader_listener(listener: FormgraderListener) -> None:
    """Call `listener` with the edits that each write transaction imports, before its own writes."""
    _formgrader_listeners.append(listener)


class _ThreadState(threading.local):
    """The transaction that the current thread has open."""

    connection: Connection | None = None
    is_writable = False


class Gradebook:
    """A course's database, created or migrated when it is opened. Thread-safe."""

    def __init__(self, course: Course, *, is_copy_target: bool = False) -> None:
        self.course = course
        self.configured_due_dates = parse_due_dates(course.settings.due, course.settings.zone)
        self.engine = _create_engine(course)
        self._thread_state = _ThreadState()
        # SQLite makes waiting writers poll. This process's threads block on a mutex instead.
        self._write_lock = threading.Lock()
        with self.read_transaction() as connection:
            is_current = migrations.is_schema_current(connection)
        if not is_current:
            with self._begin_transaction(_POSTGRES_SCHEMA_LOCK) as connection:
                is_new = migrations.prepare_schema(connection)
            if is_new and any(course.root.glob(".bigrade/results/*/*")) and not is_copy_target:
                logging.getLogger("bigrade").warning(_LOST_GRADEBOOK_MESSAGE)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.engine.dispose()

    @contextmanager
    def read_transaction(self) -> Iterator[Connection]:
        """Open a consistent snapshot, or join the transaction that this thread has open."""
        if connection := self._thread_state.connection:
            yield connection
            return
        with self._begin_transaction(None) as connection:
            yield connection

    @contextmanager
    def write_transaction(self) -> Iterator[Connection]:
        """Open a transaction that excludes every other writer, or join the one that is open.

        It starts by importing the edits made through nbgrader, so none can be overwritten.
        """
        if connection := self._thread_state.connection:
            assert self._thread_state.is_writable, "cannot write inside a read transaction"
            yield connection
            return
        with self._write_lock, self._begin_transaction(POSTGRES_WRITE_LOCK) as connection:
            if edits := import_queued_edits(connection):
                for listener in _formgrader_listeners:
                    listener(self, edits)
            yield connection

    @contextmanager
    def _begin_transaction(self, postgres_lock: str | None) -> Iterator[Connection]:
        """Begin a write transaction with the statement `postgres_lock`, or a read one if None."""
        if self.engine.name == "sqlite":
            begin_statement = "BEGIN IMMEDIATE" if postgres_lock else "BEGIN"
        else:
            begin_statement = postgres_lock or "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ"
        try:
            with self.engine.begin() as connection:
                connection.exec_driver_sql(begin_statement)
                self._thread_state.connection = connection
                self._thread_state.is_writable = postgres_lock is not None
                yield connection
        except IntegrityError:
            raise  # a bug in bigrade, which a user cannot correct
        except (DBAPIError, PoolTimeoutError) as error:
            cause = str(getattr(error, "orig", error)).strip().partition("\n")[0]
            url = self.engine.url.set(query={})
            raise DatabaseError(f"The gradebook ({url}) failed: {cause}.") from error
        finally:
            self._thread_state.connection = None


def is_database_failure(error: BaseException | None) -> bool:
    """Return whether `error` is a `DatabaseError`, or its equivalent from nbgrader's session."""
    return isinstance(error, DatabaseError | OperationalError)


def _create_engine(course: Course) -> sql.Engine:
    try:
        url = sql.make_url(course.database_url)
    except (ArgumentError, ValueError):
        url = sql.URL.create("")
    if url.get_backend_name() == "sqlite" and url.database:
        path = course.root / url.database
        _restrict_permissions(path)
        # With no isolation level, the driver leaves BEGIN to `_begin_transaction`.
        options = {"timeout": LOCK_TIMEOUT_SECONDS, "isolation_level": None}
        url = url.set(database=str(path))
        engine = sql.create_engine(url, connect_args=options, max_overflow=-1)
        sql.event.listen(engine, "connect", lambda driver, _: driver.execute(_ENABLE_MMAP))
        return engine
    if url.get_backend_name() != "postgresql":
        raise ConfigurationError(
            "course_config.py: database: give a URL such as postgresql+psycopg://user@host/name."
        )
    url = url.set(drivername="postgresql+psycopg", query={"connect_timeout": "10", **url.query})
    try:
        return sql.create_engine(url, pool_pre_ping=True)
    except ImportError:
        message = "PostgreSQL needs a driver: pip install 'bigrade[postgres]'."
        raise ConfigurationError(message) from None


def _restrict_permissions(path: Path) -> None:
    """Create `path` with mode 0600, or remove its group and other permissions."""
    # Closing a file releases the process's POSIX locks on it, so an existing one is not opened.
    with suppress(FileExistsError):
        os.close(os.open(path, os.O_CREAT | os.O_EXCL, 0o600))
    if path.stat().st_mode & 0o077:
        with suppress(PermissionError):  # only the file's owner may change its mode
            path.chmod(0o600)
