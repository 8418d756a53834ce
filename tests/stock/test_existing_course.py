"""Compares bigrade with stock nbgrader on nbgrader's own example course."""

import json
import shutil

import pytest
from nbgrader.api import Gradebook as NbgraderGradebook

from bigrade.authoring.build import build_assignment
from bigrade.gradebook import Gradebook
from bigrade.grading.spec import load_grading_spec
from bigrade.services.feedback import write_feedback
from bigrade.services.grading.batch import grade_assignment
from tests import courses
from tests.grading.shared_backend import BACKEND
from tests.stock.guide import (
    GUIDE_DIRECTORY,
    create_guide_course,
    create_stock_course,
    extract_visible_text,
    read_files,
    run_nbgrader,
)
from tests.stock.idioms import add_idioms, write_idioms_answer

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore:Object of type .* not in session"),  # nbgrader's
]

STUDENTS = ("bitdiddle", "hacker")
HIDDEN = "assert squares(7319)[-1] == 53567761, 'TOPSECRET'"


def add_hidden_test(path):
    """The guide's own tests are all visible."""
    notebook = json.loads(path.read_text())
    for cell in notebook["cells"]:
        if cell["metadata"].get("nbgrader", {}).get("grade_id") == "correct_squares":
            cell["source"] += [f"\n### BEGIN HIDDEN TESTS\n{HIDDEN}\n### END HIDDEN TESTS"]
    path.write_text(json.dumps(notebook))


def copy_guide_answers(student, release, directory):
    """Copy the guide's answers to ps1 into another release of the same questions."""
    shutil.copytree(release, directory)
    for path in directory.glob("*.ipynb"):
        guide_notebook = json.loads(
            (GUIDE_DIRECTORY / "submitted" / student / "ps1" / path.name).read_text()
        )
        answers = {name: c["source"] for c in guide_notebook["cells"] if (name := get_answer_id(c))}
        notebook = json.loads(path.read_text())
        for cell in notebook["cells"]:
            cell["source"] = answers.get(get_answer_id(cell), cell["source"])
        path.write_text(json.dumps(notebook))


def get_answer_id(cell):
    metadata = cell["metadata"].get("nbgrader", {})
    return metadata["grade_id"] if metadata.get("solution") else None


def load_auto_scores(root, assignment):
    """Return the scores that a script or formgrader would read from the gradebook."""
    with NbgraderGradebook(f"sqlite:///{root}/gradebook.db") as gradebook:
        return {
            (student, notebook.name, grade.name): (grade.auto_score, grade.max_score)
            for student in STUDENTS
            for notebook in gradebook.find_submission(assignment, student).notebooks
            for grade in notebook.grades
        }


@pytest.fixture(scope="module", params=["ps1", "ps1_autotest"])
def graded_courses(request, tmp_path_factory):
    assignment, root = request.param, tmp_path_factory.mktemp("guide")
    course, stock = create_guide_course(root / "ours"), create_stock_course(root / "stock")
    for directory in (course.root / "solutions", stock / "source"):
        add_hidden_test(directory / assignment / "problem1.ipynb")
        if assignment == "ps1":
            add_idioms(directory / assignment)
        else:
            (directory / assignment / "problem2.ipynb").unlink()  # it has no AUTOTEST line
    build_assignment(course, assignment, BACKEND)
    assert run_nbgrader(stock, "generate_assignment", assignment) == 0
    for directory in (course.root, stock):
        if assignment == "ps1":
            shutil.copytree(GUIDE_DIRECTORY / "submitted", directory / "submitted")
        for student in STUDENTS:
            submission_directory = directory / "submitted" / student / assignment
            if assignment == "ps1":
                write_idioms_answer(
                    course.get_release_directory(assignment),
                    submission_directory,
                    is_correct=student == "hacker",
                )
            else:
                copy_guide_answers(
                    student, course.get_release_directory(assignment), submission_directory
                )
    assert run_nbgrader(stock, "autograde", assignment) == 0
    grade_assignment(course, assignment, backend=BACKEND)
    return course, stock, assignment


def test_release_equals_the_stock_release(graded_courses):
    course, stock, assignment = graded_courses
    assert read_files(course.get_release_directory(assignment)) == read_files(
        stock / "release" / assignment
    )


def test_scores_equal_the_stock_scores(graded_courses):
    course, stock, assignment = graded_courses
    expected = load_auto_scores(stock, assignment)
    assert {0, 1} <= {score for score, _ in expected.values()}
    assert load_auto_scores(course.root, assignment) == expected


def test_hidden_tests_are_absent_from_returned_files(graded_courses):
    course, stock, assignment = graded_courses
    with Gradebook(course) as gradebook:
        write_feedback(gradebook, assignment)
    notebook = f"hacker/{assignment}/problem1"
    assert HIDDEN in (stock / f"autograded/{notebook}.ipynb").read_text()
    assert "def squares(n)" in extract_visible_text(
        (course.root / f"feedback/{notebook}.html").read_text()
    )
    for directory in ("assignments", "autograded", "feedback"):
        for name, data in read_files(course.root / directory).items():
            assert b"TOPSECRET" not in data and b"squares(7319)" not in data, name


def test_warnings_and_trailing_values_are_scored_or_held_correctly(tmp_path):
    """There is no solution here, whose run could tell what a number or a message means."""
    expected = {
        "import warnings\nwarnings.warn('old')": 2,
        "import sys\nprint('50%', file=sys.stderr)": 2,
        "import sys\nprint('hello', file=sys.stderr)": None,
        "### PARTIAL CREDIT\nnp.float64(0.0)": 0,
        "### PARTIAL CREDIT\nnp.int64(1)": 1,
        "np.int64(1)": None,
        "float('nan')": None,
        "-1": None,
        "3": None,
    }
    cells = [
        courses.create_cell("import numpy as np", name="setup", locked=True),
        *(
            courses.create_cell(test, name=f"q{n}", grade=True, locked=True, points=2)
            for n, test in enumerate(expected)
        ),
    ]
    course = courses.create_course(tmp_path, {"graders/test_ps.py": None}, cells)
    result = courses.grade_work(
        load_grading_spec(course, courses.ASSIGNMENT), courses.StudentWork(course, blank=True)
    )
    assert dict(zip(expected, (a.score for a in result.answers), strict=True)) == expected
