import re

import pytest

from bigrade.authoring.build import create_draft
from bigrade.authoring.scaffold import write_starter_course
from bigrade.course import Course
from bigrade.models.errors import BigradeError
from tests.grading.shared_backend import BACKEND


@pytest.fixture(scope="module")
def course(tmp_path_factory):
    write_starter_course(root := tmp_path_factory.mktemp("starter"))
    return Course.load(root)


@pytest.mark.parametrize(
    ("pattern", "replacement", "message"),
    [
        ("HIDDEN TESTS", "HIDDEN TEST", "cell test_mean: '### BEGIN HIDDEN TEST' is not a marker"),
        ("HIDDEN TESTS", "hidden tests", "'### BEGIN hidden tests' is not a marker"),
        (r"### \w+ HIDDEN TESTS", "", "cell test_mean: put hidden_tests between"),
        (r"### \w+ SOLUTION", "", "cell mean: students would get an empty cell"),
        ("SOLUTION", "Solution", "cell mean: students would get an empty cell"),
        ('"language": "python"', '"language": "R"', "is in R, and bigrade grades only Python"),
        (r'tests\(\\"mean', r'tests(\\"maen', "graders/ps0_variance/. Did you mean mean?"),
        (r'hidden_tests\(\\"mean\\"\)', "", 'no cell calls hidden_tests("mean")'),
    ],
)
def test_authoring_error_that_would_leak_or_misgrade_fails_the_build(
    course, pattern, replacement, message
):
    path = course.get_solution_directory("ps0-variance") / "variance.ipynb"
    original = path.read_text()
    try:
        path.write_text(re.sub(pattern, replacement, original))
        with pytest.raises(BigradeError, match=re.escape(message)):
            create_draft(course, "ps0-variance", BACKEND)
    finally:
        path.write_text(original)
