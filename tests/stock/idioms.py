"""Ways in which nbgrader courses write their tests, beyond those of its user guide."""

import json

from tests.courses import create_cell, create_notebook

ANSWER = """\
def double(x):
    ### BEGIN SOLUTION
    return 2 * x
    ### END SOLUTION

def greet():
    ### BEGIN SOLUTION
    print("Hello,", input())
    ### END SOLUTION
"""
# Each test's visible part and its hidden part.
TESTS = {
    "sets_up": ("seen = double(1)", "def close(a, b):\n    return abs(a - b) < 1e-9\nunseen = 4"),
    "visible_state": ("assert seen == 2", ""),
    "hidden_state": ("", "assert close(double(2), unseen)"),
    "hidden_setup": ("", "assert double(3) == from_locked_cell"),
    "writes_a_file": ("", "with open('out.txt', 'w') as f:\n    f.write(str(double(4)))"),
    "reads_that_file": ("", "assert open('out.txt').read() == '8'"),
    "reads_released_files": ("import aid", "assert double(aid.N) == int(open('data/n').read())"),
    "partial_credit": ("", "0.75 * (double(1) == 2) + 0.25"),
    "ends_in_text": ("assert double(1) == 2\n'Well done'", ""),
    "ends_in_true": ("", "double(1) == 2"),
    "prints_a_number": ("assert double(1) == 2\nprint(0)", ""),
    "reads_the_source": ("import inspect", "assert '2 * x' in inspect.getsource(double)"),
    "unit_test": ("from unittest import TestCase", "TestCase().assertEqual(double(2), 4)"),
    "uses_pytest": ("import pytest", "with pytest.raises(TypeError):\n    double(None)"),
    "magic": ("%time n = double(2)", "assert n == 4"),
    "captures": ("%%capture said\nprint(double(2))", ""),
    "reads_the_capture": ("", "assert said.stdout == '4\\n'"),
    "mocks": (
        "from unittest.mock import patch",
        "with patch('builtins.input', lambda: 'Ada'), patch('builtins.print') as said:\n"
        "    greet()\nsaid.assert_called_with('Hello,', 'Ada')",
    ),
    "patches_main": ("", "with patch('__main__.double') as fake:\n    assert double is fake"),
    "pickles": ("import pickle", "assert pickle.loads(pickle.dumps(double))(1) == 2"),
    "awaits": ("import asyncio\nawait asyncio.sleep(0)", "assert double(1) == 2"),
}


def _append_hidden_region(visible, hidden):
    region = f"\n### BEGIN HIDDEN TESTS\n{hidden}\n### END HIDDEN TESTS"
    return visible + region if hidden else visible


def add_idioms(directory):
    """Write idioms.ipynb and the files that it reads to the source `directory`."""
    setup = _append_hidden_region("", "from_locked_cell = 6")
    scheme = "Draw it.\n\n=== BEGIN MARK SCHEME ===\nTOPSECRET\n=== END MARK SCHEME ==="
    cells = [
        create_cell(ANSWER, name="answer", solution=True),
        create_cell(setup, name="setup", grade=True, locked=True, points=0),
        *(
            create_cell(_append_hidden_region(*parts), name=name, grade=True, locked=True, points=1)
            for name, parts in TESTS.items()
        ),
        create_cell(scheme, "markdown", "task", task=True, locked=True, points=2),
    ]
    (directory / "idioms.ipynb").write_text(json.dumps(create_notebook(cells)))
    (directory / "aid.py").write_text("N = 21")
    (directory / "data").mkdir()
    (directory / "data/n").write_text("42")


def write_idioms_answer(release, directory, is_correct):
    document = json.loads((release / "idioms.ipynb").read_text())
    document["cells"][0]["source"] = ANSWER if is_correct else ANSWER.replace("2 * x", "x + 2")
    (directory / "idioms.ipynb").write_text(json.dumps(document))
