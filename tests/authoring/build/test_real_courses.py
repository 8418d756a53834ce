"""Layouts, metadata and sizes that courses written for other tools have."""

import json
import os
import time

import pytest

from bigrade.authoring.build import create_draft, list_stale_files
from bigrade.gradebook import Gradebook
from bigrade.models.errors import BigradeError
from bigrade.services.grading.preparation import prepare_grading_spec
from tests.authoring.build.authoring import HIDDEN_TEST, create_code_cells, wrap_region
from tests.courses import create_cell
from tests.grading.shared_backend import BACKEND

pytestmark = pytest.mark.slow


def test_every_build_error_is_reported_and_valid_assignments_are_built(any_author):
    for name in ("a", "z"):
        any_author.write_notebook([create_cell(wrap_region("1"))], f"../{name}/work.ipynb")
    any_author.write_notebook(create_code_cells(), "../nested/week1/work.ipynb")
    output = any_author.run_failing_build()
    assert "solutions/a/work.ipynb" in output
    assert "solutions/z/work.ipynb" in output
    assert "solutions/nested is not an assignment" in output
    assert list(any_author.release.parent.iterdir()) == [any_author.release]
    assert "subdirectories (week1/work.ipynb)" in any_author.run_failing_build("nested")


@pytest.mark.parametrize(
    "cells",
    [
        [
            create_cell("# BEGIN SOLUTION", "raw"),
            create_cell("x = 1"),
            create_cell("# END SOLUTION", "raw"),
        ],
        [create_cell("# ASSIGNMENT CONFIG\nname: hw", "raw")],
        [create_cell("```otter\n# BEGIN QUESTION\nname: q1\n```", "markdown")],
        [
            create_cell("Sum.\n\n```\nBEGIN QUESTION\nname: q1\n```", "markdown"),
            create_cell(wrap_region("1")),
        ],
        [create_cell("<!-- BEGIN QUESTION -->\n\nSum.", "markdown")],
        [create_cell("x = 1 # SOLUTION")],
        [create_cell("import otter\ngrader = otter.Notebook()")],
    ],
)
def test_otter_notebook_is_rejected_by_name(author, cells):
    author.write_notebook(cells)
    assert "it is an otter-grader notebook" in author.run_failing_build()


def test_a_notebook_converted_from_otter_is_built(author):
    author.write_notebook([create_cell("import otter"), *create_code_cells()], otter={"tests": {}})
    assert "work.ipynb" in author.build_release()


def load_template(author):
    with Gradebook(author.course) as gradebook:
        return prepare_grading_spec(gradebook, "ps").template


def get_points(author):
    return {q.id: q.points for q in load_template(author).questions}


@pytest.mark.parametrize(
    "metadata",
    [
        {"grade": True, "points": "2.5"},
        {"schema_version": 1, "grade": True, "solution": False, "locked": True, "points": 2.5},
        {"schema_version": 3, "grade": True, "solution": False, "locked": True, "points": "2.5"},
    ],
)
def test_old_metadata_is_upgraded_in_memory(author, metadata, caplog):
    answer, test = create_code_cells()
    test["metadata"]["nbgrader"] = metadata | {"grade_id": "test"}
    plain = create_cell("1", name="test") | {"id": "plain", "unknown_key": 1}
    path = author.write_notebook([plain, answer, test])
    before = path.read_bytes()
    released = json.loads(author.build_release()["work.ipynb"])
    assert released["cells"][2]["metadata"]["nbgrader"]["schema_version"] == 3
    assert get_points(author) == {"test": 2.5}
    assert path.read_bytes() == before
    assert "behind" not in caplog.text


def test_a_footer_may_have_questions(author):
    answer, test = create_code_cells()
    author.write_notebook([answer])
    author.write_notebook([test], "../footer.ipynb")
    author.append_config('c.IncludeHeaderFooter.footer = "solutions/footer.ipynb"')
    author.build_release()
    (notebook_template,) = load_template(author).notebooks
    assert HIDDEN_TEST in notebook_template.cells[-1].full_source


@pytest.mark.parametrize(
    ("index", "metadata", "expected"),
    [(1, {"points": 5}, {"test": 5}), (0, {"grade": True, "points": 1}, {"answer": 1, "test": 2})],
)
def test_points_change_only_with_a_build(author, caplog, index, metadata, expected):
    author.build_release()
    cells = create_code_cells()
    cells[index]["metadata"]["nbgrader"] |= metadata
    author.write_notebook(cells)
    assert get_points(author) == {"test": 2}
    assert "has changed points, which grading ignores. Run `bigrade build ps`." in caplog.text
    author.build_release()
    assert get_points(author) == expected


def test_an_answer_stays_an_answer_until_a_build(author, caplog):
    author.build_release()
    cells = create_code_cells()
    cells[0]["metadata"]["nbgrader"] |= {"solution": False, "locked": True}
    author.write_notebook(cells)
    assert load_template(author).questions[0].answer_ids == ("answer",)
    assert "cell answer has changed type" in caplog.text


def test_a_test_that_changed_type_stops_grading(author):
    author.build_release()
    answer, test = create_code_cells()
    author.write_notebook([answer, test | {"cell_type": "markdown"}])
    with pytest.raises(BigradeError, match="cell test is no longer a test"):
        get_points(author)


def test_a_removed_notebook_stops_grading(author):
    path = author.write_notebook(create_code_cells(), "second.ipynb")
    author.build_release()
    path.unlink()
    with pytest.raises(BigradeError, match=r"second\.ipynb is behind its solution: it was removed"):
        get_points(author)


def test_the_executable_bit_is_released_and_is_a_change(any_author):
    script = any_author.write_file("bin/tool.sh", "#!/bin/sh\n")
    for mode in (0o644, 0o755, 0o644):
        script.chmod(mode)
        stale = list_stale_files(any_author.course, create_draft(any_author.course, "ps", BACKEND))
        assert "assignments/ps/bin/tool.sh" in stale
        any_author.build_release()
        assert os.access(any_author.release / "bin/tool.sh", os.X_OK) == (mode == 0o755)


def test_eleven_thousand_files_are_built_in_linear_time(author):
    for index in range(11_000):
        author.write_file(f"data/{index}.txt", "text")
    start = time.process_time()
    assert len(author.build_release()) == 11_001
    assert time.process_time() - start < 60  # listing the directory once per file takes minutes
