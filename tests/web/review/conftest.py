import pytest

from bigrade import gradebook as gb
from bigrade.services.review.anonymisation import Aliases
from bigrade.web.review.routes import SECTION
from tests.courses import ASSIGNMENT
from tests.web.review.client import ReviewClient
from tests.web.review.sample_class import copy_course, create_graded_class
from tests.web.server import start_server


@pytest.fixture(scope="session")
def graded_class(tmp_path_factory):
    return create_graded_class(tmp_path_factory.mktemp("class"))


@pytest.fixture
def course(graded_class, tmp_path):
    return copy_course(graded_class, tmp_path)


@pytest.fixture
def server(course):
    with start_server(course, [SECTION]) as server:
        yield server


@pytest.fixture
def gradebook(server):
    with server.runtime.gradebook as gradebook:
        yield gradebook


@pytest.fixture
def tam(server):
    return ReviewClient(server, "tam")


@pytest.fixture
def tia(server):
    return ReviewClient(server, "tia")


@pytest.fixture
def aliases(gradebook):
    return Aliases(
        gradebook.course.load_secret(),
        ASSIGNMENT,
        [record.id for record in gb.load_students(gradebook)],
    ).by_student


@pytest.fixture
def get_path(aliases):
    """A function that returns the path of a student's answer or, with "groups", group."""

    def build_path(question, student, resource="answers"):
        return f"review/{ASSIGNMENT}/questions/{question}/{resource}/{aliases[student]}"

    return build_path


@pytest.fixture
def get_scores(gradebook):
    """A function that returns students' scores on a question, as `bigrade grades` does."""

    def load_scores(question, *students):
        return [
            gb.find_assignment_grade(gradebook, ASSIGNMENT, student).questions[question].score
            for student in students
        ]

    return load_scores
