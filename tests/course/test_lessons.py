"""Runs each lesson in a real kernel, as released and with the solutions filled in."""

import shutil
from pathlib import Path

import nbformat
import pytest
from nbgrader.validator import Validator
from traitlets.config import Config

ROOT = Path(__file__).parents[2]
LESSONS = sorted(ROOT.glob("solutions/*/*.ipynb"))

pytestmark = [
    pytest.mark.slow,
    pytest.mark.parametrize("lesson", LESSONS, ids=lambda path: path.parent.name),
]


class RecordingValidator(Validator):
    """nbgrader's validator, which also records the code cells that it ran."""

    def _preprocess(self, nb):
        nb = super()._preprocess(nb)
        self.cells = [cell for cell in nb.cells if cell.cell_type == "code"]
        return nb


def read_notebook(path):
    return nbformat.read(path, as_version=4)


def fetch_lesson(lesson, home_directory):
    directory = shutil.copytree(ROOT / "assignments" / lesson.parent.name, home_directory / "work")
    return directory / lesson.name


def validate_notebook(path):
    validator = RecordingValidator(config=Config({"Execute": {"timeout": 300}}))
    return validator.validate(str(path)), validator.cells


def has_failed(cell):
    return any(
        output.output_type == "error" or output.get("name") == "stderr" for output in cell.outputs
    )


def get_stream_text(*cells):
    return "".join(output.get("text", "") for cell in cells for output in cell.outputs)


def test_solved_notebook_runs_and_validates(lesson, tmp_path):
    path = fetch_lesson(lesson, tmp_path)
    solutions = {cell.id: cell.source for cell in read_notebook(lesson).cells}
    notebook = read_notebook(path)
    for cell in notebook.cells:
        if cell.metadata.nbgrader.solution:
            cell.source = solutions[cell.id]
    nbformat.write(notebook, path)

    failures, cells = validate_notebook(path)

    assert failures == {}
    assert "Still to write" not in get_stream_text(*cells)
    assert "to do" not in get_stream_text(cells[-1])


def test_blank_notebook_lists_questions_with_one_line_errors(lesson, tmp_path):
    _, cells = validate_notebook(fetch_lesson(lesson, tmp_path))

    answers = {cell.id for cell in cells if cell.metadata.nbgrader.solution}
    tests = {cell.id for cell in cells if cell.metadata.nbgrader.grade}
    assert tests <= {cell.id for cell in cells if has_failed(cell)} <= answers | tests
    errors = [output for cell in cells for output in cell.outputs if output.output_type == "error"]
    assert {len(error.traceback) for error in errors} == {1}
    assert "Still to write" in get_stream_text(*cells)
    unanswered = {
        line.split()[-1] for line in get_stream_text(cells[-1]).splitlines() if line.startswith("✗")
    }
    assert unanswered == answers


def test_lesson_has_20_points_and_locks_all_but_answers(lesson):
    cells = read_notebook(lesson).cells
    metadata_entries = [cell.metadata.nbgrader for cell in cells]
    assert sum(metadata.get("points", 0) for metadata in metadata_entries) == 20
    assert all(metadata.locked != metadata.solution for metadata in metadata_entries)
    assert not any(cell.get("outputs") for cell in cells)
