"""Finds the exceptions of futures and tasks whose results were never retrieved."""

import asyncio
import concurrent.futures
import functools
from collections.abc import Callable
from typing import Any


class UnretrievedErrorTracker:
    def __init__(self) -> None:
        self._is_tracking = False
        self._futures: dict[concurrent.futures.Future[Any], BaseException] = {}
        self._tasks: list[asyncio.Task[Any]] = []
        future_class = concurrent.futures.Future
        observe_calls(future_class, "set_exception", self._add_future)
        observe_calls(asyncio.BaseEventLoop, "create_task", self._add_task)
        for name in ("result", "exception"):
            setattr(future_class, name, self._flag_retrieval(getattr(future_class, name)))

    def start_tracking(self) -> None:
        self._is_tracking, self._futures, self._tasks = True, {}, []

    def stop_tracking(self) -> list[BaseException]:
        self._is_tracking = False
        # asyncio keeps the same flag, to log the exception when the task is collected.
        tasks = (task for task in self._tasks if getattr(task, "_log_traceback", False))
        errors = [e for f, e in list(self._futures.items()) if not hasattr(f, "_is_retrieved")]
        return [*errors, *filter(None, (task.exception() for task in tasks))]

    def _add_future(self, _result: None, future: Any, error: BaseException) -> None:
        if self._is_tracking:
            self._futures[future] = error

    def _add_task(self, task: Any, *_: object) -> None:
        if self._is_tracking:
            self._tasks.append(task)

    def _flag_retrieval(self, method: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(method)
        def flag_and_call(future: Any, *args: Any, **kwargs: Any) -> Any:
            future._is_retrieved = True
            return method(future, *args, **kwargs)

        return flag_and_call


def observe_calls(owner: type, name: str, observe: Callable[..., None]) -> None:
    """Wrap the method `name` of `owner`, so that `observe` gets its result and its arguments."""
    method = getattr(owner, name)

    @functools.wraps(method)
    def call_and_observe(*args: Any, **kwargs: Any) -> Any:
        result = method(*args, **kwargs)
        observe(result, *args)
        return result

    setattr(owner, name, call_and_observe)
