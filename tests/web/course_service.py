"""The complete course service on a copy of the toy course, behind a mock hub."""

import shutil
from contextlib import contextmanager

from bigrade import gradebook as gb
from bigrade.course import Course
from bigrade.exchange.client import ExchangeClient
from bigrade.services.background_grader import BackgroundGrader
from bigrade.services.exchange import releases
from bigrade.web.sections import SECTIONS
from tests.courses import ASSIGNMENT, StudentWork
from tests.web.server import get_token, start_server

STAFF_CONFIG = 'instructors = ["prof"]\ntas = ["ta"]\n'
WRONG_TOTAL_SOURCE = "def total(xs):\n    return sum(map(abs, xs))"


def copy_course(toy_course, root, settings=""):
    """Copy `toy_course` to `root`, with staff, the extra `settings`, and ada and bob enrolled."""
    shutil.copytree(toy_course.root, root, ignore=shutil.ignore_patterns("gradebook.db*"))
    with (root / "course_config.py").open("a") as config:
        config.write(f"{STAFF_CONFIG}{settings}\n")
    course = Course.load(root)
    with gb.Gradebook(course) as gradebook:
        gb.enrol_students(gradebook, [gb.StudentRecord("ada"), gb.StudentRecord("bob")])
    return course


class CourseServiceDriver:
    def __init__(self, server):
        self.server, self.runtime = server, server.runtime
        self.get, self.post = server.get, server.post

    @property
    def gradebook(self):
        return self.runtime.gradebook

    @property
    def course(self):
        return self.runtime.course

    def append_config(self, settings):
        with (self.course.root / "course_config.py").open("a") as config:
            config.write(f"{settings}\n")
        assert self.course and not self.runtime.config_error

    def create_client(self, login):
        return ExchangeClient(self.server.url, get_token(login))

    def build_files(self, **answers):
        return StudentWork(self.course).set_answers(**answers).to_submission().files

    def submit_attempt(self, login="ada", **answers):
        return self.create_client(login).submit_attempt(ASSIGNMENT, self.build_files(**answers))

    def grade_pending(self):
        BackgroundGrader(self.runtime).grade_pending()
        assert not self.runtime.grading_errors

    def set_manual_grade(self, student="ada", score=1, comment=None):
        gb.set_manual_grades(
            self.gradebook, ASSIGNMENT, "why", {student: gb.ManualGrade(score, comment)}, actor="ta"
        )

    def publish_grades(self):
        return self.create_client("prof").publish_grades(ASSIGNMENT)


@contextmanager
def start_course_service(course):
    """Serve `course` with its assignment released. Nothing is graded until `grade_pending`."""
    with start_server(course, SECTIONS) as server, server.runtime.gradebook as gradebook:
        releases.release_assignment(gradebook, ASSIGNMENT)
        yield CourseServiceDriver(server)
