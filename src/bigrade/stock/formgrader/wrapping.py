"""Replaces a method of formgrader's handlers, for requests to a bigrade course."""

import getpass
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from bigrade.course import Course
from bigrade.services.runtime import CourseRuntime
from bigrade.stock.registry import is_registered


def wrap_method(handler_class: Any, name: str, wrapper: Callable[..., Any]) -> None:
    """Call `wrapper(handler, stock_method, *args)`, where `stock_method` is bound."""
    stock_function = getattr(handler_class, name)

    def call_wrapper(handler: Any, *args: Any, **kwargs: Any) -> Any:
        if not is_registered(handler.coursedir.root):
            return stock_function(handler, *args, **kwargs)
        return wrapper(handler, stock_function.__get__(handler), *args, **kwargs)

    setattr(handler_class, name, call_wrapper)


def get_runtime(handler: Any) -> CourseRuntime:
    return load_runtime(Path(handler.coursedir.root).resolve())


@cache
def load_runtime(root: Path) -> CourseRuntime:
    """Return this process's one runtime of the course at `root`."""
    return CourseRuntime(Course.load(root))


def get_actor(handler: Any) -> str:
    """Return the hub login, or else the server's account: Jupyter's own user names are random."""
    user = handler.current_user
    return str(user.username).lower() if hasattr(user, "hub_user") else getpass.getuser()
