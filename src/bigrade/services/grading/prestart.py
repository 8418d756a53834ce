"""Starts workers before the gradebook is imported, so that both load at the same time."""

import os
from contextlib import suppress
from itertools import islice

from bigrade.course import Course
from bigrade.grading.backends.base import Backend
from bigrade.grading.backends.local import get_cpu_count
from bigrade.grading.spec import load_grading_spec
from bigrade.models.errors import BigradeError


def prestart_workers_for_batch(
    course: Course,
    assignment: str,
    student: str | None,
    *,
    backend: Backend,
    jobs: int | None,
    force: bool,
) -> None:
    """Start a worker for each directory in submitted/ that autograded/ lacks, up to `jobs`."""
    if backend.scheduler:
        return
    students = [student] if student else (path.name for path in course.root.glob("submitted/*"))
    ungraded_students = (
        name
        for name in students
        if os.path.lexists(f"{course.root}/submitted/{name}/{assignment}")
        and (force or not os.path.lexists(f"{course.root}/autograded/{name}/{assignment}"))
    )
    if worker_count := len(list(islice(ungraded_students, jobs or get_cpu_count()))):
        # A spec with AUTOTEST lines needs the gradebook. The batch reports any other error.
        with suppress(BigradeError):
            backend.prestart_workers(load_grading_spec(course, assignment), worker_count)
