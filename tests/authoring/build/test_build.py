import json
import os
import re
from pathlib import Path

import pytest

from bigrade.authoring.build import build_assignment, create_draft, list_stale_files
from bigrade.models.errors import BigradeError
from tests.grading.shared_backend import BACKEND
from tests.stock.guide import create_guide_course, create_stock_course, read_files, run_nbgrader

HEADER = 'c.IncludeHeaderFooter.header = "{}/header.ipynb"\nc.ClearSolutions.text_stub = "?"\n'


@pytest.fixture
def course(tmp_path):
    return create_guide_course(tmp_path / "course")


def edit_notebook(course, change):
    path = course.get_solution_directory("ps1") / "problem1.ipynb"
    notebook = json.loads(path.read_text())
    change(notebook)
    path.write_text(json.dumps(notebook))


def find_cell(notebook, grade_id):
    cells = notebook["cells"]
    return next(c for c in cells if c["metadata"].get("nbgrader", {}).get("grade_id") == grade_id)


def test_release_equals_nbgrader_output_under_the_same_config(course, tmp_path):
    stock = create_stock_course(tmp_path / "stock")
    for root, source_directory in ((stock, "source"), (course.root, "solutions")):
        with (root / "nbgrader_config.py").open("a") as config:
            config.write(HEADER.format(source_directory))
    assert run_nbgrader(stock, "generate_assignment", "ps1", "--no-db") == 0
    build_assignment(course, "ps1", BACKEND)
    release = read_files(course.get_release_directory("ps1"))
    assert release == read_files(stock / "release/ps1")
    assert b"Before you turn this problem in" in release["problem1.ipynb"]


def test_draft_writes_nothing_and_lists_stale_files(course):
    before = read_files(course.root)
    draft = create_draft(course, "ps1", BACKEND)
    assert read_files(course.root) == before
    assert "assignments/ps1/problem1.ipynb" in list_stale_files(course, draft)
    build_assignment(course, "ps1", BACKEND)
    assert list_stale_files(course, draft) == []


def test_build_preserves_environment_and_working_directory(course):
    before = dict(os.environ), Path.cwd()
    build_assignment(course, "ps1", BACKEND)
    assert (dict(os.environ), Path.cwd()) == before


def test_unchanged_release_is_not_rewritten(course):
    build_assignment(course, "ps1", BACKEND)
    notebook = course.get_release_directory("ps1") / "problem1.ipynb"
    before = notebook.stat()
    build_assignment(course, "ps1", BACKEND)
    assert notebook.stat().st_ino == before.st_ino


def test_generated_cell_ids_are_deterministic(course):
    def remove_ids(notebook):
        notebook["nbformat_minor"] = 5
        for notebook_cell in notebook["cells"]:
            notebook_cell.pop("id", None)

    edit_notebook(course, remove_ids)
    assert create_draft(course, "ps1", BACKEND).files == create_draft(course, "ps1", BACKEND).files


def test_symlinks_are_copied_and_obsolete_files_are_deleted(course):
    (course.root / "data").mkdir()
    (course.root / "data/words.txt").write_text("the end")
    (course.get_solution_directory("ps1") / "words.txt").symlink_to("../../data/words.txt")
    (course.get_solution_directory("ps1") / "data").symlink_to("../../data")
    build_assignment(course, "ps1", BACKEND)
    (course.get_solution_directory("ps1") / "jupyter.png").unlink()
    build_assignment(course, "ps1", BACKEND)
    release = course.get_release_directory("ps1")
    assert not any(path.is_symlink() for path in release.rglob("*"))
    assert {n: data for n, data in read_files(release).items() if not n.endswith(".ipynb")} == {
        "words.txt": b"the end",
        "data/words.txt": b"the end",
    }


@pytest.mark.parametrize(("target", "cause"), [("gone", "does not exist"), ("..", "contains it")])
def test_dangling_or_cyclic_symlink_is_reported(course, target, cause):
    (course.get_solution_directory("ps1") / "link").symlink_to(target)
    with pytest.raises(BigradeError, match=f"link is a link .*{cause}"):
        create_draft(course, "ps1", BACKEND)


def replace_source(text):
    return lambda notebook: find_cell(notebook, "squares").update(source=text)


def update_metadata(grade_id, /, **changes):
    return lambda notebook: find_cell(notebook, grade_id)["metadata"]["nbgrader"].update(changes)


@pytest.mark.parametrize(
    ("corrupt", "message"),
    [
        (replace_source("### BEGIN SOLUTION\nx = 1"), "(squares): no end solution statement"),
        (replace_source("x = 1\n### END SOLUTION"), "END SOLUTION without BEGIN SOLUTION"),
        (
            update_metadata("squares", solution=False),
            "Solution region detected in a non-solution cell",
        ),
        (update_metadata("correct_squares", points="many"), "(correct_squares): 'many' is not"),
        (
            update_metadata("correct_squares", grade_id="squares"),
            "two cells have the grade id squares",
        ),
        (update_metadata("squares", schema_version=4), "Schema version is too new"),
        (lambda notebook: notebook.pop("cells"), "not a notebook"),
        (
            lambda notebook: find_cell(notebook, "correct_squares").update(
                source='### BEGIN HIDDEN TESTS\nhidden_tests("squares")\n### END HIDDEN TESTS'
            ),
            'hidden_tests("squares"), but there are no checks for it in graders/test_ps1.py',
        ),
    ],
)
def test_malformed_notebook_is_reported_and_preserves_the_previous_release(
    course, corrupt, message
):
    build_assignment(course, "ps1", BACKEND)
    before = read_files(course.root / "assignments")
    edit_notebook(course, corrupt)
    with pytest.raises(BigradeError, match=re.escape(message)):
        build_assignment(course, "ps1", BACKEND)
    assert read_files(course.root / "assignments") == before
