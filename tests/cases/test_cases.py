"""Grades all registered cases as one class, with `bigrade grade` and `nbgrader autograde`."""

import json
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest

from tests.cases import damaged, gaming, other_files, runtime  # noqa: F401 - they register cases
from tests.cases.registry import CASES
from tests.courses import ASSIGNMENT, StudentWork, create_course

pytestmark = pytest.mark.slow

BIN_DIRECTORY = Path(sys.executable).parent
GRADE_COMMANDS = {
    "bigrade": ["bigrade", "grade", ASSIGNMENT],
    "nbgrader": ["nbgrader", "autograde", ASSIGNMENT],
}


def run_command(course, program, *arguments):
    process = subprocess.run(
        [BIN_DIRECTORY / program, *arguments], cwd=course.root, capture_output=True, text=True
    )
    assert process.returncode == 0, process.stderr
    return process.stdout


@pytest.fixture(scope="module", params=GRADE_COMMANDS)
def graded_class(request, tmp_path_factory):
    course = create_course(tmp_path_factory.mktemp(request.param))
    expected_outcomes = {}
    for name, case in CASES.items():
        directory = course.root / "submitted" / name / ASSIGNMENT
        directory.mkdir(parents=True)
        work = StudentWork(course)
        expected_outcomes[name] = case(work, directory)
        for path, data in work.to_submission().files.items():
            (directory / path).parent.mkdir(exist_ok=True)
            (directory / path).write_bytes(data)
    run_command(course, *GRADE_COMMANDS[request.param])
    run_command(course, "bigrade", "feedback", ASSIGNMENT)
    rows = json.loads(run_command(course, "bigrade", "grades", ASSIGNMENT, "--json"))
    return course, expected_outcomes, {row["student"]: row for row in rows}


@pytest.mark.parametrize("name", CASES)
def test_case_has_expected_outcome(graded_class, name):
    course, expected_outcomes, rows = graded_class
    expected, row = expected_outcomes[name], rows[name]
    assert (row["status"], row["score"]) == (expected.status, expected.score), row
    assert expected.note in "\n".join(row["notes"])
    statuses = {
        question: row["questions"][question]["status"] for question in expected.question_statuses
    }
    assert statuses == expected.question_statuses
    assert row["held"] or expected.status == "graded"

    text = (course.root / "autograded" / name / ASSIGNMENT / "sums.ipynb").read_text()
    page = (course.root / "feedback" / name / ASSIGNMENT / "sums.html").read_text()
    nbformat.validate(json.loads(text))
    assert expected.output in text
    assert len(text) < 200_000
    outputs = [output for cell in json.loads(text)["cells"] for output in cell.get("outputs", ())]
    assert not any("<script" in output.get("data", {}).get("text/html", "") for output in outputs)
    assert "<script" not in page and "<img src=x" not in page
    for returned in (text, page, json.dumps(row)):
        assert "TOPSECRET" not in returned and "hidden_tests" not in returned
