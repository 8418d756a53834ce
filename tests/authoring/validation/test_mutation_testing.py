import pytest

from tests.authoring.validation.check_command import run_check
from tests.courses import create_cell, create_course

pytestmark = pytest.mark.slow

SOLUTIONS = {
    "clip": "def clip(x, low=0):\n    return x if x > low else low",
    "norm": "def norm(xs):\n    return sum(abs(x) for x in xs)",
    "is_big": "def is_big(n):\n    return n > 5",
    "steps": "def steps(n):\n    k = 0\n    while n >> k:\n        k += 1\n    return k",
}
GRADERS = '''
from bigrade.checks import Exercise
from reference import sums

clip = Exercise(sums.clip)
norm = Exercise(sums.norm, examples=[([3, -4],)])
is_big = Exercise(sums.is_big)
steps = Exercise(sums.steps)

@clip.check
def test_clip(student):
    """Both sides."""
    student.agrees_on([(0.5,), (-0.5,), (3, 2), (1, 2)])

@norm.check
def test_norm(student, rng):
    """Positive numbers only, which is too weak."""
    student.agrees_on([(rng.uniform(1, 9, 3).tolist(),)])

@is_big.check
def test_is_big(student, rng):
    """The bound is tried from above only by luck."""
    student.agrees_on([(1,), (9,), (int(rng.choice([6, 6, 8])),), (4,)])

@steps.check
def test_steps(student):
    """Binary digits."""
    student.agrees_on([(n,) for n in range(1, 20)])
'''


def create_question_cells(name, source, test):
    head, _, body = source.partition("\n")
    answer = f"{head}\n    ### BEGIN SOLUTION\n{body}\n    ### END SOLUTION"
    return [
        create_cell(answer, name=name, solution=True),
        create_cell(test, name=f"test_{name}", grade=True, locked=True, points=1),
    ]


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    hidden = '### BEGIN HIDDEN TESTS\nhidden_tests("{}")\n### END HIDDEN TESTS'
    cells = [
        c
        for name, s in SOLUTIONS.items()
        for c in create_question_cells(name, s, hidden.format(name))
    ]
    cells += create_question_cells(
        "double", "def double(x):\n    return x * 2", "assert double(2) == 4"
    )
    files = {"graders/test_ps.py": GRADERS, "reference/sums.py": "\n".join(SOLUTIONS.values())}
    return run_check(create_course(tmp_path_factory.mktemp("weak"), files, cells).root, "--mutants")


def test_wrong_survivor_fails_with_counterexample(report):
    assert not report.passed
    assert report.has_finding("failed", "+ return sum((x for x in xs))", "norm([3, -4])"), (
        report.text
    )


def test_equivalent_mutant_is_a_note(report):
    assert report.has_finding("note", "+ return x if x >= low else low", "matches the solution")
    assert not report.has_finding("failed", "clip")


def test_survivor_that_differs_on_edge_case_is_a_warning(report):
    assert report.has_finding("warning", "+ return n >= 5", "is_big(5)"), report.text


def test_fails_mutant_that_survives_other_secret(report):
    assert report.has_finding("failed", "+ return n > 6", "under another secret"), report.text


def test_non_terminating_mutant_counts_as_killed(report):
    assert not report.has_finding("failed", "steps")
    assert "+ k += 0" not in report.text


def test_warns_about_in_cell_tests_and_their_survivors(report):
    assert report.has_finding("warning", "student's process", "test_double", "docs/authoring.md")
    assert report.has_finding("warning", "+ return x + 2")
