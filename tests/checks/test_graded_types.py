"""pandas values and objects as results and arguments, graded in the sandbox."""

import json

import pytest

from bigrade.grading.spec import load_grading_spec
from tests.courses import (
    ASSIGNMENT,
    StudentWork,
    create_cell,
    create_course,
    get_verdicts,
    grade_work,
)

pytestmark = pytest.mark.slow

DEFINITIONS = """
import pandas as pd

class Point:
    def __init__(self, x):
        self.x = x

class Model:
    def predict(self):
        return 1
"""
SOLUTIONS = {
    "count_words": "def count_words(words):\n    return pd.Series(words).value_counts()",
    "add_total": "def add_total(table):\n    return table.assign(total=table.a + table.b)",
    "make_point": "def make_point(x):\n    return [Point(x)]",
    "fit_model": "def fit_model(x):\n    return Model()",
    "fit_pair": "def fit_pair(x):\n    return Model(), [x, x]",
    "read_point": "def read_point(point):\n    return 1",
}
GRADERS = '''
import pandas as pd

from bigrade.checks import Close, Exercise
from reference import sums

counts = Exercise(sums.count_words, examples=[(["a", "b", "a"],)])
total = Exercise(sums.add_total, examples=[(pd.DataFrame({"a": [1], "b": [2]}),)])
point = Exercise(sums.make_point, examples=[(1,)])
model = Exercise(sums.fit_model, examples=[(1,)])
pair = Exercise(sums.fit_pair, examples=[(1,)])
reader = Exercise(sums.read_point)

class SecondItem(Close):
    def difference(self, expected, actual):
        return super().difference(expected[1], actual[1])

@counts.check
def test_counts(student):
    """Counts."""
    student.agrees_on([(list("xyyzzz"),)])

@total.check
def test_total(student):
    """Totals."""
    table = pd.DataFrame({"a": [1, 2, 3], "b": [0.5, 4, 7]}, ["p", "q", "r"])
    student.agrees_on([(table,)], unchanged=True)
    assert student(table).loc["q", "total"] == 6

@point.check
def test_point(student):
    """A point."""
    student.agrees_on([(5,)])

@model.check
def test_model(student):
    """A model."""
    student.agrees_on([(5,)])

@pair.check
def test_pair_by_comparison(student):
    """The second item."""
    student.agrees_on([(5,)], compare=SecondItem())

@pair.check
def test_pair_by_assert(student):
    """The second item again."""
    assert list(student(6)[1])[0] == 6

@reader.check
def test_reader(student):
    """An object as an argument."""
    student.agrees_on([(sums.Point(1),)])
'''


@pytest.fixture(scope="module")
def grade_answers(tmp_path_factory):
    cells = [create_cell(DEFINITIONS, name="setup", locked=True)]
    for name, source in SOLUTIONS.items():
        test = f'from bigrade import hidden_tests\nhidden_tests("{name}")'
        test = f"### BEGIN HIDDEN TESTS\n{test}\n### END HIDDEN TESTS"
        signature, body = source.split("\n")
        solution = f"{signature}\n    ### BEGIN SOLUTION\n{body}\n    ### END SOLUTION"
        cells.append(create_cell(solution, name=name, solution=True))
        cells.append(create_cell(test, name=f"test_{name}", grade=True, locked=True, points=1))
    files = {
        "course_config.py": 'course_id = "types"',
        "reference/sums.py": "\n".join([DEFINITIONS, *SOLUTIONS.values()]),
        "graders/test_ps.py": GRADERS,
    }
    course = create_course(tmp_path_factory.mktemp("types"), files, cells)
    spec = load_grading_spec(course, ASSIGNMENT)

    def grade_with(**answers):
        return get_verdicts(
            grade_work(spec, StudentWork(course, blank=True).set_answers(**SOLUTIONS | answers))
        )

    return grade_with


def get_credits(results, *names):
    return [results[name].credit for name in names]


def test_correct_answers_earn_full_credit_in_any_order(grade_answers):
    results = grade_answers(
        count_words=SOLUTIONS["count_words"] + ".sort_index()",
        add_total=SOLUTIONS["add_total"] + ".iloc[::-1, ::-1]",
        fit_pair="def fit_pair(x):\n    return Model(), pd.Series([x, x], ['a', 'b'])",
    )
    assert get_credits(results, "count_words", "add_total", "make_point", "fit_pair") == [1] * 4


def test_wrong_labels_and_empty_classes_earn_nothing(grade_answers):
    results = grade_answers(
        count_words=SOLUTIONS["count_words"] + ".pipe(lambda s: s.set_axis(s.index[::-1]))",
        add_total=SOLUTIONS["add_total"] + ".values.tolist()",
        make_point="def make_point(x):\n    return [type('Point', (), {})()]",
        fit_model="def fit_model(x):\n    return type('Model', (), {})()",
    )
    assert get_credits(results, "count_words", "add_total", "make_point", "fit_model") == [0] * 4
    assert 'result["a"] is 1, but should be 2.' in results["count_words"].counterexample
    assert (
        'pd.DataFrame([[1, 2]], index=[0], columns=["a", "b"])'
        in results["add_total"].counterexample
    )


def test_incomparable_result_and_object_argument_are_grader_errors(grade_answers):
    results = grade_answers()
    assert [results[name].status for name in ("fit_model", "read_point")] == ["grader_error"] * 2
    assert "the class Model has methods" in results["fit_model"].traceback
    assert (
        "an argument of read_point holds an object of type Point" in results["read_point"].traceback
    )


def test_unused_incomparable_verdict_does_not_hold_a_partly_wrong_answer(grade_answers):
    source = "def fit_pair(x):\n    return Model(), [x, x] if x < 6 else [0, 0]"
    assert grade_answers(fit_pair=source)["fit_pair"].credit == 0.5


def test_wrong_series_are_grouped_by_label_and_value(grade_answers):
    first, reordered, relabelled = (
        grade_answers(
            count_words=f"def count_words(words):\n    return pd.Series({json.dumps(counts)})"
        )["count_words"].fingerprint
        for counts in ({"x": 7, "y": 8}, {"y": 8, "x": 7}, {"y": 7, "x": 8})
    )
    assert first.matches(reordered)
    assert not first.matches(relabelled)
