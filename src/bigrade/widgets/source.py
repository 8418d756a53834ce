"""Supplies a widget's results: from the student's function if it works, else from a recording."""

import ast
import copy
import ctypes
import hashlib
import operator
import threading
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, Generic, TypeVar

import numpy as np

from bigrade.widgets.progress import Namespace, is_answered
from bigrade.widgets.reading import Misshapen

T = TypeVar("T")

CALL_TIMEOUT_SECONDS = 5  # for `Page.call`
JOB_TIMEOUT_SECONDS = 30  # for `Page.compute`
RECORDED_DECIMALS = 4  # more than a figure shows, and few enough that machines agree
MAX_CACHED_OUTCOMES = 1000


@dataclass(frozen=True)
class Task(Generic[T]):
    """A function that students write. `read(result, *args)` validates and converts its result."""

    name: str
    read: Callable[..., T]


class UnimplementedError(Exception):
    """The functions named in `args` are still stubs."""


class StudentCodeError(Exception):
    """The student's code failed. The message is shown to the student."""


class _TimeoutInterrupt(BaseException):
    """Not an `Exception`, which a student's loop might catch."""


class ResultSource:
    """Runs a notebook's functions, and caches each outcome until `clear_cache`."""

    def __init__(self, namespace: Namespace, recorded_results: Mapping[str, str]) -> None:
        self._namespace = namespace
        self._recorded_results = recorded_results
        self._outcomes: dict[str, Any] = {}
        # By function names, so that an infinite loop costs one timeout and not one per input.
        self._timeout_errors: dict[str, StudentCodeError] = {}

    def clear_cache(self) -> None:
        self._outcomes, self._timeout_errors = {}, {}

    def get_outcome(
        self, key: str, job: Callable[..., Any], tasks: Sequence[Task[Any]], args: Sequence[Any]
    ) -> Any:
        """Return `job(*functions, *args)`, an `UnimplementedError` or a `StudentCodeError`."""
        if len(self._outcomes) > MAX_CACHED_OUTCOMES:
            self.clear_cache()
        outcomes = self._outcomes  # `clear_cache` may run on another thread when a cell ends
        if key not in outcomes:
            outcomes[key] = self._run_job(job, tasks, args)
        return outcomes[key]

    def find_recorded_result(self, key: str) -> Any:
        """Return the result recorded under `key` as plain data, or None."""
        return parse_literal(self._recorded_results.get(key, "None"))

    def _run_job(
        self, job: Callable[..., Any], tasks: Sequence[Task[Any]], args: Sequence[Any]
    ) -> Any:
        if missing := [task.name for task in tasks if not is_answered(self._namespace, task.name)]:
            return UnimplementedError(*missing)
        names = " or ".join(task.name for task in tasks)
        if timeout_error := self._timeout_errors.get(names):
            return timeout_error
        seconds = CALL_TIMEOUT_SECONDS if job is operator.call else JOB_TIMEOUT_SECONDS
        try:
            with _enforce_timeout(seconds):
                functions = [partial(self._call_student_function, task) for task in tasks]
                return job(*functions, *copy.deepcopy(args))
        except (UnimplementedError, StudentCodeError) as failure:
            return failure
        except _TimeoutInterrupt:
            timeout_error = StudentCodeError(
                f"Your {names} was stopped after {seconds} s. Does every loop end?"
            )
            return self._timeout_errors.setdefault(names, timeout_error)

    def _call_student_function(self, task: Task[T], *args: Any) -> T:
        function: Any = self._namespace[task.name]
        original_args = [copy.copy(arg) for arg in args]  # the function may mutate them
        try:
            return task.read(function(*args), *original_args)
        except Misshapen as error:
            raise StudentCodeError(f"Your {task.name} returned {error}.") from None
        except (Exception, SystemExit) as error:
            frames = [
                (frame.f_code.co_name, line)
                for frame, line in traceback.walk_tb(error.__traceback__)
                if frame.f_globals is self._namespace and frame.f_code.co_name.isidentifier()
            ]
            if isinstance(error, NotImplementedError):
                raise UnimplementedError(frames[-1][0] if frames else task.name) from None
            location = " (in {}, line {} of its cell)".format(*frames[-1]) if frames else ""
            summary = traceback.format_exception_only(error)[0].strip()[:300]
            raise StudentCodeError(f"Your {task.name} raised {summary}{location}.") from None


def compute_call_key(name: str, args: Sequence[Any]) -> str:
    """Return a call's key in worked.json. It ignores the containers and float types of `args`."""
    return f"{name} {hashlib.sha256(format_literal(args).encode()).hexdigest()[:10]}"


def format_literal(value: Any) -> str:
    """Format `value` as a Python literal. Floats are rounded, so that all machines agree."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, float):
        value = round(value, RECORDED_DECIMALS)
        return repr(int(value) if value.is_integer() else value)
    if isinstance(value, Mapping):
        pairs = sorted(f"{key!r}:{format_literal(item)}" for key, item in value.items())
        return "{" + ",".join(pairs) + "}"
    if isinstance(value, list | tuple):
        return "[" + ",".join(map(format_literal, value)) + "]"
    return repr(value)


@cache
def parse_literal(text: str) -> Any:
    """Invert `format_literal`. The result is cached, so callers must not mutate it."""
    return ast.literal_eval(text)


@contextmanager
def _enforce_timeout(seconds: float) -> Iterator[None]:
    """Raise `_TimeoutInterrupt` in the calling thread after `seconds`.

    JupyterLab delivers widget messages on a subshell thread, which no signal can interrupt.
    """
    thread, error = ctypes.c_ulong(threading.get_ident()), ctypes.py_object(_TimeoutInterrupt)
    timer = threading.Timer(seconds, ctypes.pythonapi.PyThreadState_SetAsyncExc, (thread, error))
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
        timer.join()
