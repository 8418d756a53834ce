"""Runs the examples in docs/authoring.md."""

import json
import re
from pathlib import Path

import pytest

from bigrade.authoring.scaffold import write_starter_course
from bigrade.authoring.simulation import SubmissionBuilder
from bigrade.course import Course
from bigrade.grading.spec import Job, load_grading_spec
from tests.authoring.validation.check_command import run_check, run_command
from tests.courses import ASSIGNMENT, create_cell, create_course
from tests.grading.shared_backend import BACKEND

pytestmark = pytest.mark.slow

PAGE = (Path(__file__).parents[3] / "docs/authoring.md").read_text()
CELL_TYPES = {
    "Read-only": {"locked": True},
    "Autograded answer": {"solution": True},
    "Autograder tests": {"grade": True, "locked": True},
}


def list_code_blocks(heading):
    """Return the preceding text, the language and the code of each code block under `heading`."""
    section = PAGE.split(f"\n## {heading}\n")[1].split("\n## ")[0]
    return re.findall(r"(?s)(.*?)```(\w+)\n(.*?)\n```", section)


def append_block(path, preceding_text, language, code):
    if path.suffix == ".py":
        path.write_text(f"{path.read_text()}\n\n{code}\n")
        return
    kind, name, points = re.search(
        r"(?m)^(.+), ID `(\w+)`(?:, (\d+) point)?", preceding_text
    ).groups()
    metadata = CELL_TYPES[kind] | ({"points": int(points)} if points else {})
    document = json.loads(path.read_text())
    document["cells"].append(
        create_cell(code, "code" if language == "python" else language, name, **metadata)
    )
    path.write_text(json.dumps(document))


def test_example_adds_question_in_under_30_lines(tmp_path):
    write_starter_course(tmp_path)
    *additions, (_, _, commands) = list_code_blocks("Add a question")
    for preceding_text, language, code in additions:
        if path_match := re.search(r"`(\w+/[\w/.-]+)`", preceding_text):
            path = tmp_path / path_match[1]
        append_block(path, preceding_text, language, code)
    assert sum(len(code.splitlines()) for _, _, code in additions) < 30
    for command in commands.splitlines():
        report = run_command(tmp_path, *command.split()[1:])
        assert report.passed, report.text
    assert not report.list_findings("warning")

    spec = load_grading_spec(Course.load(tmp_path), "ps0-variance")
    sources = {"width": "def width(v):\n    return -(v[0] - v[-1])", "by_eye": 'by_eye = "9 − 2,5"'}
    submission = SubmissionBuilder(spec, BACKEND).build_submission("ab12", sources=sources)
    result = BACKEND.grade(Job(spec, submission))
    width, by_eye = result.answers[-2:]
    assert (width.score, width.max_score, by_eye.score) == (0, 2, 1)
    assert "not sorted" in width.verdict.hint


def test_example_moves_in_cell_test_to_graders(tmp_path):
    _, (_, _, test), (_, _, graders) = list_code_blocks("Move a test out of its cell")
    answer = "def squares(n):\n    return [k * k for k in range(1, n + 1)]"
    cells = [
        create_cell(answer, name="answer", solution=True),
        create_cell(test, name="correct_squares", grade=True, locked=True, points=1),
    ]
    report = run_check(
        create_course(tmp_path, {"graders/test_ps.py": graders}, cells).root, ASSIGNMENT
    )
    assert report.passed, report.text
    assert not report.list_findings("warning")


def test_example_steps_penalise_carried_error_once():
    ((_, _, code),) = list_code_blocks("Hand calculations")
    namespace = {}
    exec(f"from bigrade.checks import by_hand\n{code}", namespace)
    question = namespace["my_variance"]
    a, b = question.get_student_row("course", "ab12").numbers.values()
    answers = {"student_id": "ab12", "my_mean": 20, "my_variance": f"({a}-20)^2/2+({b}-20)^2/2"}
    assert question.grade_answer(answers, "ab12", "course").credit == 1
    assert namespace["my_mean"].grade_answer(answers, "ab12", "course").credit == 0
