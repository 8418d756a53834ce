"""A course without graders, which a test edits and builds as an instructor would."""

import json
import shutil

from bigrade.authoring.scaffold import STARTER_DIRECTORY
from bigrade.course import Course
from tests.authoring.validation.check_command import CommandReport, run_command
from tests.courses import create_cell, create_notebook
from tests.stock.guide import read_files, run_nbgrader

SOLUTION = "return sum(value * value for value in values)"
HIDDEN_TEST = "assert sum_squares([3, 4]) == 25"


def wrap_region(text, name="SOLUTION", indentation=""):
    lines = (f"### BEGIN {name}", text, f"### END {name}")
    return "".join(f"{indentation}{line}\n" for line in lines)


def create_code_cells():
    answer = f"def sum_squares(values):\n{wrap_region(SOLUTION, indentation='    ')}"
    test = f"assert sum_squares([1]) == 1\n{wrap_region(HIDDEN_TEST, 'HIDDEN TESTS')}"
    return [
        create_cell(answer, name="answer", solution=True),
        create_cell(test, name="test", grade=True, locked=True, points=2),
    ]


def create_written_cell(source):
    return create_cell(source, "markdown", "written", solution=True, grade=True, points=1)


class Author:
    def __init__(self, root, capfd, command):
        self.root, self.capfd, self.command = root, capfd, command
        self.solutions, self.release = root / "solutions/ps", root / "assignments/ps"
        self.write_notebook(create_code_cells())
        (root / "course_config.py").write_text('course_id = "toy"\n')
        shutil.copy(STARTER_DIRECTORY / "nbgrader_config.py", root)

    @property
    def course(self):
        return Course.load(self.root)

    def write_file(self, name, content):
        path = self.solutions / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def write_notebook(self, cells, name="work.ipynb", **metadata):
        document = create_notebook(cells)
        document["metadata"] |= metadata
        return self.write_file(name, json.dumps(document))

    def append_config(self, text, name="nbgrader_config.py"):
        with (self.root / name).open("a") as config:
            config.write(f"{text}\n")

    def run_build(self, assignment=None):
        if self.command == "bigrade":
            return run_command(self.root, "build", *filter(None, [assignment]))
        status = run_nbgrader(self.root, "generate_assignment", assignment or "*", "--force")
        return CommandReport(status == 0, self.capfd.readouterr().err)

    def build_release(self):
        """Return the released files by path, and keep the command's output in `output`."""
        passed, self.output = self.run_build()
        assert passed, self.output
        return read_files(self.release)

    def run_failing_build(self, assignment=None):
        report = self.run_build(assignment)
        assert not report.passed, report.text
        return report.text
