"""`bigrade report`, and the report page that shows the same data."""

import json

import pytest
from typer.testing import CliRunner

from bigrade.cli import app
from bigrade.models.errors import BigradeError
from bigrade.services.grading.batch import grade_assignment
from bigrade.web.review.routes import SECTION
from tests.courses import ASSIGNMENT, CONFIG, StudentWork, create_cell, create_course
from tests.grading.shared_backend import BACKEND
from tests.stock.guide import write_submission_directory
from tests.web.review.client import ReviewClient
from tests.web.review.sample_class import STAFF_CONFIG
from tests.web.server import start_server

pytestmark = pytest.mark.slow

GRADERS = '''
from bigrade.checks import by_hand

@by_hand(draw=lambda rng: {"n": rng.integers(10**3, 10**7)})
def twice(n):
    """Twice your number."""
    return 2 * n

@twice.mistake("Double it, do not square it.")
def squares(n):
    return n * n
'''
TEST_SOURCE = """readable(twice)
### BEGIN HIDDEN TESTS
from bigrade import hidden_tests
hidden_tests("twice")
### END HIDDEN TESTS"""
CELLS = [
    create_cell("from bigrade.hand import my_numbers, readable", name="setup", locked=True),
    create_cell('student_id = "any"', name="student_id", solution=True),
    create_cell('twice = 2 * my_numbers("twice", student_id)["n"]', name="twice", solution=True),
    create_cell(TEST_SOURCE, name="test_twice", grade=True, locked=True, points=2),
]
ANSWERS = {
    "ada": '2 * my_numbers("twice", "ada")["n"]',
    "bob": '2 * my_numbers("twice", "ada")["n"]',
    "cyd": 'my_numbers("twice", "cyd")["n"] ** 2',
    **dict.fromkeys(["dev", "eve", "fay"], "7"),
}


def run_report(course, *options):
    command = ["--course", str(course.root), "report", ASSIGNMENT, *options]
    return CliRunner().invoke(app, command, catch_exceptions=False).stdout


@pytest.fixture(scope="module")
def course(tmp_path_factory):
    files = {"graders/test_ps.py": GRADERS, "course_config.py": CONFIG + STAFF_CONFIG}
    course = create_course(tmp_path_factory.mktemp("report"), files, CELLS)
    with pytest.raises(BigradeError, match="Run `bigrade grade ps` first"):
        run_report(course)
    for student, answer in ANSWERS.items():
        sources = {"student_id": f"student_id = {student!r}", "twice": f"twice = {answer}"}
        write_submission_directory(StudentWork(course, blank=True).set_answers(**sources), student)
    grade_assignment(course, ASSIGNMENT, jobs=1, backend=BACKEND)
    return course


def test_json_lists_groups_and_copy_matches(course):
    report = json.loads(run_report(course, "--json"))
    question = report["questions"]["twice"]
    assert question["mean"] == pytest.approx(2 / 6, abs=1e-4)
    assert [(group["students"], group["score"], group["hint"]) for group in question["groups"]] == [
        (["dev", "eve", "fay"], 0, None),
        (["ada"], 2, None),
        (["bob"], 0, None),
        (["cyd"], 0, "Double it, do not square it."),
    ]
    (match,) = report["fit_a_classmate"]
    assert (match["student"], match["questions"]) == ("bob", ["twice"])
    assert (match["classmates"], match["chance_each"]) == (["ada"], pytest.approx(0.01))


def test_text_output_has_every_section(course):
    lines = [" ".join(line.split()) for line in run_report(course).splitlines()]
    assert "1.9 to 2 1 " + "█" * 8 in lines
    assert "twice 0.33 2 0.83 – 0" in lines
    assert "twice 1 Double it, do not square it." in lines
    assert "twice 3 Wrong value dev a wrong test" in lines
    assert "bob twice ada 1 in 100 1 in 20" in lines


def test_page_shows_same_data_anonymised_by_default(course):
    with start_server(course, [SECTION]) as server, server.runtime.gradebook:
        tam = ReviewClient(server, "tam")
        page = tam.get(f"review/{ASSIGNMENT}/report?wait=yes")
        assert "0 to 0.1: 5. 1.9 to 2: 1." in page.soup.select_one("svg")["aria-label"]
        assert "twice Squares 1 Double it, do not square it." in page.select_texts("tbody tr")
        assert "bob" not in page["main"]
        assert (
            tam.submit_form("toggle_names", show="yes")["#copy-matches tbody"]
            == "bob twice ada 1 in 100 1 in 20"
        )
