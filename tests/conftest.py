import gc

import pytest

from bigrade.grading.spec import load_grading_spec
from tests.courses import ASSIGNMENT, StudentWork, create_course
from tests.grading.shared_backend import share_workers  # noqa: F401

gc.set_threshold(100_000)  # as the command line does; collecting the tests takes a third less


def pytest_collection_modifyitems(items):
    """Run the files of slow tests first, so that the xdist workers finish together."""
    fast_paths = {item.path for item in items if not item.get_closest_marker("slow")}
    items.sort(key=lambda item: item.path in fast_paths)


def pytest_collection_finish():
    gc.freeze()  # later collections, and those at exit, skip the imported modules


@pytest.fixture(scope="session")
def toy_course(tmp_path_factory):
    """The small course of tests/courses.py. Tests must leave it as it is."""
    return create_course(tmp_path_factory.mktemp("toy"))


@pytest.fixture(scope="session")
def toy_spec(toy_course):
    return load_grading_spec(toy_course, ASSIGNMENT)


@pytest.fixture
def work(toy_course):
    return StudentWork(toy_course)
