"""Each course here has several defects, since one run of `bigrade check` reports them all."""

import json

import pytest

from tests.authoring.validation.check_command import run_check
from tests.courses import ASSIGNMENT, CORRECT_ANSWERS, GRADERS, create_cell, create_course

pytestmark = pytest.mark.slow

DEFECTIVE_VARIANTS = '''
@total.mistake("Start from zero.")
def only_when_empty(xs):
    return sum(xs) if xs else 1

@average.mistake("Round nothing.")
def floored(xs):
    return sum(xs) // len(xs)

@average.mistake("Divide with one slash.")
def floored_too(xs):
    return int(sum(xs) // len(xs))

@repeat.style
def in_lower_case(word, n):
    return [word.lower()] * n

@half.mistake("That is a quarter.")
def right_after_all():
    return sympy.Rational(2, 4)

@average.check
def test_the_example(student):
    """The example again."""
    student.agrees_on([([1, 3],)])
'''
SEED_DEPENDENT_GRADERS = '''
@repeat.check
def test_some_count(student, rng):
    """Any count, which is zero under this course's secret."""
    student.agrees_on([("b", int(rng.choice([4, 4, 0])))])

@repeat.mistake("No copies is an empty list.")
def at_least_one(word, n):
    return [word] * max(n, 1)
'''


def edit_solution(course, change):
    path = course.get_solution_directory(ASSIGNMENT) / "sums.ipynb"
    document = json.loads(path.read_text())
    change({each.get("id", "")[3:]: each for each in document["cells"]}, document["cells"])
    path.write_text(json.dumps(document))


def test_valid_course_passes_and_is_not_modified(tmp_path):
    root = create_course(tmp_path).root
    before = {p: p.read_bytes() for p in root.rglob("*") if p.is_file() and p.name != "secret"}
    report = run_check(root)
    assert report.passed, report.text
    assert len(report.list_findings("ok")) == 9
    assert before == {p: p.read_bytes() for p in before}
    assert not (root / "submitted").exists()


@pytest.fixture(scope="module")
def defective_report(tmp_path_factory):
    course = create_course(tmp_path_factory.mktemp("faulty"))
    (course.root / "graders/test_ps.py").write_text(GRADERS + DEFECTIVE_VARIANTS)
    (course.get_release_directory(ASSIGNMENT) / "notes.txt").write_text(
        CORRECT_ANSWERS["average"].replace(" / ", "/")
    )
    (course.get_solution_directory(ASSIGNMENT) / "helpers.py").write_text(
        "def total(ys):\n    return sum(ys)"
    )

    def add_defects(cells_by_id, cells):
        cells_by_id["repeat"]["source"] = (
            f"{CORRECT_ANSWERS['repeat']}\n### BEGIN SOLUTION\n### END SOLUTION"
        )
        cells_by_id["test_total"]["source"] = cells_by_id["test_total"]["source"].replace(
            "== 3", "== 4"
        )
        cells.insert(1, create_cell(f"Remember: {CORRECT_ANSWERS['why']}", "markdown"))

    edit_solution(course, add_defects)
    return run_check(course.root, ASSIGNMENT)


@pytest.mark.parametrize(
    "phrases",
    [
        ("out of date", "bigrade build ps", "assignments/ps/sums.ipynb", "ps/notes.txt"),
        ("average: its solution is released, in notes.txt",),
        ("total: its solution is released, in helpers.py",),
        ("why: its solution is released, in sums.ipynb",),
        ("repeat: a blank notebook earns 2 of 2",),
        ("repeat: the style in_lower_case earns 0 of 2", "Words are repeated."),
        ("total: the mistake only_when_empty keeps full marks", "Add a check"),
        ("half: the mistake right_after_all keeps full marks",),
        ("average: the mistake floored gets no hint",),
        ("average: hard-coding the examples earns marks", "The example again."),
        ("total: the solution fails the visible check",),
    ],
)
def test_reports_each_defect(defective_report, phrases):
    assert defective_report.has_finding("failed", *phrases), defective_report.text


def test_failed_check_has_no_success_message(defective_report):
    assert not defective_report.passed
    assert defective_report.list_findings("ok") == [
        "The solution earns all 7 points that no TA marks."
    ]


def test_reports_wrong_solution_with_counterexample(tmp_path):
    third = "@by_hand(decimals=3)\ndef half():\n    return sympy.Rational(1, 3)\n"
    graders = GRADERS[: GRADERS.index("@by_hand")] + third
    course = create_course(tmp_path, {"graders/test_ps.py": graders})

    def add_defects(cells_by_id, cells):
        cells_by_id["total"]["source"] = cells_by_id["total"]["source"].replace("= 0", "= 1")
        cells.append(create_cell("You should get about 0.3333.", "markdown"))

    edit_solution(course, add_defects)
    report = run_check(course.root)
    assert report.has_finding("failed", "total: the solution earns 0 of 2", "total([1, 2])"), (
        report.text
    )
    assert report.has_finding("failed", "half: the solution earns 0 of 1")
    assert report.has_finding("failed", "half: its solution is released", "0.3333")


def test_fails_mistake_that_only_some_secrets_detect(tmp_path):
    report = run_check(
        create_course(tmp_path, {"graders/test_ps.py": GRADERS + SEED_DEPENDENT_GRADERS}).root
    )
    assert report.has_finding("ok", "Each known mistake"), report.text
    assert report.has_finding(
        "failed", "under another secret, the mistake at_least_one keeps full marks"
    )


def test_reports_grader_load_error_with_location(tmp_path):
    root = create_course(tmp_path).root
    (root / "graders/test_ps.py").write_text(GRADERS + "\nmisspelt\n")
    report = run_check(root)
    assert not report.passed
    assert report.has_finding("failed", "graders/test_ps.py", "NameError"), report.text
