import shutil

import pytest

from tests.web.course_service import copy_course, start_course_service


@pytest.fixture
def service(toy_course, tmp_path_factory):
    """A new course each time, but at one path, so that the grader's workers stay warm."""
    root = tmp_path_factory.getbasetemp() / "classroom"
    shutil.rmtree(root, ignore_errors=True)
    with start_course_service(copy_course(toy_course, root)) as service:
        yield service
