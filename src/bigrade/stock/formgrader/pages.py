"""Appends bigrade's scripts to formgrader's pages."""

import json
from collections.abc import Callable
from functools import cache
from importlib.resources import files
from typing import Any

from nbgrader.server_extensions.formgrader import handlers

from bigrade.gradebook.formgrader_rows import EDITABLE_COLUMNS, load_notebook_rows
from bigrade.stock.formgrader.wrapping import get_runtime, wrap_method

# A Tornado setting, which only a server without a file browser or terminal has: a function of the
# handler that returns whether its user may do more than mark.
IS_INSTRUCTOR_SETTING = "bigrade_is_instructor"


def wrap_page_handlers() -> None:
    wrap_method(handlers.SubmissionHandler, "get", _get_submission_page)
    for handler_class in (
        handlers.SubmissionHandler,
        handlers.ManageAssignmentsHandler,
        handlers.ManageSubmissionsHandler,
        handlers.ManageStudentsHandler,
    ):
        wrap_method(handler_class, "get", _hide_unusable_controls)


def _get_submission_page(handler: Any, stock_get: Callable[[str], None], notebook_id: str) -> None:
    if not handler.current_user:
        return stock_get(notebook_id)  # redirects to the login page
    # Read before the notebook is, so that a resubmission in between makes a save conflict.
    gradebook = get_runtime(handler).gradebook
    answer_hashes = {
        row.id: row.answer_hash
        for kind in EDITABLE_COLUMNS
        for row in load_notebook_rows(gradebook, kind, notebook_id).values()
    }
    stock_get(notebook_id)
    _append_script(handler, "checked_saves.js", answer_hashes)


def _hide_unusable_controls(handler: Any, stock_get: Callable[..., None], *args: str) -> None:
    stock_get(*args)
    if handler.current_user and (is_instructor := handler.settings.get(IS_INSTRUCTOR_SETTING)):
        _append_script(handler, "unusable_controls.js", is_instructor(handler))


def _append_script(handler: Any, file_name: str, argument: object) -> None:
    """Call the function expression in `file_name` with `argument`, before the page has loaded."""
    if handler.get_status() == 200 and not handler._finished:
        encoded_argument = json.dumps(argument).replace("<", "\\u003c")
        handler.write(f"<script>({_read_script(file_name)})({encoded_argument});</script>")


@cache
def _read_script(file_name: str) -> str:
    return (files(__package__) / file_name).read_text(encoding="utf-8")
