import json

import pytest

from bigrade.services.lms.assignment_detection import UNKNOWN_ASSIGNMENT, AssignmentDetector
from tests.courses import create_cell, create_notebook
from tests.gradebook.factories import build_course

FUNCTIONS = {
    "ps1": ["tokenise", "count"],
    "ps2": ["tokenise", "count", "smooth", "sample"],  # extends ps1, under the same file name
    "ps3": ["attend", "softmax"],
}
FILE_NAMES = {"ps1": "work.ipynb", "ps2": "work.ipynb", "ps3": "attention.ipynb"}


def build_notebook(functions, has_metadata=True):
    cells = [create_cell("import numpy as np")]
    for name in functions:
        cells += [
            create_cell(f"Write the function `{name}`.", "markdown"),
            create_cell(f"def {name}(xs):\n    pass", name=has_metadata and name, solution=True),
        ]
    return json.dumps(create_notebook(cells)).encode()


@pytest.mark.parametrize(
    ("target", "files", "expected"),
    [
        ("ps1", {"work.ipynb": build_notebook(FUNCTIONS["ps1"])}, "ps1"),
        ("ps1", {"work.ipynb": build_notebook(FUNCTIONS["ps2"])}, "ps2"),
        ("ps2", {"work.ipynb": build_notebook(FUNCTIONS["ps1"])}, "ps1"),
        ("ps1", {"work.ipynb": build_notebook(FUNCTIONS["ps3"], has_metadata=False)}, "ps3"),
        ("ps1", {"attention.ipynb": build_notebook([*FUNCTIONS["ps1"], "helper"])}, "ps1"),
        ("ps1", {"a.py": b"def attend(): pass\ndef softmax(): pass"}, "ps3"),
        ("ps1", {"Attention (2).pdf": b"%PDF"}, "ps3"),
        ("ps1", {"work.pdf": b"%PDF"}, "ps1"),
        ("ps1", {"essay.pdf": b"%PDF", "empty.ipynb": build_notebook([])}, None),
        ("ps1", {"work.ipynb": build_notebook(["titrate"])}, UNKNOWN_ASSIGNMENT),
        ("ps1", {name: build_notebook(each) for name, each in FUNCTIONS.items()}, "ps1"),
    ],
)
def test_detects_assignment_by_content_and_then_by_name(tmp_path, target, files, expected):
    for assignment, functions in FUNCTIONS.items():
        (directory := tmp_path / "solutions" / assignment).mkdir(parents=True)
        (directory / FILE_NAMES[assignment]).write_bytes(build_notebook(functions))
    assert AssignmentDetector(build_course(tmp_path), target).detect_assignment(files) == expected
