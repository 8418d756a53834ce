"""Access to the format 1 fixture, and comparison of today's output with it."""

import sqlite3
from contextlib import closing
from pathlib import Path

from bigrade.course import Course
from bigrade.services.term.archive import restore_archive

FIXTURE_DIRECTORY = Path(__file__).parents[1] / "formats/0001"
TERM_ARCHIVE = FIXTURE_DIRECTORY / "term.zip"


def restore_course(root, database=None):
    with TERM_ARCHIVE.open("rb") as source:
        restore_archive(source, root, database)
    return Course.load(root)


def query_rows(root, statement):
    """Run `statement` on `root`/gradebook.db without bigrade's table declarations."""
    with closing(sqlite3.connect(root / "gradebook.db")) as connection:
        return connection.execute(statement).fetchall()


def assert_contains(actual, expected, path="$"):
    """Assert that `actual` equals `expected`, except that its dicts may have additional keys."""
    if isinstance(expected, dict):
        missing_keys = expected.keys() - actual.keys()
        assert not missing_keys, f"{path} lacks the keys {sorted(missing_keys)}"
        for key, value in expected.items():
            assert_contains(actual[key], value, f"{path}.{key}")
    elif isinstance(expected, list):
        assert len(actual) == len(expected), f"{path}: expected {expected!r}, got {actual!r}"
        for index, value in enumerate(expected):
            assert_contains(actual[index], value, f"{path}[{index}]")
    else:
        assert actual == expected, f"{path}: expected {expected!r}, got {actual!r}"
