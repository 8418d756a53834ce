"""A small class on the toy course, with one submission of each kind."""

import shutil

from bigrade import gradebook as gb
from bigrade.course import Course
from bigrade.services.grading.batch import grade_assignment
from tests.courses import ASSIGNMENT, CONFIG, StudentWork, create_course
from tests.grading.shared_backend import BACKEND
from tests.stock.guide import write_submission_directory

STAFF_CONFIG = 'instructors = ["prof"]\ntas = ["tam", "tia"]\n'
SCRIPT_PAYLOAD = "<img src=x onerror='window.ran=1'><script>window.ran=1</script>"
TOTAL_SOURCES = {
    "s101": "def total(xs):\n    return sum(xs)  # by Ada Lovelace (s101)",
    "s102": "def total(xs):\n    return np.sum(xs)",
    "s103": "def total(xs):\n    return sum(map(abs, xs))",
    "s104": "def total(xs):\n    return np.abs(xs).sum()",
    "s105": "def total(xs):\n    return sum(xs) + 1",
    "s106": "def total(values):\n    return np.float32(1 + np.sum(values))",
    "s107": "def total(xs):\n    return sum(xs, 1.0000000001)",
    "s108": "def total(xs):\n    return sum(xs) + 2",
    "s109": f"def total(xs):\n    raise ValueError({SCRIPT_PAYLOAD!r})",
    "s110": "def total(xs):\n    return xs[99]",
    "s111": "def total(xs):\n    while True:\n        pass",
}
OFF_BY_ONE_STUDENTS = ["s105", "s106", "s107"]
BLANK_STUDENT, UNREADABLE_STUDENT, XSS_STUDENT = "s112", "s113", "s109"


def create_graded_class(root):
    course = create_course(root, {"course_config.py": CONFIG + STAFF_CONFIG})
    for number, (student, source) in enumerate(TOTAL_SOURCES.items()):
        work = StudentWork(course).set_answers(total=source, why=f"Reason number {number}.")
        if student == XSS_STUDENT:
            work.set_answers(why=f"**Linear**: $a<b$ {SCRIPT_PAYLOAD} [x](javascript:window.ran=1)")
            payload = repr(SCRIPT_PAYLOAD)
            source = f"from IPython.display import HTML\nprint({payload})\nHTML({payload})"
            work.insert_cell("half", source)
        write_submission_directory(work, student)
    write_submission_directory(StudentWork(course, blank=True), BLANK_STUDENT)
    directory = write_submission_directory(StudentWork(course), UNREADABLE_STUDENT)
    (directory / "sums.ipynb").write_text('{"cells": [' + SCRIPT_PAYLOAD)
    (directory / "<img src=x onerror='window.ran=1'> s113.txt").write_text(SCRIPT_PAYLOAD)
    with gb.Gradebook(course) as gradebook:
        other_records = map(
            gb.StudentRecord, [*TOTAL_SOURCES, BLANK_STUDENT, UNREADABLE_STUDENT][1:]
        )
        gb.enrol_students(gradebook, [gb.StudentRecord("s101", "Ada", "Lovelace"), *other_records])
    grade_assignment(course, ASSIGNMENT, jobs=1, backend=BACKEND)
    return course


def copy_course(course, directory):
    return Course.load(shutil.copytree(course.root, directory / "course"))
