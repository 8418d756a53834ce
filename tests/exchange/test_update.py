"""Merging a corrected release into a student's copy."""

import copy
import json

import nbformat
import pytest
from nbgrader.utils import compute_checksum

from bigrade.exchange.archive import FileSet
from bigrade.exchange.messages import ReleaseHistory
from bigrade.exchange.update.directory import apply_update, plan_directory_update
from bigrade.exchange.update.plan import plan_update
from bigrade.notebook.files.released import ReleasedFile, ReleaseIndex, hash_cell, hash_content
from tests.courses import create_cell, create_notebook

NAME = "work.ipynb"
ANSWER = "def mean(xs):\n    return sum(xs) / len(xs)"
BASE_CELLS = {
    "setup": create_cell("import math", name="setup", locked=True),
    "prose": create_cell("The mean is the sum over the cuont.", "markdown") | {"id": "prose"},
    "mean": create_cell("def mean(xs):\n    # YOUR CODE HERE", name="mean", solution=True),
    "test": create_cell("assert mean([1, 3]) == 3", name="test_mean", grade=True, points=2),
    "size": create_cell("size = 10", name=None) | {"id": "size"},
    "ask": create_cell("Why is that?", "markdown", "ask", locked=True),
    "why": create_cell("YOUR ANSWER HERE", "markdown", "why", solution=True, grade=True, points=1),
}
FIXED_TEST = "assert mean([1, 3]) == 2"


def build_cells(**changes):
    """Return released cells by key. A change is a new source, a new cell, or None to remove one."""
    cells = copy.deepcopy(BASE_CELLS)
    for key, change in changes.items():
        cells[key] = cells[key] | {"source": change} if isinstance(change, str) else change
    cells = {key: cell for key, cell in cells.items() if cell}
    for cell in cells.values():
        if "nbgrader" in cell["metadata"]:
            cell["metadata"]["nbgrader"]["checksum"] = compute_checksum(nbformat.from_dict(cell))
    return cells


def edit_cells(**changes):
    """Return the first release as a student has edited it, which leaves its checksums."""
    cells = build_cells()
    for key, change in changes.items():
        cells[key] = cells[key] | {"source": change} if isinstance(change, str) else change
    return {key: cell for key, cell in cells.items() if cell}


def encode_cells(cells):
    return json.dumps(create_notebook(list(cells.values()))).encode()


def strip_identities(cells):
    return {key: create_cell(cell["source"], cell["cell_type"]) for key, cell in cells.items()}


def build_history(old, new, editable=()):
    """`old` and `new` are the files of two releases."""
    old_hashes, new_hashes = (
        frozenset(hash_cell(cell["source"]) for cell in json.loads(release[NAME])["cells"])
        for release in (old, new)
    )
    items = [item for release in (old, new) for item in release.items() if item[0] != NAME]
    files = tuple(ReleasedFile(path, len(data), hash_content(data)) for path, data in items)
    index = ReleaseIndex(files, old_hashes | new_hashes)
    stable, obsolete = old_hashes & new_hashes, old_hashes - new_hashes
    return ReleaseHistory("2", True, index, stable, obsolete, frozenset(editable))


def run_update(student_cells, new_cells, path=NAME):
    """Return the updated cells and the plan, after checking that a second update does nothing."""
    released = {NAME: encode_cells(new_cells)}
    history = build_history({NAME: encode_cells(build_cells())}, released)
    plan = plan_update({path: encode_cells(student_cells)}, released, history)
    assert list(plan.files) == [path]
    assert plan_update(plan.files, released, history).files == {}
    notebook = json.loads(plan.files[path])
    assert nbformat.validator.isvalid(notebook)
    return notebook["cells"], plan


def list_sources(cells):
    return [cell["source"] for cell in (cells.values() if isinstance(cells, dict) else cells)]


def test_updates_released_cells_and_keeps_answers_outputs_and_own_cells():
    work = edit_cells(mean=ANSWER, why="Because.", scratch=create_cell("mean([5])"))
    work["mean"]["outputs"] = [{"output_type": "stream", "name": "stdout", "text": "mine"}]
    changes = {"prose": "The mean is the sum over the count.", "test": FIXED_TEST}
    cells, plan = run_update(work, build_cells(**changes))
    expected = build_cells(**changes, mean=ANSWER, why="Because.")
    assert list_sources(cells) == [*list_sources(expected), "mean([5])"]
    assert cells[2]["outputs"][0]["text"] == "mine"
    assert plan.changes == [f"{NAME}: Updated: “The mean is the sum over the count.”, test_mean."]
    assert plan.warnings == []


@pytest.mark.parametrize("answer", [None, ANSWER, "def mean(xs):\n# YOUR CODE HERE", "import math"])
def test_new_stub_replaces_only_an_untouched_one(answer):
    stub = "def mean(values):\n    # YOUR CODE HERE"
    work = edit_cells(mean=answer) if answer else edit_cells()
    cells, plan = run_update(work, build_cells(mean=stub))
    assert cells[2]["source"] == (answer or stub)
    assert ["starting text of mean" in line for line in plan.warnings] == [True] * bool(answer)


def test_adds_new_question_beside_a_scratch_cell():
    new_cells = build_cells(
        about=create_cell("Now the sum.", "markdown", "about_total", locked=True),
        total=create_cell("# YOUR CODE HERE", name="total", solution=True),
    )
    cells, plan = run_update(edit_cells(scratch=create_cell("1 + 1")), new_cells)
    assert list_sources(cells)[-3:] == ["1 + 1", "Now the sum.", "# YOUR CODE HERE"]
    assert plan.changes == [f"{NAME}: Added: about_total, total."]


def test_answer_to_removed_question_becomes_an_own_cell():
    cells, plan = run_update(
        edit_cells(mean=ANSWER), build_cells(mean=None, test=None, ask=None, why=None)
    )
    assert list_sources(cells)[2:] == [ANSWER, "size = 10"]
    assert cells[2]["metadata"] == {}
    assert "No longer a question: mean." in plan.warnings[0]


def test_answer_follows_a_renamed_question():
    renamed = create_cell(BASE_CELLS["mean"]["source"], name="q1", solution=True)
    cells, _ = run_update(edit_cells(mean=ANSWER), build_cells(mean=renamed))
    assert (cells[2]["source"], cells[2]["metadata"]["nbgrader"]["grade_id"]) == (ANSWER, "q1")
    assert len(cells) == len(BASE_CELLS)


def test_answer_is_kept_when_the_instructor_locks_its_cell():
    given = create_cell("from statistics import mean", name="mean", locked=True)
    cells, _ = run_update(edit_cells(mean=ANSWER), build_cells(mean=given))
    assert list_sources(cells)[2:4] == [given["source"], ANSWER]


def test_notebook_without_ids_or_metadata_gets_no_stub_beside_its_answers():
    changes = {"test": FIXED_TEST, "ask": "Why is that so?"}
    work = strip_identities(edit_cells(mean=ANSWER, why="Because."))
    cells, _ = run_update(work, build_cells(**changes))
    assert list_sources(cells) == list_sources(build_cells(**changes, mean=ANSWER, why="Because."))


@pytest.mark.parametrize(
    ("released_source", "expected"),
    [("size = 10", ["size = 99"]), ("size = 20", ["size = 20", "size = 99"])],
)
def test_edited_plain_cell_is_kept(released_source, expected):
    new_cells = build_cells(test=FIXED_TEST, size=released_source)
    cells, _ = run_update(edit_cells(size="size = 99"), new_cells)
    assert list_sources(cells)[4:-2] == expected


def test_edited_and_deleted_locked_cells_are_restored():
    work = edit_cells(setup="import os", test=None, ask="Why is that? Because.")
    cells, plan = run_update(work, build_cells(test=FIXED_TEST))
    expected = list_sources(build_cells(test=FIXED_TEST))
    assert list_sources(cells) == [*expected[:-1], "Why is that? Because.", expected[-1]]
    assert "locked setup. Your version is in the backup only" in plan.warnings[1]


def test_duplicated_answer_cell_keeps_its_text():
    work = edit_cells(duplicate=build_cells()["mean"] | {"source": ANSWER})
    cells, _ = run_update(work, build_cells(test=FIXED_TEST))
    assert ANSWER in list_sources(cells)


def test_renamed_notebook_is_updated_under_its_own_name():
    cells, _ = run_update(edit_cells(mean=ANSWER), build_cells(test=FIXED_TEST), "mine.ipynb")
    assert list_sources(cells)[2:4] == [ANSWER, FIXED_TEST]


@pytest.fixture
def update_directory(tmp_path):
    """A function that writes the student's files to ps/ and updates them."""
    numbers = {"a": {"rows": [1]}, "b": {"same_as": "a"}, "c": {"rows": [1]}}
    old = {
        NAME: encode_cells(build_cells()),
        "data.txt": b"old",
        "model.py": b"old stub",
        "my_numbers.json": json.dumps(numbers).encode(),
    }
    new = {
        NAME: encode_cells(build_cells(test=FIXED_TEST)),
        "data.txt": b"new",
        "model.py": b"new stub",
        "my_numbers.json": json.dumps(numbers | {"a": {"rows": [2]}}).encode(),
        "bin/tool.sh": b"tool",
    }
    released, history = FileSet(new, ["bin/tool.sh"]), build_history(old, new, ["model.py"])
    directory = tmp_path / "ps"
    directory.mkdir()
    for path, data in old.items():
        (directory / path).write_bytes(data)

    def write_and_update(files):
        for path, data in files.items():
            (directory / path).write_bytes(data)
        plan = plan_directory_update(directory, released, history)
        return plan, apply_update(directory, plan, released)

    return write_and_update


def test_updates_files_after_a_backup_outside_the_directory(update_directory, tmp_path):
    scratch = encode_cells({"only": create_cell("import math")})
    plan, backup = update_directory({"mine.txt": b"mine", "scratch.ipynb": scratch})
    contents = [(tmp_path / "ps" / path).read_bytes() for path in ("data.txt", "model.py")]
    assert contents == [b"new", b"new stub"]
    assert not plan.files.keys() & {"mine.txt", "scratch.ipynb"}
    assert (tmp_path / "ps/bin/tool.sh").stat().st_mode & 0o100
    assert backup == tmp_path / "ps-backup-1"
    assert (backup / NAME).read_bytes() == encode_cells(build_cells())
    assert plan.warnings[0].startswith("Your personal numbers for a, b may have changed")
    second_plan, second_backup = update_directory({})
    assert (second_plan.files, second_backup) == ({}, None)


def test_edited_editable_file_is_never_overwritten(update_directory, tmp_path):
    plan, backup = update_directory({"model.py": b"my model", "data.txt": b"my data"})
    assert (tmp_path / "ps/model.py").read_bytes() == b"my model"
    assert (backup / "data.txt").read_bytes() == b"my data"
    assert "edited data.txt" in plan.warnings[0] and "model.py has changed" in plan.warnings[1]


def test_damaged_notebook_is_left_and_reported(update_directory, tmp_path):
    plan, _ = update_directory({NAME: b'{"cells": ['})
    assert (tmp_path / "ps" / NAME).read_bytes() == b'{"cells": ['
    assert not plan.is_complete and "cut short or damaged" in plan.warnings[0]


def test_copy_with_the_answers_is_updated_beside_the_blank_original(update_directory):
    plan, _ = update_directory({"work-Copy1.ipynb": encode_cells(edit_cells(mean=ANSWER))})
    assert {NAME, "work-Copy1.ipynb"} <= plan.files.keys()


def test_never_writes_through_a_link(update_directory, tmp_path):
    (tmp_path / "elsewhere").mkdir()
    (tmp_path / "ps/bin").symlink_to(tmp_path / "elsewhere")
    plan, _ = update_directory({})
    assert not plan.is_complete and list((tmp_path / "elsewhere").iterdir()) == []
