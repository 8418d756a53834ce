from contextlib import ExitStack

import pytest

from bigrade import gradebook as gb
from tests.gradebook import postgres
from tests.gradebook.factories import build_course, build_template


@pytest.fixture(scope="session")
def new_database():
    with postgres.run_server() as create_database:
        yield create_database


@pytest.fixture
def database(request):
    """The `database` setting. A test marked `on_both_databases` also runs on PostgreSQL."""
    if getattr(request, "param", "sqlite") == "postgresql":
        return request.getfixturevalue("new_database")()
    return None


@pytest.fixture
def open_gradebook(tmp_path, database):
    """A function that opens the test's gradebook with the given settings, and registers ps1."""
    with ExitStack() as stack:

        def open_with_settings(**settings):
            course = build_course(tmp_path, database=database, **settings)
            gradebook = stack.enter_context(gb.Gradebook(course))
            if not gb.load_questions(gradebook, "ps1"):
                gb.register_assignment(gradebook, build_template())
            return gradebook

        yield open_with_settings


@pytest.fixture
def gradebook(open_gradebook):
    return open_gradebook(late={"percent_per_day": 10})
