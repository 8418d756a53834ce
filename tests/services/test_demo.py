import csv
import json
import shutil

import pytest
from typer.testing import CliRunner

from bigrade.authoring.scaffold import write_starter_course
from bigrade.cli import app
from bigrade.course import Course
from bigrade.models.errors import BigradeError
from bigrade.services.demo import copy_course, run_demo
from tests.courses import create_cell, create_notebook
from tests.nbgrader_course.scenarios import Scenario, write_course
from tests.stock.guide import GUIDE_DIRECTORY, read_files

pytestmark = pytest.mark.slow


@pytest.fixture
def source(tmp_path):
    write_starter_course(tmp_path / "source")
    return Course.load(tmp_path / "source")


def test_demo_grades_a_copy_and_leaves_the_source_unchanged(source, tmp_path):
    shutil.copytree(GUIDE_DIRECTORY / "source/ps1", source.get_solution_directory("ps1"))
    with (source.root / "course_config.py").open("a") as config:
        config.write(f'database = "sqlite:///{source.root}/real.db"\n')
    before, copy = read_files(source.root), tmp_path / "copy"
    command = ["--course", str(source.root), "demo", "--students", "4", "--into", str(copy)]
    output = CliRunner().invoke(app, command, catch_exceptions=False).output
    assert read_files(source.root) == before
    rows = list(csv.DictReader((copy / "grades.csv").read_text("utf-8-sig").splitlines()))
    assert len(rows) == 8
    for row in rows:
        assert list(copy.glob(f"feedback/{row['student_id']}/{row['assignment']}/*.html"))
    assert f"{float(rows[0]['score']):.1f}" in output
    assert f"The results are in {copy}" in output


@pytest.mark.parametrize(
    ("into", "cause"), [(".", "is not empty"), ("solutions/demo", "inside what the demo copies")]
)
def test_demo_rejects_a_non_empty_or_nested_directory(source, into, cause):
    before = read_files(source.root)
    with pytest.raises(BigradeError, match=cause):
        run_demo(source, source.root / into, 2)
    assert read_files(source.root) == before


def test_a_course_without_points_is_refused(source, tmp_path):
    shutil.rmtree(source.root / "graders")
    path = source.get_solution_directory("ps0-variance") / "variance.ipynb"
    path.write_text(json.dumps(create_notebook([create_cell("1 + 1")])))
    with pytest.raises(BigradeError, match="nothing to grade in ps0-variance"):
        run_demo(source, tmp_path / "copy", 2)


def test_the_copy_keeps_scripts_data_directories_and_default_limits(tmp_path):
    settings = "limits = {'files': 9}\ndata_directories = ['data']"
    source = write_course(tmp_path, {"work": {"q": Scenario()}}, {"a.sh": "#!/bin/sh"}, settings)
    copy = copy_course(source, tmp_path / "copy")
    assert copy.data_directories == source.data_directories
    assert (copy.settings.configured_limits, copy.settings.limits.files) == ({"files"}, 9)
    assert (copy.get_solution_directory("ps") / "a.sh").stat().st_mode & 0o100
