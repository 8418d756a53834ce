"""Converts paths to SQLAlchemy URLs."""

from pathlib import Path


def build_sqlite_url(path: Path) -> str:
    """Return the URL of the SQLite file at `path`.

    Only `%` and `?` are quoted, because `nbgrader db upgrade` reads the URL as a path.
    """
    return "sqlite:///" + str(path).replace("%", "%25").replace("?", "%3F")
