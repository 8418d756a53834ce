"""Only an import or a helper that an answer needs is hoisted from a later cell."""

import pytest

from bigrade.notebook.repair import hoisting
from bigrade.notebook.repair.rebuild import rebuild_notebook
from tests.notebook.factories import (
    create_answer_cell,
    create_notebook,
    create_plain_cell,
    create_template,
    create_test_cell,
    edit_cell,
    score_rebuilt,
)

SETUP = create_plain_cell("data = [1, 2]", cell_id="setup")
FIRST = create_answer_cell("cell-1", "result = 3")
FIRST_TEST = create_test_cell("first", "assert result == 3 and data == [1, 2]")
SECOND = create_answer_cell("cell-2", "other = 3")
SECOND_TEST = create_test_cell("second", "assert other == 3")
PROVIDED = create_plain_cell("import operator", cell_id="provided")
TEMPLATE = create_template(SETUP, FIRST, FIRST_TEST, SECOND, SECOND_TEST, PROVIDED)


def rebuild_answers(first, second="other = 3", added="", scratch=""):
    entries = [SETUP, edit_cell(FIRST, first), scratch, FIRST_TEST, added]
    return rebuild_notebook(
        TEMPLATE, create_notebook(*entries, edit_cell(SECOND, second), SECOND_TEST, PROVIDED)
    )


@pytest.mark.parametrize(
    ("first", "later"),
    [
        ("result = math.floor(3.5)", "import math\nresult = data = None"),
        ("result = math.floor(3.5)", "import math, os as data"),
        ("result = floor(3.5)", "from math import (\n    ceil,\n    floor,\n)"),
        ("result = len(os.path.join('a', 'b'))", "import os.path"),
        ("result = int(floor(pow(3, 1, 5)))", "from math import *"),
        ("result = add(1)", "data.clear()\nimport math\ndef add(n):\n    return math.floor(n + 2)"),
        ("result = add(1)", "add = lambda n: n + 2"),
        ("result = Box.size", "class Box:\n    size = 3"),
        ("result = operator.add(1, 2)", ""),
    ],
)
@pytest.mark.parametrize("location", ["answer", "added"])
def test_hoists_only_the_needed_statement(first, later, location):
    if location == "answer":
        rebuilt = rebuild_answers(first, second=f"{later}\nother = 3")
    else:
        rebuilt = rebuild_answers(first, added=later)
    assert score_rebuilt(rebuilt) == {"first": True, "second": True}
    assert "was run early" in rebuilt.notes[0]


def test_hoists_constant_from_added_cell():
    assert score_rebuilt(rebuild_answers("result = LIMIT", added="LIMIT = 3"))["first"]


@pytest.mark.parametrize(
    "cells",
    [
        {"first": "result = other"},
        {"first": "result = k", "second": "k = 3\nother = k"},
        {"first": "result += 0", "added": "result = 3"},
        {"first": "result = k", "added": "k = 3\nk = 4"},
        {"first": "result = k + 1", "added": "k = data.pop()"},
        {"first": "typo = 3", "second": "result = other = 3"},
    ],
)
def test_does_not_hoist_variable(cells):
    rebuilt = rebuild_answers(**cells)
    assert score_rebuilt(rebuilt) == {"first": False, "second": True}
    assert rebuilt.notes == ()


@pytest.mark.parametrize(
    "cells",
    [
        {"first": "result = 3", "scratch": "result = math.pi", "added": "import math"},
        {"first": "result = 3\ndef unused():\n    return math.pi", "added": "import math"},
        {"first": "from math import *\nresult = floor(3.5)", "added": "def floor(x): return 0"},
        {"first": "exec('k = 3')\nresult = k", "added": "k = 0"},
        {"first": "def run():\n    global k\n    k = 3\nrun()\nresult = k", "added": "k = 0"},
    ],
)
def test_answer_that_works_in_order_is_unaffected(cells):
    rebuilt = rebuild_answers(**cells)
    assert score_rebuilt(rebuilt) == {"first": True, "second": True}
    assert rebuilt.notes == ()


def test_skips_parsing_without_forward_reference(monkeypatch):
    monkeypatch.setattr(hoisting, "parse_statements", None)
    assert rebuild_answers("k = 3\nresult = k", "k = 3\nother = k", added="k = 0").notes == ()
