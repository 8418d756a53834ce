import shutil

import pytest

from bigrade import gradebook as gb
from tests.gradebook import postgres
from tests.services.term.driver import TermDriver


@pytest.fixture
def term(toy_course, tmp_path):
    """A copy of the toy course, to run commands in."""
    return TermDriver(shutil.copytree(toy_course.root, tmp_path / "course"))


@pytest.fixture
def enrolled(term):
    term.enrol_students("ada", "bob", "cy", "dee", "eve")
    return term


@pytest.fixture
def gradebook(term):
    with gb.Gradebook(term.course) as gradebook:
        yield gradebook


@pytest.fixture(scope="session")
def create_database():
    with postgres.run_server() as factory:
        yield factory
