"""A small course for the engine's tests, and an editable student submission."""

import copy
import json
from textwrap import dedent

from bigrade.authoring.build import build_assignment
from bigrade.authoring.scaffold import write_starter_course
from bigrade.course import Course
from bigrade.grading.spec import Job
from bigrade.notebook.submission import Submission
from tests.grading.shared_backend import BACKEND

ASSIGNMENT = "ps"
MAX_AUTOMATIC_SCORE = 7  # without the written question
CORRECT_ANSWERS = {
    "total": (
        "def total(xs):\n    result = 0\n    for x in xs:\n        result += x\n    return result"
    ),
    "average": "def average(xs):\n    return total(xs) / len(xs)",
    "repeat": "def repeat(word, n):\n    return [word] * n",
    "half": "half = 1 / 2",
    "why": "Because sums are linear.",
}
CONFIG = """
course_id = "toy"
limits = {"cell_seconds": 0.5, "question_seconds": 0.5, "memory_mb": 512, "disk_mb": 5,
          "processes": 16, "file_mb": 1}
"""
REFERENCE = """
def total(xs):
    return sum(xs)

def average(xs):
    return total(xs) / len(xs)

def repeat(word, n):
    return [word] * n
"""
GRADERS = '''
import sympy

from bigrade.checks import Exercise, by_hand
from reference import sums

total = Exercise(sums.total, examples=[([1, 2],)])
average = Exercise(sums.average, examples=[([1, 3],)])
repeat = Exercise(sums.repeat, examples=[("a", 2)])

def numbers(rng, low=1):
    return [(rng.integers(low, low + 50, 4).tolist(),) for _ in range(3)]

@total.check
def test_positive(student, rng):
    """Positive numbers."""
    student.agrees_on(numbers(rng))

@total.check
def test_negative(student, rng):
    """Negative numbers."""
    student.agrees_on(numbers(rng, -99))

@total.mistake("Keep the signs.")
def drops_signs(xs):
    return sum(map(abs, xs))

@average.check
def test_average(student, rng):
    """The average."""
    student.agrees_on(numbers(rng, -99), unchanged=True)

@repeat.check
def test_repeat(student, rng):
    """Words are repeated."""
    student.agrees_on([(f"TOPSECRET{rng.integers(99)}", n) for n in (1, 3)])

@by_hand(decimals=2)
def half():
    """One half."""
    return sympy.Rational(1, 2)
'''


def create_cell(source, kind="code", name=None, **metadata):
    cell = {"cell_type": kind, "metadata": {}, "source": source}
    if kind == "code":
        cell |= {"outputs": [], "execution_count": None}
    if name:
        flags = {"grade": False, "solution": False, "locked": False, "schema_version": 3}
        cell["id"] = f"id-{name}"
        cell["metadata"]["nbgrader"] = flags | {"grade_id": name} | metadata
    return cell


def create_notebook(cells):
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    return {"cells": cells, "metadata": {"kernelspec": kernel}, "nbformat": 4, "nbformat_minor": 5}


def _create_question_cells(name, visible, points):
    signature, _, body = CORRECT_ANSWERS[name].partition("\n")
    region = "    ### BEGIN SOLUTION\n{}\n    ### END SOLUTION"
    solution = f"{signature}\n{region.format(body)}" if body else signature
    hidden = f'from bigrade import hidden_tests\nhidden_tests("{name}")'
    test = f"assert {visible}\n### BEGIN HIDDEN TESTS\n{hidden}\n### END HIDDEN TESTS"
    return [
        create_cell(f"Write `{name}`.", "markdown", f"about_{name}", locked=True),
        create_cell(solution, name=name, solution=True),
        create_cell(test, name=f"test_{name}", grade=True, locked=True, points=points),
    ]


def create_course(root, files=(), cells=None):
    """Write and build the course. `files` replace or extend its default files, by path."""
    write_starter_course(root / "starter")
    cells = cells or [
        create_cell("import numpy as np", name="setup", locked=True),
        *_create_question_cells("total", "total([1, 2]) == 3", 2),
        *_create_question_cells("average", "average([1, 3]) == 2", 2),
        *_create_question_cells("repeat", 'repeat("a", 2) == ["a", "a"]', 2),
        *_create_question_cells("half", "half", 1),
        create_cell("Why?", "markdown", "about_why", locked=True),
        create_cell(CORRECT_ANSWERS["why"], "markdown", "why", solution=True, grade=True, points=1),
    ]
    default_files = {
        "course_config.py": CONFIG,
        "nbgrader_config.py": (root / "starter/nbgrader_config.py").read_text(),
        "reference/__init__.py": "",
        "reference/sums.py": REFERENCE,
        "graders/test_ps.py": GRADERS,
        "solutions/ps/data.txt": "released",
        "solutions/ps/sums.ipynb": json.dumps(create_notebook(cells)),
    }
    for name, text in (default_files | dict(files)).items():
        if text is not None:
            (root / "course" / name).parent.mkdir(parents=True, exist_ok=True)
            (root / "course" / name).write_text(text)
    course = Course.load(root / "course")
    (course.state_directory / "secret").write_text("the same on every run")
    build_assignment(course, ASSIGNMENT, BACKEND)
    return course


class StudentWork:
    """A student's submission: the released notebook, answered correctly unless `blank`."""

    def __init__(self, course, blank=False):
        self.course = course
        self.document = json.loads(
            (course.get_release_directory(ASSIGNMENT) / "sums.ipynb").read_text()
        )
        self.cells = self.document["cells"]
        self.name = "sums.ipynb"
        self.files = {}
        for cell in self.cells:
            cell["source"] = "".join(cell["source"])
        if not blank:
            self.set_answers(**CORRECT_ANSWERS)

    def __getitem__(self, name):
        return self.cells[self.get_index(name)]

    def get_index(self, name):
        return [cell.get("id") for cell in self.cells].index(f"id-{name}")

    def set_answers(self, **sources):
        for name, source in sources.items():
            self[name]["source"] = dedent(source).strip("\n")
        return self

    def append_source(self, name, source):
        self[name]["source"] += "\n" + dedent(source).strip("\n")

    def insert_cell(self, after, source, kind="code"):
        self.cells.insert(self.get_index(after) + 1, create_cell(dedent(source).strip("\n"), kind))

    def duplicate_cell(self, name):
        duplicate = copy.deepcopy(self[name]) | {"id": f"id-{name}-copy"}
        self.cells.insert(self.get_index(name) + 1, duplicate)
        return duplicate

    def delete_cell(self, name):
        return self.cells.pop(self.get_index(name))

    def strip_metadata(self, ids=True):
        for cell in self.cells:
            cell["metadata"] = {}
            if ids:
                cell.pop("id", None)

    def to_bytes(self):
        return json.dumps(self.document, indent=1).encode()

    def to_submission(self):
        return Submission("s", ({self.name: self.to_bytes()} if self.name else {}) | self.files)


def grade_work(spec, work):
    return BACKEND.grade(Job(spec, work.to_submission()))


def get_verdicts(result):
    return {answer.question: answer.verdict for answer in result.answers}


def sum_scores(result):
    return sum(answer.score or 0 for answer in result.answers)
