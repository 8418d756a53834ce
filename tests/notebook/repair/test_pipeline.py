"""Random damage to a correct notebook leaves its score unchanged, or makes it `needs_review`."""

import copy

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.courses import (
    MAX_AUTOMATIC_SCORE,
    StudentWork,
    create_cell,
    get_verdicts,
    grade_work,
    sum_scores,
)

pytestmark = pytest.mark.slow


def move_cell(cells, index, target_index):
    cells.insert(target_index % len(cells), cells.pop(index))


def split_cell(cells, index, line):
    """Split as JupyterLab does (odd `line`), or as a student does with cut and paste."""
    lines = cells[index]["source"].split("\n")
    split_index = line % len(lines)
    second = copy.deepcopy(cells[index]) if line % 2 else create_cell("", cells[index]["cell_type"])
    cells[index]["source"], second["source"] = (
        "\n".join(lines[:split_index]),
        "\n".join(lines[split_index:]),
    )
    cells.insert(index + 1, second)


def duplicate_cell(cells, index, target_index):
    cells.insert(target_index % len(cells), copy.deepcopy(cells[index]))


def retype_cell(cells, index, target_index):
    retyped = create_cell(cells[index]["source"], cells[index]["cell_type"])
    cells[index]["source"] = ""
    cells.insert(target_index % len(cells), retyped)


def change_cell_type(cells, index, variant):
    cells[index]["cell_type"] = ["code", "markdown", "raw"][variant % 3]


def strip_metadata(cells, index, variant):
    for cell in cells if variant % 2 else [cells[index]]:
        cell["metadata"] = {}
        if variant % 3:
            cell.pop("id", None)


mutation_strategy = st.tuples(
    st.sampled_from(
        [move_cell, split_cell, duplicate_cell, retype_cell, change_cell_type, strip_metadata]
    ),
    st.integers(0, 99),
    st.integers(0, 99),
)


@settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=150,
    suppress_health_check=list(HealthCheck),
)
@given(st.lists(mutation_strategy, min_size=1, max_size=5))
def test_damage_never_lowers_a_grade_silently(toy_course, toy_spec, mutations):
    work = StudentWork(toy_course)
    work.insert_cell("setup", "import operator\nrepeated = operator.mul")
    work.set_answers(
        repeat="def repeat(word, n):\n    words = [word]\n    return repeated(words, n)"
    )
    for mutate, index, argument in mutations:
        mutate(work.cells, index % len(work.cells), argument)
    result = grade_work(toy_spec, work)
    if result.status != "needs_review":
        assert sum_scores(result) == MAX_AUTOMATIC_SCORE, result.notes
        assert get_verdicts(result)["why"].status == "manual", result.notes


def test_added_cells_cause_no_note(toy_spec, work):
    work.insert_cell("total", "print(total([1]))")
    work.insert_cell("setup", "My notes.", "markdown")
    assert grade_work(toy_spec, work).notes == ()
