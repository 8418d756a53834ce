"""Runs commands on a course in-process. Also holds rosters in Canvas's and Moodle's formats."""

import csv
import io
import json
import shutil
import zipfile
from dataclasses import dataclass
from pathlib import Path

import pytest
from typer.testing import CliRunner

from bigrade import gradebook as gb
from bigrade.cli import app
from bigrade.course import Course
from bigrade.models.errors import BigradeError
from bigrade.services.grading.preparation import refresh_grading_spec
from tests.courses import ASSIGNMENT
from tests.gradebook.factories import DUE, submit_graded_attempt

CANVAS_ROSTER = """\
Student,ID,SIS User ID,SIS Login ID,Integration ID,Section,PS (101),Quiz (102),Current Score
,,,,,,Manual Posting,,
    Points Possible,,,,,,8.00,5.00,(read only)
"Bond, James",11,S001,007,,Lab A,7.50,,93.75
"Müller, Zoë",12,S002,AB12,,Lab B,EX,,
"Doe, Jr., Jane",13,,a.b@uni.edu,,Lab A,,,
"=""=SUM(A1), Eve\""",14,S004,eve,,Lab A,,,
"Student, Test",99,,4f2a9c1b7e3d4f2a9c1b7e3d4f2a9c1b7e3d4f2a,,Lab A,,,
"""
MOODLE_ROSTER = """\
"First name","Last name",Username,"ID number","Email address",Groups
James,Bond,007,S001,jb@uni.edu,"Lab A, Lab B"
Zoë,Müller,zoe,,zoe@uni.edu,
Wei,Li,wli1,S003,wli1@uni.edu,
Wei,Li,wli2,S004,wli2@uni.edu,
"""
FULL_CREDIT = {"total": 1, "average": 1, "repeat": 1, "half": 1, "why": 1}  # 8 points


@dataclass
class TermDriver:
    root: Path

    @property
    def course(self):
        return Course.load(self.root)

    def invoke_command(self, *arguments):
        arguments = ["--course", *map(str, (self.root, *arguments))]
        result = CliRunner().invoke(app, arguments, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result

    def run_command(self, *arguments):
        return self.invoke_command(*arguments).stdout

    def run_failing_command(self, *arguments):
        with pytest.raises(BigradeError) as error_info:
            self.run_command(*arguments)
        return str(error_info.value)

    def write_file(self, content, name="file"):
        path = self.root.parent / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def append_settings(self, **settings):
        with (self.root / "course_config.py").open("a") as config:
            config.writelines(f"{name} = {value!r}\n" for name, value in settings.items())

    def copy_assignment(self, name):
        """Add an assignment with the same notebook and graders."""
        for directory in ("solutions", "assignments"):
            shutil.copytree(self.root / directory / ASSIGNMENT, self.root / directory / name)
        shutil.copy(self.root / "graders/test_ps.py", self.root / f"graders/test_{name}.py")

    def import_roster(self, content, *options):
        return self.run_command("roster", "import", self.write_file(content), *options)

    def enrol_students(self, *logins):
        self.import_roster(
            "\n".join(("id,email", *(f"{login},{login}@uni.edu" for login in logins)))
        )

    def list_roster(self, *options):
        rows = json.loads(self.run_command("roster", "list", "--json", *options))
        return {row.pop("id"): tuple(row.values()) for row in rows}

    def submit_attempt(self, student, time=DUE, to=ASSIGNMENT, **answers):
        """Store an attempt with a synthetic result: full credit, except as given in `answers`."""
        with gb.Gradebook(self.course) as gradebook:
            refresh_grading_spec(gradebook, to)
            submit_graded_attempt(gradebook, student, time, to=to, **FULL_CREDIT | answers)

    def load_grades(self):
        return {
            row["student"]: row
            for row in json.loads(self.run_command("grades", ASSIGNMENT, "--json"))
        }

    def export_rows(self, *options):
        return list(csv.DictReader(io.StringIO(self.run_command("export", *options))))

    def read_submitted_files(self, student):
        directory = self.root / "submitted" / student / ASSIGNMENT
        return {
            str(path.relative_to(directory)): path.read_bytes() for path in directory.rglob("*.*")
        }


def build_zip(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()
