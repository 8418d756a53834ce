import pytest

from bigrade import gradebook as gb
from tests.services.grading.course_driver import CourseDriver
from tests.services.grading.graded_class import create_graded_class


@pytest.fixture(scope="session")
def graded_course(toy_course, tmp_path_factory):
    return create_graded_class(toy_course, tmp_path_factory.mktemp("graded") / "course").course


@pytest.fixture
def graded(graded_course, tmp_path):
    """A driver on a copy of the class in graded_class.py."""
    return CourseDriver(graded_course, tmp_path / "course")


@pytest.fixture
def gradebook(graded):
    with gb.Gradebook(graded.course) as gradebook:
        yield gradebook
