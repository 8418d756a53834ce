"""Serialises the processes that grade or rename an assignment."""

import fcntl
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from bigrade.course import Course


@contextmanager
def lock_assignment(
    course: Course, assignment: str, on_wait: Callable[[], None] = lambda: None
) -> Iterator[None]:
    """Hold the lock of `assignment`, so that no attempt is graded twice.

    `on_wait` is called if another run holds it.
    """
    with (course.state_directory / f"{assignment}.lock").open("a") as lock_file:
        try:
            fcntl.flock(lock_file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            on_wait()
            fcntl.flock(lock_file, fcntl.LOCK_EX)
        yield
