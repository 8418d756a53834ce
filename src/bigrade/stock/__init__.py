"""Makes stock nbgrader's commands and formgrader work on a bigrade course."""

from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from bigrade import exchange
from bigrade.course import Course
from bigrade.course.database_url import build_sqlite_url
from bigrade.exchange.messages import Exchange
from bigrade.models.errors import BigradeError
from bigrade.stock.converters import register_course
from bigrade.stock.formgrader import install_formgrader_hook
from bigrade.stock.special_paths import escape_course_root


def configure(c: Any, config_file: str | Path) -> None:
    """Fill in nbgrader's settings for the course beside `config_file`."""
    root = Path(config_file).absolute().parent
    register_course(root)
    escape_course_root(root)
    install_formgrader_hook()
    c.CourseDirectory.root = str(root)
    c.CourseDirectory.source_directory = "solutions"
    c.CourseDirectory.release_directory = "assignments"
    c.ExportApp.plugin_class = "bigrade.stock.export.GradeExportPlugin"
    c.HTMLExporter.preprocessors = ["bigrade.stock.formgrader_sanitiser.SanitisingPreprocessor"]
    exchange.configure(c)
    c.ExchangePlugin.open_local_exchange = _open_local_exchange
    # Each command that needs the settings reads them again, and reports the error.
    # Those that do not, such as validate, go on working.
    with suppress(BigradeError):
        course = Course.load(root)
        c.CourseDirectory.course_id = course.id
        c.CourseDirectory.db_url = _get_absolute_database_url(course)


def _open_local_exchange(root: Path, login: str) -> tuple[str, Exchange]:
    # Imported here, so that commands such as `nbgrader validate` do not load the engine.
    from bigrade.services.exchange.service import open_local_exchange

    service = open_local_exchange(root, login)
    return service.course.id, service


def _get_absolute_database_url(course: Course) -> str:
    """Return the gradebook's URL in a form that nbgrader can open from any directory."""
    scheme, _, rest = course.database_url.partition("://")
    if scheme.startswith("sqlite"):
        path, separator, query = rest.removeprefix("/").partition("?")
        return build_sqlite_url(course.root / unquote(path)) + separator + query
    return f"postgresql+psycopg://{rest}"
