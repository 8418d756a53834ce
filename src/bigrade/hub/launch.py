"""Implements `bigrade hub`, for a real class and for `--demo`."""

import atexit
import gc
import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path

from filelock import FileLock, Timeout

from bigrade.course import Course
from bigrade.course.settings import CONFIG_FILE_NAME
from bigrade.gradebook import Gradebook, StudentRecord, enrol_students, set_due_date
from bigrade.hub.accounts import require_shared_python
from bigrade.hub.course_registration import require_private_course
from bigrade.hub.passwords import generate_password, issue_passwords
from bigrade.hub.process import exit_on_signal, require_free_port, start_hub
from bigrade.hub.proxy import ensure_proxy_command
from bigrade.hub.standalone import PASSWORDS_FILE_NAME, HubOptions
from bigrade.models.errors import (
    ConflictError,
    PermissionDeniedError,
)
from bigrade.services import demo
from bigrade.services.runtime import CourseRuntime

STATE_ROOT = Path("/var/lib/bigrade")  # not in the course, whose owner need not be root

LogFunction = Callable[[str], None]

DEMO_BANNER = """
The demonstration hub is at {url}

  Sign in as:  instructor, ta or student (a private window for each)
  Password:    {password}

Release an assignment as the instructor, and hand it in as the student. Mark it as the TA, among
a simulated class, then publish. The course is a scratch copy, removed when the hub stops:
{root}

This hub isolates nobody: every login runs code as you. Ctrl-C stops it."""

HUB_BANNER = """
The hub is at {url}

  Passwords:  {command} --passwords
  Log:        {log}

Ctrl-C stops it."""


def run_hub(course: Course, port: int, config_path: Path | None, log: LogFunction) -> None:
    with exit_on_signal():
        require_private_course(course)
        state_directory = _ensure_state_directory(course)
        require_shared_python(course)
        with _hold_hub_lock(state_directory):
            options = HubOptions(
                str(course.root),
                str(state_directory),
                require_free_port(port),
                ensure_proxy_command(log),
                str(config_path.resolve()) if config_path else None,
            )
            with start_hub(options) as hub:
                command = f"{sys.argv[0]} --course {course.root} hub"
                log(HUB_BANNER.format(url=hub.url, command=command, log=hub.log_path))
                hub.wait_for_exit()


def issue_member_passwords(course: Course) -> dict[str, str]:
    """Return each member's password for the built-in authenticator, creating missing ones."""
    path = _ensure_state_directory(course) / PASSWORDS_FILE_NAME
    os.seteuid(course.root.stat().st_uid)  # a new gradebook must belong to the course's owner
    try:
        logins = CourseRuntime(course).list_member_logins()
    finally:
        os.seteuid(0)
    return issue_passwords(path, logins)


def run_demo_hub(source: Course | None, port: int, student_count: int, log: LogFunction) -> None:
    atexit.register(gc.freeze)  # skips a slow full garbage collection at exit
    with exit_on_signal(), tempfile.TemporaryDirectory(prefix="bigrade-hub-") as state_directory:
        port = require_free_port(port)
        proxy_command = ensure_proxy_command(log)
        password = generate_password()
        course = _create_demo_course(
            source, Path(state_directory, "homes", "instructor", "course"), student_count, log
        )
        log("Starting JupyterHub")
        options = HubOptions(
            str(course.root), state_directory, port, proxy_command, demo_password=password
        )
        with start_hub(options) as hub:
            log(DEMO_BANNER.format(url=hub.url, password=password, root=course.root))
            hub.wait_for_exit()


def _create_demo_course(
    source: Course | None, directory: Path, student_count: int, log: LogFunction
) -> Course:
    def report_progress(assignment: str, stage: str, graded_count: int) -> None:
        if stage == "simulating":
            log(f"Grading a simulated class on {assignment}")

    course = demo.run_demo(source, directory, student_count, report_progress)
    with (course.root / CONFIG_FILE_NAME).open("a") as config_file:
        config_file.write('instructors = ["instructor"]\ntas = ["ta"]\n')
    with Gradebook(course) as gradebook:
        enrol_students(gradebook, [StudentRecord("student", "Demo", "Student")])
        for assignment, due in gradebook.configured_due_dates.items():  # all in the past
            set_due_date(gradebook, assignment, due + timedelta(weeks=len(course.assignments) + 1))
    return course


def _ensure_state_directory(course: Course) -> Path:
    if os.geteuid() != 0:
        raise PermissionDeniedError(
            "A hub for a class needs root, to give each student an account of their own. "
            "To try it out alone, run `bigrade hub --demo`."
        )
    directory = STATE_ROOT / course.settings.deployment_id
    directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    return directory


@contextmanager
def _hold_hub_lock(state_directory: Path) -> Iterator[None]:
    lock = FileLock(state_directory / "hub.lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise ConflictError(
            f"A hub for the course {state_directory.name} is already running."
        ) from None
    try:
        yield
    finally:
        lock.release()
