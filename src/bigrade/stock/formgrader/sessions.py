"""Ends formgrader's database session after each request, and reports errors with their cause.

nbgrader keeps one session for the life of the server. It serves the rows that it first read, and
fails for good once its connection is lost.
"""

from collections.abc import Callable
from typing import Any

from nbgrader.server_extensions.formgrader.base import BaseHandler

from bigrade.gradebook.database import is_database_failure
from bigrade.models.errors import BigradeError, NotFoundError
from bigrade.reporting.messages.database import DATABASE_FAILURE_MESSAGE
from bigrade.stock.formgrader.wrapping import wrap_method

_GRADEBOOK_SETTING = "nbgrader_gradebook"


def wrap_base_handler() -> None:
    wrap_method(BaseHandler, "on_finish", _close_session)
    wrap_method(BaseHandler, "log_exception", _log_exception)
    wrap_method(BaseHandler, "write_error", _write_error)


def _close_session(handler: Any, stock_on_finish: Callable[[], None]) -> None:
    """Close the session and its connection. The engine keeps its compiled queries."""
    stock_on_finish()
    if gradebook := handler.settings[_GRADEBOOK_SETTING]:
        handler.settings[_GRADEBOOK_SETTING] = None  # discarded if `close` raises
        gradebook.close()
        if gradebook.course_id == handler.coursedir.course_id:
            handler.settings[_GRADEBOOK_SETTING] = gradebook


def _log_exception(
    handler: Any, stock_log_exception: Callable[..., None], *exception_info: Any
) -> None:
    error = exception_info[1]
    if is_database_failure(error):
        handler.log.error("%s %s: %s", handler.request.method, handler.request.path, error)
    elif not isinstance(error, BigradeError):
        stock_log_exception(*exception_info)


def _write_error(
    handler: Any, stock_write_error: Callable[..., None], status_code: int, **kwargs: Any
) -> None:
    error = kwargs.get("exc_info", (None, None))[1]
    if is_database_failure(error):
        status_code, message = 503, DATABASE_FAILURE_MESSAGE
    elif isinstance(error, BigradeError):
        status_code, message = 404 if isinstance(error, NotFoundError) else 400, str(error)
    else:
        return stock_write_error(status_code, **kwargs)
    handler.set_status(status_code)
    if "text/html" in handler.request.headers.get("Accept", ""):
        handler.set_header("Content-Type", "text/plain; charset=UTF-8")
        handler.finish(message)
    else:
        handler.finish({"message": message})
