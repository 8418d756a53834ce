"""Builds an ordinary nbgrader assignment from scenarios, and a simulated class that answers it."""

import json
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path
from textwrap import dedent

from bigrade import gradebook as gb
from bigrade.authoring.scaffold import write_starter_course
from bigrade.course import Course
from tests.courses import create_cell, create_notebook

ASSIGNMENT = "ps"
POINTS = 3
CORRECT_SOURCE = "def double(x):\n    return 2 * x"
INCORRECT_SOURCE = "def double(x):\n    return x + 2"
HELD = None


@dataclass
class Scenario:
    """One question. Each of `answers` is a student's source and its expected score."""

    test: str = "assert double(5) == 10"
    answers: list = field(default_factory=lambda: [(CORRECT_SOURCE, POINTS), (INCORRECT_SOURCE, 0)])
    solution: str = CORRECT_SOURCE
    setup: tuple = ()  # locked cells before the answer
    between: tuple = ()  # locked cells between the answer and the test
    blank_score: float = 0


def wrap_hidden_tests(source):
    return f"### BEGIN HIDDEN TESTS\n{dedent(source).strip()}\n### END HIDDEN TESTS"


def create_scenario_notebook(scenarios):
    cells = []
    for name, scenario in scenarios.items():
        cells += create_locked_cells(
            f"{name}_setup", ("%reset_selective -f ^double$", *scenario.setup)
        )
        cells.append(
            create_cell(dedent(scenario.solution).strip(), name=f"{name}_answer", solution=True)
        )
        cells += create_locked_cells(f"{name}_between", scenario.between)
        test = dedent(scenario.test).strip()
        cells.append(create_cell(test, name=name, grade=True, locked=True, points=POINTS))
    return create_notebook(cells)


def create_locked_cells(prefix, sources):
    return [
        create_cell(dedent(source).strip(), name=f"{prefix}{index}", locked=True)
        for index, source in enumerate(sources)
    ]


def write_course(root, notebooks, files=(), settings=""):
    """`notebooks` maps a notebook's name to its scenarios. A file with a shebang is executable."""
    write_starter_course(root / "starter")
    contents = {
        "course_config.py": f"course_id = 'c'\ninstructors = ['prof']\n{settings}\n",
        "nbgrader_config.py": (root / "starter/nbgrader_config.py").read_text(),
    }
    contents |= {f"solutions/{ASSIGNMENT}/{name}": text for name, text in dict(files).items()}
    for name, scenarios in notebooks.items():
        contents[f"solutions/{ASSIGNMENT}/{name}.ipynb"] = json.dumps(
            create_scenario_notebook(scenarios)
        )
    for name, text in contents.items():
        path = root / "course" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        path.chmod(0o755 if text.startswith("#!") else 0o644)
    return Course.load(root / "course")


def create_submission(course, answers):
    """Return the files of the release with `answers`, by scenario name, filled in."""
    files = {}
    for path in course.get_release_directory(ASSIGNMENT).glob("*.ipynb"):
        document = json.loads(path.read_text())
        for cell in document["cells"]:
            if (name := cell["id"].removeprefix("id-").removesuffix("_answer")) in answers:
                is_answer = cell["id"].endswith("_answer")
                cell["source"] = dedent(answers[name]).strip() if is_answer else cell["source"]
        files[path.name] = json.dumps(document).encode()
    return files


def create_class(course, scenarios):
    """Student `s<n>` gives each scenario's nth answer, and leaves it blank if there is none."""
    student_count = max(len(scenario.answers) for scenario in scenarios.values()) + 1
    return {
        f"s{index}": create_submission(
            course,
            {n: s.answers[index][0] for n, s in scenarios.items() if index < len(s.answers)},
        )
        for index in range(student_count)
    }


def write_submissions(course, submissions):
    for student, files in submissions.items():
        for name, data in files.items():
            path = course.root / "submitted" / student / ASSIGNMENT / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data)


def run_command(course, program, *arguments, **options):
    """Return all that the command printed."""
    command = [Path(sys.executable).parent / program, *arguments]
    process = subprocess.run(command, cwd=course.root, capture_output=True, text=True, **options)
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout + process.stderr


def read_grades(course):
    """Return the rows of `grades --json`, by student."""
    with gb.Gradebook(course) as gradebook:
        return {
            grade.student: grade.to_json()
            for grade in gb.load_assignment_grades(gradebook, ASSIGNMENT)
        }


def get_scores(row):
    return {name: question["score"] for name, question in row["questions"].items()}
