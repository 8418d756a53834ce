"""Replaces the traceback of a stub or a failed visible check with one line."""

import traceback
from types import TracebackType
from typing import Any


def short_errors() -> None:
    """Install an IPython handler that shortens those errors. Other errors keep their traceback."""
    from IPython.core.getipython import get_ipython

    if shell := get_ipython():
        shell.set_custom_exc((NotImplementedError, AssertionError, NameError), _show_exception)


def _show_exception(
    shell: Any, error_type: type, error: Any, trace: TracebackType, **options: Any
) -> None:
    """Show `error` as an error, so that Validate still fails and Run All still stops."""
    function_names = [
        frame.f_code.co_name
        for frame, _ in traceback.walk_tb(trace)
        if frame.f_globals is shell.user_global_ns and frame.f_code.co_name.isidentifier()
    ]
    if line := _summarise_error(error, function_names):
        error._render_traceback_ = lambda: [line]
    shell.showtraceback((error_type, error, trace), **options)


def _summarise_error(error: Exception, function_names: list[str]) -> str | None:
    """Return the line that replaces the traceback of `error`, or None to keep the traceback.

    `function_names` are the notebook's functions on the stack, outermost first.
    """
    if isinstance(error, NotImplementedError) and not error.args:
        if function_names:
            return f"To do: write {function_names[-1]}, and run its cell."
        return "To do: answer in this cell, and delete the line raise NotImplementedError()."
    if function_names or not error.args or isinstance(error, NotImplementedError):
        return None
    if isinstance(error, NameError):
        return f"NameError: {error}. Give it a value, and run the cell that does so."
    return f"Check failed: {error}"
