"""Makes nbgrader work in a course whose path has glob or URL metacharacters."""

import glob
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from urllib.parse import unquote

_escaped_roots: set[str] = set()


def escape_course_root(root: Path) -> None:
    """Patch nbgrader, only if `root` needs it."""
    if set(str(root)) & set("*?[%"):
        _escaped_roots.add(f"{root}/")
        _patch_nbgrader()


@cache
def _patch_nbgrader() -> None:
    from nbgrader import dbutil, utils
    from nbgrader.apps import api, validateapp
    from nbgrader.apps.dbapp import DbUpgradeApp
    from nbgrader.converters import base

    for module in (api, base, utils, validateapp):  # each globs paths that start with the root
        module.glob = SimpleNamespace(glob=_glob_under_literal_root)
    write_alembic_ini, back_up_file = dbutil.write_alembic_ini, DbUpgradeApp._backup_db_file

    def write_escaped_alembic_ini(path: str, db_url: str) -> None:
        write_alembic_ini(path, db_url.replace("%", "%%"))  # configparser interpolates `%`

    def back_up_unquoted_file(app: Any, url_path: str) -> None:
        back_up_file(app, unquote(url_path))

    dbutil.write_alembic_ini = write_escaped_alembic_ini
    DbUpgradeApp._backup_db_file = back_up_unquoted_file


def _glob_under_literal_root(pattern: str) -> list[str]:
    root = max((each for each in _escaped_roots if pattern.startswith(each)), key=len, default="")
    return glob.glob(glob.escape(root) + pattern.removeprefix(root))  # noqa: PTH207
