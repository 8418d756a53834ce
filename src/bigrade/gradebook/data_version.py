"""Detects that the gradebook may have changed, for caches of queries over a whole class."""

import time
from collections.abc import Hashable
from pathlib import Path

from bigrade.gradebook.database import Gradebook

# A second write within the file system's time resolution could leave the status unchanged.
_TIME_RESOLUTION_NS = 50_000_000


def load_data_version(gradebook: Gradebook) -> Hashable:
    """Return a value that changes with every commit by any process.

    Call it before the transaction whose results it labels.
    """
    if gradebook.engine.name != "sqlite":
        with gradebook.read_transaction() as connection:
            return connection.exec_driver_sql("SELECT txid_current_snapshot()::text").scalar()
    database = gradebook.engine.url.database
    # The file is not opened, since closing it would release this process's locks on it.
    paths = (Path(f"{database}{suffix}") for suffix in ("", "-wal"))
    times = tuple(path.stat().st_ctime_ns for path in paths if path.exists())
    if not times or time.time_ns() - max(times) < _TIME_RESOLUTION_NS:
        return object()
    return times
