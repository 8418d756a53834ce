"""Serves each grade and comment with a version, and checks that version when it is saved."""

import json
import math
from collections.abc import Callable
from typing import Any

from nbgrader.api import MissingEntry
from nbgrader.server_extensions.formgrader import apihandlers
from nbgrader.server_extensions.formgrader.base import check_notebook_dir, check_xsrf
from tornado.web import HTTPError, authenticated

from bigrade import gradebook as gb
from bigrade.gradebook.formgrader_rows import (
    EDITABLE_COLUMNS,
    FormgraderRow,
    RowConflictError,
    RowKind,
    load_notebook_rows,
    load_row,
    save_row,
)
from bigrade.models.errors import ValidationError
from bigrade.stock.formgrader.wrapping import get_actor, get_runtime, wrap_method

MAX_SERVED_VERSION_COUNT = 100_000

# The version that each user was last served, by user name and row id, least recent first. It stands
# in for the version of a client that sends none.
_served_versions: dict[tuple[str, str], str] = {}


def wrap_api_handlers() -> None:
    handler_classes: dict[RowKind, tuple[Any, Any]] = {
        "grade": (apihandlers.GradeHandler, apihandlers.GradeCollectionHandler),
        "comment": (apihandlers.CommentHandler, apihandlers.CommentCollectionHandler),
    }
    for kind, (row_handler, collection_handler) in handler_classes.items():
        _replace_method(collection_handler, "get", _get_collection, kind)
        _replace_method(row_handler, "get", _get_row, kind)
        _replace_method(row_handler, "put", _put_row, kind)
    wrap_method(apihandlers.AssignmentHandler, "put", _put_assignment)
    for handler_class in (
        apihandlers.AssignHandler,
        apihandlers.AutogradeHandler,
        apihandlers.ReleaseAllFeedbackHandler,
        apihandlers.ReleaseFeedbackHandler,
    ):
        wrap_method(handler_class, "post", _post_as_actor)


def _replace_method(handler_class: Any, name: str, method: Any, kind: RowKind) -> None:
    """Call `method(handler, kind, *args)`, behind the checks that nbgrader's method has."""
    checked_method = authenticated(check_xsrf(check_notebook_dir(method)))
    wrap_method(handler_class, name, lambda handler, _, *args: checked_method(handler, kind, *args))


def _get_collection(handler: Any, kind: RowKind) -> None:
    notebook_id = handler.get_argument("submission_id")
    rows = load_notebook_rows(get_runtime(handler).gradebook, kind, notebook_id)
    try:
        notebook = handler.gradebook.find_submission_notebook_by_id(notebook_id)
    except MissingEntry:
        raise HTTPError(404) from None
    records = [each for each in getattr(notebook, f"{kind}s") if each.id in rows]
    handler.write(json.dumps([_serve_row(handler, each, rows[each.id]) for each in records]))


def _get_row(handler: Any, kind: RowKind, row_id: str) -> None:
    _write_row(handler, kind, load_row(get_runtime(handler).gradebook, kind, row_id))


def _put_row(handler: Any, kind: RowKind, row_id: str) -> None:
    load_row(get_runtime(handler).gradebook, kind, row_id)  # as in nbgrader, 404 precedes 400
    body = handler.get_json_body()
    if not isinstance(body, dict):
        raise ValidationError("The request's body must be a JSON object.")
    new_values = {
        name: _parse_value(name, body[name]) for name in EDITABLE_COLUMNS[kind] if name in body
    }
    served_version = _served_versions.get((handler.current_user.username, row_id))
    try:
        row = save_row(
            get_runtime(handler).gradebook,
            kind,
            row_id,
            new_values,
            actor=get_actor(handler),
            expected_version=body.get("version") or served_version,
            expected_answer_hash=body.get("answer_hash"),
        )
    except RowConflictError as error:
        # Not recorded as served, so that a client that retries blindly is refused again.
        handler.set_status(409)
        handler.write({"message": str(error), "current": _encode_row(error.current_row)})
    else:
        _write_row(handler, kind, row)


def _parse_value(name: str, value: object) -> float | str | None:
    """Convert a value of `EDITABLE_COLUMNS`. Formgrader's page sends numbers as strings."""
    if value is None or value == "":
        return None
    if name == "manual_comment":
        if isinstance(value, str) and not any("\ud800" <= each <= "\udfff" for each in value):
            return value
        raise ValidationError("A comment must be Unicode text.")
    try:
        if math.isfinite(number := float(str(value))):
            return number
    except ValueError:
        pass
    label = "A mark" if name == "manual_score" else "Extra credit"
    raise ValidationError(f"{label} must be a number, and {str(value)[:40]!r} is not.")


def _write_row(handler: Any, kind: RowKind, row: FormgraderRow) -> None:
    record = getattr(handler.gradebook, f"find_{kind}_by_id")(row.id)
    handler.write(json.dumps(_serve_row(handler, record, row)))


def _serve_row(handler: Any, record: Any, row: FormgraderRow) -> dict[str, Any]:
    """Return nbgrader's model of `record`, with the values that `row.version` covers."""
    key = handler.current_user.username, row.id
    _served_versions.pop(key, None)
    _served_versions[key] = row.version
    if len(_served_versions) > MAX_SERVED_VERSION_COUNT:
        del _served_versions[next(iter(_served_versions))]
    return {**record.to_dict(), **_encode_row(row)}


def _encode_row(row: FormgraderRow) -> dict[str, Any]:
    return row.values | {"version": row.version, "answer_hash": row.answer_hash}


def _put_assignment(handler: Any, stock_put: Callable[[str], None], assignment: str) -> None:
    """Save a due date as nbgrader does, and log the totals that it moves."""
    stock_put(assignment)
    if handler.current_user and handler.get_status() == 200:
        with gb.track_score_changes("moved a deadline in formgrader", get_actor(handler)):
            gb.update_nbgrader_projection(get_runtime(handler).gradebook, assignment.strip())


def _post_as_actor(handler: Any, stock_post: Callable[..., None], *args: str) -> None:
    with gb.track_score_changes("changed in formgrader", get_actor(handler)):
        stock_post(*args)
