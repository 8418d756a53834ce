"""Generate term.zip and the `--json` outputs beside it. All students are simulated.

This script records how the fixture was made. It runs only at commit 01373f9, which defines
format 1, so do not update it when the code changes:

    PYTHONPATH=. python tests/gradebook/formats/0001/generate_term.py
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

from bigrade.batch.running import grade_assignment
from bigrade.build import build
from bigrade.exchange.desk import Desk
from bigrade.review import comments, groups, regrades, rubric
from bigrade.review.desk import Office
from bigrade.term import archive, roster
from tests.gradebook.books import formgrader_saves

from bigrade import gradebook as gb
from bigrade.course import Course
from bigrade.exchange import releases
from bigrade.hand.personal import row_of
from tests.courses import cell, notebook

OUTPUT_DIRECTORY = Path(__file__).parent
DUE = datetime(2024, 3, 1, 12, tzinfo=UTC)
HOUR, DAY = timedelta(hours=1), timedelta(days=1)

CONFIG = """\
course_id = "format1"
title = "Simulated course"
timezone = "Europe/Paris"
instructors = ["instructor"]
tas = ["ta1", "ta2"]
due = {"ps1": "2024-02-28 13:00", "ps2": "2024-04-01 14:00"}
late = {"grace_minutes": 5, "percent_per_day": 10, "cutoff_days": 7}
early_results = {"ps1": 2}
limits = {"file_mb": 1}
"""
PS1_GRADERS = '''\
from bigrade.checks import Exercise, by_hand
from reference import sums

total = Exercise(sums.total, examples=[([1, -2],)])

@total.check(weight=3)
def test_positive(student, rng):
    """Positive numbers."""
    student.agrees_on([(rng.integers(1, 50, 4).tolist(),)])

@total.check
def test_negative(student, rng):
    """Negative numbers."""
    student.agrees_on([(rng.integers(-50, -1, 4).tolist(),)])

@total.mistake("Keep the signs.")
def drops_signs(xs):
    return sum(map(abs, xs))

@by_hand(draw=lambda rng: {"width": rng.integers(11, 999), "height": rng.integers(11, 999)})
def area(width, height):
    """The area."""
    return width * height

@by_hand()
def volume(area):
    """The volume at depth 3."""
    return 3 * area
'''
PS2_GRADERS = '''\
from bigrade.checks import Exercise
from reference import sums

total = Exercise(sums.total)

@total.check
def test_broken(student):
    """This check raises."""
    raise KeyError("simulated grader fault")
'''
CANVAS_ROSTER = """\
Student,ID,SIS User ID,SIS Login ID,Section,PS1 (101),Quiz (102)
    Points Possible,,,,,12.00,5.00
"Adler, Ada",11,S001,ada,Lab A,,
"Böhm, Ben",12,S002,ben,Lab B,,
"Cruz, Cy",13,S003,cy,Lab A,,
"Diaz, Dee",14,S004,dee,Lab B,,
"Eze, Eve",15,S005,eve,Lab A,,
"Fox, Fay",16,S006,fay,Lab B,,
"Gill, Gus",17,S007,gus,Lab A,,
"""
MOODLE_ROSTER = "Username,ID number,Email address\n" + "".join(
    f"{login},M{number},{login}@example.org\n"
    for number, login in enumerate(("ada", "ben", "cy", "dee", "eve", "fay", "gus"), 1)
)
TOTAL_SOLUTION = "def total(xs):\n    ### BEGIN SOLUTION\n    return sum(xs)\n    ### END SOLUTION"
CORRECT_TOTAL = "def total(xs):\n    return sum(xs)"
ABSOLUTE_TOTAL = "def total(xs):\n    return sum(abs(x) for x in xs)"


def make_question_cells(name, points):
    hidden_tests = f'from bigrade import hidden_tests\nhidden_tests("{name}")'
    test_source = f"### BEGIN HIDDEN TESTS\n{hidden_tests}\n### END HIDDEN TESTS"
    return [
        cell(TOTAL_SOLUTION if name == "total" else f"{name} = 1", name=name, solution=True),
        cell(test_source, name=f"test_{name}", grade=True, locked=True, points=points),
    ]


def create_course(root):
    ps1_cells = [
        cell('student_id = "ab12"', name="student_id", solution=True),
        *make_question_cells("total", 4),
        cell("base = 2", name="base", solution=True),
        cell("power = base**3", name="power", solution=True),
        cell("assert power == 8", name="test_power", grade=True, locked=True, points=1),
        *make_question_cells("area", 1),
        *make_question_cells("volume", 1),
        cell("Sums are linear.", "markdown", "essay", solution=True, grade=True, points=3),
        cell("Write readable code.", "markdown", "style", task=True, locked=True, points=2),
    ]
    files = {
        "course_config.py": CONFIG,
        "reference/__init__.py": "",
        "reference/sums.py": CORRECT_TOTAL + "\n",
        "graders/test_ps1.py": PS1_GRADERS,
        "graders/test_ps2.py": PS2_GRADERS,
        "solutions/ps1/data.txt": "released data\n",
        "solutions/ps1/work.ipynb": json.dumps(notebook(ps1_cells)),
        "solutions/ps2/work.ipynb": json.dumps(notebook(make_question_cells("total", 4))),
        ".bigrade/secret": "format 1 test secret",
    }
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    course = Course.load(root)
    build(course, "ps1")
    build(course, "ps2")
    return course


def fill_notebook(course, assignment, sources):
    document = json.loads((course.released(assignment) / "work.ipynb").read_text())
    for each in document["cells"]:
        each["source"] = sources.get(each["metadata"]["nbgrader"]["grade_id"], each["source"])
    return json.dumps(document).encode()


def answer_ps1(course, student, numbers_of=None, **overrides):
    """Return a correct notebook, except for `overrides` and the personal row `numbers_of`."""
    rows = json.loads((course.released("ps1") / "my_numbers.json").read_text())["area"]["rows"]
    row = rows[row_of(course.id, "area", numbers_of or student, len(rows))]
    area = row["width"] * row["height"]
    sources = {
        "student_id": f'student_id = "{student}"',
        "total": CORRECT_TOTAL,
        "base": "base = 2",
        "power": "power = base**3",
        "area": f"area = {area}",
        "volume": f"volume = {3 * area}",
        "essay": f"Essay by {student}: Σ is linear.",
    }
    return fill_notebook(course, "ps1", sources | overrides)


def submit_notebook(book, student, data, submitted_at, assignment="ps1"):
    Desk(book, student).submit(assignment, {"work.ipynb": data}, now=submitted_at)


def write_submitted_directories(course):
    """Write dee's (invalid timestamp, skipped files) and hal's (undated, not on the roster)."""
    dee, hal = (course.private("submitted") / name / "ps1" for name in ("Dee", "hal"))
    for directory in (dee, hal):
        directory.mkdir(parents=True)
    (dee / "work.ipynb").write_bytes(answer_ps1(course, "dee", total="def total(xs):\n    1 / 0"))
    (dee / "timestamp.txt").write_text("not a date")
    (dee / "submission_secret.txt").write_text("abc123")
    (dee / "large.bin").write_bytes(bytes(2 << 20))
    (dee / "link.txt").symlink_to("work.ipynb")
    os.mkfifo(dee / "pipe")
    (hal / "work.ipynb").write_bytes(answer_ps1(course, "hal", total=ABSOLUTE_TOTAL))
    time.sleep(2.1)  # bigrade_folder caches only directories that are older than 2 s


def submit_attempts(book):
    course = book.course
    submit_notebook(book, "ada", fill_notebook(course, "ps1", {}), DUE - 3 * HOUR)
    submit_notebook(book, "ada", b"not a notebook", DUE - 2 * HOUR)
    submit_notebook(book, "ada", answer_ps1(course, "ada"), DUE - HOUR)
    ben = answer_ps1(course, "ben", total=ABSOLUTE_TOTAL, area="area = 7", volume="volume = 21")
    submit_notebook(book, "ben", ben, DUE + 2 * DAY + HOUR)
    submit_notebook(book, "cy", answer_ps1(course, "cy", essay="First draft."), DUE - DAY)
    submit_notebook(book, "eve", b"{truncated", DUE)
    submit_notebook(book, "ada", fill_notebook(course, "ps2", {"total": CORRECT_TOTAL}), DUE, "ps2")
    write_submitted_directories(course)
    grade_assignment(course, "ps1", jobs=1)
    grade_assignment(course, "ps2", jobs=1)
    shutil.rmtree(course.root / "submitted/Dee")  # keeps 2 MB out of the restored course
    gb.mark(book, "ps1", "essay", {"cy": gb.Mark(0.5, "Too short.")}, who="ta1", why="first pass")
    cy = answer_ps1(course, "cy", "ada", total="def total(xs):\n    return sum(xs) + 0.5")
    submit_notebook(book, "cy", cy, DUE - HOUR)
    grade_assignment(course, "ps1", jobs=1)


def review_attempts(book):
    with Office().desk(book, "ps1", "ta1", write=True) as desk:
        essay, total = desk.question("essay"), desk.question("total")
        for text, points in (("States linearity", 2), ("Gives an example", 1), ("Typo", -0.5)):
            rubric.add_item(desk, essay, rubric.Item(text, points))
        marking = rubric.Marking(frozenset({1, 2}), None, "Well argued.", 0.25)
        marks = {"ada": rubric.rubric_of(desk, essay).mark(marking)}
        gb.mark(book, "ps1", "essay", marks, who="ta1", why="rubric")
        rubric.change_item(desk, essay, 2, "Gives an example (+1)", rubric.Item("Example", 0.5))
        rubric.change_item(desk, essay, 3, "Typo (-0.5)", None)
        comments.save(desk, essay, "See the lecture notes.")
        gb.mark(book, "ps1", "style", {"ada": gb.Mark(2), "ben": gb.Mark(1)}, who="ta1")

        def find_group(student):
            return groups.containing(groups.groups_of(desk, total), student)

        groups.accept(desk, [find_group("ben"), find_group("cy"), find_group("dee")], "checked")
        groups.reopen(desk, find_group("dee"))
        groups.split_off(desk, find_group("hal"), "hal")
    formgrader_saves(book, "ben", "essay", 1.5, None, "Saved in formgrader.")
    gb.mark(book, "ps1", "essay", {"ben": gb.Mark(2, "Raised.")}, who="ta2", why="second pass")
    gb.settle(book, "ps1", "eve", who="ta2", why="No notebook.", zero=True)
    releases.publish(book, "ps1")
    regrades.ask(book, "ps1", "ada", "essay", "Is my example enough?")
    regrades.ask(book, "ps1", "ben", "total", "Why did I lose a point?")
    with Office().desk(book, "ps1", "ta2", write=True) as desk:
        regrades.reply(desk, "essay", "ada", 1, "It earns half a point.")
    gb.note_scores(book, "ps1", ["ada", "cy"])
    gb.mark(book, "ps1", "style", {"cy": gb.Mark(1.5)}, who="ta2", why="after the baseline")


def save_json_outputs(root):
    for name, arguments in {
        "grades": ["grades", "ps1"],
        "report": ["report", "ps1"],
        "roster": ["roster", "list"],
    }.items():
        command = [sys.executable, "-m", "bigrade", "--course", root, *arguments, "--json"]
        (OUTPUT_DIRECTORY / f"{name}.json").write_bytes(subprocess.check_output(command))


def generate_term(root):
    with gb.Gradebook(create_course(root)) as book:
        roster.import_roster(book, CANVAS_ROSTER.encode())
        roster.import_roster(book, MOODLE_ROSTER.encode())
        roster.drop_student(book, "gus")
        releases.release(book, "ps1")
        releases.release(book, "ps2")
        gb.set_due(book, "ps1", DUE)
        gb.extend(book, "ps1", "ben", DUE + 2 * DAY)
        gb.excuse(book, "ps1", "fay")
        submit_attempts(book)
        review_attempts(book)
        submit_notebook(book, "ben", fill_notebook(book.course, "ps2", {}), DUE, "ps2")  # pending
        (OUTPUT_DIRECTORY / "term.zip").unlink(missing_ok=True)
        archive.archive(book, OUTPUT_DIRECTORY / "term.zip")
    save_json_outputs(root)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        generate_term(Path(directory))
