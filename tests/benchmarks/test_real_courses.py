"""`benchmarks.real_courses`, on a small nbgrader course and on constructed grader results."""

import re
from pathlib import Path

import nbformat
import pytest
from msgspec.structs import replace
from nbformat.v4 import new_code_cell, new_notebook

from benchmarks import real_courses
from benchmarks.parity import stock_cache
from benchmarks.parity.differences import DOCUMENTED_CASES, find_differences, find_documented_case
from benchmarks.parity.graders import CommandError, run_command
from benchmarks.parity.results import ExecutedCell, GraderRun, QuestionScore
from benchmarks.parity.submissions import list_mutated_answers, simulate_answers

pytestmark = pytest.mark.slow

ANSWER = "def scale(x):\n    ### BEGIN SOLUTION\n    return x * {}\n    ### END SOLUTION"
WARNING_TEST = "import warnings\nwarnings.warn('deprecated')\nassert True"


def create_cell(source, grade_id, points=None):
    is_test = points is not None
    metadata = {"grade_id": grade_id, "grade": is_test, "locked": is_test, "schema_version": 3}
    metadata |= {"solution": not is_test, "task": False} | ({"points": points} if is_test else {})
    return new_code_cell(source, metadata={"nbgrader": metadata})


@pytest.fixture
def source(tmp_path):
    """An assignment with three answers that are tested independently, and a test that warns."""
    cells = []
    for factor in (3, 4, 5):
        test = f"### BEGIN HIDDEN TESTS\nassert scale(7) == {7 * factor}\n### END HIDDEN TESTS"
        cells.append(create_cell(ANSWER.format(factor), f"answer{factor}"))
        cells.append(create_cell(test, f"test{factor}", points=2))
    cells.append(create_cell(WARNING_TEST, "warns", points=1))
    kernelspec = {"name": "python3", "display_name": "Python 3", "language": "python"}
    directory = tmp_path / "course" / "source" / "ps1"
    directory.mkdir(parents=True)
    notebook = new_notebook(cells=cells, metadata={"kernelspec": kernelspec})
    nbformat.write(notebook, directory / "scale.ipynb")
    return directory


def test_compares_both_graders_and_reuses_stock_results(source, tmp_path, capsys, monkeypatch):
    arguments = [str(source.parent.parent), "--stock-cache", str(tmp_path / "cache")]
    assert real_courses.main([*arguments, "--keep", str(tmp_path / "kept")]) == 0
    output = capsys.readouterr().out
    totals = re.findall(r"^(solution|blank|partly-wrong) +(\S+) +(\S+)", output, re.MULTILINE)
    assert totals == [("solution", "6", "7"), ("blank", "0", "1"), ("partly-wrong", "2", "3")]
    assert "Differing: 3: A test cell passes, but there is a warning" in output
    assert "UserWarning: deprecated" in output
    assert {path.name for path in tmp_path.glob("kept/*/*")} == {"stock", "bigrade"}

    def grade_everything_zero(source, answers, root, questions):
        scores = [replace(question, score=0) for question in questions]
        return GraderRun(scores, {student: {} for student in answers}, 0)

    monkeypatch.delattr(stock_cache, "grade_with_stock")
    monkeypatch.setattr(real_courses, "grade_with_bigrade", grade_everything_zero)
    assert real_courses.main(arguments) == 1
    assert "Differing: 4: UNEXPLAINED" in capsys.readouterr().out


def test_failed_command_exits_with_status_1(source, monkeypatch, capsys):
    monkeypatch.setattr(
        stock_cache,
        "grade_with_stock",
        lambda *_: run_command(source, "python", "-c", "raise SystemExit('bad' + ' metadata')"),
    )
    assert real_courses.main([str(source.parent.parent)]) == 1
    assert "bad metadata" in capsys.readouterr().out


def test_command_timeout_raises(tmp_path, monkeypatch):
    monkeypatch.setattr("benchmarks.parity.graders.COMMAND_TIMEOUT_SECONDS", 0.1)
    with pytest.raises(CommandError, match="timed out"):
        run_command(tmp_path, "python", "-c", "import time; time.sleep(5)")


def test_cache_key_depends_on_files_and_answers(source):
    answers = simulate_answers(source, seed=0)
    key = stock_cache.compute_cache_key(source, answers)
    assert stock_cache.compute_cache_key(source, simulate_answers(source, seed=0)) == key
    assert stock_cache.compute_cache_key(source, simulate_answers(source, seed=1)) != key
    (source / "data.csv").write_text("1,2\n")
    assert stock_cache.compute_cache_key(source, answers) != key


def test_mutants_keep_released_lines_and_cell_magic():
    released = "%%writefile model.py\nsize = 10\n"
    answers = list_mutated_answers(f"{released}### BEGIN SOLUTION\nrate = 2\n### END SOLUTION")
    assert answers == [f"{released}rate = 3", f"{released}rate = 1"]


def create_run(score, cells):
    scores = [QuestionScore("solution", "notebook", "test", 2, score)]
    return GraderRun(scores, {"solution": {"notebook": cells}}, 0)


def classify_difference(stock_score, bigrade_score, outputs, preceding_cells=()):
    cells = [*preceding_cells, ExecutedCell("", "test", **outputs)]
    runs = create_run(stock_score, cells), create_run(bigrade_score, [])
    (difference,) = find_differences(*runs)
    return find_documented_case(difference)


@pytest.mark.parametrize(
    ("stock_score", "bigrade_score", "outputs", "expected_keyword"),
    [
        (0, 2, {"stderr": "UserWarning: old"}, "warning"),
        (0, 1, {"stderr": "UserWarning: old"}, None),
        (0, 2, {"stderr": "UserWarning: old", "error": "AssertionError: "}, None),
        (0, 2, {"stderr": "FAILED (failures=1)"}, None),
        (2, 0.5, {"result": "np.float64(0.5)"}, "np.float64"),
        (2, 0, {"result": "np.float64(0.5)"}, None),
        (2, None, {"result": "nan"}, "below 0"),
        (None, None, {"result": "3"}, "above its points"),
        (None, 2, {"result": "3"}, "may not be a score"),
        (None, 0, {"result": "3"}, None),
        (0, 2, {"stderr": "Ran 1 test\n\nOK\n"}, "warning"),
        (0, None, {"error": "AssertionError: "}, "solution"),
        (2, None, {}, None),
        (2, 0, {}, None),
    ],
)
def test_case_requires_evidence(stock_score, bigrade_score, outputs, expected_keyword):
    case = classify_difference(stock_score, bigrade_score, outputs)
    assert expected_keyword in case if expected_keyword else case is None


@pytest.mark.parametrize(
    ("answer_source", "answer_error", "is_documented"),
    [
        ("import absent\ntotal = 1", "ModuleNotFoundError: absent", True),
        ("import absent\nother = 1", "ModuleNotFoundError: absent", False),
        ("1 / 0\ntotal = 1", "ZeroDivisionError: division by zero", False),
    ],
)
def test_missing_dependency_must_precede_the_definition(answer_source, answer_error, is_documented):
    outputs = {"error": "NameError: name 'total' is not defined"}
    answer = ExecutedCell(answer_source, "answer", is_answer=True, error=answer_error)
    assert (classify_difference(0, 2, outputs, [answer]) is not None) == is_documented


@pytest.mark.parametrize("bigrade_score", [None, 2])
def test_wrong_answer_must_score_0_if_the_solution_earns_full_marks(bigrade_score):
    def create_two_student_run(wrong_score):
        run = create_run(2, [ExecutedCell("", "test", result="0")])
        run.scores.append(replace(run.scores[0], student="blank", score=wrong_score))
        run.cells["blank"] = run.cells["solution"]
        return run

    runs = create_two_student_run(0), create_two_student_run(bigrade_score)
    (difference,) = find_differences(*runs)
    assert find_documented_case(difference) is None


@pytest.mark.parametrize("case", DOCUMENTED_CASES)
def test_case_is_a_row_of_the_documented_table(case):
    page = Path(__file__).parents[2] / "docs" / "nbgrader.md"
    assert f"\n| {case}" in page.read_text()
