import shutil
from pathlib import Path

import pytest

from bigrade.course import Course
from tests.authoring.validation.check_command import run_check

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[3]


@pytest.fixture(scope="module")
def course_root(tmp_path_factory):
    """A copy, so that the test neither reads nor creates the real course's secret."""
    root = tmp_path_factory.mktemp("course")
    for name in ("solutions", "assignments", "graders", "reference"):
        shutil.copytree(ROOT / name, root / name)
    for name in ("course_config.py", "nbgrader_config.py"):
        shutil.copy(ROOT / name, root)
    return root


@pytest.mark.parametrize("assignment", Course.load(ROOT).assignments)
def test_each_assignment_passes_validation(course_root, assignment):
    report = run_check(course_root, assignment)
    assert report.passed and not report.list_findings("warning"), report.text
