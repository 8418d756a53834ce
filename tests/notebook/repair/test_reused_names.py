"""Answers that reuse variable names, graded in the sandbox from a built course."""

import pytest

from bigrade.grading.spec import load_grading_spec
from tests.courses import ASSIGNMENT, StudentWork, create_cell, create_course, grade_work

SOLUTION = "total = 0\nfor k in range({}):\n    total += k\nresult = total"
CORRECT_SOURCES = [SOLUTION.format(count) for count in (5, 5, 4)]


@pytest.fixture(scope="module")
def course(tmp_path_factory):
    cells = []
    for index, (solution, expected) in enumerate(zip(CORRECT_SOURCES, (10, 10, 6), strict=True)):
        region = f"### BEGIN SOLUTION\n{solution}\n### END SOLUTION"
        test = f"assert result == {expected}"
        cells.append(create_cell(region, name=f"cell-{index}", solution=True))
        cells.append(create_cell(test, name=f"test-{index}", grade=True, locked=True, points=1))
    return create_course(tmp_path_factory.mktemp("reused"), {"graders/test_ps.py": None}, cells)


@pytest.mark.parametrize(
    ("sources", "scores"),
    [
        (["result = sum(range(5))", "total = k = 0\nresult = 0", CORRECT_SOURCES[2]], [1, 0, 1]),
        ([None, CORRECT_SOURCES[1], None], [0, 1, 0]),
        ([None, CORRECT_SOURCES[1], CORRECT_SOURCES[2]], [0, 1, 1]),
    ],
    ids=["no temporaries", "blank before one answer", "blank before several answers"],
)
def test_answer_is_never_matched_to_another_question(course, sources, scores):
    answers = {f"cell-{index}": source for index, source in enumerate(sources) if source}
    work = StudentWork(course, blank=True).set_answers(**answers)
    result = grade_work(load_grading_spec(course, ASSIGNMENT), work)
    assert [answer.score for answer in result.answers] == scores
    assert (result.status, result.notes) == ("graded", ())
