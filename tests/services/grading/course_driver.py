"""Writes submissions to a copy of the toy course, and runs commands on it."""

import json
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

from typer.testing import CliRunner

from bigrade.cli import app
from bigrade.course import Course
from tests.courses import ASSIGNMENT, StudentWork

WRONG_TOTAL = "def total(xs):\n    return sum(map(abs, xs))"


class CourseDriver:
    def __init__(self, toy_course, root):
        self._toy_course = toy_course
        self.root = Path(shutil.copytree(toy_course.root, root, symlinks=True))

    @property
    def course(self):
        return Course.load(self.root)

    def write_submission(self, student, timestamp=None, **answers):
        """Write a submission to submitted/ that is correct except for `answers`."""
        directory = self.root / "submitted" / student / ASSIGNMENT
        directory.mkdir(parents=True, exist_ok=True)
        work = StudentWork(self._toy_course).set_answers(
            **{"why": f"Says {student.lower()}."} | answers
        )
        (directory / work.name).write_bytes(work.to_bytes())
        if timestamp:
            (directory / "timestamp.txt").write_text(timestamp)

    def write_class(self, size):
        answer_sets = [{}, {"total": WRONG_TOTAL}, {"half": "half = 2"}, {"repeat": "def repeat(:"}]
        for number in range(size):
            self.write_submission(f"s{number:02}", **answer_sets[number % len(answer_sets)])

    def replace_text(self, name, old, new):
        text = (self.root / name).read_text()
        assert old in text
        (self.root / name).write_text(text.replace(old, new))

    def configure(self, **settings):
        with (self.root / "course_config.py").open("a") as config:
            config.writelines(f"{name} = {value!r}\n" for name, value in settings.items())

    def run_command(self, command, *options):
        return self.run_course_command(command, ASSIGNMENT, *options)

    def run_course_command(self, *arguments, exit_code=0):
        """Run `bigrade` in this process, so that it reuses workers, and return its output."""
        command = ["--course", str(self.root), *arguments]
        result = CliRunner().invoke(app, command, catch_exceptions=False)
        assert result.exit_code == exit_code, result.output
        return result.stdout if "--json" in arguments else result.output

    def read_grades(self):
        return {row["student"]: row for row in json.loads(self.run_command("grades", "--json"))}

    def read_scores(self):
        return {student: row["score"] for student, row in self.read_grades().items()}

    @contextmanager
    def start_grade_process(self, *options, **popen_options):
        """Run `bigrade grade` as a subprocess, which is killed on exit."""
        executable = Path(sys.executable).with_name("bigrade")
        command = [executable, "--course", self.root, "grade", ASSIGNMENT]
        output_options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        with subprocess.Popen([*command, *options], **output_options, **popen_options) as process:
            try:
                yield process
            finally:
                process.kill()


def wait_for_exit(process):
    """Return the exit code and the output of `process`."""
    output, _ = process.communicate(timeout=240)
    return process.returncode, output


def wait_until(condition, interval_seconds=0.02):
    deadline = time.monotonic() + 180
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(interval_seconds)
    return value
