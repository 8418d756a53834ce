"""Branching hidden tests, and faults in the graders."""

import json
import subprocess
import sys

import pytest
from msgspec.structs import replace

from tests.courses import GRADERS, StudentWork, get_verdicts, grade_work

pytestmark = pytest.mark.slow

FALLBACK = '''
@repeat.check
def test_either(student):
    """One of two inputs will do."""
    try:
        student.agrees_on([("x", 4)])
    except AssertionError:
        student.agrees_on([("x", 5)])

@repeat.check
def test_by_assert(student):
    """Six copies."""
    assert student("x", 6) == ["x"] * 6
'''
FAULTS = {
    "an exception": ("student.agrees_on([([1],)]); 1 / 0", "ZeroDivisionError"),
    "a reference that fails": ("student.agrees_on([([],)])", "the reference average failed"),
    "no call of the student": ("assert True", "without calling the student"),
    "an assert before any call": ("assert False", "AssertionError"),
}


def replace_graders(spec, source):
    graders = spec.grader_files | {"graders/test_ps.py": source.encode()}
    return replace(spec, grader_files=graders, digest=source)


def test_path_cache_gives_each_path_its_own_outcome(toy_spec, toy_course):
    spec = replace_graders(toy_spec, GRADERS + FALLBACK)
    outcomes = {(): [1, 1], (4,): [1, 1], (4, 5): [0, 1], (5, 6): [1, 0], (4, 5, 6): [0, 0]}
    for failing_inputs, expected in [*outcomes.items()] * 2:  # the second time, every path is known
        body = f"def repeat(word, n):\n    return [word] * n * (n not in {failing_inputs})"
        checks = get_verdicts(grade_work(spec, StudentWork(toy_course).set_answers(repeat=body)))[
            "repeat"
        ].checks
        assert [check.passed for check in checks[1:]] == expected


@pytest.mark.parametrize("fault", FAULTS)
def test_faulty_test_holds_question_with_staff_only_traceback(toy_spec, work, fault):
    body, message = FAULTS[fault]
    test = f'\n@average.check\ndef test_faulty(student):\n    """Label."""\n    {body}\n'
    result = grade_work(replace_graders(toy_spec, GRADERS + test), work)
    verdicts = get_verdicts(result)
    assert (verdicts["average"].status, verdicts["average"].credit) == ("grader_error", None)
    assert message in verdicts["average"].traceback
    assert verdicts["total"].credit == verdicts["repeat"].credit == 1
    assert message not in json.dumps(json.loads(result.files["sums.ipynb"]))


def test_grader_import_error_holds_every_score(toy_spec, work):
    verdicts = get_verdicts(grade_work(replace_graders(toy_spec, "import no_such_module"), work))
    assert {verdict.credit for verdict in verdicts.values()} == {None}
    assert "no_such_module" in verdicts["total"].traceback


def test_plain_pytest_runs_checks_against_solution(tmp_path, toy_course):
    for name in ("graders", "reference", "solutions", "course_config.py"):
        subprocess.run(["cp", "-r", toy_course.root / name, tmp_path], check=True)
    reference = tmp_path / "reference/sums.py"
    reference.write_text(reference.read_text().replace("[word] * n", "[word] * (n + 1)"))
    command = [sys.executable, "-m", "pytest", "-q", "graders"]
    output = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    assert "1 failed, 4 passed" in output
    assert "has length 1, but should have length 2" in output
